//! Fly.io Sprites: machines that sleep by themselves, and that almost any call wakes.
//!
//! Only listing sprites and reading one are free.

mod client;
mod exec;
mod login;
mod logs;
mod overlap;
mod snapshots;
mod terminal;
mod tunnel;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::json;

use self::client::Client;
use crate::config::ConfigError;
use crate::model::{CreateField, Endpoint, Error, Field, Result, Sandbox, Spec, State, Verb};
use crate::net::{Chunks, Duplex};
use crate::provider::{
    Command, Connection, Endpoints, Execution, Kind, Page, Progress, Provider, SessionRequest, Setup,
    Snapshots, unsupported,
};

pub const KIND: Kind = Kind { name: "sprites", logins: login::logins, open, fields: FIELDS };

const PAGE_SIZE: usize = 50;
const READS_AT_ONCE: usize = 8;
const CREATE_TIMEOUT: Duration = Duration::from_secs(120);
const URL_ACCESS: &str = "url";
const FIELDS: &[CreateField] = &[
    CreateField::new(Field::Name, "Lower-case letters, digits and -. Left empty, one is made up"),
    CreateField::new(Field::Label, "Kept as the text NAME=VALUE"),
    CreateField::one_of(Field::Option(URL_ACCESS), &["private", "public"], "Who can open its URL"),
];

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    Ok(Arc::new(Sprites(Arc::new(Client(login::resolve(&mut setup)?)))))
}

struct Sprites(Arc<Client>);

#[async_trait]
impl Provider for Sprites {
    async fn list(&self, cursor: Option<&str>) -> Result<Page> {
        let request = self.0.request(Method::GET, &[]).await?.query("max_results", PAGE_SIZE);
        let request = request.optional_query("continuation_token", cursor);
        let listing: wire::Listing = self.0.send(&request).await?.json()?;
        let next = listing.next_continuation_token.filter(|token| !token.is_empty());
        let rows = stream::iter(listing.sprites).map(|row| self.complete_row(row)).buffered(READS_AT_ONCE);
        let mut problems = Vec::new();
        if listing.has_more == Some(true) && next.is_none() {
            problems.push("there are more sprites, but no way to list them".into());
        }
        let next = next.filter(|_| listing.has_more != Some(false));
        Ok(Page { sandboxes: rows.collect().await, next, problems })
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        self.0.sprite(id).await.map(Sandbox::from)
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        let name = spec.name.clone().unwrap_or_else(|| format!("sprite-{:08x}", fastrand::u32(..)));
        if !name.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '-')) {
            return Err(Error::Invalid("a sprite's name has only lower-case letters, digits and `-`".into()));
        }
        let auth = if spec.option(URL_ACCESS) == Some("public") { "public" } else { "sprite" };
        let mut body = json!({ "name": name, "url_settings": { "auth": auth } });
        if !spec.labels.is_empty() {
            body["labels"] = spec.labels.iter().map(wire::label).collect();
        }
        let request = self.0.request(Method::POST, &[]).await?.json(body).timeout(CREATE_TIMEOUT);
        let sandbox = Sandbox::from(self.0.send(&request).await?.json::<wire::Sprite>()?);
        // A new sprite is cold, and only a command shows that it can boot.
        progress(&format!("booting {name}"));
        let booting = async { self.exec(&sandbox, Command::script(":", &[])).await?.finish().await };
        match tokio::time::timeout(CREATE_TIMEOUT, booting).await.unwrap_or(Err(Error::OutcomeUnknown)) {
            Ok(_) => Ok(Sandbox { state: State::Running, ..sandbox }),
            Err(error) => Err(Error::Failed(format!("{name} exists, but did not boot: {error}"))),
        }
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        if verb != Verb::Delete {
            return Err(unsupported("such verb: a sprite sleeps and wakes by itself"));
        }
        self.0.send_about_sprite(&self.0.request(Method::DELETE, &[&sandbox.id]).await?).await.map(drop)
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        terminal::connect(&self.0, sandbox, request).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, live: Option<Connection>) -> Result<()> {
        // The shell of a sleeping sprite is left to end when the sprite goes cold.
        if live.is_none() && self.get(sandbox_id).await?.state != State::Running {
            return Ok(());
        }
        terminal::hang_up(&self.0, sandbox_id, session).await
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        exec::start(&self.0, sandbox, &command).await
    }

    async fn tunnel(&self, sandbox: &Sandbox, port: u16) -> Result<Box<dyn Duplex>> {
        tunnel::open(&self.0, sandbox, port).await
    }

    async fn logs(&self, sandbox: &Sandbox, follow: bool) -> Result<Chunks> {
        logs::read(&self.0, &sandbox.id, follow).await
    }

    fn endpoints(&self) -> Option<&dyn Endpoints> {
        Some(self)
    }

    fn snapshots(&self) -> Option<&dyn Snapshots> {
        Some(self)
    }
}

#[async_trait]
impl Endpoints for Sprites {
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        Ok(self.0.sprite(&sandbox.id).await?.endpoint().into_iter().collect())
    }
}

impl Sprites {
    /// A row may have no more than a name. If reading the rest fails, its state stays unknown.
    async fn complete_row(&self, row: wire::Sprite) -> Sandbox {
        match row.status {
            Some(_) => row.into(),
            None => self.0.sprite(&row.name).await.unwrap_or(row).into(),
        }
    }
}
