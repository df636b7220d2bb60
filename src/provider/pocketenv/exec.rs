//! One command, buffered.
//!
//! The backends mangle results in different ways: output becomes text, stderr is merged or dropped, a
//! failure becomes HTTP 500, and on one all commands share a shell that `exit` would end. So a wrapper runs
//! the command, always succeeds, and prints the status and both streams in base64.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;

use super::backends;
use super::xrpc::Xrpc;
use crate::model::{Error, Result, Sandbox, clean, shorten};
use crate::provider::{Command, ExecOutput, Execution};

const TIMEOUT: Duration = Duration::from_secs(3600);
const PAUSE_BETWEEN_LOOKS: Duration = Duration::from_millis(200);
/// For each stream. Both together, in base64, fit into one response.
const MAX_OUTPUT_BYTES: usize = 5 << 20;
const MARK: &str = "@sandbar@";
/// Every script takes the command or its folder, the most bytes to print, and the mark.
const PREPARE: &str = concat!(
    r#"d=$(mktemp -d) || exit 0; c=$1; "#,
    r#"job() { (eval "$(printf %b "$c")") </dev/null >"$d/1" 2>"$d/2"; echo $? >"$d/status"; }; "#,
);
const RUN: &str = "job; ";
const LAUNCH: &str = "(exec </dev/null >/dev/null 2>&1; job) & ";
const FIND_AGAIN: &str = r#"d=$1; [ -d "$d" ] || exit 0; "#;
/// Prints the folder instead of a result if the command takes another second.
const COLLECT: &str = concat!(
    r#"i=0; until [ -s "$d/status" ]; do [ $((i+=1)) -le 50 ] || { echo "$3$d$3"; exit 0; }; sleep 0.02; done; "#,
    r#"echo "$3$(cat "$d/status")$3"; "#,
    r#"for f in 1 2; do head -c "$2" "$d/$f" | base64 && echo "$3"; done; rm -rf "$d"; exit 0"#,
);

#[derive(Deserialize)]
struct Answer {
    stdout: Option<String>,
    stderr: Option<String>,
}

enum Outcome {
    Ended(i32, Vec<u8>, Vec<u8>),
    RunsIn(String),
}

pub async fn run(xrpc: &Xrpc, sandbox: &Sandbox, command: &Command) -> Result<Execution> {
    let start = if backends::needs_brief_commands(backends::of(sandbox)) { LAUNCH } else { RUN };
    let (mut script, mut subject) = ([PREPARE, start, COLLECT].concat(), on_one_line(&command.whole_line()));
    let (status, out, err) = loop {
        match send(xrpc, sandbox, &script, &subject).await? {
            Outcome::Ended(status, out, err) => break (status, out, err),
            Outcome::RunsIn(folder) => (script, subject) = ([FIND_AGAIN, COLLECT].concat(), folder),
        }
        tokio::time::sleep(PAUSE_BETWEEN_LOOKS).await;
    };
    if out.len().max(err.len()) > MAX_OUTPUT_BYTES {
        let most = MAX_OUTPUT_BYTES >> 20;
        return Err(Error::Failed(format!(
            "it ended with status {status}, but printed more than {most} MiB"
        )));
    }
    let (execution, _, to_user) = Execution::pair();
    tokio::spawn(async move {
        for piece in
            [ExecOutput::Stdout(out.into()), ExecOutput::Stderr(err.into()), ExecOutput::Exit(status)]
        {
            let _ = to_user.send(piece).await;
        }
    });
    Ok(execution)
}

async fn send(xrpc: &Xrpc, sandbox: &Sandbox, script: &str, subject: &str) -> Result<Outcome> {
    let line = Command::script(script, &[subject, &(MAX_OUTPUT_BYTES + 1).to_string(), MARK]).line();
    let body = json!({ "command": fitted_to(backends::of(sandbox), line) });
    let request = xrpc.procedure("sandbox.exec", &[("id", &sandbox.id)], Some(body)).await?;
    let Answer { stdout, stderr } = xrpc.send(&request.timeout(TIMEOUT)).await?.json()?;
    stdout.as_deref().and_then(outcome_in).ok_or_else(|| {
        let complaint = shorten(&clean(stderr.as_deref().unwrap_or_default().trim()), 160);
        Error::Failed(format!("the command's result did not come back whole. {complaint}").trim_end().into())
    })
}

/// For `printf %b`. No backend can then re-indent a line, and quotes do not multiply with each shell.
fn on_one_line(text: &str) -> String {
    let escape = |character: char| match character {
        '\\' | '\'' | '\0'..' ' => format!("\\0{:03o}", u32::from(character)),
        _ => character.into(),
    };
    text.chars().map(escape).collect()
}

fn fitted_to(backend: &str, line: String) -> String {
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
fn outcome_in(printed: &str) -> Option<Outcome> {
    let decode = |text: &str| BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
    match printed.split(MARK).collect::<Vec<_>>()[..] {
        [_, status, out, err, _] => Some(Outcome::Ended(status.parse().ok()?, decode(out)?, decode(err)?)),
        [_, folder, _] if folder.starts_with('/') => Some(Outcome::RunsIn(folder.into())),
        _ => None,
    }
}
