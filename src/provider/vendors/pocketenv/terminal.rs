//! Reaching a shell, by whichever of the three transports its backend has.

use std::time::Duration;

use reqwest::Method;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::backends::{self, Transport};
use super::e2b_shell::E2bShell;
use super::relay::{self, Encoding, Replay};
use super::xrpc::{SLOW_TIMEOUT, Xrpc};
use super::{Pocketenv, job_control, renewal};
use crate::model::{Error, Result, Sandbox, Unavailable, web_url};
use crate::net::websocket::Socket;
use crate::net::{Request, Response, join_path};
use crate::provider::transport::binary_pty;
use crate::provider::transport::socket_pty::Liveness;
use crate::provider::{Attached, Connection, Input, SessionRequest};

/// Marks the ids that the SSH relay chose.
const SSH_SESSION: &str = "ssh-";
/// Lets a shell show its prompt again after Ctrl-C.
const PAUSE_BETWEEN_KEYS: Duration = Duration::from_millis(250);

pub async fn connect(
    pocketenv: &Pocketenv,
    sandbox: &Sandbox,
    request: &SessionRequest,
) -> Result<Connection> {
    match backends::transport(backends::of(sandbox)).ok_or(Unavailable::Unsupported)? {
        Transport::Worker => through_worker(pocketenv, sandbox, request).await,
        Transport::Ssh => through_ssh(&pocketenv.xrpc, sandbox, request).await,
        Transport::Relay(path) => through_relay(pocketenv, path, sandbox, request).await,
    }
}

pub async fn end(xrpc: &Xrpc, session: &str, live: Option<Connection>) -> Result<()> {
    if let Some(id) = session.strip_prefix(SSH_SESSION) {
        let request = xrpc.api.request(Method::DELETE, &["ssh", "disconnect", id]).await?;
        return match xrpc.api.http.send(&request).await? {
            response if response.status.is_success() || response.status == 404 => Ok(()),
            response => Err(xrpc.api.parse_error(response)),
        };
    }
    // The others have no call for this, so it types what a person would, but nothing that could confirm a
    // prompt: Ctrl-C, then Ctrl-E and Ctrl-U to empty the line, then Ctrl-D.
    let Some(connection) = live else { return Ok(()) };
    for keys in [&b"\x03"[..], b"\x05\x15\x04"] {
        let _ = connection.input.send(Input::Bytes(keys.into())).await;
        tokio::time::sleep(PAUSE_BETWEEN_KEYS).await;
    }
    Ok(())
}

async fn through_worker(
    pocketenv: &Pocketenv,
    sandbox: &Sandbox,
    request: &SessionRequest,
) -> Result<Connection> {
    let worker = worker_url(&pocketenv.worker_pattern, sandbox.image.as_deref())?;
    let url = join_path(&worker, &["v1", "sandboxes", &sandbox.id, "ws", "terminal"]);
    let token = pocketenv.xrpc.terminal_token().await?;
    let upgrade =
        Request::new(Method::GET, url).query("t", token.expose_secret()).query("session", &request.id);
    let http = &pocketenv.xrpc.api.http;
    let (_, socket) = http.websocket(&upgrade.timeout(SLOW_TIMEOUT), Response::into_error).await?;
    let mut shell = binary_pty::attach(socket, request.size, Liveness::PingsAndResizes).await?;
    // A shell that was never resumed has had no input, even if it printed before it was attached.
    let printed_by_new_shell = match &shell.attached {
        Attached::New => Some(Vec::new()),
        Attached::Replay(printed) if !request.resumes => Some(printed.clone()),
        _ => None,
    };
    if let Some(printed) = printed_by_new_shell {
        shell = job_control::ensure(shell, printed);
    }
    let sleep_after = pocketenv.limits.sleep_after;
    Ok(renewal::while_attached(shell, pocketenv.xrpc.clone(), sandbox.id.clone(), sleep_after))
}

/// Each template has its own worker, and another one would reach a different container.
fn worker_url(pattern: &Url, template: Option<&str>) -> Result<Url> {
    // The name comes from the server and goes into a host name, which then receives a token.
    let is_label = |name: &&str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let url = template.filter(is_label).and_then(|template| {
        web_url(&pattern.as_str().replacen("sbx", template, 1).replacen("claude-code", "claudecode", 1))
    });
    url.ok_or_else(|| {
        Error::Invalid("it has no usable template name, so its terminal cannot be found".into())
    })
}

async fn through_ssh(xrpc: &Xrpc, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Opened {
        session_id: String,
    }
    let socket_of =
        async |id| open_socket(xrpc, xrpc.api.request(Method::GET, &["ssh", id, "ws"]).await?).await;
    if let Some(id) = request.id.strip_prefix(SSH_SESSION) {
        let mut socket = socket_of(id).await?;
        match relay::read_replay(&mut socket).await? {
            Replay::Output(bytes) => {
                return Ok(relay::resume(
                    socket,
                    Encoding::Base64,
                    Attached::Replay(bytes),
                    request.size,
                    None,
                ));
            }
            Replay::BadToken => return Err(xrpc.reject_token()),
            Replay::NoSession => {}
        }
    }
    let size = json!({ "cols": request.size.columns(), "rows": request.size.rows() });
    let open =
        xrpc.api.request(Method::POST, &["ssh", "connect"]).await?.header("x-sandbox-id", &sandbox.id)?;
    let Opened { session_id } = xrpc.api.send(&open.json(size).timeout(SLOW_TIMEOUT)).await?.json()?;
    let connection =
        relay::begin(socket_of(&session_id).await?, Encoding::Base64, request.size, None).await?;
    Ok(Connection { renamed: Some(format!("{SSH_SESSION}{session_id}")), ..connection })
}

async fn through_relay(
    pocketenv: &Pocketenv,
    path: &str,
    sandbox: &Sandbox,
    request: &SessionRequest,
) -> Result<Connection> {
    let xrpc = &pocketenv.xrpc;
    let mut resumes = request.resumes;
    let mut e2b = None;
    if backends::of(sandbox) == backends::E2B {
        let lifetime = pocketenv.limits.e2b_shell;
        let living = E2bShell::find(&request.id, lifetime);
        resumes = living.is_some();
        e2b = Some(living.unwrap_or_else(|| E2bShell::new(lifetime)));
    }
    // Without an id, every client of the sandbox would share one shell.
    let key = e2b.as_ref().map_or(&request.id, |shell| &shell.key);
    let upgrade = xrpc.api.request(Method::GET, &[path, &sandbox.id, "ws"]).await?.query("sessionId", key);
    let mut socket = open_socket(xrpc, upgrade).await?;
    if !resumes {
        return relay::begin(socket, Encoding::Text, request.size, e2b).await;
    }
    relay::provoke_redraw(&mut socket, request.size).await;
    Ok(relay::resume(socket, Encoding::Text, Attached::AfterGap, request.size, e2b))
}

async fn open_socket(xrpc: &Xrpc, upgrade: Request) -> Result<Socket> {
    Ok(xrpc.api.http.websocket(&upgrade, |response| xrpc.api.parse_error(response)).await?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_template_has_its_own_host_and_cannot_name_another() {
        let pattern = web_url("https://sbx.pocketenv.io").unwrap();
        let host =
            |template| worker_url(&pattern, template).ok().map(|url| url.host_str().unwrap().to_owned());
        assert_eq!(host(Some("openclaw")).unwrap(), "openclaw.pocketenv.io");
        assert_eq!(host(Some("claude-code")).unwrap(), "claudecode.pocketenv.io");
        assert_eq!([Some("evil.example/"), Some("a@b"), Some(""), None].map(host), [None, None, None, None]);
    }
}
