//! One client's socket. Whatever goes wrong on it closes that connection and no other.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::time::Duration;

use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::protocol::{FromServer, Hello, Request};
use super::{Event, Events};
use crate::ipc::Channel;
use crate::session::ClientId;
use crate::session::script::PaneRequest;
use crate::terminal::input::MAX_PASTE_BYTES;

const HELLO_TIMEOUT: Duration = Duration::from_secs(10);
/// A client that is stopped reads nothing, and what does not fit is dropped.
const MAX_WAITING_MESSAGES: usize = 1024;

/// Dropping it closes the connection, once what it holds has been sent.
pub struct Outbox(mpsc::Sender<FromServer>);

impl Outbox {
    pub fn new() -> (Self, mpsc::Receiver<FromServer>) {
        let (sender, waiting) = mpsc::channel(MAX_WAITING_MESSAGES);
        (Self(sender), waiting)
    }

    pub fn send(&self, message: FromServer) {
        self.try_send(message);
    }

    /// Returns whether there was room for it.
    pub fn try_send(&self, message: FromServer) -> bool {
        self.0.try_send(message).is_ok()
    }
}

pub struct Call {
    pub client: ClientId,
    pub hello: Hello,
    pub request: Request,
    pub descriptors: Vec<OwnedFd>,
    pub outbox: Outbox,
}

pub async fn serve(stream: UnixStream, client: ClientId, own: Hello, events: Events) {
    let served = converse(&stream.into(), client, own, &events).await;
    if served.is_err_and(|error| error.kind() == ErrorKind::InvalidData) {
        // A parser's message quotes its input, which may be a key.
        tracing::warn!(client, "closed a connection that sent something malformed or too large");
    }
    let _ = events.send(Event::Closed(client));
}

async fn converse(channel: &Channel, client: ClientId, own: Hello, events: &Events) -> io::Result<()> {
    channel.send(&own, &[]).await?;
    let (hello, _): (Hello, _) = timeout(HELLO_TIMEOUT, channel.receive()).await??;
    let _ = events.send(Event::Greeted);
    if hello.protocol != own.protocol {
        return Ok(());
    }
    let (mut request, descriptors) = channel.receive().await?;
    if let Request::Panes(call) = &mut request
        && let PaneRequest::Send { text, .. } = &mut call.request
    {
        *text = receive_text(channel, call.text_parts).await?;
    }
    let (outbox, mut waiting) = Outbox::new();
    let call = Call { client, hello, request, descriptors, outbox };
    let _ = events.send(Event::Called(Box::new(call)));
    let sending = async {
        while let Some(message) = waiting.recv().await {
            channel.send(&message, &[]).await?;
        }
        Ok(())
    };
    let receiving = async {
        loop {
            let _ = events.send(Event::Message(client, channel.receive().await?.0));
        }
    };
    tokio::select! {
        sent = sending => sent,
        received = receiving => received,
    }
}

async fn receive_text(channel: &Channel, parts: usize) -> io::Result<String> {
    let mut text = String::new();
    for _ in 0..parts {
        text += &channel.receive::<String>().await?.0;
        if text.len() > MAX_PASTE_BYTES {
            return Err(ErrorKind::InvalidData.into());
        }
    }
    Ok(text)
}
