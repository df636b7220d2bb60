//! The Devbox Server's REST API. Phases lag behind verbs, and move one step with each read.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use jiff::Timestamp;
use parking_lot::Mutex;
use russh::keys::PrivateKey;
use russh::keys::ssh_key::LineEnding;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::gateway;
use crate::behaviour::{Backend, TOKEN};
use crate::support::{Machine, Relay, Server};

pub const PASSWORD: &str = "code-server-password-0123";
pub const GATEWAY_TOKEN: &str = "gateway-token-0123456789";
const EARLY_EXECS: usize = 3;
const MAX_BODY_BYTES: usize = 1 << 20;

pub struct Double {
    pub cluster: Shared,
    pub server: Server,
    pub ssh: Relay,
}

pub type Shared = Arc<Mutex<Cluster>>;

pub struct Cluster {
    pub devboxes: BTreeMap<String, Devbox>,
    /// An older server knows fewer fields, and fails to describe a devbox that has no key yet.
    pub is_old: bool,
    pub gateway_url: String,
    pub host_key: PrivateKey,
    /// Every key that a client has proved to the SSH gateway.
    pub logins: usize,
    /// How many more logins find that the pod's sshd is not listening yet.
    pub early_logins: usize,
    /// How many more times code-server is asked for its health in vain.
    pub early_health_checks: usize,
    /// Who logs in by SSH.
    pub user: &'static str,
    /// Whether the agent has that user's home folder, and not root's.
    pub agent_is_user: bool,
    ssh_port: u16,
    wakeups: usize,
}

pub struct Devbox {
    pub order: Value,
    pub spec: &'static str,
    pub phase: &'static str,
    pub pause_at: Option<Timestamp>,
    pub created_at: Timestamp,
    pub key: PrivateKey,
    /// A seeded devbox has none.
    pub machine: Option<Arc<Machine>>,
    coming: VecDeque<&'static str>,
    is_deleted: bool,
    /// How many more commands find that the agent is not listening yet.
    pub early_execs: usize,
}

impl Devbox {
    fn new(order: Value, machine: Option<Arc<Machine>>) -> Self {
        let is_new = machine.is_some();
        Self {
            pause_at: order["pauseAt"].as_str().map(|text| text.parse().unwrap()),
            order,
            spec: "Running",
            phase: if is_new { "" } else { "Running" },
            created_at: Timestamp::now(),
            key: gateway::new_key(),
            machine,
            coming: if is_new { ["", "Pending", "Running"].into() } else { [].into() },
            is_deleted: false,
            early_execs: if is_new { EARLY_EXECS } else { 0 },
        }
    }

    pub fn pause(&mut self) {
        if std::mem::replace(&mut self.spec, "Paused") == "Running" {
            self.coming = [self.phase, "Pausing", "Paused"].into();
            if let Some(machine) = &self.machine {
                machine.signal(Signal::KILL);
            }
        }
    }

    fn step(&mut self) {
        if self.spec == "Running" && self.pause_at.take_if(|at| *at <= Timestamp::now()).is_some() {
            self.pause();
        }
        self.phase = self.coming.pop_front().unwrap_or(self.phase);
    }

    pub fn pod(&self) -> Option<Arc<Machine>> {
        self.machine.clone().filter(|_| (self.spec, self.phase) == ("Running", "Running"))
    }

    fn item(&self, name: &str) -> Value {
        let status = if self.phase.is_empty() { "" } else { self.spec };
        json!({
            "name": name,
            "creationTimestamp": format!("{:.0}", self.created_at),
            "deletionTimestamp": self.is_deleted.then(|| format!("{:.0}", Timestamp::now())),
            "state": { "spec": self.spec, "status": status, "phase": self.phase },
        })
    }
}

impl Double {
    pub fn with_ssh(ssh: impl FnOnce(Shared) -> Relay) -> Self {
        let cluster = Arc::new(Mutex::new(Cluster {
            devboxes: BTreeMap::new(),
            is_old: false,
            gateway_url: String::new(),
            host_key: gateway::new_key(),
            logins: 0,
            early_logins: 0,
            early_health_checks: 0,
            user: gateway::user(),
            agent_is_user: false,
            ssh_port: 0,
            wakeups: 0,
        }));
        let api = Router::new()
            .route("/api/v1/devbox", get(list).post(create))
            .route("/api/v1/devbox/{name}", get(info).delete(delete))
            .route("/api/v1/devbox/{name}/pause", post(pause))
            .route("/api/v1/devbox/{name}/resume", post(resume))
            .route("/api/v1/devbox/{name}/pause/refresh", post(refresh))
            .route("/api/v1/devbox/{name}/exec", post(exec))
            .route_layer(from_fn(authenticate))
            .route("/code-server/{id}/healthz", get(code_server_health))
            .fallback((StatusCode::NOT_FOUND, "404 page not found"));
        let (server, ssh) = (Server::start(api.with_state(cluster.clone())), ssh(cluster.clone()));
        cluster.lock().ssh_port = ssh.address.port();
        cluster.lock().gateway_url.clone_from(&server.url);
        Self { cluster, server, ssh }
    }

    pub fn devbox<T>(&self, name: &str, look: impl FnOnce(&mut Devbox) -> T) -> T {
        look(self.cluster.lock().devboxes.get_mut(name).unwrap())
    }
}

impl Backend for Double {
    fn start() -> Self {
        Self::with_ssh(gateway::start)
    }

    fn account(&self) -> String {
        format!("provider = \"sealos\"\nurl = \"{}\"\ntoken = \"{TOKEN}\"\n", self.server.url)
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.server)
    }

    fn relays(&self) -> Vec<&Relay> {
        vec![&self.server.relay, &self.ssh]
    }

    fn seed(&self, names: &[String]) -> bool {
        let seeded = names.iter().map(|name| (name.clone(), Devbox::new(json!({}), None)));
        self.cluster.lock().devboxes.extend(seeded);
        true
    }

    fn wakeups(&self) -> Option<usize> {
        Some(self.cluster.lock().wakeups)
    }
}

impl Drop for Double {
    fn drop(&mut self) {
        self.cluster.lock().devboxes.clear();
    }
}

/// An SSH session can hold on to the machine, which would then never end its processes.
impl Drop for Devbox {
    fn drop(&mut self) {
        if let Some(machine) = &self.machine {
            machine.signal(Signal::KILL);
        }
    }
}

struct Refusal(u16, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (StatusCode::from_u16(self.0).unwrap(), Json(json!({ "code": self.0, "message": self.1 })))
            .into_response()
    }
}

type Answer = Result<Response, Refusal>;

fn answer(code: u16, data: Value) -> Answer {
    let body = Json(json!({ "code": code, "message": "ok", "data": data }));
    Ok((StatusCode::from_u16(code).unwrap(), body).into_response())
}

fn require(condition: bool, status: u16, message: &str) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(Refusal(status, message.into())) }
}

fn strictly(body: &[u8], known: &[&str]) -> Result<Value, Refusal> {
    require(body.len() <= MAX_BODY_BYTES, 400, "invalid request body: too large")?;
    let invalid = |why: String| Refusal(400, format!("invalid request body: {why}"));
    let body: Value = serde_json::from_slice(body).map_err(|error| invalid(error.to_string()))?;
    match body.as_object().unwrap().keys().find(|field| !known.contains(&field.as_str())) {
        Some(field) => Err(invalid(format!("json: unknown field \"{field}\""))),
        None => Ok(body),
    }
}

fn find<'a>(cluster: &'a mut Cluster, name: &str) -> Result<&'a mut Devbox, Refusal> {
    cluster.devboxes.get_mut(name).ok_or(Refusal(404, "devbox not found".into()))
}

async fn authenticate(request: Request, next: Next) -> Answer {
    let given = request.headers().get("authorization");
    require(given.is_some_and(|value| *value == format!("Bearer {TOKEN}")), 401, "invalid token")?;
    Ok(next.run(request).await)
}

fn step(cluster: &mut Cluster) {
    cluster.devboxes.retain(|_, devbox| !devbox.is_deleted || !devbox.coming.is_empty());
    for devbox in cluster.devboxes.values_mut() {
        devbox.step();
    }
}

async fn list(State(cluster): State<Shared>, Query(query): Query<BTreeMap<String, String>>) -> Answer {
    let mut cluster = cluster.lock();
    step(&mut cluster);
    let matches =
        |devbox: &Devbox| query.get("upstreamID").is_none_or(|id| devbox.order["upstreamID"] == **id);
    let items: Vec<_> =
        cluster.devboxes.iter().filter(|(_, it)| matches(it)).map(|(name, it)| it.item(name)).collect();
    answer(200, json!({ "items": items }))
}

async fn info(State(cluster): State<Shared>, Path(name): Path<String>) -> Answer {
    let mut cluster = cluster.lock();
    step(&mut cluster);
    let (is_old, port, gateway) = (cluster.is_old, cluster.ssh_port, cluster.gateway_url.clone());
    let user = cluster.user;
    let devbox = find(&mut cluster, &name)?;
    let (mut info, has_key) = (devbox.item(&name), !devbox.phase.is_empty());
    require(
        has_key || !is_old,
        500,
        &format!("get devbox private key failed: secrets \"{name}\" not found"),
    )?;
    let key = has_key.then(|| BASE64_STANDARD.encode(devbox.key.to_openssh(LineEnding::LF).unwrap()));
    info["ssh"] = json!({
        "user": user, "host": "127.0.0.1", "port": port, "command": "false",
        "privateKeyEncoding": "base64", "privateKeyBase64": key.unwrap_or_default(),
    });
    let id = format!("calm-{}", name.len());
    if has_key {
        let url = format!("{gateway}/codex/{id}");
        info["gateway"] = json!({ "url": url, "token": GATEWAY_TOKEN, "port": 1317, "uniqueID": id });
    }
    if has_key && !is_old {
        let url = format!("{gateway}/code-server/{id}");
        info["codeServerGateway"] = json!({ "url": url, "password": PASSWORD, "port": 1318, "uniqueID": id });
        let full = json!([{ "type": "Ready", "status": "False", "message": "the disk is full" }]);
        info["conditions"] = if devbox.phase == "Error" { full } else { Value::Null };
    }
    answer(200, info)
}

async fn create(State(cluster): State<Shared>, body: Bytes) -> Answer {
    let mut cluster = cluster.lock();
    let mut known = vec!["name", "image", "env", "labels", "upstreamID", "pauseAt", "archiveAfterPauseTime"];
    known.extend(["kubeAccess", "cpu", "memory", "storageLimit"].iter().filter(|_| !cluster.is_old));
    let order = strictly(&body, &known)?;
    let name = order["name"].as_str().unwrap_or_default().to_owned();
    let fits = |pattern: &str, text: &str| regex_lite::Regex::new(pattern).unwrap().is_match(text);
    require(fits("^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", &name), 400, "invalid name")?;
    let archive = order["archiveAfterPauseTime"].as_str();
    require(archive.is_none_or(|text| fits(r"^(\d+[hms])+$", text)), 400, "invalid archiveAfterPauseTime")?;
    require(order["labels"].is_null() || order["labels"].is_array(), 400, "invalid request body")?;
    require(!cluster.devboxes.contains_key(&name), 409, "devbox already exists")?;
    let is_broken = order["image"] == "broken";
    let mut devbox = Devbox::new(order, Some(Arc::new(Machine::new())));
    if is_broken {
        devbox.coming = ["", "Pending", "Error"].into();
    }
    cluster.devboxes.insert(name.clone(), devbox);
    cluster.wakeups += 1;
    answer(201, json!({ "name": name, "namespace": "ns-test", "state": "Running" }))
}

async fn pause(State(cluster): State<Shared>, Path(name): Path<String>) -> Answer {
    find(&mut cluster.lock(), &name)?.pause();
    answer(200, json!({ "name": name, "namespace": "ns-test", "state": "Paused" }))
}

async fn resume(State(cluster): State<Shared>, Path(name): Path<String>) -> Answer {
    let mut cluster = cluster.lock();
    cluster.wakeups += 1;
    let devbox = find(&mut cluster, &name)?;
    if std::mem::replace(&mut devbox.spec, "Running") != "Running" {
        devbox.coming = [devbox.phase, "Pending", "Running"].into();
        devbox.early_execs = EARLY_EXECS;
        devbox.step();
    }
    answer(200, json!({ "name": name, "namespace": "ns-test", "state": "Running" }))
}

async fn refresh(State(cluster): State<Shared>, Path(name): Path<String>, body: Bytes) -> Answer {
    let at = strictly(&body, &["pauseAt"])?["pauseAt"].as_str().and_then(|text| text.parse().ok());
    require(at.is_some(), 400, "invalid pauseAt")?;
    let mut cluster = cluster.lock();
    cluster.wakeups += 1;
    find(&mut cluster, &name)?.pause_at = at;
    answer(200, json!({ "name": name, "namespace": "ns-test", "pauseAt": at }))
}

async fn delete(State(cluster): State<Shared>, Path(name): Path<String>) -> Answer {
    let mut cluster = cluster.lock();
    let devbox = find(&mut cluster, &name)?;
    (devbox.is_deleted, devbox.coming) = (true, [devbox.phase; 2].into());
    devbox.machine.take().inspect(|machine| machine.signal(Signal::KILL));
    answer(200, json!({ "name": name, "namespace": "ns-test", "status": "deletion requested" }))
}

/// Only what the agent runs has the pod's variables.
async fn exec(State(cluster): State<Shared>, Path(name): Path<String>, body: Bytes) -> Answer {
    let body = strictly(&body, &["command", "stdin", "cwd", "timeoutSeconds", "container"])?;
    let argv: Vec<String> = serde_json::from_value(body["command"].clone()).unwrap();
    let stdin = body["stdin"].as_str().unwrap_or_default().to_owned();
    require(argv.iter().all(|word| !word.trim().is_empty()), 400, "command contains empty argument")?;
    let mut command = {
        let mut cluster = cluster.lock();
        let agent_is_user = cluster.agent_is_user;
        let devbox = find(&mut cluster, &name)?;
        require(devbox.phase != "Pending", 409, "devbox pod is not running: Pending")?;
        let pod = devbox.pod().ok_or(Refusal(404, "devbox pod not found".into()))?;
        if devbox.early_execs > 0 {
            devbox.early_execs -= 1;
            return Err(Refusal(500, "exec command failed: connection refused".into()));
        }
        let mut command = pod.command(&argv);
        let variables = devbox.order["env"].as_object().into_iter().flatten();
        command.envs(variables.map(|(name, value)| (name, value.as_str().unwrap())));
        command.envs([("DEVBOX_JWT_SECRET", PASSWORD), ("SEALOS_DEVBOX_STDIN", &stdin)]);
        if !agent_is_user {
            command.env("HOME", "/nonexistent/root");
        }
        command.current_dir(body["cwd"].as_str().unwrap()).kill_on_drop(false);
        command
    };
    let mut child = command.spawn().map_err(|error| Refusal(500, error.to_string()))?;
    let mut pipe = child.stdin.take().unwrap();
    tokio::spawn(async move { pipe.write_all(stdin.as_bytes()).await });
    let output = child.wait_with_output().await.unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let ran = json!({ "exitCode": output.status.code().unwrap_or(-1), "stdout": stdout, "stderr": stderr });
    require(ran.to_string().len() <= MAX_BODY_BYTES, 500, "invalid exec response from sdk server")?;
    answer(200, ran)
}

async fn code_server_health(State(cluster): State<Shared>) -> StatusCode {
    let mut cluster = cluster.lock();
    let is_up = cluster.early_health_checks == 0;
    cluster.early_health_checks = cluster.early_health_checks.saturating_sub(1);
    if is_up { StatusCode::OK } else { StatusCode::BAD_GATEWAY }
}
