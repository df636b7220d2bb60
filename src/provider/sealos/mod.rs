//! Sealos Devbox: a Kubernetes pod with a lasting disk, managed over REST and entered by SSH.

mod create;
mod endpoints;
mod saved;
mod server;
mod sessions;
mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::json;
use tokio::time::{Instant, sleep};

use self::saved::{Deadlines, HostKeys};
use self::server::Server;
use super::registry::{Kind, Setup};
use super::{Command, Connection, Execution, Page, Progress, Provider, SessionRequest, lasting_shell};
use crate::config::{ConfigError, Credential, variable};
use crate::model::{Endpoint, Error, Offer, Result, Sandbox, Service, Spec, State, Verb};
use crate::net::{Duplex, Http, ssh};

pub const KIND: Kind = Kind { name: "sealos", logins, open };

/// The API has no tool of its own. These are FastGPT's, its main client.
const TOKEN_VARIABLE: &str = "AGENT_SANDBOX_SEALOS_TOKEN";
const URL_VARIABLE: &str = "AGENT_SANDBOX_SEALOS_BASEURL";
const POLL: Duration = Duration::from_millis(500);
/// For a pod to come or go, which may include pulling its image.
const POD_TIMEOUT: Duration = Duration::from_secs(300);
/// For sshd to listen, and for the gateway to learn the key, once the pod runs.
const SSH_READY_TIMEOUT: Duration = Duration::from_secs(15);
const ENVIRONMENT_ATTEMPTS: usize = 4;

fn logins() -> Vec<Credential> {
    // There is no default server, so a token alone is no login.
    vec![match variable(URL_VARIABLE) {
        Some(_) => Credential::Variable(TOKEN_VARIABLE.into()),
        None => {
            Credential::Keyless { place: format!("{TOKEN_VARIABLE} with {URL_VARIABLE}"), is_present: false }
        }
    }]
}

fn open(mut setup: Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    if variable(URL_VARIABLE).is_none() {
        setup.settings.required_text("url")?;
    }
    if matches!(setup.credential, Some(Credential::Keyless { .. })) {
        setup.credential = Some(Credential::Variable(TOKEN_VARIABLE.into()));
    }
    let base = setup.url("url", URL_VARIABLE, "")?;
    let unusable =
        setup.settings.error("httpgate_domain", "expected a domain, such as \"devbox.example.com\"");
    let domain = setup.settings.text("httpgate_domain")?;
    Ok(Arc::new(Sealos {
        httpgate_domain: domain.map(|text| endpoints::domain(&text).ok_or(unusable)).transpose()?,
        server: Server::new(setup.http.clone(), base, setup.token()?),
        deadlines: Deadlines::new(setup.folders, setup.account),
        host_keys: HostKeys::new(setup.folders),
        http: setup.http.clone(),
    }))
}

struct Sealos {
    server: Server,
    deadlines: Deadlines,
    host_keys: HostKeys,
    httpgate_domain: Option<String>,
    http: Arc<Http>,
}

#[async_trait]
impl Provider for Sealos {
    /// The server has no paging.
    async fn list(&self, _cursor: Option<&str>) -> Result<Page> {
        let mut sandboxes = Vec::from_iter(self.server.list().await?.into_iter().map(Sandbox::from));
        let problem = self.deadlines.fill_in(&mut sandboxes).err();
        Ok(Page { sandboxes, next: None, problems: Vec::from_iter(problem.map(|it| it.to_string())) })
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        let devbox = match self.server.info(id).await {
            // Until a new devbox has its key, older servers fail here, though they list it.
            Err(error @ Error::Failed(_)) => {
                let listed = self.server.list().await.unwrap_or_default();
                listed.into_iter().find(|devbox| devbox.name == id).ok_or(error)?
            }
            info => info?,
        };
        let mut sandbox = Sandbox::from(devbox);
        // The list reports a damaged file. Here the deadline is merely unknown.
        let _ = self.deadlines.fill_in(std::slice::from_mut(&mut sandbox));
        Ok(sandbox)
    }

    fn offers(&self) -> &'static [Offer] {
        create::OFFERS
    }

    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
        let order = create::Order::new(spec, Timestamp::now())?;
        let name = &order.name;
        if order.pause_at.is_some() {
            self.deadlines.fill_in(&mut [])?;
        }
        self.server.change(Method::POST, &[], Some(order.body)).await.map_err(create::explain)?;
        let readying = async {
            let sandbox = self.await_state(name, |_| true).await?;
            if let Some(at) = order.pause_at {
                self.deadlines.remember(&sandbox, at).await?;
            }
            progress(&format!("waiting for the pod of {name}"));
            let sandbox = self.await_state(name, |state| !state.is_passing()).await?;
            if let Some(why) = sandbox.facts.iter().find(|fact| fact.label == wire::TROUBLE)
                && sandbox.state == State::Failed
            {
                return Err(Error::Failed(why.value.clone()));
            }
            if sandbox.state == State::Running {
                progress(&format!("waiting for {name} to run commands"));
                self.environment(name, (POD_TIMEOUT.as_millis() / POLL.as_millis()) as usize).await?;
            }
            Ok(sandbox)
        };
        let ready = tokio::time::timeout(POD_TIMEOUT, readying).await;
        let ready = ready.unwrap_or_else(|_| Err(Error::Failed("it took too long".into())));
        ready.map_err(|error| Error::Failed(format!("{name} exists, but is not ready: {error}")))
    }

    /// What the server calls pausing removes the pod, so it is offered as a stop.
    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()> {
        let id = &sandbox.id;
        match verb {
            Verb::Start => self.start(sandbox).await,
            Verb::Stop => self.server.change(Method::POST, &[id, "pause"], None).await,
            Verb::Delete => {
                self.server.change(Method::DELETE, &[id], None).await?;
                // What is left behind cannot be taken for a later devbox's.
                let _ = self.deadlines.forget(id).await;
                Ok(())
            }
            Verb::Pause | Verb::Resume => Err(super::unsupported("pause that keeps processes")),
        }
    }

    async fn move_deadline(&self, sandbox: &Sandbox, to: Timestamp) -> Result<()> {
        let body = json!({ "pauseAt": wire::time(to) });
        self.server.change(Method::POST, &[&sandbox.id, "pause", "refresh"], Some(body)).await?;
        self.deadlines.remember(sandbox, to).await
    }

    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        let (launch, attached) = lasting_shell::prepare(self, sandbox, request).await?;
        let (_, channel, line) = self.prepare(&sandbox.id, launch).await?;
        sessions::terminal(channel, &line, request.size, attached).await
    }

    async fn end_session(&self, sandbox_id: &str, session: &str, _live: Option<Connection>) -> Result<()> {
        lasting_shell::end(self, sandbox_id, session).await
    }

    /// By SSH, because the API's own route has no streams, no way to cancel, a cap of 1 MiB, and may run
    /// as another user than a shell does. Its file routes would leave files of that user's too.
    async fn exec(&self, sandbox: &Sandbox, command: Command) -> Result<Execution> {
        let (client, channel, line) = self.prepare(&sandbox.id, command).await?;
        sessions::command(channel, client.channel().await?, &line).await
    }

    async fn endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        Ok(endpoints::listed(&self.server.info(&sandbox.id).await?))
    }

    async fn endpoint(&self, sandbox: &Sandbox, service: Service) -> Result<Option<Endpoint>> {
        let devbox = self.server.info(&sandbox.id).await?;
        match (endpoints::listed(&devbox).into_iter().find(|it| service.is_served_by(it)), service) {
            (None, Service::Port(port)) => {
                endpoints::through_httpgate(&devbox, port, self.httpgate_domain.as_deref()).map(Some)
            }
            (listed, _) => Ok(listed),
        }
    }

    /// The image starts code-server, so this only waits for it.
    async fn expose(&self, sandbox: &Sandbox, service: Service) -> Result<Endpoint> {
        let endpoint = self.endpoint(sandbox, service).await?;
        let endpoint =
            endpoint.ok_or_else(|| Error::Invalid("this server has no code-server gateway".into()))?;
        endpoints::await_health(&self.http, &endpoint).await?;
        Ok(endpoint)
    }

    async fn tunnel(&self, sandbox: &Sandbox, port: u16) -> Result<Box<dyn Duplex>> {
        let (client, proof_of_life) = self.enter(&sandbox.id).await?;
        let _ = proof_of_life.close().await;
        client.tunnel(port).await
    }
}

impl Sealos {
    /// Resuming alone would lose a deadline that has fired, and be undone by one that passed meanwhile.
    async fn start(&self, sandbox: &Sandbox) -> Result<()> {
        let id = &sandbox.id;
        let deadline = self.deadlines.after_start(sandbox)?;
        if sandbox.state == State::Failed {
            // The server's wish is "running" already, so only a new pod can help.
            self.server.change(Method::POST, &[id, "pause"], None).await?;
            self.await_state(id, |state| matches!(state, State::Stopped | State::Archived)).await?;
        }
        if let Some(at) = deadline {
            self.move_deadline(sandbox, at).await?;
        }
        self.server.change(Method::POST, &[id, "resume"], None).await?;
        match deadline {
            Some(at) => self.move_deadline(sandbox, at).await,
            None => Ok(()),
        }
    }

    async fn await_state(&self, id: &str, is_awaited: impl Fn(&State) -> bool) -> Result<Sandbox> {
        let give_up = Instant::now() + POD_TIMEOUT;
        loop {
            match self.get(id).await {
                Ok(sandbox) if is_awaited(&sandbox.state) => return Ok(sandbox),
                Ok(sandbox) if Instant::now() > give_up => {
                    return Err(Error::Failed(format!("it is still {}", sandbox.cleaned().state)));
                }
                Err(error) if !error.is_temporary() || Instant::now() > give_up => return Err(error),
                _ => sleep(POLL).await,
            }
        }
    }

    /// The pod's variables, which sshd does not pass on. The agent that tells them starts after the pod.
    async fn environment(&self, id: &str, attempts: usize) -> Result<BTreeMap<String, String>> {
        for _ in 1..attempts {
            match self.server.environment(id).await {
                Err(Error::Failed(_) | Error::Unreachable(_)) => sleep(POLL).await,
                result => return result,
            }
        }
        self.server.environment(id).await
    }

    /// Returns a channel, and the line that runs the command on it as if the pod had.
    async fn prepare(&self, id: &str, command: Command) -> Result<(ssh::Client, ssh::Channel, String)> {
        let environment = async { Ok(self.environment(id, ENVIRONMENT_ATTEMPTS).await.unwrap_or_default()) };
        let ((client, channel), environment) = tokio::try_join!(self.enter(id), environment)?;
        Ok((client, channel, sessions::line(command, environment)))
    }

    /// The gateway picks the devbox by the key, so no link is shared. It also accepts a login before it has
    /// reached the devbox, so only an open channel proves anything.
    async fn enter(&self, id: &str) -> Result<(ssh::Client, ssh::Channel)> {
        let give_up = Instant::now() + SSH_READY_TIMEOUT;
        loop {
            let devbox = self.server.info(id).await?;
            let obstacle = match devbox.login() {
                None => Error::Unreachable("the server gives no SSH key for it yet".into()),
                Some(login) => {
                    let stranger = ssh::connect(&login.host, login.port).await?;
                    self.host_keys.check(&login.host, login.port, &stranger.fingerprint).await?;
                    match stranger.log_in(&login.user, &login.key).await? {
                        None => Error::Failed("the SSH gateway refused the devbox's own key".into()),
                        Some(client) => match client.channel().await {
                            Ok(channel) => return Ok((client, channel)),
                            Err(_) => Error::Unreachable("its sshd does not answer".into()),
                        },
                    }
                }
            };
            Sandbox::from(devbox)
                .cleaned()
                .check_usable(true)
                .map_err(|why| Error::Unreachable(why.to_string()))?;
            if Instant::now() > give_up {
                return Err(obstacle);
            }
            sleep(2 * POLL).await;
        }
    }
}
