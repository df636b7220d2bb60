//! Running a program that another tool's config names, and that prints a login.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::timeout;

use crate::model::abridge;

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Ends all that the program has started, unless it has ended by itself.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// Returns its output. It is not in the terminal's foreground, so it cannot take the user's keys.
/// The error completes a sentence that begins with the program's name.
pub async fn run_login_helper(mut command: Command, input: &str) -> Result<Vec<u8>, String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut child = command.spawn().map_err(|error| format!("cannot be run: {error}"))?;
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let running = async {
        if let Some(mut stdin) = child.stdin.take() {
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        child.wait_with_output().await
    };
    let ended = timeout(TIME_LIMIT, running).await;
    let output = ended.map_err(|_| format!("did not finish in {}s", TIME_LIMIT.as_secs()))?;
    let output = output.map_err(|error| format!("failed: {error}"))?;
    group.0 = None;
    if output.status.success() {
        return Ok(output.stdout);
    }
    match abridge(String::from_utf8_lossy(&output.stderr).trim()) {
        said if said.is_empty() => Err(format!("ended with {}", output.status)),
        said => Err(format!("failed: {said}")),
    }
}
