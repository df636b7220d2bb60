//! Shells, which outlive their socket and replay their scrollback.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use super::client::{Client, WAKE_TIMEOUT};
use super::exec;
use super::wire::{Control, Event, Session};
use crate::model::{Error, Result, Sandbox, Size, with_prompt_marks};
use crate::net::Response;
use crate::net::websocket::{Message, Socket};
use crate::provider::transport::close_reason;
use crate::provider::transport::socket_pty::{self, Framing};
use crate::provider::{Attached, Connection, End, Output, SessionRequest};

/// The `env` parameter would replace the whole environment, so variables are set here.
const LAUNCH: &str = r#"export TERM=xterm-256color COLORTERM=truecolor
[ -x "$SHELL" ] || SHELL=$(command -v bash || echo /bin/sh)
export SHELL
exec "$SHELL" -l"#;
const MAX_REPLAY_BYTES: usize = 4 << 20;
/// The replay has no end marker. It is taken to be over once a ping is answered and output pauses.
const REPLAY_PAUSE: Duration = Duration::from_millis(150);
const LONGEST_REPLAY: Duration = Duration::from_secs(3);

pub async fn connect(client: &Client, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
    let kept = if request.resumes { find(client, &sandbox.id, &request.id).await? } else { None };
    let upgrade = match &kept {
        Some(id) => client.request(Method::GET, &[&sandbox.id, "exec", id]).await?.query("stdin", true),
        None => (exec::request(client, sandbox, &with_prompt_marks(LAUNCH)).await?)
            .query("tty", true)
            .query("cols", request.size.columns())
            .query("rows", request.size.rows())
            .query("max_run_after_disconnect", if request.lasting { "0" } else { "10s" }),
    };
    let socket = client.socket(sandbox, &upgrade).await?;
    let mut handshake = Handshake { socket, early: Vec::new(), exit: None, reason: None };
    let session = timeout(WAKE_TIMEOUT, handshake.await_session()).await.ok().flatten();
    if session.is_none() && handshake.exit.is_none() {
        let reason = handshake.reason.unwrap_or_else(|| "the terminal closed before it was ready".into());
        return Err(Error::Unreachable(reason));
    }
    let attached = match kept {
        Some(_) => Attached::Replay(handshake.read_replay().await),
        None => Attached::New,
    };
    let renamed = session.filter(|_| kept.is_none());
    Ok(Connection { renamed, ..handshake.into_connection(attached, request.size) })
}

/// An interactive bash ignores the default signal.
pub async fn hang_up(client: &Client, sprite: &str, session: &str) -> Result<()> {
    let Some(id) = find(client, sprite, session).await? else { return Ok(()) };
    let request = client.request(Method::POST, &[sprite, "exec", &id, "kill"]).await?;
    let request = request.query("signal", "SIGHUP").query("timeout", "5s");
    let has_ended =
        |response: &Response| matches!(response.status.as_u16(), 404 | 410).then_some(Error::NotFound);
    match client.send_unless(&request, has_ended).await {
        Err(Error::NotFound) => Ok(()),
        sent => match Event::parse_lines(&sent?.body).find_map(|event| event.error_message()) {
            Some(message) => Err(Error::Failed(message)),
            None => Ok(()),
        },
    }
}

/// The service's id for a session, if it still exists.
async fn find(client: &Client, sprite: &str, session: &str) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Listing {
        sessions: Option<Vec<Value>>,
    }
    let Some(session) = Session::parse(session) else { return Ok(None) };
    let listing: Listing =
        client.send(&client.request(Method::GET, &[sprite, "exec"]).await?).await?.json()?;
    let is_ours = |listed: &Value| session.is(&Session::new(&listed["id"], &listed["created"]));
    let is_listed = listing.sessions.iter().flatten().any(is_ours);
    Ok(is_listed.then_some(session.id))
}

/// A socket, and what came on it before it was handed over.
struct Handshake {
    socket: Socket,
    early: Vec<u8>,
    exit: Option<i32>,
    /// What the server has said is wrong.
    reason: Option<String>,
}

impl Handshake {
    /// `None` once the socket or the shell has ended.
    async fn next(&mut self) -> Option<Message> {
        let message = self.socket.next().await?.ok()?;
        match Frames.output(message.clone()) {
            Some(Output::Bytes(bytes)) => {
                self.early.extend_from_slice(&bytes);
                self.early.drain(..self.early.len().saturating_sub(MAX_REPLAY_BYTES));
            }
            Some(Output::End(End::Exited(status))) => self.exit = status,
            Some(Output::End(End::Lost(reason))) => _ = self.reason.get_or_insert(reason),
            _ => {}
        }
        self.exit.is_none().then_some(message)
    }

    async fn await_session(&mut self) -> Option<String> {
        loop {
            if let Message::Text(text) = self.next().await?
                && let Control::SessionInfo { session_id, created } = Control::read(&text)
            {
                return Some(Session::new(&session_id, &created).saved());
            }
        }
    }

    async fn read_replay(&mut self) -> Vec<u8> {
        let deadline = Instant::now() + LONGEST_REPLAY;
        let mut until = deadline;
        let mut is_answered = false;
        let _ = self.socket.send(Message::Ping(Bytes::new())).await;
        while self.exit.is_none()
            && Instant::now() < deadline
            && let Ok(Some(message)) = timeout_at(until, self.next()).await
        {
            is_answered |= message.is_pong();
            if is_answered && !self.early.is_empty() {
                until = Instant::now() + REPLAY_PAUSE;
            }
        }
        std::mem::take(&mut self.early)
    }

    fn into_connection(self, attached: Attached, size: Size) -> Connection {
        let Self { socket, early, exit, .. } = self;
        let mut connection = socket_pty::relay(socket, attached, size, Frames);
        if exit.is_some() {
            // The socket has told of the exit already, and its close would pass for a lost link.
            let (ended, _, to_user) = Connection::pair(Attached::New);
            let _ = to_user.try_send(Output::End(End::Exited(exit)));
            connection.output = ended.output;
        }
        connection.output.begin_with(early.into());
        connection
    }
}

struct Frames;

impl Framing for Frames {
    fn output(&self, message: Message) -> Option<Output> {
        match message {
            Message::Binary(bytes) => Some(Output::Bytes(bytes)),
            Message::Text(text) => match Control::read(&text) {
                Control::Exit { exit_code } => Some(Output::End(End::Exited(Some(exit_code)))),
                Control::Error(error) => Some(Output::End(End::Lost(error.text()))),
                _ => None,
            },
            Message::Close(Some(frame)) => close_reason(&frame).map(|reason| Output::End(End::Lost(reason))),
            _ => None,
        }
    }
}
