//! Reaching a shell, by whichever of the three transports its backend has.

use std::time::Duration;

use reqwest::Method;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::client::{Client, SLOW_TIMEOUT};
use super::e2b_shell::E2bShell;
use super::relay::{self, Encoding, Replay};
use super::{Pocketenv, backends, job_control, renewal};
use crate::model::{Error, Result, Sandbox, web_url};
use crate::net::websocket::Socket;
use crate::net::{Request, Response, join_path};
use crate::provider::transport::binary_pty;
use crate::provider::transport::socket_pty::{self, Liveness};
use crate::provider::{Attached, Connection, Input, SessionRequest};

/// Marks the ids that the SSH relay chose.
const SSH_SESSION: &str = "ssh-";
/// Lets a shell show its prompt again after Ctrl-C.
const PAUSE_BETWEEN_KEYS: Duration = Duration::from_millis(250);

impl Pocketenv {
    pub async fn connect_worker(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        let worker = worker_url(&self.worker_pattern, sandbox.image.as_deref())?;
        let url = join_path(&worker, &["v1", "sandboxes", &sandbox.id, "ws", "terminal"]);
        let token = self.client.terminal_token().await?;
        let upgrade = Request::new(Method::GET, url).query("t", token.expose_secret());
        let upgrade = upgrade.query("session", &request.id).timeout(SLOW_TIMEOUT);
        let (_, socket) = self.client.api.http.websocket(&upgrade, Response::into_error).await?;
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
        let sleep_after = self.limits.sleep_after;
        Ok(renewal::while_attached(shell, self.client.clone(), sandbox.id.clone(), sleep_after))
    }

    pub async fn connect_ssh(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Opened {
            session_id: String,
        }
        let client: &Client = &self.client;
        let socket_of =
            async |id| open_socket(client, client.api.request(Method::GET, &["ssh", id, "ws"]).await?).await;
        if let Some(id) = request.id.strip_prefix(SSH_SESSION) {
            let mut socket = socket_of(id).await?;
            match relay::read_replay(&mut socket).await? {
                Replay::Output(bytes) => {
                    let shell =
                        socket_pty::relay(socket, Attached::Replay(bytes), request.size, Encoding::Base64);
                    return Ok(relay::adapt(shell, None));
                }
                Replay::BadToken => return Err(client.reject_token()),
                Replay::NoSession => {}
            }
        }
        let size = json!({ "cols": request.size.columns(), "rows": request.size.rows() });
        let open = client.api.request(Method::POST, &["ssh", "connect"]).await?;
        let open = open.header("x-sandbox-id", &sandbox.id)?;
        let Opened { session_id } = client.api.send(&open.json(size).timeout(SLOW_TIMEOUT)).await?.json()?;
        let socket = socket_of(&session_id).await?;
        let connection = relay::begin(socket, Encoding::Base64, request.size, None).await?;
        Ok(Connection { renamed: Some(format!("{SSH_SESSION}{session_id}")), ..connection })
    }

    pub async fn connect_relay(
        &self,
        path: &str,
        sandbox: &Sandbox,
        request: &SessionRequest,
    ) -> Result<Connection> {
        let mut resumes = request.resumes;
        let mut e2b = None;
        if backends::of(sandbox) == backends::E2B {
            let lifetime = self.limits.e2b_shell;
            let living = E2bShell::find(&request.id, lifetime);
            resumes = living.is_some();
            e2b = Some(living.unwrap_or_else(|| E2bShell::new(lifetime)));
        }
        // Without an id, every client of the sandbox would share one shell.
        let key = e2b.as_ref().map_or(&request.id, |shell| &shell.key);
        let upgrade = self.client.api.request(Method::GET, &[path, &sandbox.id, "ws"]).await?;
        let mut socket = open_socket(&self.client, upgrade.query("sessionId", key)).await?;
        if !resumes {
            return relay::begin(socket, Encoding::Text, request.size, e2b).await;
        }
        relay::force_redraw(&mut socket, request.size).await;
        let shell = socket_pty::relay(socket, Attached::AfterGap, request.size, Encoding::Text);
        Ok(relay::adapt(shell, e2b))
    }
}

pub async fn end(client: &Client, session: &str, live: Option<Connection>) -> Result<()> {
    if let Some(id) = session.strip_prefix(SSH_SESSION) {
        let request = client.api.request(Method::DELETE, &["ssh", "disconnect", id]).await?;
        return match client.api.http.send(&request).await? {
            response if response.status.is_success() || response.status == 404 => Ok(()),
            response => Err(client.api.parse_error(response)),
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

/// Each template has its own worker, and another one would reach a different container.
fn worker_url(pattern: &Url, template: Option<&str>) -> Result<Url> {
    // The name comes from the server and goes into a host name, which then receives a token.
    let is_label = |name: &&str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let url = template.filter(is_label).and_then(|template| {
        web_url(&pattern.as_str().replacen("sbx", template, 1).replacen("claude-code", "claudecode", 1))
    });
    let problem = "it has no usable template name, so its terminal cannot be found";
    url.ok_or_else(|| Error::Invalid(problem.into()))
}

async fn open_socket(client: &Client, upgrade: Request) -> Result<Socket> {
    Ok(client.api.http.websocket(&upgrade, |response| client.api.parse_error(response)).await?.1)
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
