//! Running a command in a sandbox, and saying truthfully how it ended.

use std::fmt;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio_util::sync::CancellationToken;

use crate::fleet::{Account, Resolved};
use crate::model::{Error, Result, Sandbox, brief_duration, clean};
use crate::net::Chunks;
use crate::provider::Command;
use crate::provider::support::files::{Fidelity, Printer, wrap};

const EXPLAIN_TIMEOUT: Duration = Duration::from_secs(5);

const ENTER: &str = r#"
case $1 in "~" | "~/"*) cd "$HOME${1#?}";; *) cd "./$1";; esac || exit 125
shift; exec "$@"
"#;

/// The substitution ends only when the command has left our session and let go of our output.
const DETACH: &str = r#"
command -v "$1" >/dev/null || { echo "$1: not found" >&2; exit 127; }
sandbar_log=$(mktemp "${TMPDIR:-/tmp}/sandbar-log-XXXXXX") || exit 125
trap '' HUP
sandbar_pid=$($(command -v setsid) sh -c 'echo $$; exec "$@" >"$0" 2>&1' "$sandbar_log" "$@" </dev/null 2>/dev/null &)
[ -n "$sandbar_pid" ] || exit 125
echo "$sandbar_pid $sandbar_log"
"#;

#[derive(Clone)]
pub struct Job {
    /// A relative directory counts from where a shell starts, and `~` is the home.
    pub command: Command,
    pub timeout: Option<SignedDuration>,
    /// Leaves it running, and prints its process id and the file that gets its output.
    pub is_background: bool,
    pub fidelity: Fidelity,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CommandOutcome {
    Exited(i32),
    TimedOut {
        after: SignedDuration,
        has_ended: bool,
    },
    Interrupted {
        has_ended: bool,
    },
    /// It was started, and this is why no status came.
    Unknown(String),
    /// It was not started.
    Failed(Error),
}

impl fmt::Display for CommandOutcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let doubt = |has_ended: &bool| if *has_ended { "" } else { "; the command may still be running" };
        match self {
            Self::Exited(status) => write!(formatter, "exit {status}"),
            Self::TimedOut { after, has_ended } => {
                write!(formatter, "timed out after {}{}", brief_duration(*after), doubt(has_ended))
            }
            Self::Interrupted { has_ended } => write!(formatter, "interrupted{}", doubt(has_ended)),
            Self::Unknown(cause) => write!(formatter, "{cause}, so the command's status is unknown"),
            Self::Failed(error) => write!(formatter, "cannot run that: {error}"),
        }
    }
}

impl Job {
    pub fn command(&self) -> Command {
        let mut command = self.command.clone();
        if self.is_background {
            command = wrap(DETACH, &[], command);
        }
        // Providers disagree on what a relative directory means.
        match command.directory.take_if(|directory| !directory.starts_with('/')) {
            Some(directory) => wrap(ENTER, &[&directory], command),
            None => command,
        }
    }
}

impl Resolved {
    pub async fn run(
        &self,
        job: &Job,
        input: Option<Chunks>,
        printer: Printer,
        cancel: &CancellationToken,
    ) -> CommandOutcome {
        let remote = match self.remote(cancel) {
            Ok(remote) => remote.tolerating_gaps(),
            Err(error) => return CommandOutcome::Failed(error),
        };
        let running = remote.run(job.command(), input, job.fidelity, printer);
        let result = match job.timeout {
            Some(after) => tokio::time::timeout(after.unsigned_abs(), running).await.map_err(|_| after),
            None => Ok(running.await),
        };
        let was_cut_short = remote.has_unfinished_commands() && !cancel.is_cancelled();
        // A broken link is no reason to end the command, nor to take its input away.
        if let Ok(Err(error)) = &result
            && was_cut_short
            && error.is_temporary()
        {
            return CommandOutcome::Unknown(self.explain(error).await);
        }
        let has_ended = remote.clean_up().await;
        match result {
            Ok(Ok(status)) => CommandOutcome::Exited(status),
            Err(after) => CommandOutcome::TimedOut { after, has_ended },
            Ok(Err(_)) if cancel.is_cancelled() => CommandOutcome::Interrupted { has_ended },
            Ok(Err(error)) if was_cut_short || error == Error::OutcomeUnknown => {
                CommandOutcome::Unknown(self.explain(&error).await)
            }
            Ok(Err(error)) => CommandOutcome::Failed(error),
        }
    }

    async fn explain(&self, error: &Error) -> String {
        let fate = match error {
            // These are the server's own words.
            Error::Failed(_) => None,
            _ => self.fate().await,
        };
        match (fate, error) {
            (Some(fate), _) => fate,
            (None, Error::OutcomeUnknown) => "the link was lost".into(),
            (None, error) => error.to_string(),
        }
    }

    /// What has become of the sandbox, if it no longer runs. To a transport, that often looks like a lost link.
    pub async fn fate(&self) -> Option<String> {
        let fresh = tokio::time::timeout(EXPLAIN_TIMEOUT, self.account.provider.get(&self.sandbox.id)).await;
        let fate = match fresh {
            Ok(Err(Error::NotFound)) => "was deleted".to_owned(),
            Ok(Ok(fresh)) if fresh.check_usable(true).is_err() => format!("is {}", fresh.cleaned().state),
            _ => return None,
        };
        if self.sandbox.deadline.is_some_and(|deadline| deadline.at <= Timestamp::now()) {
            return Some(format!("the sandbox reached its deadline and {fate}"));
        }
        Some(format!("the sandbox {fate}"))
    }
}

impl Account {
    /// What a script that only reads prints.
    pub(super) async fn read_out(&self, sandbox: &Sandbox, script: &str) -> Result<String> {
        let finished = self.provider.exec(sandbox, Command::script(script, &[])).await?.finish().await?;
        if finished.status == 0 {
            return Ok(String::from_utf8_lossy(&finished.stdout).into_owned());
        }
        let complaint = String::from_utf8_lossy(&finished.stderr);
        Err(Error::Failed(match complaint.lines().next() {
            Some(line) => clean(line),
            None => format!("the command ended with status {}", finished.status),
        }))
    }
}
