//! One command, buffered.
//!
//! The backends mangle results in different ways: output becomes text, stderr is merged or dropped, a
//! failure becomes HTTP 500, and on one all commands share a shell that `exit` would end. So a wrapper runs
//! the command, always succeeds, and prints the status and both streams in base64. They stay in a folder until
//! they have arrived, so an answer that is lost can be asked for again.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;

use super::{Pocketenv, backends};
use crate::model::{Error, Result, Sandbox, abridge};
use crate::net::{Outage, Request, Response};
use crate::provider::transport::check_still_usable;
use crate::provider::{Command, ExecOutput, Execution, Provider};

const TIMEOUT: Duration = Duration::from_secs(3600);
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// Every failure is HTTP 500. One that takes longer than this may have come after the command began.
const REJECTION_TIME: Duration = Duration::from_secs(2);
/// For each stream. Both together, in base64, fit into one response.
const MAX_OUTPUT_BYTES: usize = 5 << 20;
const MARK: &str = "@sandbar@";
/// Every script takes the name of the command's folder, the most bytes to print, the mark and the command.
const LOCATE: &str = r#"d=${TMPDIR:-/tmp}/$1; "#;
const PREPARE: &str = concat!(
    r#"mkdir -m 700 "$d" || exit 0; c=$4; "#,
    r#"job() { (eval "$(printf %b "$c")") </dev/null >"$d/1" 2>"$d/2"; echo $? >"$d/status"; }; "#,
);
const RUN: &str = "job; ";
const LAUNCH: &str = "(exec </dev/null >/dev/null 2>&1; job) & ";
/// Gives up if the command takes another second.
const COLLECT: &str = concat!(
    r#"i=0; until [ -s "$d/status" ]; do [ $((i+=1)) -le 50 ] || "#,
    r#"{ [ -d "$d" ] && echo "$3running$3" || echo "$3gone$3"; exit 0; }; sleep 0.02; done; "#,
    r#"echo "$3$(cat "$d/status")$3"; "#,
    r#"for f in 1 2; do head -c "$2" "$d/$f" | base64 && echo "$3"; done; exit 0"#,
);
const CLEAN_UP: &str = r#"rm -rf "$d"; exit 0"#;

#[derive(Deserialize)]
struct ExecResponse {
    stdout: Option<String>,
    stderr: Option<String>,
}

enum Outcome {
    Ended(i32, Vec<u8>, Vec<u8>),
    Running,
    /// It never began, or its machine was replaced.
    Gone,
    /// No answer came, but it may be running.
    Unknown(Error),
}

struct Job<'a> {
    pocketenv: &'a Pocketenv,
    sandbox: &'a Sandbox,
    folder: String,
}

pub async fn run(pocketenv: &Pocketenv, sandbox: &Sandbox, command: &Command) -> Result<Execution> {
    let job = Job { pocketenv, sandbox, folder: format!("sandbar-run-{}", uuid::Uuid::new_v4().simple()) };
    let pieces = match job.follow(job.start(command).await?).await {
        Ok((status, out, err)) if out.len().max(err.len()) > MAX_OUTPUT_BYTES => {
            let most = MAX_OUTPUT_BYTES >> 20;
            let problem = format!("it ended with status {status}, but printed more than {most} MiB");
            return Err(Error::Failed(problem));
        }
        Ok((status, out, err)) => {
            vec![ExecOutput::Stdout(out.into()), ExecOutput::Stderr(err.into()), ExecOutput::Exit(status)]
        }
        Err(error) => vec![ExecOutput::Failed(error)],
    };
    let (execution, _, to_user) = Execution::pair();
    tokio::spawn(async move {
        for piece in pieces {
            let _ = to_user.send(piece).await;
        }
    });
    Ok(execution)
}

impl Job<'_> {
    /// Sent again only while it surely has not arrived.
    async fn start(&self, command: &Command) -> Result<Outcome> {
        let client = &self.pocketenv.client;
        let start = if backends::needs_brief_commands(backends::of(self.sandbox)) { LAUNCH } else { RUN };
        let script = [PREPARE, start, COLLECT].concat();
        let line = escape_to_one_line(&command.whole_line());
        let request = self.request(&script, &line).await?.timeout(TIMEOUT);
        let mut outage = Outage::default();
        loop {
            let began = Instant::now();
            let response = match client.api.http.send(&request).await {
                Ok(response) if response.status.is_success() => return parse_response(&response),
                Ok(response) => response,
                Err(Error::OutcomeUnknown) => return Ok(Outcome::Unknown(Error::OutcomeUnknown)),
                Err(error) => {
                    outage.wait(error).await?;
                    continue;
                }
            };
            let may_run = match response.status.as_u16() {
                500 => began.elapsed() > REJECTION_TIME,
                status => status > 501,
            };
            let error = client.parse_error(&request, response).await;
            // It may also have begun, and been cut short by a stop or a delete.
            let refused = matches!(error, Error::Failed(_) | Error::NotFound);
            if may_run || (refused && self.check_running().await.is_err_and(|cause| !cause.is_temporary())) {
                return Ok(Outcome::Unknown(error));
            }
            outage.wait(error).await?;
        }
    }

    /// Returns its status and both streams.
    async fn follow(&self, mut outcome: Outcome) -> Result<(i32, Vec<u8>, Vec<u8>)> {
        let mut last_error = None;
        loop {
            match outcome {
                Outcome::Ended(status, out, err) => {
                    self.clean_up().await;
                    return Ok((status, out, err));
                }
                Outcome::Gone => {
                    self.check_running().await?;
                    let replaced = "its machine ended, and an empty one took its place";
                    return Err(last_error.unwrap_or_else(|| Error::Failed(replaced.into())));
                }
                Outcome::Running => last_error = None,
                Outcome::Unknown(error) => last_error = Some(error),
            }
            tokio::time::sleep(POLL_INTERVAL).await;
            let mut outage = Outage::default();
            let mut has_failed = last_error.is_some();
            outcome = loop {
                match self.poll(has_failed).await {
                    Ok(outcome) => break outcome,
                    Err(Error::NotFound) if !has_failed => {}
                    Err(error) => outage.wait(error).await?,
                }
                has_failed = true;
            };
        }
    }

    async fn poll(&self, has_failed: bool) -> Result<Outcome> {
        // A stop may be the cause, and on several backends a command would then make a new machine.
        if has_failed {
            self.check_running().await?;
        }
        let request = Request { repeatable: true, ..self.request(COLLECT, "").await? };
        parse_response(&self.pocketenv.client.send(&request).await?)
    }

    async fn check_running(&self) -> Result<()> {
        check_still_usable(self.pocketenv.get(&self.sandbox.id).await)
    }

    /// A failure leaves one temporary folder behind, which is no reason to withhold the result.
    async fn clean_up(&self) {
        if let Ok(request) = self.request(CLEAN_UP, "").await {
            let _ = self.pocketenv.client.api.http.send(&request.timeout(CLEAN_UP_TIMEOUT)).await;
        }
    }

    async fn request(&self, script: &str, command: &str) -> Result<Request> {
        let most = (MAX_OUTPUT_BYTES + 1).to_string();
        let line = Command::script(&[LOCATE, script].concat(), &[&self.folder, &most, MARK, command]).line();
        let body = json!({ "command": quote_for(backends::of(self.sandbox), line) });
        self.pocketenv.client.procedure("sandbox.exec", &[("id", &self.sandbox.id)], Some(body)).await
    }
}

fn parse_response(response: &Response) -> Result<Outcome> {
    let ExecResponse { stdout, stderr } = response.json()?;
    stdout.as_deref().and_then(parse_output).ok_or_else(|| {
        let stderr = abridge(stderr.as_deref().unwrap_or_default());
        Error::Failed(format!("the command's result did not come back whole. {stderr}").trim_end().into())
    })
}

/// For `printf %b`. No backend can then re-indent a line, and quotes do not multiply with each shell.
fn escape_to_one_line(text: &str) -> String {
    let escape = |character: char| match character {
        '\\' | '\'' | '\0'..' ' => format!("\\0{:03o}", u32::from(character)),
        _ => character.into(),
    };
    text.chars().map(escape).collect()
}

fn quote_for(backend: &str, line: String) -> String {
    match backend {
        // Pasted after `bash -c` with no quotes.
        "e2b" | "blaxel" => Command { argv: vec![line], ..Command::default() }.line(),
        // Pasted between double quotes.
        "runloop" => {
            ['\\', '"', '$', '`'].iter().fold(line, |line, it| line.replace(*it, &format!("\\{it}")))
        }
        _ => line,
    }
}

/// Login scripts may have printed something first.
fn parse_output(printed: &str) -> Option<Outcome> {
    let decode = |text: &str| BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
    match printed.split(MARK).collect::<Vec<_>>()[..] {
        [_, status, out, err, _] => Some(Outcome::Ended(status.parse().ok()?, decode(out)?, decode(err)?)),
        [_, "running", _] => Some(Outcome::Running),
        [_, "gone", _] => Some(Outcome::Gone),
        _ => None,
    }
}
