//! Shells, one for each of the container's sessions.

use std::sync::Arc;

use reqwest::Method;

use super::client::Client;
use crate::model::{Error, Result, with_prompt_marks};
use crate::provider::transport::binary_pty;
use crate::provider::transport::socket_pty::Liveness;
use crate::provider::{Attached, Command, Connection, SessionRequest};

/// The container's server may start a shell with no controlling terminal, where Ctrl-C interrupts nothing.
/// It takes the path of a shell but no arguments, so the fix is a script, which removes itself.
const LAUNCHER: &str = r#"
rm -f "$0"
(: </dev/tty) 2>/dev/null || ! setsid -wc true 2>/dev/null || exec setsid -wc bash
exec bash
"#;
const PLACE_LAUNCHER: &str = r#"
file=${TMPDIR:-/tmp}/sandbar-shell-$1
printf %s "$2" >"$file" && chmod 700 "$file" && [ -x "$file" ] && printf %s "$file"
"#;

pub async fn connect(client: &Arc<Client>, id: &str, session: &SessionRequest) -> Result<Connection> {
    client.recheck_running(id).await?;
    let launcher = format!("#!/bin/sh\n{}", with_prompt_marks(LAUNCHER));
    let place = Command::script(PLACE_LAUNCHER, &[&session.id, &launcher]);
    let launcher = match client.run_script(id, place).await {
        Ok(path) => String::from_utf8(path).ok().filter(|path| path.starts_with('/')),
        // A plain shell is better than none.
        Err(Error::Failed(_)) => None,
        Err(error) => return Err(error),
    };
    client.store.note_use(id).await?;
    let request = client.request(Method::GET, id, &["pty"]).await?.query("session", &session.id);
    let request = request.query("cols", session.size.columns()).query("rows", session.size.rows());
    let request = request.optional_query("shell", launcher.as_ref());
    let (_, socket) = client.api.http.websocket(&request, |response| client.parse_error(response)).await?;
    let connection = binary_pty::attach(socket, session.size, Liveness::PingsAndResizes).await?;
    let unused = launcher.filter(|_| connection.attached != Attached::New);
    let client = client.clone();
    let id = id.to_owned();
    let input = connection.input.downgrade();
    tokio::spawn(async move {
        if let Some(path) = unused {
            let _ = client.run_script(&id, Command::script(r#"rm -f "$1""#, &[&path])).await;
        }
        client.store.note_use_while(&id, || input.upgrade().is_some_and(|input| !input.is_closed())).await;
    });
    Ok(connection)
}

pub async fn end(client: &Client, id: &str, session: &str) -> Result<()> {
    client.ensure_running(id).await?;
    match client.send(&client.request(Method::DELETE, id, &["session", session]).await?).await {
        Err(Error::Unreachable(message)) if message.contains("not found") => Ok(()),
        result => result.map(drop),
    }
}
