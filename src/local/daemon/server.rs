//! Accepts one client and hands its socket to whatever it asked for.

use std::sync::Arc;

use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::handshake::server::Request;
use tokio_tungstenite::tungstenite::http::Uri;

use super::loan::Borrower;
use super::sandboxes::{Caller, Sandboxes};
use super::session::Client;
use super::{exec, tunnel};
use crate::local::protocol::{
    CONTROL_TARGET, Control, EXEC_TARGET, ExecRequest, LOAN_PATH, Socket, TERMINAL_PATH, TUNNEL_TARGET,
    TerminalQuery, TunnelRequest,
};
use crate::model::{Error, Result};
use crate::net::pty_messages::FromServer;
use crate::net::websocket::{self, Message, send_json};

pub async fn serve(stream: UnixStream, sandboxes: Arc<Sandboxes>, shutdown: mpsc::Sender<Socket>) {
    let mut target = Uri::default();
    let note_target = |request: &Request, response| {
        target = request.uri().clone();
        Ok(response)
    };
    let accepted =
        tokio_tungstenite::accept_hdr_async_with_config(stream, note_target, Some(websocket::config())).await;
    let Ok(mut socket) = accepted else { return };
    match (target.path(), target.query().and_then(TerminalQuery::parse)) {
        (CONTROL_TARGET, _) => match read_request(&mut socket).await {
            Some(Control::Shutdown) => _ = shutdown.send(socket).await,
            Some(request) => control(&mut socket, &sandboxes, request).await,
            None => {}
        },
        (TERMINAL_PATH, Some(query)) => match sandboxes.session(&query).await {
            Ok(session) => session.attach(Client::Relayed(socket.into())),
            Err(error) => _ = send_json(&mut socket, &FromServer::Error { message: error.to_string() }).await,
        },
        (LOAN_PATH, Some(query)) => {
            let Some(borrower) = Borrower::accept(socket).await else { return };
            match sandboxes.session(&query).await {
                Ok(session) => session.attach(Client::Borrower(borrower)),
                Err(error) => borrower.refuse(error).await,
            }
        }
        (EXEC_TARGET, _) => {
            let Some(request) = read_request::<ExecRequest>(&mut socket).await else { return };
            let started = sandboxes.exec(request).await;
            answer(&mut socket, started.as_ref().map(drop).map_err(Error::clone)).await;
            if let Ok(process) = started {
                exec::relay(socket, process).await;
            }
        }
        (TUNNEL_TARGET, _) => {
            let Some(TunnelRequest { sandbox, port }) = read_request(&mut socket).await else { return };
            let connected = async { tunnel::connect(&*sandboxes.awake_machine(&sandbox)?, port).await }.await;
            answer(&mut socket, connected.as_ref().map(drop).map_err(Error::clone)).await;
            if let Ok(server) = connected {
                tunnel::relay(socket, server).await;
            }
        }
        _ => {}
    }
}

async fn read_request<T: DeserializeOwned>(socket: &mut Socket) -> Option<T> {
    let Some(Ok(Message::Text(text))) = socket.next().await else { return None };
    let request = serde_json::from_str(&text).ok();
    if request.is_none() {
        let advice =
            "the running daemon is too old for this; `sandbar daemon stop` replaces it, ending its shells";
        answer::<()>(socket, Err(Error::Invalid(advice.into()))).await;
    }
    request
}

async fn control(socket: &mut Socket, sandboxes: &Arc<Sandboxes>, request: Control) {
    match request {
        Control::Status { after } => tokio::select! {
            status = sandboxes.status(after) => answer(socket, Ok(status)).await,
            _ = socket.next() => {}
        },
        Control::Create { spec, proxy, identity, keys, toolchains } => {
            let toolchains = *toolchains.unwrap_or_default();
            answer(socket, sandboxes.create(*spec, keys, toolchains, &Caller { proxy, identity }).await).await
        }
        Control::Apply { id, verb, proxy, identity } => {
            answer(socket, sandboxes.apply(&id, verb, &Caller { proxy, identity }).await).await
        }
        Control::Measure { id } => answer(socket, sandboxes.measure(&id).await).await,
        Control::MoveDeadline { id, to } => answer(socket, sandboxes.move_deadline(&id, to)).await,
        Control::EndSession { id, session } => {
            sandboxes.end_session(&id, &session).await;
            answer(socket, Ok(())).await;
        }
        Control::SetKeys { id, keys } => answer(socket, sandboxes.set_keys(&id, keys)).await,
        Control::Configure { id, change } => answer(socket, sandboxes.configure(&id, change).await).await,
        Control::TakeSnapshot { id, name } => answer(socket, sandboxes.take_snapshot(&id, name).await).await,
        Control::RestoreSnapshot { id, snapshot } => {
            answer(socket, sandboxes.restore_snapshot(&id, &snapshot).await).await
        }
        Control::DeleteSnapshot { id, snapshot } => {
            answer(socket, sandboxes.delete_snapshot(&id, &snapshot).await).await
        }
        Control::Shutdown => {}
    }
}

async fn answer<T: Serialize>(socket: &mut Socket, result: Result<T>) {
    let _ = send_json(socket, &result).await;
}

/// The socket is left for the kernel to close, which tells the client that the process is gone.
pub async fn confirm_shutdown(mut socket: Socket) {
    answer(&mut socket, Ok(())).await;
    std::mem::forget(socket);
}
