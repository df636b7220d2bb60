//! One command in a sandbox, without a terminal.

use std::collections::BTreeMap;

use bytes::Bytes;
use tokio::sync::mpsc;

use crate::model::{Error, Result};

const MAX_COLLECTED_BYTES: usize = 16 << 20;

#[derive(Clone, Default)]
pub struct Command {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Without one, it runs where a shell starts.
    pub directory: Option<String>,
}

impl Command {
    /// Runs a fixed script. Whatever varies goes in `arguments`, where it stays text.
    pub fn script(script: &str, arguments: &[&str]) -> Self {
        let words = ["sh", "-c", script, "sh"].into_iter().chain(arguments.iter().copied());
        Self { argv: words.map(String::from).collect(), ..Self::default() }
    }

    /// The words as one line, for a backend that hands a string to a shell.
    pub fn line(&self) -> String {
        self.argv.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
    }

    /// Like [`Self::line`], for a backend that takes neither variables nor a directory.
    pub fn whole_line(&self) -> String {
        let enter = self.directory.iter().map(|directory| format!("cd -- {} || exit; ", quote(directory)));
        let exports =
            self.env.iter().map(|(name, value)| format!("export {}; ", quote(&format!("{name}={value}"))));
        format!("{}exec {}", enter.chain(exports).collect::<String>(), self.line())
    }
}

/// Always quotes, so that not even a first word can be read as a keyword or an assignment.
fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A running command. Dropping `stdin` ends its input, and dropping `output` ends the command.
pub struct Execution {
    /// Closed from the start where the sandbox's commands take no input.
    pub stdin: mpsc::Sender<Bytes>,
    /// Closes without an exit or a failure only if the link was lost.
    pub output: mpsc::Receiver<ExecOutput>,
}

pub enum ExecOutput {
    Stdout(Bytes),
    Stderr(Bytes),
    /// The link broke and is back. What the command printed meanwhile is lost.
    Gap,
    /// A signal gives 128 plus its number.
    Exit(i32),
    /// Why no status will come, such as a server's error or the end of the sandbox.
    Failed(Error),
}

#[derive(Default)]
pub struct Finished {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub status: i32,
}

impl Execution {
    /// Returns the execution and the transport's own ends of it.
    pub fn pair() -> (Self, mpsc::Receiver<Bytes>, mpsc::Sender<ExecOutput>) {
        let (stdin, from_user) = mpsc::channel(2);
        let (to_user, output) = mpsc::channel(2);
        (Self { stdin, output }, from_user, to_user)
    }

    /// Gives it no input, and waits for all of its output.
    pub async fn finish(self) -> Result<Finished> {
        let Self { stdin, mut output } = self;
        drop(stdin);
        let mut finished = Finished::default();
        while let Some(piece) = output.recv().await {
            match piece {
                ExecOutput::Stdout(bytes) => finished.stdout.extend_from_slice(&bytes),
                ExecOutput::Stderr(bytes) => finished.stderr.extend_from_slice(&bytes),
                ExecOutput::Exit(status) => return Ok(Finished { status, ..finished }),
                ExecOutput::Gap => break,
                ExecOutput::Failed(error) => return Err(error),
            }
            if finished.stdout.len() + finished.stderr.len() > MAX_COLLECTED_BYTES {
                return Err(Error::Failed(format!("it printed more than {} MiB", MAX_COLLECTED_BYTES >> 20)));
            }
        }
        Err(Error::OutcomeUnknown)
    }
}
