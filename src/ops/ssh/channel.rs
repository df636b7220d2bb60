//! One SSH channel, as a stream of input, a few requests, and a way to send output.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use russh::server::Msg;
use russh::{Channel, ChannelMsg, ChannelWriteHalf};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::io::ReaderStream;
use tokio_util::sync::CancellationToken;

use super::flow::{Flow, Share};
use crate::model::{Result, clean};
use crate::net::{Chunks, Duplex};
use crate::provider::support::files::{self, cancelled, unless_cancelled};

const STDERR: u32 = 1;
/// As OpenSSH's own client ends when it fails.
const FAILURE: u32 = 255;
const READ_BYTES: usize = 64 << 10;
/// Output that takes longer than this is waiting for the client.
const STUCK_AFTER: Duration = Duration::from_millis(2);

pub struct Ends {
    pub input: Chunks,
    pub requests: mpsc::UnboundedReceiver<ChannelMsg>,
    pub output: Output,
}

pub struct Output {
    half: ChannelWriteHalf<Msg>,
    flow: Flow,
    /// When the client has closed the channel, or has left.
    pub closed: CancellationToken,
}

impl Ends {
    /// It takes each message at once, since russh serves no other channel while one's messages wait.
    pub fn new(channel: Channel<Msg>, flow: &Flow, cancel: &CancellationToken) -> Self {
        let (mut messages, half) = channel.split();
        let (data, mut input) = mpsc::unbounded_channel::<(Bytes, Share)>();
        let (requester, requests) = mpsc::unbounded_channel();
        let output = Output { half, flow: flow.clone(), closed: cancel.child_token() };
        let closed = output.closed.clone();
        let flow = flow.clone();
        tokio::spawn(async move {
            let mut data = Some(data);
            while let Some(message) = messages.wait().await {
                match (message, &data) {
                    (ChannelMsg::Data { data: bytes }, Some(data)) => {
                        let share = flow.count_input(bytes.len());
                        let _ = data.send((bytes, share));
                    }
                    (ChannelMsg::Eof, _) => data = None,
                    (ChannelMsg::Close, _) => break,
                    (ChannelMsg::Data { .. } | ChannelMsg::WindowAdjusted { .. }, _) => {}
                    (request, _) => _ = requester.send(request),
                }
            }
            // Before the input ends, so that a cut one is not taken for a whole one.
            closed.cancel();
        });
        let input = stream::poll_fn(move |context| input.poll_recv(context)).map(|(bytes, _)| Ok(bytes));
        Self { input: input.boxed(), requests, output }
    }

    pub async fn splice(self, server: Box<dyn Duplex>) {
        let Self { mut input, output, .. } = self;
        let (from_server, mut to_server) = tokio::io::split(server);
        let sending = async {
            while let Some(bytes) = input.try_next().await? {
                to_server.write_all(&bytes).await?;
            }
            Ok::<_, crate::model::Error>(to_server.shutdown().await?)
        };
        let receiving = async {
            let mut pieces = ReaderStream::with_capacity(from_server, READ_BYTES);
            while let Some(Some(Ok(bytes))) = output.closed.run_until_cancelled(pieces.next()).await {
                output.send(files::Channel::Stdout, bytes).await?;
            }
            output.half.eof().await.map_err(|_| cancelled())
        };
        let _ = tokio::join!(sending, receiving);
        let _ = output.half.close().await;
    }
}

impl Output {
    pub async fn send(&self, channel: files::Channel, bytes: Bytes) -> Result<()> {
        let sending = async {
            let sent = match channel {
                files::Channel::Stdout => self.half.data_bytes(bytes).await,
                files::Channel::Stderr => self.half.extended_data_bytes(STDERR, bytes).await,
            };
            sent.map_err(|_| cancelled())
        };
        let mut sending = pin!(unless_cancelled(&self.closed, sending));
        if let Ok(sent) = timeout(STUCK_AFTER, &mut sending).await {
            return sent;
        }
        let _stuck = self.flow.count_stuck_output();
        sending.await
    }

    pub async fn tell(&self, message: &str) {
        let _ = self.send(files::Channel::Stderr, format!("sandbar: {}\r\n", clean(message)).into()).await;
    }

    pub async fn finish(self, status: Result<i32>) {
        if let Err(error) = &status {
            self.tell(&error.to_string()).await;
        }
        let status = status.ok().and_then(|status| u32::try_from(status).ok()).unwrap_or(FAILURE);
        let ending = async {
            self.half.exit_status(status).await?;
            self.half.eof().await?;
            self.half.close().await
        };
        let _stuck = self.flow.count_stuck_output();
        self.closed.run_until_cancelled(ending).await;
    }
}
