//! Commands. The toolbox returns a command's output only at its end, as text, with both streams mixed, and takes
//! no input. So the command runs in the background, its streams pass through files in a temporary folder, and
//! short commands carry those to and fro.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::super::{POLL, toolbox};
use super::client::Client;
use crate::model::{Error, Result, Sandbox, clean, shorten};
use crate::net::Request;
use crate::provider::json::without_nulls;
use crate::provider::{Command, ExecOutput, Execution};

const PIECE_BYTES: usize = 1 << 20;
const HEARTBEAT: Duration = Duration::from_secs(20);
/// Starts the line that a script answers with, as a shell's start-up files may print too.
const MARK: &str = "sandbar:";

/// The toolbox makes the script the leader of a process group. Input comes in numbered pieces, of which an empty
/// one is the last. A command whose client has been silent for two minutes is ended, and its folder removed.
const START: &str = r#"
spool=$(mktemp -d "${TMPDIR:-/tmp}/sandbar.XXXXXX") && : >"$spool/out" >"$spool/err" && echo $$ >"$spool/group" || exit
feed() {
    piece=0
    while [ -d "$spool" ] && [ ! -e "$spool/status" ]; do
        if [ ! -e "$spool/in$piece" ]; then
            sleep 0.05 || sleep 1
        elif [ -s "$spool/in$piece" ] && cat "$spool/in$piece"; then
            rm "$spool/in$piece"
            piece=$((piece + 1))
        else
            return
        fi
    done
}
watch() {
    trap 'kill $!; exit' TERM
    while sleep 120 & wait $!; do
        rm "$spool/heard" && continue
        [ -e "$spool/status" ] || [ ! -d "$spool" ] || unfinished=yes
        rm -rf "$spool"
        [ -z "$unfinished" ] || kill 0
        exit
    done
}
printf '\nsandbar:%s\n' "$spool"
exec </dev/null >/dev/null 2>&1
feed | { (exec "$@") >"$spool/out" 2>"$spool/err"; echo $? >"$spool/status"; } &
echo $! >"$spool/runner"
watch &
echo $! >"$spool/watcher"
"#;

/// Waits a little for news. The status is read first, so that no output can follow it.
const READ: &str = r#"
cd "$1" || exit
naps=0
until [ -s status ] || [ $(wc -c <out) -gt "$2" ] || [ $(wc -c <err) -gt "$3" ] || [ $naps -ge 50 ]; do
    kill -0 "$(cat runner)" || [ -s status ] || exit
    if sleep 0.1; then naps=$((naps + 1)); else sleep 1; naps=$((naps + 10)); fi
done
status=$(cat status 2>/dev/null)
out=$(tail -c "+$(($2 + 1))" out | head -c "$4" | base64) && err=$(tail -c "+$(($3 + 1))" err | head -c "$4" | base64) || exit
printf '\nsandbar:%s:%s:%s\n' "$status" "$(printf %s "$out" | tr -d '\n')" "$(printf %s "$err" | tr -d '\n')"
"#;

/// Declines the piece while a few are unread, so that endless input cannot fill the disk.
/// A piece that is sent again is dropped: nothing would read it, and it would count as unread for ever.
const WRITE: &str = r#"
if [ "$(cat "$1/last" 2>/dev/null)" = "$2" ]; then printf '\nsandbar:\n'; exit; fi
if [ -e "$1/in$(($2 - 4))" ]; then printf '\nsandbar:full\n'; exit; fi
base64 -d >"$1/piece" && mv "$1/piece" "$1/in$2" && echo "$2" >"$1/last" && printf '\nsandbar:\n'
"#;

const KEEP: &str = r#": >"$1/heard""#;

/// What a finished command left in the background runs on.
const END: &str = r#"
if [ -s "$1/status" ]; then kill "$(cat "$1/watcher")"; else kill -TERM "-$(cat "$1/group")"; fi
rm -rf "$1"
"#;

#[derive(Deserialize)]
struct Executed {
    result: String,
}

struct Spool {
    client: Arc<Client>,
    execute: Request,
    folder: String,
}

pub async fn start(client: &Arc<Client>, sandbox: &Sandbox, command: Command) -> Result<Execution> {
    let execute = client.toolbox(sandbox, Method::POST, &["process", "execute"]).await?;
    let mut spool = Spool { client: client.clone(), execute, folder: String::new() };
    let line = line(START, &Vec::from_iter(command.argv.iter().map(String::as_str)));
    let body = without_nulls(json!({ "command": line, "cwd": command.directory, "envs": command.env }));
    spool.folder = spool.run(body, false).await?;
    let (execution, stdin, output) = Execution::pair();
    tokio::spawn(async move {
        let status = tokio::select! {
            status = spool.pass_output(&output) => status.ok(),
            Err(_) = spool.pass_input(stdin) => None,
            never = spool.keep() => match never {},
            () = output.closed() => None,
        };
        let _ = spool.script(END, &[]).await;
        if let Some(status) = status {
            let _ = output.send(ExecOutput::Exit(status)).await;
        }
    });
    Ok(execution)
}

/// The toolbox's own shell may be zsh.
fn line(script: &str, arguments: &[&str]) -> String {
    format!("exec {}", Command::script(script, arguments).line())
}

impl Spool {
    /// Returns the script's answer.
    async fn run(&self, body: Value, repeatable: bool) -> Result<String> {
        let request = Request { repeatable, ..self.execute.clone() }.json(body);
        let Executed { result } = self.client.send(&request).await?.json()?;
        let answer = result.lines().find_map(|line| line.strip_prefix(MARK));
        let failure = || Error::Failed(format!("the sandbox said: {}", shorten(&clean(result.trim()), 160)));
        answer.map(String::from).ok_or_else(failure)
    }

    async fn script(&self, script: &str, arguments: &[&str]) -> Result<String> {
        self.run(json!({ "command": line(script, &[&[self.folder.as_str()], arguments].concat()) }), true)
            .await
    }

    async fn pass_output(&self, output: &mpsc::Sender<ExecOutput>) -> Result<i32> {
        let (mut stdout_read, mut stderr_read) = (0, 0);
        loop {
            let numbers = [stdout_read, stderr_read, PIECE_BYTES].map(|number| number.to_string());
            let answer = self.script(READ, &numbers.each_ref().map(String::as_str)).await?;
            let [status, stdout, stderr] = Vec::from_iter(answer.split(':'))[..] else {
                return Err(Error::OutcomeUnknown);
            };
            let decode =
                |text| BASE64_STANDARD.decode(text).map(Bytes::from).map_err(|_| Error::OutcomeUnknown);
            let (stdout, stderr) = (decode(stdout)?, decode(stderr)?);
            let is_drained = stdout.len().max(stderr.len()) < PIECE_BYTES;
            (stdout_read, stderr_read) = (stdout_read + stdout.len(), stderr_read + stderr.len());
            let stdout = (!stdout.is_empty()).then_some(ExecOutput::Stdout(stdout));
            for piece in stdout.into_iter().chain((!stderr.is_empty()).then_some(ExecOutput::Stderr(stderr)))
            {
                output.send(piece).await.map_err(|_| Error::OutcomeUnknown)?;
            }
            if let (Ok(status), true) = (status.parse(), is_drained) {
                return Ok(status);
            }
        }
    }

    async fn pass_input(&self, mut stdin: mpsc::Receiver<Bytes>) -> Result<()> {
        for number in 0_u64.. {
            let piece = toolbox::gather(&mut stdin, PIECE_BYTES / 2).await;
            let line = line(WRITE, &[&self.folder, &number.to_string()]);
            let command = format!("{line} <<'_END'\n{}\n_END\n", BASE64_STANDARD.encode(&piece));
            while self.run(json!({ "command": command }), true).await? == "full" {
                sleep(POLL).await;
            }
            if piece.is_empty() {
                break;
            }
        }
        Ok(())
    }

    async fn keep(&self) -> Infallible {
        loop {
            sleep(HEARTBEAT).await;
            let _ = self.script(KEEP, &[]).await;
        }
    }
}
