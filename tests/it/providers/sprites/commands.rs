//! The double's commands, which outlive their socket for as long as they were told to.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt, stream};
use jiff::Timestamp;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin};
use tokio::sync::{Mutex, watch};
use tokio_util::io::ReaderStream;

use super::sockets::{exit, text};

/// Apart from the ids of terminals.
pub const FIRST_ID: usize = 9000;

pub struct Command {
    pub id: usize,
    created: Timestamp,
    group: Pid,
    stdin: Mutex<Option<ChildStdin>>,
    grace: Duration,
    pub log: watch::Sender<Log>,
}

#[derive(Default)]
pub struct Log {
    frames: Vec<(u8, Bytes)>,
    status: Option<i32>,
    sockets_opened: usize,
    /// Ends every socket in place of the exit.
    pub last_word: Option<Message>,
}

impl Command {
    pub fn start(id: usize, mut child: Child, grace: Duration) -> Arc<Self> {
        let group = Pid::from_raw(child.id().unwrap() as i32).unwrap();
        let log = watch::Sender::new(Log::default());
        let stdin = Mutex::new(child.stdin.take());
        let command = Arc::new(Self { id, created: Timestamp::now(), group, stdin, grace, log: log.clone() });
        tokio::spawn(async move {
            let stdout = ReaderStream::with_capacity(child.stdout.take().unwrap(), 32 << 10);
            let stderr = ReaderStream::with_capacity(child.stderr.take().unwrap(), 32 << 10);
            let mut frames =
                stream::select(stdout.map(|it| (1, it.unwrap())), stderr.map(|it| (2, it.unwrap())));
            while let Some(frame) = frames.next().await {
                log.send_modify(|log| log.frames.push(frame));
            }
            // Go gives -1 for any signal.
            let status = child.wait().await.unwrap().code().unwrap_or(-1);
            log.send_modify(|log| log.status = Some(status));
        });
        command
    }

    pub fn has_ended(&self) -> bool {
        self.log.borrow().status.is_some()
    }

    /// The offset counts the bytes of both streams. The socket is held open after the exit.
    pub async fn serve(&self, socket: WebSocket, mut offset: usize) {
        self.log.send_modify(|log| log.sockets_opened += 1);
        let own_number = self.log.borrow().sockets_opened;
        let (mut sink, mut stream) = socket.split();
        let printing = async {
            let info = json!({ "type": "session_info", "session_id": self.id, "created": self.created.as_second(), "tty": false });
            sink.send(text(info)).await.ok()?;
            let mut position = 0;
            while let Some((number, bytes)) = self.frame_at(position).await {
                let skipped = offset.min(bytes.len());
                offset -= skipped;
                position += 1;
                if skipped < bytes.len() {
                    sink.send(Message::binary([&[number], &bytes[skipped..]].concat())).await.ok()?;
                }
            }
            for message in self.ending() {
                sink.send(message).await.ok()?;
            }
            std::future::pending::<Option<()>>().await
        };
        let typing = async {
            while let Some(Ok(message)) = stream.next().await {
                self.obey(message).await;
            }
        };
        tokio::select! { _ = printing => {}, () = typing => {} }
        tokio::time::sleep(self.grace).await;
        if self.log.borrow().sockets_opened == own_number {
            self.signal(Signal::KILL);
        }
    }

    async fn frame_at(&self, position: usize) -> Option<(u8, Bytes)> {
        let has_news =
            |log: &Log| log.frames.len() > position || log.status.is_some() || log.last_word.is_some();
        self.log.subscribe().wait_for(has_news).await.ok()?.frames.get(position).cloned()
    }

    fn ending(&self) -> Vec<Message> {
        let log = self.log.borrow();
        match (&log.last_word, log.status) {
            (Some(message), _) => vec![message.clone()],
            (None, status) => vec![Message::binary(vec![3, status.unwrap() as u8]), exit(status.unwrap())],
        }
    }

    async fn obey(&self, message: Message) {
        match message {
            Message::Binary(frame) => {
                let mut stdin = self.stdin.lock().await;
                match (frame.split_first(), &mut *stdin) {
                    (Some((0, bytes)), Some(stdin)) => _ = stdin.write_all(bytes).await,
                    (Some((4, _)), _) => *stdin = None,
                    _ => {}
                }
            }
            Message::Text(text) if serde_json::from_str::<Value>(&text).unwrap()["signal"] == "TERM" => {
                self.signal(Signal::TERM);
            }
            _ => {}
        }
    }

    fn signal(&self, signal: Signal) {
        if !self.has_ended() {
            let _ = kill_process_group(self.group, signal);
        }
    }
}
