//! A node's streams, as its kubelet serves them to the API server: commands, forwarded ports and logs.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;

use axum::Router;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_util::io::ReaderStream;

use super::spdy;
use crate::support::{Machine, ShellEvent};

type Place = Path<HashMap<String, String>>;
type Parameters = Query<Vec<(String, String)>>;

#[derive(Clone, Default)]
pub struct Node {
    pods: Arc<Mutex<HashMap<String, Arc<Machine>>>>,
    pub starts: Arc<Mutex<usize>>,
    /// The one to which kubectl's forwards lead.
    pub spdy_port: Arc<Mutex<u16>>,
}

fn frame(channel: u8, bytes: &[u8]) -> Message {
    Message::binary([&[channel], bytes].concat())
}

fn status(code: i32) -> Message {
    let causes = [json!({ "reason": "ExitCode", "message": code.to_string() })];
    let failure =
        json!({ "status": "Failure", "reason": "NonZeroExitCode", "details": { "causes": causes } });
    frame(3, if code == 0 { json!({ "status": "Success" }) } else { failure }.to_string().as_bytes())
}

fn frames(
    channel: u8,
    reader: impl AsyncRead,
) -> impl futures_util::Stream<Item = Result<Message, axum::Error>> {
    ReaderStream::new(reader).map(move |bytes| Ok(frame(channel, &bytes.unwrap_or_default())))
}

impl Node {
    pub fn start(&self, pod: &str, container: &Value) {
        let machine = Machine::new();
        for variable in container["env"].as_array().into_iter().flatten() {
            let parts =
                variable["value"].as_str().unwrap().split("$$").map(|it| it.replace("$(HOME)", "expanded"));
            machine.set(variable["name"].as_str().unwrap(), &parts.collect::<Vec<_>>().join("$"));
        }
        self.pods.lock().insert(pod.to_owned(), machine.into());
        *self.starts.lock() += 1;
    }

    pub fn stop(&self, pod: &str) {
        if let Some(machine) = self.pods.lock().remove(pod) {
            machine.signal(rustix::process::Signal::KILL);
        }
    }

    pub fn kubelet_routes(&self) -> Router {
        Router::new()
            .route("/exec/{namespace}/{name}/{container}", any(exec))
            .route("/portForward/{namespace}/{name}", any(forward))
            .route("/containerLogs/{namespace}/{name}/{container}", get(log))
            .with_state(self.clone())
    }

    /// For an API server that is a double too.
    pub fn pod_routes(&self) -> Router {
        Router::new()
            .route("/pods/{name}/exec", get(exec))
            .route("/pods/{name}/portforward", get(forward))
            .route("/pods/{name}/log", get(log))
            .with_state(self.clone())
    }

    fn machine(
        &self,
        place: &HashMap<String, String>,
    ) -> Result<Arc<Machine>, (StatusCode, axum::Json<Value>)> {
        let missing = json!({ "reason": "NotFound", "details": { "kind": "pods", "name": place["name"] } });
        self.pods.lock().get(&place["name"]).cloned().ok_or((StatusCode::NOT_FOUND, axum::Json(missing)))
    }
}

async fn log(State(node): State<Node>, Path(place): Place) -> impl IntoResponse {
    node.machine(&place).map(|_| "the container has started\n")
}

async fn exec(
    State(node): State<Node>,
    Path(place): Place,
    Query(query): Parameters,
    upgrade: WebSocketUpgrade,
) -> impl IntoResponse {
    let argv: Vec<_> =
        query.iter().filter(|(name, _)| name == "command").map(|(_, word)| word.clone()).collect();
    let has_terminal = query.iter().any(|(name, _)| name == "tty");
    node.machine(&place).map(|machine| {
        upgrade.protocols(["v5.channel.k8s.io"]).on_upgrade(async move |mut socket| {
            let _ = socket.send(frame(1, b"")).await;
            if has_terminal {
                on_terminal(&machine, &argv, socket).await
            } else {
                on_pipes(&machine, &argv, socket).await
            }
        })
    })
}

/// As on a real node, the command runs on if its client leaves.
async fn on_pipes(machine: &Machine, argv: &[String], socket: WebSocket) {
    let mut child = machine.command(argv).kill_on_drop(false).spawn().unwrap();
    let (mut sink, mut stream) = socket.split();
    let mut stdin = child.stdin.take();
    let reading = tokio::spawn(async move {
        while let Some(Ok(message)) = stream.next().await {
            match (&message.into_data()[..], &mut stdin) {
                ([0, bytes @ ..], Some(pipe)) => _ = pipe.write_all(bytes).await,
                ([255, 0], _) => stdin = None,
                _ => {}
            }
        }
    });
    let stdout = frames(1, child.stdout.take().unwrap());
    let _ = sink
        .send_all(&mut futures_util::stream::select(stdout, frames(2, child.stderr.take().unwrap())))
        .await;
    let ended = child.wait().await.unwrap();
    let _ = sink.send(status(ended.code().unwrap_or_else(|| 128 + ended.signal().unwrap()))).await;
    let _ = sink.send(Message::Close(Some(CloseFrame { code: close_code::NORMAL, reason: "".into() }))).await;
    let _ = reading.await;
}

/// The terminal has no size until the client sends one.
async fn on_terminal(machine: &Machine, argv: &[String], mut socket: WebSocket) {
    let shell = machine.on_terminal(argv, &[], 0, 0);
    let (printed, mut events) = shell.attach();
    let _ = socket.send(frame(1, &printed)).await;
    loop {
        tokio::select! {
            event = events.recv() => match event.unwrap() {
                ShellEvent::Output(bytes) => _ = socket.send(frame(1, &bytes)).await,
                ShellEvent::Exit(code) => {
                    let _ = socket.send(status(code)).await;
                    return;
                }
            },
            message = socket.recv() => match message.and_then(Result::ok).map(Message::into_data).as_deref() {
                Some([0, bytes @ ..]) => shell.write(bytes),
                Some([4, size @ ..]) => {
                    let size: HashMap<String, u16> = serde_json::from_slice(size).unwrap();
                    shell.resize(size["Width"], size["Height"]);
                }
                Some(_) => {}
                None => return,
            },
        }
    }
}

async fn forward(State(node): State<Node>, Query(query): Parameters, request: Request) -> Response {
    if request.headers()["upgrade"] == spdy::PROTOCOL {
        return spdy::forward(request, *node.spdy_port.lock());
    }
    let port: u16 = query.iter().find(|(name, _)| name.starts_with("port")).unwrap().1.parse().unwrap();
    let upgrade = WebSocketUpgrade::from_request_parts(&mut request.into_parts().0, &()).await.unwrap();
    upgrade.protocols(["v4.channel.k8s.io"]).on_upgrade(async move |socket| {
        let (mut sink, mut stream) = socket.split();
        for channel in [0, 1] {
            let _ = sink.send(frame(channel, &port.to_le_bytes())).await;
        }
        let Ok(server) = TcpStream::connect(("127.0.0.1", port)).await else {
            let _ = sink.send(frame(1, b"error forwarding port: connection refused")).await;
            return;
        };
        let (from_server, mut to_server) = server.into_split();
        tokio::spawn(async move {
            while let Some(Ok(message)) = stream.next().await {
                if let [0, bytes @ ..] = &message.into_data()[..] {
                    let _ = to_server.write_all(bytes).await;
                }
            }
        });
        let _ = sink.send_all(&mut frames(0, from_server)).await;
        let _ = sink.close().await;
    })
}
