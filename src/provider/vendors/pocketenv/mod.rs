//! Pocketenv: a broker whose sandboxes run on ten different backends.

mod backend_keys;
mod backends;
mod client;
mod create;
mod e2b_shell;
mod endpoints;
mod exec;
mod job_control;
mod keep_alive;
mod login;
mod relay;
mod relay_input;
mod renewal;
mod sealing;
mod services;
mod settings;
mod snapshots;
mod terminal;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::SignedDuration;
use secrecy::SecretString;
use serde_json::json;
use url::Url;

use self::backend_keys::BackendKeys;
use self::backends::{Limits, Transport};
use self::client::{Client, PAGE_SIZE};
use self::keep_alive::KeepAlive;
use self::sealing::Sealer;
use self::wire::Lookup;
use crate::config::{ConfigError, Credential, Environment, Table, json_text};
use crate::model::{Error, Result, Sandbox, Spec, Unavailable, Verb, parse_duration};
use crate::provider::support::Api;
use crate::provider::{
    Command, Connection, Endpoints, Execution, Kind, LoginPrompt, Page, Progress, Provider, SessionRequest,
    Settings, Setup, Snapshots, unsupported,
};

pub const KIND: Kind = Kind { name: "pocketenv", logins, open, fields: create::FIELDS };

fn logins(environment: &Environment) -> Vec<Credential> {
    let file = Credential::in_home(".pocketenv/token.json", |json| json_text(json, "/token"), environment);
    [Credential::Variable("POCKETENV_TOKEN".into())].into_iter().chain(file).collect()
}

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let base = setup.url("url", "POCKETENV_API_URL", "https://api.pocketenv.io")?;
    let api = Api { http: setup.http.clone(), base, token: Some(setup.token()?), key_header: None };
    let login_port = setup.settings.number("login_port", u16::MAX.into())?;
    let defaults = Limits::default();
    let limits = Limits {
        sleep_after: duration(setup.settings, "sleep_after")?.unwrap_or(defaults.sleep_after),
        e2b_shell: duration(setup.settings, "e2b_shell_lifetime")?.unwrap_or(defaults.e2b_shell),
    };
    let keep_alive = KeepAlive {
        file: setup.folders.state().join("pocketenv.json"),
        default: setup.settings.boolean("keep_alive")?,
    };
    Ok(Arc::new(Pocketenv {
        client: Arc::new(Client::new(api)),
        limits,
        worker_pattern: setup.url("worker_url", "POCKETENV_CF_URL", "https://sbx.pocketenv.io")?,
        sealer: Sealer::read(setup.settings, setup.environment)?,
        backend_keys: BackendKeys::read(setup.settings, setup.environment)?,
        keep_alive,
        login_port: login_port.and_then(|port| port.try_into().ok()).unwrap_or(login::WEB_APP_PORT),
    }))
}

fn duration(settings: &mut Table, key: &str) -> Result<Option<SignedDuration>, ConfigError> {
    let parsed = settings.text(key)?.map(|text| parse_duration(&text)).transpose();
    parsed.map_err(|problem| settings.error(key, problem))
}

struct Pocketenv {
    client: Arc<Client>,
    limits: Limits,
    worker_pattern: Url,
    sealer: Sealer,
    backend_keys: BackendKeys,
    keep_alive: KeepAlive,
    login_port: u16,
}

impl Pocketenv {
    /// Also allowed on a running sandbox, where it applies the stored settings.
    async fn start(&self, id: &str, keep_alive: bool) -> Result<()> {
        let body = json!({ "keepAlive": keep_alive });
        self.client.call("sandbox.startSandbox", &[("id", id)], Some(body)).await
    }
}

/// Pocketenv pastes paths and URLs into shell commands as they are.
fn check_shell_safe(what: &str, text: &str) -> Result<()> {
    let is_safe = |character: char| character.is_alphanumeric() || "/._-+:@%=,~".contains(character);
    if text.chars().all(is_safe) && !text.starts_with('-') {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "Pocketenv hands the {what} to a shell unquoted, so it may have only letters, digits and /._-+:@%=,~"
    )))
}

#[async_trait]
impl Provider for Pocketenv {
    async fn list(&self, cursor: Option<&str>) -> Result<Page> {
        let offset: usize = cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
        // The profile is empty for a bad token, which this reports as what it is.
        self.client.terminal_token().await?;
        let did = self.client.did().await?;
        let limit = PAGE_SIZE.to_string();
        let parameters = [("did", &*did), ("limit", &limit), ("offset", &offset.to_string())];
        let listing: wire::Listing = self.client.query("actor.getActorSandboxes", &parameters).await?;
        let end = offset + listing.sandboxes.len();
        let next = (end > offset && end < listing.total).then(|| end.to_string());
        let mut page = Page { next, ..Page::default() };
        for (number, record) in (offset + 1..).zip(listing.sandboxes) {
            match serde_json::from_value::<wire::Record>(record) {
                Ok(record) => page.sandboxes.push(record.into_sandbox(self.limits)),
                Err(_) => page.problems.push(format!("sandbox {number} of the list is unreadable")),
            }
        }
        Ok(page)
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        // An unknown id gives `{}`, and a database error `{"sandbox": null}`.
        match self.client.query::<Lookup>("sandbox.getSandbox", &[("id", id)]).await? {
            Lookup::Found { sandbox } => Ok(sandbox.into_sandbox(self.limits)),
            Lookup::Other(fields) if fields.is_empty() => Err(Error::NotFound),
            Lookup::Other(_) => Err(Error::Unreachable("the service could not read the sandbox".into())),
        }
    }

    async fn sign_in(&self, prompt: &dyn LoginPrompt) -> Result<Option<SecretString>> {
        login::sign_in(&self.client, self.login_port, prompt).await.map(Some)
    }

    async fn catalogue(&self) -> Result<Vec<String>> {
        let templates =
            self.client.query_all::<wire::Named>("sandbox.getSandboxes", &[], "sandboxes").await?;
        Ok(templates.into_iter().map(|template| template.name).collect())
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        create::create(self, spec, progress).await
    }

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        let method = match verb {
            Verb::Start => {
                let keep_alive = self.keep_alive.choice(&sandbox.id)?.unwrap_or(false);
                return self.start(&sandbox.id, keep_alive).await;
            }
            Verb::Stop => "sandbox.stopSandbox",
            Verb::Delete => "sandbox.deleteSandbox",
            other => return Err(unsupported(&other.to_string())),
        };
        self.client.call(method, &[("id", &sandbox.id)], None).await?;
        if verb == Verb::Delete {
            // Its id is never used again, so an entry that stays behind does no harm.
            let _ = self.keep_alive.choose(&sandbox.id, None).await;
        }
        Ok(())
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        match backends::transport(backends::of(sandbox)).ok_or(Unavailable::Unsupported)? {
            Transport::Worker => self.connect_worker(sandbox, request).await,
            Transport::Ssh => self.connect_ssh(sandbox, request).await,
            Transport::Relay(path) => self.connect_relay(path, sandbox, request).await,
        }
    }

    async fn end_session(&self, _sandbox_id: &str, session: &str, live: Option<Connection>) -> Result<()> {
        terminal::end(&self.client, session, live).await
    }

    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        exec::run(self, sandbox, &command).await
    }

    fn endpoints(&self) -> Option<&dyn Endpoints> {
        Some(self)
    }

    fn snapshots(&self) -> Option<&dyn Snapshots> {
        Some(self)
    }

    fn settings(&self) -> Option<&dyn Settings> {
        Some(self)
    }
}
