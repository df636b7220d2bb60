//! The double's side of a sandbox's socket. When one closes, its processes run on, with their input ended.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::extract::ws::{CloseFrame, Message, WebSocket};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{SinkExt, StreamExt};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::process::Child;
use tokio::sync::mpsc;

use super::double::Sandbox;

/// Deno's JavaScript SDK keeps one table of streams for all of its sockets.
static NEXT_ID: AtomicU64 = AtomicU64::new(0);

struct Link {
    sandbox: Arc<Sandbox>,
    outbox: Outbox,
    inflows: HashMap<u64, mpsc::UnboundedSender<Vec<u8>>>,
    unclaimed: HashMap<u64, mpsc::UnboundedReceiver<Vec<u8>>>,
    children: HashMap<u64, Child>,
}

#[derive(Clone)]
struct Outbox(mpsc::Sender<Message>);

pub async fn serve(socket: WebSocket, sandbox: Arc<Sandbox>) {
    let ((mut sink, mut stream), (outbox, mut queued)) = (socket.split(), mpsc::channel(16));
    let (stopped, outbox) = (sandbox.stopped.clone(), Outbox(outbox));
    let failed = sandbox.failed.clone();
    let (inflows, unclaimed, children) = Default::default();
    let mut link = Link { sandbox, outbox, inflows, unclaimed, children };
    let reading = async {
        while let Some(Ok(message)) = stream.next().await {
            match message {
                Message::Text(text) if text == "ping" => _ = link.outbox.0.send(Message::text("pong")).await,
                Message::Text(text) => match serde_json::from_str::<Value>(&text) {
                    Ok(message) if message["jsonrpc"] == "2.0" => link.handle(&message),
                    _ => return 4001,
                },
                Message::Binary(_) => return 4000,
                _ => {}
            }
        }
        1000
    };
    let writing = async {
        while let Some(message) = queued.recv().await
            && sink.send(message).await.is_ok()
        {}
    };
    let code = tokio::select! {
        biased;
        () = stopped.cancelled() => 1001,
        () = failed.cancelled() => 1011,
        code = reading => code,
        () = writing => 1011,
    };
    let reason = if failed.is_cancelled() { "out of memory" } else { "" };
    let _ = sink.send(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await;
}

impl Link {
    fn handle(&mut self, message: &Value) {
        let (method, params) = (message["method"].as_str().unwrap(), &message["params"]);
        if let Some(what) = method.strip_prefix("$sandbox.stream.") {
            return self.receive(what, params);
        }
        let (id, outbox) = (message["id"].clone(), self.outbox.clone());
        let number = |key: &str| params[key].as_u64().unwrap();
        let outcome = match method {
            "processWait" => {
                let mut child = self.children.remove(&number("pid")).unwrap();
                return outbox.answer_later(id, async move {
                    let status = child.wait().await?;
                    let code = status.code().or(status.signal().map(|signal| 128 + signal));
                    let signal = (status.signal() == Some(libc::SIGTERM)).then_some("SIGTERM");
                    Ok(json!({ "success": status.success(), "code": code, "signal": signal, "oom": null }))
                });
            }
            "spawn" => self.spawn(params),
            "processKill" => {
                let pid = Pid::from_raw(number("pid") as i32)
                    .filter(|it| self.sandbox.machine.processes().contains(it));
                pid.and_then(|pid| kill_process(pid, Signal::TERM).ok())
                    .map(Value::from)
                    .ok_or(ErrorKind::NotFound.into())
            }
            "envSet" => {
                self.sandbox.machine.set(params["key"].as_str().unwrap(), params["value"].as_str().unwrap());
                Ok(Value::Null)
            }
            "exposeHttp" => match self.sandbox.domains.lock().get_mut(params["domain"].as_str().unwrap()) {
                Some(port) => {
                    *port = Some(number("port"));
                    Ok(Value::Null)
                }
                None => Err(ErrorKind::NotFound.into()),
            },
            _ => {
                let refusal = json!({ "id": id, "error": { "code": -32601, "message": "Method not found" } });
                return drop(tokio::spawn(async move { outbox.send(refusal).await }));
            }
        };
        outbox.answer_later(id, async move { outcome });
    }

    fn receive(&mut self, what: &str, params: &Value) {
        let stream = params["streamId"].as_u64().unwrap();
        match (what, self.inflows.get(&stream)) {
            ("start", _) => {
                let (sender, receiver) = mpsc::unbounded_channel();
                self.inflows.insert(stream, sender);
                self.unclaimed.insert(stream, receiver);
            }
            ("enqueue", Some(inflow)) => {
                _ = inflow.send(BASE64_STANDARD.decode(params["data"].as_str().unwrap()).unwrap())
            }
            ("end", _) => _ = self.inflows.remove(&stream),
            _ => {}
        }
    }

    fn spawn(&mut self, params: &Value) -> io::Result<Value> {
        let words = [&params["command"]].into_iter().chain(params["args"].as_array().into_iter().flatten());
        let mut command =
            self.sandbox.machine.command(&words.map(|it| it.as_str().unwrap()).collect::<Vec<_>>());
        let variables = params["env"].as_object().into_iter().flatten();
        command.envs(variables.map(|(name, value)| (name, value.as_str().unwrap()))).kill_on_drop(false);
        command.current_dir(self.sandbox.machine.home().join(params["cwd"].as_str().unwrap_or(".")));
        let mut child = command.spawn()?;
        let (pid, stdin) = (child.id().unwrap(), child.stdin.take().unwrap());
        if let Some(stream) = params["stdinStreamId"].as_u64() {
            tokio::spawn(drain(self.unclaimed.remove(&stream).ok_or(ErrorKind::InvalidInput)?, stdin));
        }
        let stdout = self.outbox.stream(child.stdout.take().unwrap(), &params["stdout"]);
        let stderr = self.outbox.stream(child.stderr.take().unwrap(), &params["stderr"]);
        self.children.insert(pid.into(), child);
        Ok(json!({ "pid": pid, "stdoutStreamId": stdout, "stderrStreamId": stderr }))
    }
}

impl Outbox {
    async fn send(&self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let _ = self.0.send(Message::text(message.to_string())).await;
    }

    /// Answers dawdle, so that output overtakes the one that names its stream.
    fn answer_later(self, id: Value, outcome: impl Future<Output = io::Result<Value>> + Send + 'static) {
        tokio::spawn(async move {
            let result = match outcome.await {
                Ok(value) => json!({ "ok": value }),
                Err(error) => {
                    let code = (error.kind() == ErrorKind::NotFound).then_some("ENOENT");
                    json!({ "error": { "constructorName": "Error", "message": error.to_string(), "code": code } })
                }
            };
            if result["ok"]["pid"].is_u64() {
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
            self.send(json!({ "id": id, "result": result })).await;
        });
    }

    fn stream(&self, mut pipe: impl AsyncRead + Unpin + Send + 'static, mode: &Value) -> Option<u64> {
        assert!(mode == "piped" || mode == "null");
        let (outbox, id) = (self.clone(), (mode == "piped").then(|| NEXT_ID.fetch_add(1, Ordering::Relaxed)));
        tokio::spawn(async move {
            let Some(id) = id else { return drop(tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await) };
            let notice = |what: &str| json!({ "method": format!("$sandbox.stream.{what}"), "params": { "streamId": id } });
            outbox.send(notice("start")).await;
            let mut buffer = vec![0; 64 << 10];
            while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
                let mut enqueue = notice("enqueue");
                enqueue["params"]["data"] = json!(BASE64_STANDARD.encode(&buffer[..length]));
                outbox.send(enqueue).await;
            }
            outbox.send(notice("end")).await;
        });
        id
    }
}

async fn drain(
    mut pieces: mpsc::UnboundedReceiver<Vec<u8>>,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    while let Some(piece) = pieces.recv().await {
        to.write_all(&piece).await?;
    }
    to.flush().await
}
