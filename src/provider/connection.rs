//! What every transport yields. Channels are short, so a flood is slowed at its source.

use std::collections::BTreeMap;

use bytes::Bytes;
use tokio::sync::mpsc;

use crate::model::Size;

#[derive(Clone, Debug)]
pub struct SessionRequest {
    /// Chosen by the client. The same one reaches the same shell.
    pub id: String,
    pub size: Size,
}

impl SessionRequest {
    pub fn new_id() -> String {
        uuid::Uuid::new_v4().to_string()
    }
}

/// Dropping it detaches, and leaves the shell running.
pub struct Connection {
    /// The shell's recent output. `None` means that the shell is a new one.
    pub replay: Option<Vec<u8>>,
    pub input: mpsc::Sender<Input>,
    pub output: Outputs,
}

pub struct Outputs(mpsc::Receiver<Output>);

#[derive(Debug)]
pub enum Input {
    Bytes(Bytes),
    Resize(Size),
}

pub enum Output {
    Bytes(Bytes),
    End(End),
}

#[derive(Clone, Debug, PartialEq)]
pub enum End {
    /// With its status, where the transport tells.
    Exited(Option<i32>),
    /// The shell may well be running still.
    Lost(String),
    TakenOver,
}

impl Connection {
    /// Returns the connection and the transport's own ends of it.
    pub(super) fn pair(replay: Option<Vec<u8>>) -> (Self, mpsc::Receiver<Input>, mpsc::Sender<Output>) {
        let ((input, from_user), (to_user, output)) = (mpsc::channel(4), mpsc::channel(2));
        (Self { replay, input, output: Outputs(output) }, from_user, to_user)
    }

    /// Like dropping it, but returns only when the last input has left.
    pub async fn detach(self) {
        let Self { input, mut output, .. } = self;
        drop(input);
        while let Output::Bytes(_) = output.next().await {}
    }
}

impl Outputs {
    /// Safe to cancel.
    pub async fn next(&mut self) -> Output {
        self.0.recv().await.unwrap_or_else(|| Output::End(End::Lost("the connection closed".into())))
    }
}

pub struct Command {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub directory: Option<String>,
}

/// A running command. Dropping `stdin` ends its input, and dropping `output` ends the command.
pub struct Execution {
    pub stdin: mpsc::Sender<Bytes>,
    /// Closes without an exit if the link is lost.
    pub output: mpsc::Receiver<ExecOutput>,
}

pub enum ExecOutput {
    Stdout(Bytes),
    Stderr(Bytes),
    Exit(i32),
}
