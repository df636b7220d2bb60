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
/// For each stream. Both together, in base64, fit into one response.
const MAX_OUTPUT_BYTES: usize = 5 << 20;
const MARK: &str = "@sandbar@";
const WRAPPER: &str = concat!(
    r#"d=$(mktemp -d) || exit 0; (eval "$(printf %b "$1")") </dev/null >"$d/1" 2>"$d/2"; echo "$3$?$3"; "#,
    r#"for f in 1 2; do head -c "$2" "$d/$f" | base64 && echo "$3"; done; rm -rf "$d"; exit 0"#,
);

#[derive(Deserialize)]
struct Answer {
    stdout: Option<String>,
    stderr: Option<String>,
}

pub async fn run(xrpc: &Xrpc, sandbox: &Sandbox, command: &Command) -> Result<Execution> {
    let (escaped, most) = (on_one_line(&command.whole_line()), (MAX_OUTPUT_BYTES + 1).to_string());
    let line = Command::script(WRAPPER, &[&escaped, &most, MARK]).line();
    let body = json!({ "command": fitted_to(backends::of(sandbox), line) });
    let request = xrpc.procedure("sandbox.exec", &[("id", &sandbox.id)], Some(body)).await?;
    let Answer { stdout, stderr } = xrpc.send(&request.timeout(TIMEOUT)).await?.json()?;
    let (status, out, err) = stdout.as_deref().and_then(unwrap_answer).ok_or_else(|| {
        let complaint = shorten(&clean(stderr.as_deref().unwrap_or_default().trim()), 160);
        Error::Failed(format!("the command's result did not come back whole. {complaint}").trim_end().into())
    })?;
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
fn unwrap_answer(printed: &str) -> Option<(i32, Vec<u8>, Vec<u8>)> {
    let [_, status, stdout, stderr, _] = printed.split(MARK).collect::<Vec<_>>()[..] else { return None };
    let decode = |text: &str| BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
    Some((status.parse().ok()?, decode(stdout)?, decode(stderr)?))
}
