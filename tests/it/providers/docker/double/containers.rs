//! Containers, their verbs, and the events that those cause.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use bytes::Bytes;
use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Answer, Engine, Parameters, Refusal, Shared, images, is_set, new_id};
use crate::support::Machine;

pub struct Container {
    pub id: String,
    pub name: String,
    pub state: &'static str,
    /// The body that it was created with.
    pub config: Value,
    pub created: Timestamp,
    pub machine: Option<Arc<Machine>>,
    /// What its main process has printed, when, and on which stream.
    pub log: watch::Sender<Vec<(Timestamp, u8, Bytes)>>,
    pub host_port: u16,
}

impl Container {
    pub fn new(name: &str, config: Value) -> Self {
        let (id, name, created, log) =
            (new_id(), name.to_owned(), Timestamp::now(), watch::Sender::default());
        Self { id, name, state: "created", config, created, machine: None, log, host_port: 32768 }
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(machine) = &self.machine {
            machine.signal(signal);
        }
    }

    fn summary(&self) -> Value {
        let bindings = self.config["HostConfig"]["PortBindings"].as_object().into_iter().flatten();
        let ports = bindings.filter(|_| self.state != "exited").zip(self.host_port..).map(
            |((port, hosts), public)| {
                let (number, kind) = port.split_once('/').unwrap();
                let number: u16 = number.parse().unwrap();
                json!({ "IP": hosts[0]["HostIp"], "PrivatePort": number, "PublicPort": public, "Type": kind })
            },
        );
        json!({
            "Id": self.id, "Names": [format!("/{}", self.name)], "Image": self.config["Image"],
            "Created": self.created.as_second(), "State": self.state, "Status": "Up 1 second",
            "Labels": self.config["Labels"], "Ports": ports.into_iter().collect::<Vec<_>>(),
        })
    }
}

impl Engine {
    fn announce(&self, id: &str, actions: &[&str]) {
        for action in actions {
            let _ = self.events.send(json!({ "Type": "container", "Action": action, "Actor": { "ID": id } }));
        }
    }

    fn launch(&mut self, id: &str) -> Result<(), Refusal> {
        let (machine, container) = (self.machine(id)?, self.container(id)?);
        let words = |key: &str| {
            serde_json::from_value::<Vec<String>>(container.config[key].clone()).unwrap_or_default()
        };
        for (name, value) in words("Env").iter().filter_map(|it| it.split_once('=')) {
            machine.set(name, value);
        }
        let mut command = machine.command(&[words("Entrypoint"), words("Cmd")].concat());
        let mut child =
            command.spawn().map_err(|error| Refusal(400, format!("OCI runtime create failed: {error}")))?;
        // Docker picks other ports of the host at each start.
        container.host_port += 100;
        let log = container.log.clone();
        let stdin = child.stdin.take().filter(|_| container.config["OpenStdin"] == true);
        tokio::spawn(async move {
            let _open_until_it_ends = stdin;
            let pass = |stream, bytes: &[u8]| {
                log.send_modify(|log| log.push((Timestamp::now(), stream, Bytes::copy_from_slice(bytes))))
            };
            let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
            tokio::join!(
                each_piece(stdout, |it| pass(1, it)),
                each_piece(stderr, |it| pass(2, it)),
                child.wait()
            )
            .2
        });
        Ok(())
    }
}

async fn each_piece(mut reader: impl tokio::io::AsyncReadExt + Unpin, take: impl Fn(&[u8])) {
    let mut buffer = vec![0; 4096];
    while let Ok(length @ 1..) = reader.read(&mut buffer).await {
        take(&buffer[..length]);
    }
}

fn filter(parameters: &Parameters, name: &str) -> Vec<String> {
    let filters: Value =
        parameters.get("filters").map(|it| serde_json::from_str(it).unwrap()).unwrap_or_default();
    serde_json::from_value(filters[name].clone()).unwrap_or_default()
}

pub(super) async fn list(State(engine): State<Shared>, parameters: Parameters) -> Json<Value> {
    let (engine, ids) = (engine.lock(), filter(&parameters, "id"));
    let shown =
        engine.containers.iter().rev().filter(|it| is_set(&parameters, "all") || it.state == "running");
    let wanted = shown.filter(|it| ids.is_empty() || ids.iter().any(|id| it.id.starts_with(id)));
    Json(wanted.map(Container::summary).collect())
}

pub(super) async fn inspect(State(engine): State<Shared>, Path(id): Path<String>) -> Answer {
    let mut engine = engine.lock();
    let Container { id, config, .. } = engine.container(&id)?;
    let mut host = config["HostConfig"].as_object().cloned().unwrap_or_default();
    host.retain(|_, value| !value.is_null());
    let mounts = config["HostConfig"]["Mounts"].as_array().into_iter().flatten();
    let mounts =
        mounts.map(|it| json!({ "Type": it["Type"], "Source": it["Source"], "Destination": it["Target"] }));
    let own = json!({ "Tty": false, "User": config["User"].as_str().unwrap_or_default() });
    Ok(Json(json!({ "Id": id, "Config": own, "HostConfig": host, "Mounts": mounts.into_iter().collect::<Vec<_>>() }))
        .into_response())
}

pub(super) async fn create(
    State(engine): State<Shared>,
    parameters: Parameters,
    Json(mut config): Json<Value>,
) -> Answer {
    let (mut engine, reference) = (engine.lock(), images::tagged(config["Image"].as_str().unwrap()));
    let image = engine.images.get(&reference).ok_or(Refusal(404, format!("No such image: {reference}")))?;
    if config["Entrypoint"].is_null() {
        config["Entrypoint"] = image["Entrypoint"].clone();
        config["Cmd"] = if config["Cmd"].is_null() { image["Cmd"].clone() } else { config["Cmd"].take() };
    }
    let name = parameters.get("name").cloned().unwrap_or_else(|| format!("eager_{}", fastrand::u32(..)));
    if engine.container(&name).is_ok() {
        return Err(Refusal(409, format!("Conflict. The container name \"/{name}\" is already in use")));
    }
    let container = Container::new(&name, config);
    let id = container.id.clone();
    engine.containers.push(container);
    if let Some(layer) = engine.layers.get(&reference).cloned() {
        let machine = engine.machine(&id)?;
        layer.lay_on(&machine);
    }
    engine.wakeups += 1;
    engine.announce(&id, &["create"]);
    Ok((StatusCode::CREATED, Json(json!({ "Id": id, "Warnings": [] }))).into_response())
}

pub(super) async fn apply(State(engine): State<Shared>, Path((id, verb)): Path<(String, String)>) -> Answer {
    let mut engine = engine.lock();
    let (state, signal, events) = match (verb.as_str(), engine.container(&id)?.state) {
        ("start", "running") | ("stop", "created" | "exited") => {
            return Ok(StatusCode::NOT_MODIFIED.into_response());
        }
        ("start", "created" | "exited") => {
            engine.launch(&id)?;
            ("running", Signal::CONT, &["start"][..])
        }
        ("stop", "running") => ("exited", Signal::KILL, &["kill", "die", "stop"][..]),
        ("pause", "running") => ("paused", Signal::STOP, &["pause"][..]),
        ("unpause", "paused") => ("running", Signal::CONT, &["unpause"][..]),
        (_, state) => return Err(Refusal(409, format!("Container {id} is {state}"))),
    };
    let container = engine.container(&id)?;
    container.state = state;
    container.signal(signal);
    if state == "exited" && container.config["HostConfig"]["AutoRemove"] == true {
        engine.containers.retain(|it| it.id != id);
    }
    engine.wakeups += usize::from(state == "running");
    engine.announce(&id, events);
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(super) async fn remove(
    State(engine): State<Shared>,
    Path(id): Path<String>,
    parameters: Parameters,
) -> Answer {
    let mut engine = engine.lock();
    let container = engine.container(&id)?;
    if matches!(container.state, "running" | "paused") && !is_set(&parameters, "force") {
        return Err(Refusal(409, format!("You cannot remove a running container {id}")));
    }
    container.signal(Signal::KILL);
    engine.containers.retain(|it| it.id != id);
    engine.processes.retain(|_, process| process.container != id);
    engine.announce(&id, &["destroy"]);
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(super) async fn events(State(engine): State<Shared>, parameters: Parameters) -> Body {
    let watch = (engine.lock().events.subscribe(), filter(&parameters, "event"));
    Body::from_stream(futures_util::stream::unfold(watch, async |(mut events, wanted)| {
        loop {
            let event = events.recv().await.ok()?;
            if wanted.is_empty() || wanted.iter().any(|action| event["Action"] == **action) {
                return Some((std::io::Result::Ok(format!("{event}\n")), (events, wanted)));
            }
        }
    }))
}
