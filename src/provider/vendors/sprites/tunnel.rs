//! The TCP proxy: one socket for each connection.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::{SinkExt, StreamExt};
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::Notify;
use tokio::time::{Instant, interval_at, timeout};

use super::client::{Client, WAKE_TIMEOUT};
use crate::config::json_text;
use crate::model::{Error, Result, Sandbox};
use crate::net::websocket::{Message, Socket, send_json};
use crate::net::{Duplex, PING_INTERVAL};

const BUFFER_BYTES: usize = 32 * 1024;
/// The proxy cannot pass on the end of one direction, and an open connection keeps the sprite awake. So
/// once the client has finished, this much silence ends the other direction too.
const LINGER: Duration = Duration::from_secs(5);

pub async fn open(client: &Client, sandbox: &Sandbox, port: u16) -> Result<Box<dyn Duplex>> {
    let mut socket =
        client.socket(sandbox, &client.request(Method::GET, &[&sandbox.id, "proxy"]).await?).await?;
    let asking = async {
        send_json(&mut socket, &json!({ "host": "localhost", "port": port })).await.ok()?;
        loop {
            if let Message::Text(text) = socket.next().await?.ok()? {
                return json_text(&text, "/status");
            }
        }
    };
    if timeout(WAKE_TIMEOUT, asking).await.ok().flatten().as_deref() != Some("connected") {
        return Err(Error::Unreachable(format!("nothing accepts connections on port {port}")));
    }
    let (near, far) = tokio::io::duplex(BUFFER_BYTES);
    tokio::spawn(relay(socket, far));
    Ok(Box::new(near))
}

async fn relay(socket: Socket, local: DuplexStream) {
    let (mut sink, mut stream) = socket.split();
    let (mut reader, mut writer) = tokio::io::split(local);
    let client_finished = Notify::new();
    let mut has_finished = false;
    let sending = async {
        let mut pings = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
        loop {
            let mut bytes = BytesMut::with_capacity(BUFFER_BYTES);
            let message = tokio::select! {
                read = reader.read_buf(&mut bytes) => match read {
                    Ok(1..) => Message::Binary(bytes.freeze()),
                    _ => break,
                },
                _ = pings.tick() => Message::Ping(Bytes::new()),
            };
            if sink.send(message).await.is_err() {
                break;
            }
        }
        client_finished.notify_one();
        std::future::pending().await
    };
    let receiving = async {
        loop {
            tokio::select! {
                biased;
                message = stream.next() => match message {
                    Some(Ok(Message::Binary(bytes))) => if writer.write_all(&bytes).await.is_err() {
                        break;
                    },
                    Some(Ok(Message::Close(_)) | Err(_)) | None => break,
                    Some(Ok(_)) => {}
                },
                () = client_finished.notified() => has_finished = true,
                () = tokio::time::sleep(LINGER), if has_finished => break,
            }
        }
    };
    tokio::select! {
        () = sending => {}
        () = receiving => {}
    }
    let _ = writer.shutdown().await;
    let _ = timeout(PING_INTERVAL, sink.close()).await;
}
