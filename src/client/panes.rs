//! A script's side of the pane commands.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::{Connection, origin};
use crate::config::{Environment, Folders};
use crate::model::{Error, Result};
use crate::server::protocol::{FromServer, PanesCall, Request};
use crate::session::script::{PaneInfo, PaneRequest, Problem, Reply};
use crate::terminal::input::MAX_PASTE_BYTES;

/// JSON can make a part six times as long, and it must still fit in one message.
const TEXT_PART_BYTES: usize = 1 << 20;
const QUICK_ANSWER_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Panes {
    pub folders: Folders,
    pub environment: Arc<Environment>,
    pub is_read_only: bool,
}

pub struct Replies(Connection);

impl Panes {
    /// Starts the server if need be.
    pub async fn begin(&self, request: PaneRequest) -> Result<Replies> {
        self.send(Connection::open_or_start(&self.folders, &self.environment).await?, request).await
    }

    /// A reply with a problem becomes an error.
    pub async fn ask(&self, request: PaneRequest) -> Result<Reply> {
        self.begin(request).await?.next().await?.into_result()
    }

    /// `None` unless a server is running already, and answers at once.
    pub async fn ask_if_running(&self, request: PaneRequest) -> Option<Reply> {
        let asking = async {
            let connection = Connection::open(&self.folders, &self.environment).await.ok()??;
            self.send(connection, request).await.ok()?.next().await.ok()
        };
        timeout(QUICK_ANSWER_TIMEOUT, asking).await.ok().flatten()
    }

    /// One for each sandbox that has a pane.
    pub async fn most_urgent(&self) -> Vec<PaneInfo> {
        self.ask_if_running(PaneRequest::MostUrgent).await.map(|reply| reply.panes).unwrap_or_default()
    }

    async fn send(&self, connection: Connection, mut request: PaneRequest) -> Result<Replies> {
        let text = if let PaneRequest::Send { text, .. } = &mut request {
            std::mem::take(text)
        } else {
            String::new()
        };
        if text.len() > MAX_PASTE_BYTES {
            return Err(text_too_long());
        }
        let mut parts = Vec::new();
        let mut rest = &text[..];
        while !rest.is_empty() {
            let (part, after) = rest.split_at(rest.floor_char_boundary(TEXT_PART_BYTES));
            parts.push(part);
            rest = after;
        }
        let origin = origin(&self.folders, &self.environment);
        let call = PanesCall { origin, read_only: self.is_read_only, request, text_parts: parts.len() };
        connection.send(&Request::Panes(call.into()), &[]).await?;
        for part in parts {
            // If the server has refused the request, its answer says why.
            if connection.channel.send(&part, &[]).await.is_err() {
                break;
            }
        }
        Ok(Replies(connection))
    }
}

pub fn text_too_long() -> Error {
    Error::Invalid(format!("nothing was sent: the limit is {} MiB", MAX_PASTE_BYTES >> 20))
}

impl Replies {
    pub async fn next(&self) -> Result<Reply> {
        match self.0.channel.receive().await {
            Ok((FromServer::Reply(reply), _)) => Ok(reply),
            Ok((FromServer::Error { message }, _)) => Err(Error::Failed(message)),
            _ => Err(Error::Failed(
                "the server hung up: it was stopped or restarted, or this reader fell far behind".into(),
            )),
        }
    }
}

impl Reply {
    pub fn into_result(self) -> Result<Self> {
        match self.problem {
            None => Ok(self),
            Some(Problem::TimedOut(message)) => Err(Error::TimedOut(message)),
            Some(Problem::Failed(message) | Problem::Unconfirmed(message)) => Err(Error::Failed(message)),
        }
    }
}
