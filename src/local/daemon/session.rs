//! One shell, which runs on whether or not a client is attached. A new client takes over from the last.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::stream::SplitStream;
use futures_util::{SinkExt, StreamExt};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::loan::Borrower;
use super::machine::Process;
use super::replay::Replay;
use crate::local::Pipe;
use crate::local::protocol::Socket;
use crate::model::{Error, Result, Size};
use crate::net::pty_messages::{FromClient, FromServer};
use crate::net::websocket::{Message, send_json};

/// A PTY yields 4 KiB at a time, and sending each of those alone would cost more than reading it.
const BATCH_BYTES: usize = 4 * TURN_BYTES;
/// A flood is always ready, and after this much it lets other shells' keys pass. It is two full reads on Linux.
const TURN_BYTES: usize = 2 * 4095;
const TAKEOVER_TIMEOUT: Duration = Duration::from_secs(5);

pub enum Client {
    /// The daemon passes the bytes on, both ways.
    Relayed(Box<Socket>),
    Borrower(Borrower),
}

/// The shell ends when the last clone is dropped.
#[derive(Clone)]
pub struct Session {
    clients: mpsc::UnboundedSender<Client>,
    is_attached: Arc<AtomicBool>,
}

impl Session {
    /// `on_detach` is called whenever a client leaves the shell running.
    pub fn start(mut process: Process, on_detach: impl Fn() + Send + 'static) -> Result<Self> {
        let master =
            process.descriptors.pop().ok_or_else(|| Error::Failed("the sandbox sent no terminal".into()))?;
        let (sender, clients) = mpsc::unbounded_channel();
        let shell = Shell { process, replay: Replay::default(), has_output: true, exit: None };
        // Its first client is on its way.
        let is_attached = Arc::new(AtomicBool::new(true));
        let session = Self { clients: sender, is_attached: is_attached.clone() };
        tokio::spawn(run(master.into(), shell, clients, move || {
            is_attached.store(false, Ordering::Relaxed);
            on_detach();
        }));
        Ok(session)
    }

    pub fn attach(self, client: Client) {
        self.is_attached.store(true, Ordering::Relaxed);
        let _ = self.clients.send(client);
    }

    pub fn is_attached(&self) -> bool {
        self.is_attached.load(Ordering::Relaxed)
    }

    pub fn is_alive(&self) -> bool {
        !self.clients.is_closed()
    }
}

struct Shell {
    process: Process,
    replay: Replay,
    has_output: bool,
    /// Kept until a client has been told, so that nobody misses how a shell ended.
    exit: Option<i32>,
}

impl Shell {
    /// The next output, or `None` after the last. Safe to cancel.
    async fn next_output(&mut self, pty: &Pipe) -> Option<Vec<u8>> {
        while self.exit.is_none() {
            let bytes = tokio::select! {
                bytes = pty.read(TURN_BYTES), if self.has_output => bytes,
                exit = &mut self.process.exit, if !self.process.exit.is_terminated() => {
                    // Without a status the whole sandbox is ending, and this session is about to be dropped.
                    let Ok(code) = exit else { continue };
                    self.exit = Some(code);
                    pty.leftover()
                }
                else => std::future::pending().await,
            };
            self.has_output = !bytes.is_empty();
            if self.has_output {
                self.replay.record(&bytes);
                return Some(bytes);
            }
        }
        None
    }

    /// What it drops when cancelled is in the replay.
    async fn next_batch(&mut self, pty: &Pipe) -> Option<Vec<u8>> {
        let mut batch = self.next_output(pty).await?;
        let mut has_more = batch.len() == TURN_BYTES;
        while has_more && batch.len() < BATCH_BYTES {
            tokio::task::yield_now().await;
            let (bytes, _) = pty.read_now(TURN_BYTES);
            self.replay.record(&bytes);
            has_more = bytes.len() == TURN_BYTES;
            batch.reserve(BATCH_BYTES - batch.len());
            batch.extend(bytes);
        }
        Some(batch)
    }

    async fn run_detached(&mut self, master: &Arc<OwnedFd>) -> ! {
        if let Ok(pty) = Pipe::new(master.clone()) {
            while self.next_output(&pty).await.is_some() {
                tokio::task::yield_now().await;
            }
        }
        std::future::pending().await
    }

    /// Returns `Some` once the borrower knows of the shell's exit, and `None` if it goes away first.
    async fn lend(&mut self, borrower: &Borrower, master: &Arc<OwnedFd>, is_new: bool) -> Option<()> {
        borrower.lend(master, (!is_new).then_some(&self.replay)).await?;
        while self.exit.is_none() {
            tokio::select! {
                () = borrower.record(&mut self.replay) => return None,
                exit = &mut self.process.exit, if !self.process.exit.is_terminated() => self.exit = exit.ok(),
            }
        }
        borrower.tell(&FromServer::Exit { code: self.exit }).await
    }

    async fn dismiss(&mut self, client: Client, master: &Arc<OwnedFd>, is_taken_over: bool) {
        match client {
            Client::Relayed(mut socket) if is_taken_over => {
                let telling = async move { send_json(&mut socket, &FromServer::TakenOver).await };
                tokio::spawn(timeout(TAKEOVER_TIMEOUT, telling));
            }
            Client::Relayed(_) => {}
            Client::Borrower(borrower) => {
                if is_taken_over {
                    borrower.tell(&FromServer::TakenOver).await;
                }
                borrower.take_back(&mut self.replay).await;
                if self.exit.is_some()
                    && let Ok(pty) = Pipe::new(master.clone())
                {
                    self.replay.record(&pty.leftover());
                }
            }
        }
    }
}

async fn run(
    master: Arc<OwnedFd>,
    mut shell: Shell,
    mut clients: mpsc::UnboundedReceiver<Client>,
    on_detach: impl Fn(),
) {
    // Nothing is read before the first client is here, so the shell's first queries are live and get answers.
    let mut next = clients.recv().await;
    let mut is_new = true;
    while let Some(mut client) = next {
        let serving = async {
            match &mut client {
                Client::Relayed(socket) => {
                    relay(socket, &Pipe::new(master.clone()).ok()?, &mut shell, is_new).await
                }
                Client::Borrower(borrower) => shell.lend(borrower, &master, is_new).await,
            }
        };
        tokio::select! {
            told_of_exit = serving => {
                if told_of_exit.is_some() {
                    return;
                }
                shell.dismiss(client, &master, false).await;
                if clients.is_empty() {
                    on_detach();
                }
                next = tokio::select! {
                    newcomer = clients.recv() => newcomer,
                    never = shell.run_detached(&master) => never,
                };
            }
            newcomer = clients.recv() => {
                if newcomer.is_some() {
                    shell.dismiss(client, &master, true).await;
                }
                next = newcomer;
            }
        }
        is_new = false;
    }
}

/// Returns `Some` once the client knows of the shell's exit, and `None` if it goes away first.
async fn relay(client: &mut Socket, pty: &Pipe, shell: &mut Shell, is_new: bool) -> Option<()> {
    if !is_new {
        client.feed(Message::binary(shell.replay.bytes())).await.ok()?;
    }
    send_json(client, &FromServer::Ready).await.ok()?;
    let needs_redraw = shell.replay.has_lost_the_screen();
    let (mut sink, stream) = client.split();
    let output = async {
        while let Some(bytes) = shell.next_batch(pty).await {
            sink.send(Message::binary(bytes)).await.ok()?;
            tokio::task::yield_now().await;
        }
        send_json(&mut sink, &FromServer::Exit { code: shell.exit }).await.ok()
    };
    tokio::select! {
        biased;
        () = relay_input(stream, pty, needs_redraw) => None,
        told = output => told,
    }
}

async fn relay_input(mut stream: SplitStream<&mut Socket>, pty: &Pipe, mut needs_redraw: bool) {
    while let Some(Ok(message)) = stream.next().await {
        match message {
            Message::Binary(bytes) => _ = pty.write_all(&bytes).await,
            Message::Text(text)
                if let Ok(FromClient::Resize { cols, rows }) = serde_json::from_str(&text) =>
            {
                if std::mem::take(&mut needs_redraw) {
                    pty.force_redraw(Size::new(cols, rows)).await;
                }
                pty.resize(Size::new(cols, rows));
            }
            _ => {}
        }
    }
}
