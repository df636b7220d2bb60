//! Commands and files for every provider, built on whatever its `exec` can carry.
//!
//! Bytes stream through a command where it takes input and keeps output exact. Otherwise they wait in a
//! temporary folder of the sandbox, and cross by the native transfer or as base64.

mod attributes;
mod content;
mod framing;
mod host;
mod journal;
mod listing;
mod merge;
mod part;
mod receive;
mod script;
mod stage;
#[cfg(test)]
mod tests;
mod tree;

use std::sync::Arc;
use std::time::Duration;

pub use attributes::Attributes;
use bytes::Bytes;
pub use content::Range;
use futures_util::StreamExt;
pub use host::Host;
pub use journal::Journal;
pub use listing::{Entry, FileKind};
use parking_lot::Mutex;
pub use part::{Part, ROOT, Shape, Shell};
pub use receive::{Destination, PIECE_BLOCK_BYTES, PIECES};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
pub use tree::Matches;

use crate::model::{Error, Exec, Result, Sandbox, Unavailable};
use crate::net::Chunks;
use crate::provider::{Command, ExecOutput, Execution, FileTransfer, Provider, unsupported};

/// Begins the name of everything temporary, here and in a sandbox. No copy includes such a name.
pub const TEMPORARY_PREFIX: &str = ".sandbar-part-";
/// Inherited by all that a command starts. Several providers have no other way to find and end it.
const MARK_VARIABLE: &str = "SANDBAR_RUN";
const GAP_WARNING: &str = "sandbar: reconnected; output from meanwhile may be missing\n";
const TIDY_TIMEOUT: Duration = Duration::from_secs(15);

/// A sandbox that has lost the folder must still be usable.
const ENTER_START: &str = r#"
cd "$1" 2>/dev/null || echo "sandbar: its copy of your repository is no longer at $1" >&2
shift; exec "$@"
"#;

const TIDY: &str = r#"
mark=$1 name=$2; shift 2
marked() { for f in $(grep -ls "$mark" /proc/[0-9]*/environ); do f=${f#/proc/}; echo "${f%/*}"; done; }
if [ -n "$mark" ] && pids=$(marked) && [ -n "$pids" ]; then
  kill $pids 2>/dev/null
  n=0
  while pids=$(marked); [ -n "$pids" ] && [ $n -lt 20 ]; do sleep 0.1; n=$((n + 1)); done
  [ -z "$pids" ] || kill -9 $pids 2>/dev/null
fi
rm -rf "${TMPDIR:-/tmp}/$name"* "./$name"* "$@"
"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    Stdout,
    Stderr,
}

pub type Printer = mpsc::Sender<(Channel, Bytes)>;
pub type Printed = mpsc::Receiver<(Channel, Bytes)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fidelity {
    /// Byte for byte, even if the end of a long output must then wait for the command to end.
    Exact,
    /// As the provider sends it, which is good enough for reading.
    Prompt,
}

/// One piece of work in one running sandbox. Whatever its outcome, [`Self::clean_up`] comes last.
#[derive(Clone)]
pub struct Remote {
    provider: Arc<dyn Provider>,
    sandbox: Arc<Sandbox>,
    exec: Exec,
    cancel: CancellationToken,
    mark: String,
    journal: Arc<Journal>,
    tolerates_gaps: bool,
    /// Takes the place of the folder where the provider starts commands.
    start_folder: Option<String>,
    leftovers: Arc<Mutex<Leftovers>>,
}

/// What the work has left in the sandbox so far.
#[derive(Clone, Default)]
struct Leftovers {
    unfinished_commands: usize,
    names_given: usize,
    has_staged: bool,
    paths: Vec<String>,
}

impl Remote {
    pub fn new(provider: Arc<dyn Provider>, sandbox: &Sandbox, cancel: &CancellationToken) -> Result<Self> {
        let exec = sandbox.capabilities.exec.ok_or(Unavailable::Unsupported)?;
        sandbox.check_usable(true)?;
        let journal = Journal::default();
        Ok(Self {
            provider,
            sandbox: Arc::new(sandbox.clone()),
            exec,
            cancel: cancel.clone(),
            mark: journal.mark().to_owned(),
            journal: journal.into(),
            tolerates_gaps: false,
            start_folder: None,
            leftovers: Arc::default(),
        })
    }

    fn file_transfer(&self) -> Result<&dyn FileTransfer> {
        self.provider.file_transfer().ok_or_else(|| unsupported("file transfer"))
    }

    pub fn with_journal(self, journal: Journal) -> Self {
        Self { mark: journal.mark().to_owned(), journal: journal.into(), ..self }
    }

    pub fn starting_in(self, start_folder: Option<String>) -> Self {
        Self { start_folder, ..self }
    }

    /// For a command of the user's, which matters more than its output. A gap is then a warning on stderr.
    pub fn tolerating_gaps(self) -> Self {
        Self { tolerates_gaps: true, ..self }
    }

    /// Returns the command's status. An error in `input` ends it.
    pub async fn run(
        &self,
        command: Command,
        input: Option<Chunks>,
        fidelity: Fidelity,
        printer: Printer,
    ) -> Result<i32> {
        let command = match &self.start_folder {
            Some(folder) if command.directory.is_none() => wrap(ENTER_START, &[folder], command),
            _ => command,
        };
        let running = async {
            let (command, input) = match input {
                Some(input) if !self.exec.stdin => (self.stage_input(command, input).await?, None),
                input => (command, input),
            };
            if fidelity == Fidelity::Exact && !self.exec.exact_output {
                self.run_framed(command, input, &printer).await
            } else {
                self.run_plain(command, input, printer).await
            }
        };
        unless_cancelled(&self.cancel, Box::pin(running)).await
    }

    async fn run_plain(&self, mut command: Command, input: Option<Chunks>, printer: Printer) -> Result<i32> {
        command.env.insert(MARK_VARIABLE.into(), self.mark.clone());
        self.leftovers.lock().unfinished_commands += 1;
        let started = self.provider.exec(&self.sandbox, command).await;
        if started.as_ref().is_err_and(|error| *error != Error::OutcomeUnknown) {
            self.leftovers.lock().unfinished_commands -= 1;
        }
        let Execution { stdin, mut output } = started?;
        let feeding = async move {
            let mut input = input.unwrap_or_else(|| futures_util::stream::empty().boxed());
            while let Some(bytes) = input.next().await
                && stdin.send(bytes?).await.is_ok()
            {}
            Ok::<_, Error>(())
        };
        let printing = async {
            loop {
                let printed = match output.recv().await.ok_or(Error::OutcomeUnknown)? {
                    ExecOutput::Stdout(bytes) => (Channel::Stdout, bytes),
                    ExecOutput::Stderr(bytes) => (Channel::Stderr, bytes),
                    ExecOutput::Gap if self.tolerates_gaps => (Channel::Stderr, GAP_WARNING.into()),
                    ExecOutput::Gap => return Err(Error::OutcomeUnknown),
                    ExecOutput::Exit(status) => {
                        self.leftovers.lock().unfinished_commands -= 1;
                        return Ok(status);
                    }
                    ExecOutput::Failed(error) => return Err(error),
                };
                printer.send(printed).await.map_err(|_| cancelled())?;
            }
        };
        tokio::select! {
            biased;
            Err(error) = feeding => Err(error),
            status = printing => status,
        }
    }

    /// Whether a command was started, or may have been, and has given no status.
    pub fn has_unfinished_commands(&self) -> bool {
        self.leftovers.lock().unfinished_commands > 0
    }

    /// Ends the commands that were given up, and removes temporary files. Returns whether that is certain.
    pub async fn clean_up(&self) -> bool {
        let Leftovers { unfinished_commands, has_staged, paths, .. } = self.leftovers.lock().clone();
        if unfinished_commands == 0 && !has_staged && paths.is_empty() {
            return true;
        }
        let mark = if unfinished_commands > 0 { format!("{MARK_VARIABLE}={}", self.mark) } else { "".into() };
        let name = format!("{TEMPORARY_PREFIX}{}", self.mark);
        let arguments: Vec<_> = [&mark, &name].into_iter().chain(&paths).map(String::as_str).collect();
        let tidying = async {
            self.provider.exec(&self.sandbox, Command::script(TIDY, &arguments)).await?.finish().await
        };
        matches!(tokio::time::timeout(TIDY_TIMEOUT, tidying).await, Ok(Ok(finished)) if finished.status == 0)
    }

    fn temporary_name(&self) -> String {
        let mut leftovers = self.leftovers.lock();
        leftovers.names_given += 1;
        format!("{TEMPORARY_PREFIX}{}-{}", self.mark, leftovers.names_given)
    }
}

pub async fn unless_cancelled<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    cancel.run_until_cancelled(work).await.unwrap_or_else(|| Err(cancelled()))
}

pub fn cancelled() -> Error {
    Error::Failed("cancelled".into())
}

/// Makes `command` the last arguments of a script, which runs it.
pub fn wrap(script: &str, arguments: &[&str], command: Command) -> Command {
    let argv = [Command::script(script, arguments).argv, command.argv].concat();
    Command { argv, ..command }
}
