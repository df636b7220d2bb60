//! A terminal on a WebSocket. It has no id, so it cannot be reached again.

use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::client::Client;
use super::wire::Session;
use crate::model::{Error, Result, Size};
use crate::net::websocket::{Message, send_json};
use crate::net::{Http, Request, Response};
use crate::provider::transport::socket_pty::{self, Framing};
use crate::provider::{Attached, Command, Connection, End, Output};

const HEALTH_DELAYS_MS: [u64; 4] = [100, 200, 400, 800];
const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
struct Ticket {
    url: Url,
    token: String,
}

pub async fn open(client: &Client, session: &Session, launch: Command, size: Size) -> Result<Connection> {
    let request = client.session_request(Method::POST, &session.id, &["interactive"]).await?.json(json!({}));
    let Ticket { url, token } = client.send(&Request { repeatable: true, ..request }).await?.json()?;
    let url = upgrade_url(url, &client.api.base)?;
    await_health(&client.api.http, &url).await;
    let upgrade = Request::new(Method::GET, url).query("token", token);
    let (_, mut socket) = client.api.http.websocket(&upgrade, Response::into_error).await?;
    let start = json!({
        "type": "start",
        "command": launch.argv.first(),
        "args": launch.argv.get(1..),
        "env": ["TERM=xterm-256color"],
        "cwd": session.cwd,
        "cols": size.columns(),
        "rows": size.rows(),
    });
    let sent = send_json(&mut socket, &start).await;
    sent.map_err(|_| Error::Unreachable("the terminal closed at once".into()))?;
    Ok(socket_pty::relay(socket, Attached::New, size, Interactive))
}

/// The terminal's token travels in the clear only where the account's own does.
fn upgrade_url(mut url: Url, api: &Url) -> Result<Url> {
    let changed = match url.scheme() {
        "wss" | "https" => url.set_scheme("https"),
        "ws" | "http" if api.scheme() == "http" => url.set_scheme("http"),
        _ => Err(()),
    };
    changed.map(|()| url).map_err(|()| Error::Failed("the terminal's URL is not a secure WebSocket's".into()))
}

/// The server may still be coming up. If it never says that it has, the upgrade tells why.
async fn await_health(http: &Http, url: &Url) {
    let Ok(health) = url.join("/health") else { return };
    let request = Request::new(Method::GET, health).timeout(HEALTH_TIMEOUT);
    for delay in HEALTH_DELAYS_MS {
        if http.download(&request, Response::into_error).await.is_ok() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(delay)).await;
    }
}

struct Interactive;

impl Framing for Interactive {
    fn output(&self, message: Message) -> Option<Output> {
        if let Message::Text(text) = &message
            && let Ok(control) = serde_json::from_str::<Value>(text)
            && let Some(kind) = control.get("type")
        {
            // A status of 0 is left out.
            let status = control.get("code").map_or(Some(0), |code| i32::deserialize(code).ok());
            return (kind == "exit").then_some(Output::End(End::Exited(status)));
        }
        (!message.is_close() && !message.is_empty()).then(|| Output::Bytes(message.into_data()))
    }
}
