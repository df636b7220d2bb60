//! Running fixed scripts on paths. They keep to what BusyBox and GNU tools share.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::{Channel, Fidelity, Printer, Remote, cancelled};
use crate::model::{Error, Result, clean};
use crate::net::Chunks;
use crate::provider::Command;

pub const MAX_COLLECTED_BYTES: usize = 16 << 20;
const MAX_STDERR_BYTES: usize = 1024;

/// `anchor` sets `p` to a form of a path that no tool takes for an option, and `cd` looks nowhere else for.
pub const PRELUDE: &str = r#"
fail() { printf '%s\n' "$*" >&2; exit 1; }
anchor() { case $1 in "~") p=$HOME;; "~/"*) p=$HOME/${1#??};; /*) p=$1;; *) p=./$1;; esac; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }
need() { exists "$p" || fail "no such file or folder"; }
anchor "$1"
"#;

impl Remote {
    /// Returns what the script prints. Its first argument is a path, which it finds in `p`.
    pub async fn script(&self, script: &str, arguments: &[&str], input: Option<Chunks>) -> Result<Vec<u8>> {
        let command = command(script, arguments)?;
        collect(|printer| self.run(command, input, Fidelity::Exact, printer)).await
    }

    /// Like [`Self::script`], for output of any length. `remark` gets the stderr of one that succeeds.
    pub fn stream(
        &self,
        script: &str,
        arguments: &[&str],
        remark: impl FnOnce(String) + Send + 'static,
    ) -> Result<Chunks> {
        let remote = self.clone();
        let command = command(script, arguments)?;
        let (sender, mut receiver) = mpsc::channel(2);
        let streaming = async move {
            let (printer, mut printed) = mpsc::channel::<(Channel, Bytes)>(2);
            let passing = async {
                let mut stderr = StderrHead::default();
                while let Some((channel, bytes)) = printed.recv().await {
                    match channel {
                        Channel::Stdout => sender.send(Ok(Some(bytes))).await.map_err(|_| cancelled())?,
                        Channel::Stderr => stderr.add(&bytes),
                    }
                }
                Ok(stderr)
            };
            let running = async { Ok(remote.run(command, None, Fidelity::Exact, printer).await) };
            let remarks =
                tokio::try_join!(running, passing).and_then(|(outcome, stderr)| stderr.into_result(outcome));
            let _ = sender.send(remarks.map(remark).map(|()| None)).await;
        };
        tokio::spawn(streaming);
        // Only the explicit `None` is an end: a task that died must not look like one.
        let chunks = stream::poll_fn(move |context| {
            receiver.poll_recv(context).map(|next| next.unwrap_or_else(|| Err(cancelled())).transpose())
        });
        Ok(chunks.fuse().boxed())
    }
}

fn command(script: &str, arguments: &[&str]) -> Result<Command> {
    if arguments.iter().any(|argument| argument.contains('\0')) {
        return Err(Error::Invalid("a name cannot hold a NUL character".into()));
    }
    Ok(Command::script(&[PRELUDE, script].concat(), arguments))
}

/// Returns the output of a command that succeeds, and otherwise its stderr as the error.
pub async fn collect<F: Future<Output = Result<i32>>>(run: impl FnOnce(Printer) -> F) -> Result<Vec<u8>> {
    let (printer, mut printed) = mpsc::channel::<(Channel, Bytes)>(2);
    let collecting = async {
        let mut output = Vec::new();
        let mut stderr = StderrHead::default();
        while let Some((channel, bytes)) = printed.recv().await {
            match channel {
                Channel::Stdout => output.extend_from_slice(&bytes),
                Channel::Stderr => stderr.add(&bytes),
            }
            if output.len() > MAX_COLLECTED_BYTES {
                return Err(Error::Failed(format!("that is more than {} MiB", MAX_COLLECTED_BYTES >> 20)));
            }
        }
        Ok((output, stderr))
    };
    let running = async { Ok(run(printer).await) };
    let (outcome, (output, stderr)) = tokio::try_join!(running, collecting)?;
    stderr.into_result(outcome).map(|_| output)
}

#[derive(Default)]
struct StderrHead(Vec<u8>);

impl StderrHead {
    fn add(&mut self, bytes: &[u8]) {
        self.0.extend(bytes.iter().take(MAX_STDERR_BYTES - self.0.len()));
    }

    fn into_result(self, outcome: Result<i32>) -> Result<String> {
        let text = clean(&String::from_utf8_lossy(&self.0).trim().replace('\n', "; "));
        match outcome {
            Ok(0) => Ok(text),
            Ok(status) if text.is_empty() => {
                Err(Error::Failed(format!("a command failed with status {status}")))
            }
            Ok(_) => Err(Error::Failed(text)),
            Err(Error::OutcomeUnknown) if !text.is_empty() => {
                Err(Error::Failed(format!("{text}; the command's status is unknown")))
            }
            Err(error) => Err(error),
        }
    }
}

pub fn garbled() -> Error {
    Error::Failed("the sandbox's answer makes no sense".into())
}
