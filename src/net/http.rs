//! The client behind every request: roots, proxies, redirects and retries.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use reqwest::{Client, StatusCode, redirect};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use url::Url;

use super::outage::with_jitter;
use super::proxies::Proxies;
use super::{PING_INTERVAL, Request, Response, SILENCE_LIMIT, ServerSettings, roots};
use crate::config::Environment;
use crate::model::{Error, Result, is_loopback};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];
/// A longer wait is the caller's to schedule.
const MAX_INLINE_WAIT: Duration = Duration::from_secs(3);

/// Clients are built on first use, because loading the system's roots would delay the first frame.
#[derive(Default)]
pub struct Http {
    route: Route,
    usual: Clients,
    /// These take no proxy.
    loopback: Clients,
}

#[derive(Default)]
struct Clients {
    general: OnceCell<Client>,
    /// HTTP/2 has no `Upgrade`.
    upgrading: OnceCell<Client>,
}

#[derive(Clone, Default)]
struct Route {
    environment: Arc<Environment>,
    /// Roots to trust besides the system's, in PEM.
    ca_file: Option<PathBuf>,
    socket: Option<PathBuf>,
    server: ServerSettings,
    leaves_redirects: bool,
    skips_proxies: bool,
}

/// What lets another process reach servers the way this one does. Also a wire format of the daemon.
#[derive(Serialize, Deserialize)]
pub struct HttpSettings {
    environment: Environment,
    ca_file: Option<PathBuf>,
}

impl From<HttpSettings> for Http {
    fn from(settings: HttpSettings) -> Self {
        Self::new(settings.ca_file, &Arc::new(settings.environment))
    }
}

impl Route {
    fn build(self, for_upgrade: bool) -> Result<Client> {
        #[expect(deprecated, reason = "the alternative, aws-lc, needs cmake to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            // Otherwise it would take the proxies in this process's variables.
            .no_proxy()
            .user_agent(concat!("sandbar/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            // Otherwise a connection that died in silence would be reused for ever.
            .http2_keep_alive_interval(PING_INTERVAL)
            .http2_keep_alive_timeout(SILENCE_LIMIT - PING_INTERVAL)
            .http2_keep_alive_while_idle(true)
            .redirect(redirect::Policy::custom(follow_within_origin));
        // This timeout also counts a closed window, so it would cut off a command that leaves its input unread.
        #[cfg(target_os = "linux")]
        {
            builder = builder.tcp_user_timeout(None);
        }
        if self.leaves_redirects {
            builder = builder.redirect(redirect::Policy::none());
        }
        builder = self.server.add_to(builder)?;
        if !self.skips_proxies && self.server.proxy.is_none() && self.server.real_host.is_none() {
            builder = Proxies::of(&self.environment).add_to(builder)?;
        }
        builder = match self.socket.clone() {
            Some(socket) => builder.unix_socket(socket).tls_certs_only([]),
            None if self.server.has_own_trust() => builder,
            None => roots::trust(builder, self.ca_file.as_deref(), &self.environment)?,
        };
        let built = if for_upgrade { builder.http1_only() } else { builder }.build();
        let unfit = || {
            Error::Invalid(
                "the client's certificate does not fit its key, or an authority is malformed".into(),
            )
        };
        let has_own_files = self.server.identity.is_some() || self.server.has_own_trust();
        built.map_err(|_| if has_own_files { unfit() } else { roots::no_roots() })
    }
}

impl Http {
    pub fn new(ca_file: Option<PathBuf>, environment: &Arc<Environment>) -> Self {
        Self {
            route: Route { ca_file, environment: environment.clone(), ..Route::default() },
            ..Self::default()
        }
    }

    pub fn settings(&self) -> HttpSettings {
        let names = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];
        HttpSettings {
            environment: self.route.environment.reduced_to(&names),
            ca_file: self.route.ca_file.clone(),
        }
    }

    /// Sends every request to this Unix socket, whatever host its URL names.
    pub fn over_socket(socket: PathBuf) -> Self {
        Self { route: Route { socket: Some(socket), ..Route::default() }, ..Self::default() }
    }

    pub fn for_server(&self, server: ServerSettings) -> Self {
        Self { route: Route { server, ..self.route.clone() }, ..Self::default() }
    }

    /// For requests made on a browser's behalf, which follows redirects itself.
    pub fn without_redirects(&self) -> Self {
        Self { route: Route { leaves_redirects: true, ..self.route.clone() }, ..Self::default() }
    }

    /// Its host and port, without its password.
    pub(super) fn proxy_for(&self, url: &Url) -> Option<String> {
        if is_loopback(url) { None } else { Proxies::of(&self.route.environment).address_for(url) }
    }

    pub(super) async fn client(&self, request: &Request, for_upgrade: bool) -> Result<&Client> {
        let skips_proxies = is_loopback(&request.url);
        let clients = if skips_proxies { &self.loopback } else { &self.usual };
        let cell = if for_upgrade { &clients.upgrading } else { &clients.general };
        let build = || async {
            let route = Route { skips_proxies, ..self.route.clone() };
            let built = tokio::task::spawn_blocking(move || route.build(for_upgrade)).await;
            built.map_err(std::io::Error::from)?
        };
        cell.get_or_try_init(build).await
    }

    /// Any status is a response. What is safe to try again is tried again, briefly.
    pub async fn send(&self, request: &Request) -> Result<Response> {
        let is_retryable = |status: StatusCode| {
            status == StatusCode::TOO_MANY_REQUESTS
                || (request.repeatable && matches!(status.as_u16(), 502..=504))
        };
        for delay in RETRY_DELAYS {
            let started = tokio::time::Instant::now();
            let result = self.send_once(request).await;
            let wait = match &result {
                Ok(response) if is_retryable(response.status) => response.retry_after().unwrap_or(delay),
                Err(Error::Unreachable(_)) if started.elapsed() < MAX_INLINE_WAIT => delay,
                _ => return result,
            };
            if wait > MAX_INLINE_WAIT {
                return result;
            }
            tokio::time::sleep(with_jitter(wait)).await;
        }
        self.send_once(request).await
    }

    async fn send_once(&self, request: &Request) -> Result<Response> {
        let sent = request.build(self.client(request, false).await?).timeout(request.timeout).send().await;
        Response::read(sent.map_err(|error| request.failure(&error, self))?, request, self).await
    }
}

/// A token must reach its own host only, whichever header or parameter carries it.
fn follow_within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    let stays = attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
    if stays && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
}
