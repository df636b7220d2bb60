//! Sealos Devbox: a Kubernetes pod with a lasting disk, managed over REST and entered by SSH.

mod agent;
mod client;
mod create;
mod endpoints;
mod exec;
mod gateway;
mod store;
mod terminal;
mod variables;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::json;

use self::client::Client;
use self::gateway::{Access, Gateway};
use self::store::Deadlines;
use self::variables::Variables;
use self::wire::Devbox;
use crate::config::{ConfigError, Credential, Environment};
use crate::model::{Error, Result, Sandbox, Spec, State, Verb, abridge};
use crate::net::{Duplex, SILENCE_LIMIT, retry};
use crate::provider::support::{Api, names_other_server, wait_until};
use crate::provider::transport::check_still_usable;
use crate::provider::transport::persistent_shell::PersistentShells;
use crate::provider::{
    Command, Connection, Endpoints, Execution, Kind, Page, Progress, Provider, SessionRequest, Setup,
    unsupported,
};

pub const KIND: Kind = Kind { name: "sealos", logins, open, fields: create::FIELDS };

/// The API has no tool of its own. These are FastGPT's, its main client.
const TOKEN_VARIABLE: &str = "AGENT_SANDBOX_SEALOS_TOKEN";
const URL_VARIABLE: &str = "AGENT_SANDBOX_SEALOS_BASEURL";
/// For a pod to come or go, which may include pulling its image.
const POD_TIMEOUT: Duration = Duration::from_secs(300);
/// How long the server may go on showing the desired state from before a verb.
const STATE_LAG: Duration = Duration::from_secs(30);
/// SSH cannot pick a command up again, so its link gets long enough for TCP to recover from an outage.
const COMMAND_SILENCE_LIMIT: Duration = Duration::from_secs(90);

fn logins(environment: &Environment) -> Vec<Credential> {
    // There is no default server, so a token alone is no login.
    if environment.variable(URL_VARIABLE).is_some() {
        return vec![Credential::Variable(TOKEN_VARIABLE.into())];
    }
    vec![Credential::Keyless { place: format!("{TOKEN_VARIABLE} with {URL_VARIABLE}"), is_present: false }]
}

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    if setup.environment.variable(URL_VARIABLE).is_none() {
        setup.settings.required_text("url")?;
    }
    if matches!(setup.credential, Some(Credential::Keyless { .. })) {
        setup.credential = Some(Credential::Variable(TOKEN_VARIABLE.into()));
    }
    let base = setup.url("url", URL_VARIABLE, "")?;
    if !setup.has_own_token() && names_other_server(URL_VARIABLE, &base, setup.environment) {
        let place = format!("{TOKEN_VARIABLE}, which is for the server in {URL_VARIABLE}");
        setup.credential = Some(Credential::Keyless { place, is_present: false });
    }
    let unusable =
        setup.settings.error("httpgate_domain", "expected a domain, such as \"devbox.example.com\"");
    let domain = setup.settings.text("httpgate_domain")?;
    let httpgate_domain = domain.map(|text| endpoints::domain(&text).ok_or(unusable)).transpose()?;
    let uses_ssh = setup.settings.boolean("ssh")?.unwrap_or(true);
    let api = Api { http: setup.http.clone(), base, token: Some(setup.token()?), key_header: None };
    Ok(Arc::new(Sealos {
        httpgate_domain,
        uses_ssh,
        client: Arc::new(Client { api }),
        deadlines: Deadlines::new(setup.folders, setup.account),
        gateway: Gateway::new(setup.folders),
        // The user's own limit is enforced by the caller.
        pod_timeout: if setup.wait_limit.is_some() { Duration::MAX } else { POD_TIMEOUT },
        shells: PersistentShells::in_tmux(true),
    }))
}

struct Sealos {
    client: Arc<Client>,
    deadlines: Deadlines,
    gateway: Gateway,
    uses_ssh: bool,
    pod_timeout: Duration,
    httpgate_domain: Option<String>,
    shells: PersistentShells,
}

#[async_trait]
impl Provider for Sealos {
    /// The server has no paging.
    async fn list(&self, _cursor: Option<&str>) -> Result<Page> {
        self.search(None).await
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        let mut sandbox = self.describe(self.client.devbox(id).await?);
        // The list reports a damaged file. Here the deadline is merely unknown.
        let _ = self.deadlines.fill_in(std::slice::from_mut(&mut sandbox));
        Ok(sandbox)
    }

    async fn find_by_option(&self, name: &str, value: &str) -> Result<Vec<Sandbox>> {
        if !name.eq_ignore_ascii_case(create::UPSTREAM_ID) {
            return Err(unsupported(&format!("lookup by `{name}`, only by `{}`", create::UPSTREAM_ID)));
        }
        // The server would take a blank one for no filter at all.
        if value.trim().is_empty() {
            return Err(Error::Invalid(format!("the {} is empty", create::UPSTREAM_ID)));
        }
        Ok(self.search(Some(value)).await?.sandboxes)
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        let request = create::CreateRequest::new(spec, Timestamp::now())?;
        let name = &request.name;
        if request.pause_at.is_some() {
            self.deadlines.fill_in(&mut [])?;
        }
        self.client.change(Method::POST, &[], Some(request.body)).await.map_err(create::explain)?;
        let readying = async {
            let sandbox = self.await_state(name, |_| true).await?;
            if let Some(at) = request.pause_at {
                self.deadlines.remember(&sandbox, at).await?;
            }
            self.await_ready(name, progress).await
        };
        let ready = tokio::time::timeout(self.pod_timeout, readying).await;
        let ready = ready.unwrap_or_else(|_| Err(Error::Failed("it took too long".into())));
        ready.map_err(|error| Error::Failed(format!("{name} exists, but is not ready: {error}")))
    }

    /// What the server calls pausing removes the pod, so it is offered as a stop.
    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        let id = &sandbox.id;
        match verb {
            Verb::Start => self.start(sandbox).await,
            Verb::Stop => self.client.change(Method::POST, &[id, "pause"], None).await,
            Verb::Delete => {
                self.client.change(Method::DELETE, &[id], None).await?;
                // What is left behind cannot be taken for a later devbox's.
                let _ = self.deadlines.forget(id).await;
                Ok(())
            }
            other => Err(unsupported(&other.to_string())),
        }
    }

    async fn move_deadline(&self, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
        let body = json!({ "pauseAt": wire::time(to) });
        self.client.change(Method::POST, &[&sandbox.id, "pause", "refresh"], Some(body)).await?;
        self.deadlines.remember(sandbox, to).await
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        let id = &sandbox.id;
        let logging_in = async { self.gateway.log_in(&self.client, id, SILENCE_LIMIT).await?.open() };
        let ((_, channel), pod) = tokio::try_join!(logging_in, self.variables(id))?;
        let launch = self.shells.launch(request);
        let terminal = terminal::open(channel, &variables::line(&launch, &pod), request.size).await?;
        self.shells.attach(terminal, request).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        self.shells.end(self, sandbox_id, session).await
    }

    /// By SSH where that gets through, because the API's own route has no streams and is slow to poll.
    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        let id = &sandbox.id;
        if self.uses_ssh && !self.gateway.was_unreachable_lately() {
            let logging_in = self.gateway.log_in(&self.client, id, COMMAND_SILENCE_LIMIT);
            match tokio::try_join!(logging_in, self.variables(id))? {
                (Access::Open(ssh, channel), pod) => {
                    let line = variables::line(&command, &pod);
                    return exec::start(channel, ssh.channel().await?, &line).await;
                }
                (Access::Blocked(error), _) => tracing::info!(%error, "running commands over HTTP"),
            }
        }
        let devbox = self.client.info(id).await?;
        agent::start(&self.client, id, devbox.user(), command).await
    }

    async fn tunnel(&self, sandbox: &Sandbox, port: u16) -> Result<Box<dyn Duplex>> {
        let (ssh, channel) = self.gateway.log_in(&self.client, &sandbox.id, SILENCE_LIMIT).await?.open()?;
        let _ = channel.close().await;
        ssh.tunnel(port).await
    }

    fn endpoints(&self) -> Option<&dyn Endpoints> {
        Some(self)
    }
}

impl Sealos {
    async fn search(&self, upstream_id: Option<&str>) -> Result<Page> {
        let devboxes = self.client.list(upstream_id).await?;
        let mut sandboxes: Vec<_> = devboxes.into_iter().map(|it| self.describe(it)).collect();
        let problem = self.deadlines.fill_in(&mut sandboxes).err();
        Ok(Page { sandboxes, next: None, problems: problem.iter().map(Error::to_string).collect() })
    }

    fn describe(&self, devbox: Devbox) -> Sandbox {
        let mut sandbox = Sandbox::from(devbox);
        if !self.uses_ssh {
            sandbox.capabilities.shells = None;
            sandbox.capabilities.tunnel = false;
        }
        sandbox
    }

    /// Resuming alone would lose a deadline that has fired, and be undone by one that passed meanwhile.
    async fn start(&self, sandbox: &Sandbox) -> Result<()> {
        let id = &sandbox.id;
        let deadline = self.deadlines.after_start(sandbox)?;
        if sandbox.state == State::Failed {
            // The desired state is "running" already, so only a new pod can help.
            self.client.change(Method::POST, &[id, "pause"], None).await?;
            self.await_state(id, is_stopped).await?;
        }
        if let Some(at) = deadline {
            self.move_deadline(sandbox, at).await?;
        }
        self.client.change(Method::POST, &[id, "resume"], None).await?;
        if let Some(at) = deadline {
            self.move_deadline(sandbox, at).await?;
        }
        let has_started = || async { Ok((!is_stopped(&self.get(id).await?.state)).then_some(())) };
        wait_until(STATE_LAG, has_started).await?;
        let ready = self.await_ready(id, &|_| {}).await.map(drop);
        ready.map_err(|error| Error::Failed(format!("that was accepted, but it is not ready: {error}")))
    }

    /// A running pod is not enough: the agent in it starts later.
    async fn await_ready(&self, id: &str, progress: Progress<'_>) -> Result<Sandbox> {
        progress(&format!("waiting for the pod of {id}"));
        let sandbox = self.await_state(id, |state| !state.is_transitional()).await?;
        if let Some(why) = sandbox.facts.iter().find(|fact| fact.label == wire::TROUBLE) {
            return Err(Error::Failed(abridge(&why.value)));
        }
        if sandbox.state != State::Running {
            return Err(Error::Failed(format!("it is {}", sandbox.cleaned().state)));
        }
        progress(&format!("waiting for {id} to run commands"));
        let has_agent = || async {
            match self.read_variables(id).await {
                Err(error) if error.is_temporary() => Ok(None),
                read => read.map(Some),
            }
        };
        match wait_until(self.pod_timeout, has_agent).await? {
            Some(_) => Ok(sandbox),
            None => Err(Error::Failed("the agent in its pod does not answer".into())),
        }
    }

    async fn await_state(&self, id: &str, is_awaited: impl Fn(&State) -> bool) -> Result<Sandbox> {
        let arrived = || async { Ok(Some(self.get(id).await?).filter(|it| is_awaited(&it.state))) };
        match wait_until(self.pod_timeout, arrived).await? {
            Some(sandbox) => Ok(sandbox),
            None => Err(Error::Failed(format!("it is still {}", self.get(id).await?.cleaned().state))),
        }
    }

    /// Waits for an agent that is still starting, because nothing may run without the pod's variables.
    async fn variables(&self, id: &str) -> Result<Variables> {
        retry(|| self.read_variables(id)).await.map_err(|error| match error {
            Error::Unreachable(why) => Error::Unreachable(format!("cannot read the pod's variables: {why}")),
            Error::Failed(why) => Error::Failed(format!("cannot read the pod's variables: {why}")),
            other => other,
        })
    }

    /// Tells a pod that has gone from one whose agent is yet to answer.
    async fn read_variables(&self, id: &str) -> Result<Variables> {
        let read = variables::read(&self.client, id).await;
        if read.as_ref().is_err_and(Error::is_temporary) {
            check_still_usable(self.get(id).await)?;
        }
        read
    }
}

fn is_stopped(state: &State) -> bool {
    matches!(state, State::Stopped | State::Archived)
}
