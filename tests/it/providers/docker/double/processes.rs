//! Processes that are started in a container. None ends when its client hangs up.

use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::process::Child;
use tokio::sync::Mutex;

use super::{Answer, Engine, Parameters, Refusal, Shared, frame, new_id};
use crate::support::{Shell, ShellEvent};

type Link = TokioIo<Upgraded>;

pub struct Process {
    pub container: String,
    config: Value,
    is_started: bool,
    shell: Option<Arc<Shell>>,
    status: Option<i32>,
}

impl Engine {
    fn process(&mut self, id: &str) -> Result<&mut Process, Refusal> {
        self.processes.get_mut(id).ok_or_else(|| Refusal(404, format!("No such exec instance: {id}")))
    }
}

pub(super) async fn define(
    State(engine): State<Shared>,
    Path(container): Path<String>,
    Json(config): Json<Value>,
) -> Answer {
    let (mut engine, id) = (engine.lock(), new_id());
    let state = engine.container(&container)?.state;
    if state != "running" {
        return Err(Refusal(409, format!("Container {container} is {state}")));
    }
    engine
        .processes
        .insert(id.clone(), Process { container, config, is_started: false, shell: None, status: None });
    Ok((StatusCode::CREATED, Json(json!({ "Id": id }))).into_response())
}

pub(super) async fn start(
    State(shared): State<Shared>,
    Path(id): Path<String>,
    mut request: Request,
) -> Answer {
    let upgrade = hyper::upgrade::on(&mut request);
    let body = axum::body::to_bytes(request.into_body(), 1024).await.unwrap();
    let is_detached = serde_json::from_slice::<Value>(&body).unwrap()["Detach"] == true;
    let mut engine = shared.lock();
    let process = engine.process(&id)?;
    if std::mem::replace(&mut process.is_started, true) {
        return Err(Refusal(409, format!("Exec command {id} has already run")));
    }
    let (container, config) = (process.container.clone(), process.config.clone());
    let words = |key: &str| serde_json::from_value::<Vec<String>>(config[key].clone()).unwrap_or_default();
    let pair = |text: &String| text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
    let (machine, variables) =
        (engine.machine(&container)?, words("Env").iter().filter_map(pair).collect::<Vec<_>>());
    if config["Tty"] == true {
        // Older engines ignore `ConsoleSize`.
        let shell = machine.on_terminal(&words("Cmd"), &variables, 0, 0);
        engine.process(&id)?.shell = Some(shell.clone());
        let detach_key = first_detach_key(&config);
        tokio::spawn(async move {
            Some(serve_terminal(TokioIo::new(upgrade.await.ok()?), &shell, detach_key).await)
        });
    } else {
        let (mut child, shared) =
            (machine.command(&words("Cmd")).envs(variables).spawn().unwrap(), shared.clone());
        if config["AttachStdin"] != true {
            child.stdin.take();
        }
        tokio::spawn(async move {
            if !is_detached {
                serve_pipes(TokioIo::new(upgrade.await.ok()?), &mut child).await;
            }
            let status = child.wait().await.unwrap();
            shared.lock().process(&id).ok()?.status =
                status.code().or(status.signal().map(|signal| 128 + signal));
            Some(())
        });
    }
    let headers = [("connection", "Upgrade"), ("upgrade", "tcp")];
    Ok(if is_detached {
        ().into_response()
    } else {
        (StatusCode::SWITCHING_PROTOCOLS, headers).into_response()
    })
}

fn first_detach_key(config: &Value) -> u8 {
    let keys = config["DetachKeys"].as_str().filter(|keys| !keys.is_empty()).unwrap_or("ctrl-p,ctrl-q");
    match keys.strip_prefix("ctrl-") {
        Some(rest) => rest.as_bytes()[0] & 0x1f,
        None => keys.as_bytes()[0],
    }
}

/// The first detach key is held back until the next key comes.
async fn serve_terminal(link: Link, shell: &Shell, detach_key: u8) -> std::io::Result<()> {
    let ((mut reader, mut writer), (printed, mut events)) = (tokio::io::split(link), shell.attach());
    let mut buffer = vec![0; 4096];
    let mut held = Vec::new();
    writer.write_all(&printed).await?;
    loop {
        tokio::select! {
            length = reader.read(&mut buffer) => match length? {
                0 => return Ok(()),
                length => {
                    held.extend_from_slice(&buffer[..length]);
                    let passed = held.len() - usize::from(held.ends_with(&[detach_key]));
                    shell.write(held.drain(..passed).as_slice());
                }
            },
            event = events.recv() => match event {
                Some(ShellEvent::Output(bytes)) => writer.write_all(&bytes).await?,
                _ => return writer.shutdown().await,
            },
        }
    }
}

async fn serve_pipes(link: Link, child: &mut Child) {
    let (mut reader, writer): (ReadHalf<_>, _) = tokio::io::split(link);
    let (stdin, writer) = (child.stdin.take(), Mutex::new(writer));
    tokio::spawn(async move {
        if let Some(mut stdin) = stdin {
            let _ = tokio::io::copy(&mut reader, &mut stdin).await;
        }
        tokio::io::copy(&mut reader, &mut tokio::io::sink()).await
    });
    tokio::join!(
        pass(1, child.stdout.take().unwrap(), &writer),
        pass(2, child.stderr.take().unwrap(), &writer)
    );
    let _ = writer.lock().await.shutdown().await;
}

async fn pass(stream: u8, mut pipe: impl AsyncRead + Unpin, writer: &Mutex<WriteHalf<Link>>) {
    let mut buffer = vec![0; 32 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        let _ = writer.lock().await.write_all(&frame(stream, &buffer[..length])).await;
    }
}

pub(super) async fn resize(State(engine): State<Shared>, Path(id): Path<String>, size: Parameters) -> Answer {
    let shell = engine
        .lock()
        .process(&id)?
        .shell
        .clone()
        .ok_or(Refusal(500, "timeout waiting for exec session".into()))?;
    shell.resize(size["w"].parse().unwrap(), size["h"].parse().unwrap());
    Ok(().into_response())
}

pub(super) async fn inspect(State(engine): State<Shared>, Path(id): Path<String>) -> Answer {
    let mut engine = engine.lock();
    let process = engine.process(&id)?;
    let status = process.status.or(process.shell.as_ref().and_then(|shell| shell.status()));
    Ok(Json(json!({ "Running": process.is_started && status.is_none(), "ExitCode": status })).into_response())
}
