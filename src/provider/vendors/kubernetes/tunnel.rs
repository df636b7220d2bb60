//! A connection to a pod's own loopback: one WebSocket for each.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio::sync::watch;
use tokio::time::{interval, timeout};
use tokio_util::io::ReaderStream;

use super::client::Client;
use super::describe::RUNTIME;
use super::exec::{self, frame, pod_call, without_pod};
use crate::model::{Error, Result, Sandbox};
use crate::net::websocket::{Message, Socket};
use crate::net::{Duplex, PING_INTERVAL};
use crate::provider::transport::command_tunnel;

const PROTOCOL: &str = "v4.channel.k8s.io";
const DATA: u8 = 0;
const ERRORS: u8 = 1;
/// Each channel begins with the port's number.
const PORT_BYTES: usize = 2;
const BUFFER_BYTES: usize = 64 << 10;
/// The protocol cannot end one direction alone, so the server has this long to answer a client that has finished.
const LAST_ANSWER_TIME: Duration = Duration::from_secs(30);

pub async fn open(client: &Client, sandbox: &Sandbox, port: u16) -> Result<Box<dyn Duplex>> {
    // A pod in gVisor or Kata has a network stack of its own, which the node cannot enter.
    if sandbox.memo.contains_key(RUNTIME) {
        let link =
            command_tunnel::open(exec::run(client, sandbox, command_tunnel::command(port)).await?).await?;
        return link.ok_or_else(|| {
            Error::Invalid("with a runtime class, it needs perl or nc to reach a port".into())
        });
    }
    let call = pod_call(client, sandbox, "portforward").await?.query("ports", port);
    let socket = client.websocket(&call, PROTOCOL).await.map_err(without_pod)?;
    let (ours, theirs) = tokio::io::duplex(BUFFER_BYTES);
    tokio::spawn(relay(socket, ours));
    Ok(Box::new(theirs))
}

async fn relay(socket: Socket, user: DuplexStream) {
    let (mut sink, mut stream) = socket.split();
    let (from_user, mut to_user) = tokio::io::split(user);
    let (activity, mut has_received) = watch::channel(());
    let sending = async {
        let mut input = ReaderStream::with_capacity(from_user, BUFFER_BYTES);
        let mut pings = interval(PING_INTERVAL);
        loop {
            let message = tokio::select! {
                _ = pings.tick() => Message::Ping(Bytes::new()),
                next = input.next() => match next {
                    Some(Ok(bytes)) => frame(DATA, &bytes),
                    _ => break,
                },
            };
            if sink.send(message).await.is_err() {
                break;
            }
        }
        while let Ok(Ok(())) = timeout(LAST_ANSWER_TIME, has_received.changed()).await {}
    };
    let receiving = async {
        let mut has_begun = [false; 2];
        while let Some(Ok(message)) = stream.next().await {
            let Message::Binary(bytes) = message else { continue };
            let [channel @ (DATA | ERRORS), ref rest @ ..] = bytes[..] else { continue };
            let is_first = !std::mem::replace(&mut has_begun[usize::from(channel)], true);
            let rest = rest.get(if is_first { PORT_BYTES } else { 0 }..).unwrap_or_default();
            if !rest.is_empty() && (channel == ERRORS || to_user.write_all(rest).await.is_err()) {
                break;
            }
            activity.send_replace(());
        }
    };
    tokio::select! {
        () = sending => {}
        () = receiving => {}
    }
}
