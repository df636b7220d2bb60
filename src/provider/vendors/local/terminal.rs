//! A pane borrows its shell's PTY from the daemon, so that a key and its echo pass through one process.

use std::os::fd::OwnedFd;

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::sync::{Notify, mpsc};

use super::daemon_gone;
use crate::ipc::Channel;
use crate::local::protocol::{FromBorrower, LOAN_PATH, Loan, TERMINAL_PATH, TerminalQuery};
use crate::local::{Client, Pipe};
use crate::model::{Error, Result, Size};
use crate::net::pty_messages::FromServer;
use crate::provider::transport::binary_pty;
use crate::provider::transport::socket_pty::Liveness;
use crate::provider::{Attached, Connection, End, Input, Output};

/// One full read on Linux. The kernel gets the next ready while the emulator takes this one.
const READ_BYTES: usize = 4095;
/// Half of what a pipe holds, so that a flood need not wait for the daemon.
const DRAIN_BYTES: usize = 32 * 1024;

/// Only a pane borrows. A command such as `shell` can be suspended, and would keep a PTY from hanging up.
pub async fn connect(client: &Client, query: &TerminalQuery, is_pane: bool) -> Result<Connection> {
    if is_pane && let Some(connection) = borrow(client, query).await? {
        return Ok(connection);
    }
    let socket = client.open(&query.target(TERMINAL_PATH)).await?.ok_or_else(daemon_gone)?;
    binary_pty::attach(socket, query.size, Liveness::Certain).await
}

/// `None` if the daemon hangs up, as one does that is too old to lend.
async fn borrow(client: &Client, query: &TerminalQuery) -> Result<Option<Connection>> {
    let socket = client.open(&query.target(LOAN_PATH)).await?.ok_or_else(daemon_gone)?;
    let channel = Channel::from(socket.into_inner());
    let (reader, writer) = std::io::pipe()?;
    let asking = async {
        channel.send(&FromBorrower::Borrow, &[reader.into()]).await?;
        channel.receive::<Result<Loan>>().await
    };
    let Ok((answer, mut descriptors)) = asking.await else { return Ok(None) };
    let loan = answer.map_err(|error| Error::Failed(error.to_string()))?;
    let Some(master) = descriptors.pop() else { return Ok(None) };
    let replay = loan.replay.map(|text| BASE64_STANDARD.decode(text).unwrap_or_default());
    let (connection, input, output) = Connection::pair(replay.map_or(Attached::New, Attached::Replay));
    let shell = Shell { pty: Pipe::new(master)?, copy: Pipe::new(OwnedFd::from(writer))?, channel };
    let size = query.size;
    tokio::spawn(async move {
        let is_unwanted = Notify::new();
        let writing = async {
            shell.write(input, size, loan.needs_redraw).await;
            is_unwanted.notify_one();
            // Reading is never cut short, as the replay would then lack a piece.
            std::future::pending().await
        };
        let end = tokio::select! {
            biased;
            end = writing => end,
            end = shell.read(&output, &is_unwanted) => end,
        };
        drop(shell);
        let _ = output.send(Output::End(end)).await;
    });
    Ok(Some(connection))
}

struct Shell {
    pty: Pipe,
    /// For the daemon's replay.
    copy: Pipe,
    channel: Channel,
}

impl Shell {
    async fn write(&self, mut input: mpsc::Receiver<Input>, size: Size, needs_redraw: bool) {
        if needs_redraw {
            self.pty.force_redraw(size).await;
        }
        self.pty.resize(size);
        while let Some(piece) = input.recv().await {
            match piece {
                Input::Bytes(bytes) => _ = self.pty.write_all(&bytes).await,
                Input::Resize(size) => self.pty.resize(size),
            }
        }
    }

    async fn read(&self, output: &mpsc::Sender<Output>, is_unwanted: &Notify) -> End {
        let mut ending = std::pin::pin!(async {
            tokio::select! {
                message = self.channel.receive() => match message {
                    Ok((FromServer::Exit { code }, _)) => End::Exited(code),
                    Ok((FromServer::TakenOver, _)) => End::TakenOver,
                    _ => End::Lost("the connection was cut".into()),
                },
                () = is_unwanted.notified() => End::Lost("the connection closed".into()),
            }
        });
        let mut has_output = true;
        let mut undrained = 0;
        let end = loop {
            let bytes = tokio::select! {
                biased;
                end = &mut ending => break end,
                bytes = self.pty.read(READ_BYTES), if has_output => bytes,
            };
            has_output = !bytes.is_empty();
            if has_output {
                self.copy_to_daemon(&bytes, &mut undrained).await;
                let _ = output.send(Output::Bytes(bytes.into())).await;
            }
        };
        if matches!(end, End::Exited(_))
            && let bytes = self.pty.leftover()
            && !bytes.is_empty()
        {
            let _ = output.send(Output::Bytes(bytes.into())).await;
        }
        end
    }

    /// A failure means that the loan is over, which the socket tells too.
    async fn copy_to_daemon(&self, bytes: &[u8], undrained: &mut usize) {
        let rest = self.copy.write_now(bytes);
        *undrained += bytes.len();
        if *undrained >= DRAIN_BYTES || !rest.is_empty() {
            *undrained = rest.len();
            let _ = self.channel.send(&FromBorrower::Drain, &[]).await;
        }
        let _ = self.copy.write_all(rest).await;
    }
}
