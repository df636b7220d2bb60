//! What every transport yields. Channels are short, so a flood is slowed at its source.

use bytes::Bytes;
use tokio::sync::mpsc;

use super::Bookmark;
use crate::model::Size;

#[derive(Clone)]
pub struct SessionRequest {
    /// A UUID, unless a connection has renamed it. The same one reaches the same shell.
    pub id: String,
    pub size: Size,
    /// Whether its shell should exist already. If it does not, a new one is started.
    pub resumes: bool,
    /// How far into the shell's output the pane has got, if it shows any.
    pub offset: Option<u64>,
    /// Whether anybody may want to come back to it.
    pub lasting: bool,
    pub bookmark: Bookmark,
}

impl SessionRequest {
    pub fn new_id() -> String {
        uuid::Uuid::new_v4().to_string()
    }
}

/// Dropping it detaches, and leaves the shell running.
pub struct Connection {
    pub attached: Attached,
    /// The session's id from now on, where the provider chooses it. It is saved, so it is no secret.
    pub renamed: Option<String>,
    /// How far into the shell's output `output` begins, where the transport counts.
    pub offset: u64,
    /// False for a shell that no later connection could reach.
    pub can_reattach: bool,
    pub input: mpsc::Sender<Input>,
    pub output: Outputs,
}

/// How a connection's output relates to what the pane has shown.
#[derive(Debug, Default, PartialEq)]
pub enum Attached {
    #[default]
    New,
    /// The same shell, and its recent output, some of which the pane may have shown.
    Replay(Vec<u8>),
    /// The same shell, and exactly what it printed since the request's offset.
    Missed(Vec<u8>),
    /// The same shell. What it printed meanwhile is lost.
    AfterGap,
}

pub struct Outputs {
    first: Bytes,
    rest: mpsc::Receiver<Output>,
}

#[derive(Debug)]
pub enum Input {
    Bytes(Bytes),
    Resize(Size),
}

pub enum Output {
    Bytes(Bytes),
    /// Something for the user that is not the shell's output, such as a server's error. The shell goes on.
    Notice(String),
    End(End),
}

#[derive(Clone, Debug, PartialEq)]
pub enum End {
    /// With its status, where the transport tells.
    Exited(Option<i32>),
    /// By a signal or by its provider. The reason is a whole message.
    Killed {
        status: Option<i32>,
        reason: String,
    },
    /// The shell may well be running still.
    Lost(String),
    TakenOver,
}

impl Connection {
    /// Returns the connection and the transport's own ends of it.
    pub fn pair(attached: Attached) -> (Self, mpsc::Receiver<Input>, mpsc::Sender<Output>) {
        let (input, from_user) = mpsc::channel(4);
        let (to_user, output) = mpsc::channel(2);
        let output = Outputs { first: Bytes::new(), rest: output };
        (Self { attached, renamed: None, offset: 0, can_reattach: true, input, output }, from_user, to_user)
    }

    /// Passes everything on, both ways, between this and the transport's ends of another connection.
    pub async fn splice(self, mut from_user: mpsc::Receiver<Input>, to_user: mpsc::Sender<Output>) {
        let Self { input, mut output, .. } = self;
        let sending = async move {
            while let Some(piece) = from_user.recv().await {
                let _ = input.send(piece).await;
            }
            // The transport now sends what is queued, and then ends its output.
            drop(input);
            std::future::pending().await
        };
        let receiving = async {
            let mut has_ended = false;
            while !has_ended {
                let piece = output.next().await;
                has_ended = matches!(piece, Output::End(_));
                let _ = to_user.send(piece).await;
            }
        };
        tokio::select! {
            () = sending => {}
            () = receiving => {}
        }
    }

    /// Like dropping it, but returns only when the last input has left.
    pub async fn detach(self) {
        let Self { input, mut output, .. } = self;
        drop(input);
        while !matches!(output.next().await, Output::End(_)) {}
    }
}

impl Outputs {
    /// For what a new shell printed before its transport was ready.
    pub fn begin_with(&mut self, bytes: Bytes) {
        self.first = bytes;
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Output {
        if !self.first.is_empty() {
            return Output::Bytes(std::mem::take(&mut self.first));
        }
        self.rest.recv().await.unwrap_or_else(|| Output::End(End::Lost("the connection closed".into())))
    }
}
