//! A Docker engine on a Unix socket, whose containers are [`Machine`]s.

mod containers;
mod files;
mod images;
mod processes;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::{TcpStream, UnixListener};
use tokio::sync::broadcast;
use tokio_util::task::AbortOnDropHandle;

use self::containers::Container;
use super::IMAGE;
use super::layer::Layer;
use crate::behaviour::Backend;
use crate::support::{Machine, Relay, Server, runtime};

pub struct Double {
    pub server: Server,
    pub engine: Shared,
    folder: TempDir,
    _listening: AbortOnDropHandle<()>,
}

type Shared = Arc<Mutex<Engine>>;
type Parameters = axum::extract::Query<HashMap<String, String>>;
type Answer = Result<Response, Refusal>;

pub struct Engine {
    containers: Vec<Container>,
    /// The config of each, by its tag.
    pub images: BTreeMap<String, Value>,
    layers: HashMap<String, Layer>,
    processes: HashMap<String, processes::Process>,
    events: broadcast::Sender<Value>,
    wakeups: usize,
    pub api_version: &'static str,
}

struct Refusal(u16, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (StatusCode::from_u16(self.0).unwrap(), Json(json!({ "message": self.1 }))).into_response()
    }
}

impl Engine {
    fn container(&mut self, id: &str) -> Result<&mut Container, Refusal> {
        let found = self.containers.iter_mut().find(|it| it.id == id || it.name == id);
        found.ok_or_else(|| Refusal(404, format!("No such container: {id}")))
    }

    fn machine(&mut self, id: &str) -> Result<Arc<Machine>, Refusal> {
        Ok(self.container(id)?.machine.get_or_insert_with(|| Arc::new(Machine::new())).clone())
    }
}

async fn version(State(engine): State<Shared>) -> Json<Value> {
    Json(json!({ "ApiVersion": engine.lock().api_version }))
}

fn new_id() -> String {
    format!("{:032x}{:032x}", fastrand::u128(..), fastrand::u128(..))
}

/// Output as it travels without a terminal.
fn frame(stream: u8, bytes: &[u8]) -> Vec<u8> {
    [&[stream, 0, 0, 0], &(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn is_set(parameters: &Parameters, name: &str) -> bool {
    parameters.get(name).is_some_and(|value| !matches!(value.as_str(), "" | "0" | "false"))
}

impl Double {
    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("engine.sock")
    }
}

impl Backend for Double {
    fn start() -> Self {
        let engine = Arc::new(Mutex::new(Engine {
            containers: Vec::new(),
            images: [(IMAGE.to_owned(), json!({ "Cmd": ["/bin/sh"] }))].into(),
            layers: HashMap::new(),
            processes: HashMap::new(),
            events: broadcast::channel(1024).0,
            wakeups: 0,
            api_version: "1.41",
        }));
        let router = Router::new()
            .route("/version", get(version))
            .route("/events", get(containers::events))
            .route("/containers/json", get(containers::list))
            .route("/containers/create", post(containers::create))
            .route("/containers/{id}", delete(containers::remove))
            .route("/containers/{id}/json", get(containers::inspect))
            .route("/containers/{id}/stats", get(files::stats))
            .route("/containers/{id}/logs", get(files::logs))
            .route("/containers/{id}/archive", get(files::pack).put(files::unpack))
            .route("/containers/{id}/exec", post(processes::define))
            .route("/containers/{id}/{verb}", post(containers::apply))
            .route("/exec/{id}/start", post(processes::start))
            .route("/exec/{id}/resize", post(processes::resize))
            .route("/exec/{id}/json", get(processes::inspect))
            .route("/commit", post(images::commit))
            .route("/images/json", get(images::list))
            .route("/images/create", post(images::pull))
            .route("/images/{*reference}", get(images::inspect).delete(images::remove))
            .layer(axum::extract::DefaultBodyLimit::disable());
        let (server, folder) =
            (Server::start(router.with_state(engine.clone())), TempDir::new_in("/tmp").unwrap());
        let (_inside, address) = (runtime().enter(), server.relay.address);
        let listener = UnixListener::bind(folder.path().join("engine.sock")).unwrap();
        let listening = tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(address).await?;
                    server.set_nodelay(true)?;
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        });
        Self { server, engine, folder, _listening: AbortOnDropHandle::new(listening) }
    }

    fn account(&self) -> String {
        format!("provider = 'docker'\nurl = 'unix://{}'\n", self.socket().display())
    }

    fn token(&self) -> Option<String> {
        None
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.server)
    }

    /// A Unix socket can close, but it cannot go silent.
    fn relays(&self) -> Vec<&Relay> {
        Vec::new()
    }

    fn create_flags(&self) -> Vec<String> {
        vec![format!("--image={IMAGE}")]
    }

    fn seed(&self, names: &[String]) -> bool {
        let running =
            |name: &String| Container { state: "running", ..Container::new(name, json!({ "Image": IMAGE })) };
        self.engine.lock().containers.extend(names.iter().map(running));
        true
    }

    fn wakeups(&self) -> Option<usize> {
        Some(self.engine.lock().wakeups)
    }
}

impl Drop for Double {
    fn drop(&mut self) {
        let mut engine = self.engine.lock();
        for container in engine.containers.drain(..) {
            container.signal(rustix::process::Signal::KILL);
        }
        engine.processes.clear();
    }
}
