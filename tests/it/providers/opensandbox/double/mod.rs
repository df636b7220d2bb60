//! An OpenSandbox server with its proxy and a gateway. Each sandbox is a [`Daemon`].

pub mod execd;
mod lifecycle;
mod pty;
mod records;

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::execd::{Daemon, Proxied};
use self::lifecycle::Sandbox;
use crate::behaviour::{Backend, TOKEN};
use crate::providers::docker::layer::Layer;
use crate::support::Server;

pub const KEY_HEADER: &str = "open-sandbox-api-key";
const ACCESS_HEADER: &str = "OpenSandbox-Secure-Access";
const EXECD_HEADER: &str = "X-EXECD-ACCESS-TOKEN";
pub const ACCESS_TOKEN: &str = "access-0123456789abcdef";

pub struct Double<const IS_KUBERNETES: bool = false> {
    pub server: Server,
    pub cluster: Shared,
}

type Shared = Arc<Mutex<Cluster>>;
type Parameters = axum::extract::Query<HashMap<String, String>>;
type Answer = Result<Response, Refusal>;

#[derive(Default)]
pub struct Cluster {
    /// On Kubernetes, verbs take a while, a pause ends processes, and the proxy asks for the key too.
    is_kubernetes: bool,
    pub is_keyless: bool,
    /// Each execd then asks for a token, and the proxy is closed to it.
    pub signs_tokens: bool,
    pub version: &'static str,
    /// How it gives its own address in an endpoint.
    authority: String,
    pub sandboxes: Vec<Sandbox>,
    snapshots: Vec<Value>,
    layers: HashMap<String, Layer>,
    wakeups: usize,
}

pub struct Refusal(u16, Value);

impl Refusal {
    fn new(status: u16, code: &str, message: &str) -> Self {
        Self(status, json!({ "code": code, "message": message }))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (StatusCode::from_u16(self.0).unwrap(), Json(self.1)).into_response()
    }
}

impl Cluster {
    fn sandbox(&mut self, id: &str) -> Result<&mut Sandbox, Refusal> {
        let code =
            if self.is_kubernetes { "KUBERNETES::SANDBOX_NOT_FOUND" } else { "DOCKER::SANDBOX_NOT_FOUND" };
        let found = self.sandboxes.iter_mut().find(|sandbox| sandbox.id == id);
        found.ok_or_else(|| Refusal::new(404, code, &format!("Sandbox {id} not found.")))
    }

    fn check_key(&self, request: &Request) -> Result<(), Refusal> {
        match request.headers().get(KEY_HEADER) {
            _ if self.is_keyless => Ok(()),
            Some(key) if key == TOKEN => Ok(()),
            Some(_) => Err(Refusal::new(401, "INVALID_API_KEY", "Authentication credentials are invalid.")),
            None => Err(Refusal::new(401, "MISSING_API_KEY", "Authentication credentials are missing.")),
        }
    }

    fn check_proxy(&self) -> Result<(), Refusal> {
        if self.signs_tokens {
            let message = "use_server_proxy is not supported for execd endpoints";
            return Err(Refusal::new(400, "SANDBOX::INVALID_PARAMETER", message));
        }
        Ok(())
    }

    /// `None` for a sandbox that is frozen, and so never answers.
    fn admit(&mut self, id: &str, request: &Request) -> Result<Option<Arc<Daemon>>, Refusal> {
        // As on a server that extends a sandbox whenever it is reached.
        self.wakeups +=
            usize::from(request.headers().get("opensandbox-access-renew").is_none_or(|it| it != "skip"));
        if self.signs_tokens && request.headers().get(EXECD_HEADER).is_none_or(|it| it != ACCESS_TOKEN) {
            return Err(Refusal(401, json!({ "error": "Unauthorized: invalid or missing header" })));
        }
        let sandbox = self.sandbox(id)?;
        if sandbox.spec["secureAccess"] == true
            && request.headers().get(ACCESS_HEADER).is_none_or(|it| it != ACCESS_TOKEN)
        {
            return Err(Refusal::new(401, "INVALID_SECURE_ACCESS", "The secure access token is wrong."));
        }
        if std::mem::take(&mut sandbox.is_booting) {
            return Err(Refusal::new(502, "BACKEND_CONNECTION_FAILED", "Could not connect to the sandbox."));
        }
        sandbox.log.push(format!("{} Requested: {}", jiff::Timestamp::now(), request.method()));
        Ok((sandbox.state == "Running").then(|| sandbox.daemon()))
    }
}

async fn authenticate(State(cluster): State<Shared>, request: Request, next: Next) -> Answer {
    cluster.lock().check_key(&request)?;
    Ok(next.run(request).await)
}

async fn proxy(
    state: State<Shared>,
    path: Path<HashMap<String, String>>,
    mut request: Request,
    next: Next,
) -> Answer {
    {
        let cluster = state.lock();
        cluster.is_kubernetes.then(|| cluster.check_key(&request)).transpose()?;
        cluster.check_proxy()?;
    }
    if matches!(*request.method(), Method::HEAD | Method::OPTIONS) {
        return Err(Refusal(405, json!({ "detail": "Method Not Allowed" })));
    }
    for name in ["authorization", "cookie", KEY_HEADER] {
        request.headers_mut().remove(name);
    }
    request.extensions_mut().insert(Proxied);
    let own_path = format!("/v1/sandboxes/{}/proxy/44772", path["sandbox"]);
    let mut response = enter(state, path, request, next).await?;
    if let Some(location) = response.headers_mut().get_mut("location")
        && location.as_bytes().starts_with(b"/")
    {
        *location = format!("{own_path}{}", location.to_str().unwrap()).parse().unwrap();
    }
    Ok(response)
}

async fn enter(
    State(cluster): State<Shared>,
    path: Path<HashMap<String, String>>,
    mut request: Request,
    next: Next,
) -> Answer {
    let Some(daemon) = cluster.lock().admit(&path["sandbox"], &request)? else {
        return std::future::pending().await;
    };
    request.extensions_mut().insert(daemon);
    Ok(next.run(request).await)
}

impl<const IS_KUBERNETES: bool> Backend for Double<IS_KUBERNETES> {
    fn start() -> Self {
        let cluster = Arc::new(Mutex::new(Cluster {
            is_kubernetes: IS_KUBERNETES,
            version: "1.3.1",
            ..Cluster::default()
        }));
        let api = Router::new()
            .route("/v1/sandboxes", get(lifecycle::list).post(lifecycle::create))
            .route("/v1/sandboxes/{sandbox}", get(lifecycle::describe).delete(lifecycle::delete))
            .route("/v1/sandboxes/{sandbox}/pause", post(lifecycle::pause))
            .route("/v1/sandboxes/{sandbox}/resume", post(lifecycle::resume))
            .route("/v1/sandboxes/{sandbox}/renew-expiration", post(lifecycle::renew))
            .route("/v1/sandboxes/{sandbox}/endpoints/{port}", get(records::endpoint))
            .route("/v1/sandboxes/{sandbox}/diagnostics/logs", get(records::logs))
            .route("/v1/sandboxes/{sandbox}/snapshots", post(records::take_snapshot))
            .route("/v1/sandboxes/{sandbox}/proxy/18080/credential-vault", post(records::fill_vault))
            .route("/v1/snapshots", get(records::snapshots))
            .route("/v1/snapshots/{id}", get(records::snapshot).delete(records::delete_snapshot))
            .route("/v1/templates", get(records::templates))
            .layer(from_fn_with_state(cluster.clone(), authenticate))
            .route("/version", get(records::version))
            .with_state(cluster.clone());
        let (proxied, direct) =
            (from_fn_with_state(cluster.clone(), proxy), from_fn_with_state(cluster.clone(), enter));
        let server = Server::start(
            api.nest("/v1/sandboxes/{sandbox}/proxy/44772", execd::routes().layer(proxied))
                .nest("/gateway/{sandbox}/44772", execd::routes().layer(direct))
                .fallback(async || Refusal(404, json!({ "detail": "Not Found" }))),
        );
        cluster.lock().authority = server.relay.address.to_string();
        Self { server, cluster }
    }

    /// The two doubles take different ways to their sandboxes.
    fn account(&self) -> String {
        let (url, uses_proxy) = (&self.server.url, !IS_KUBERNETES);
        format!(
            "provider = 'opensandbox'\nurl = '{url}'\ntoken = '{TOKEN}'\nuse_server_proxy = {uses_proxy}\n"
        )
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.server)
    }

    fn create_flags(&self) -> Vec<String> {
        IS_KUBERNETES.then(|| "--option=secure-access=yes".into()).into_iter().collect::<Vec<_>>()
    }

    fn seed(&self, names: &[String]) -> bool {
        let spec = |name| json!({ "image": { "uri": "python:3" }, "entrypoint": ["tail"], "metadata": { "name": name } });
        self.cluster.lock().sandboxes.extend(names.iter().map(|name| Sandbox::new(spec(name))));
        true
    }

    fn wakeups(&self) -> Option<usize> {
        Some(self.cluster.lock().wakeups)
    }
}

impl<const IS_KUBERNETES: bool> Drop for Double<IS_KUBERNETES> {
    fn drop(&mut self) {
        self.cluster.lock().sandboxes.clear();
    }
}
