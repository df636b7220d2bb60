//! Running git, with no hook or file monitor, and with its output as a stream.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio_util::io::ReaderStream;
use tokio_util::task::AbortOnDropHandle;

use crate::config::Environment;
use crate::model::{Error, Result, abridge};
use crate::net::Chunks;

const READ_BYTES: usize = 64 << 10;
const MAX_OUTPUT_BYTES: usize = 32 << 20;
const MAX_STDERR_BYTES: u64 = 4096;
/// A small pack can describe a huge object, which git would otherwise try to hold in memory.
const LARGEST_ALLOCATION: &str = "1g";
/// A larger file is streamed, and counts as binary in a diff.
const BIG_FILES: &str = "core.bigFileThreshold=4m";

/// They are set when sandbar is run from a hook or an alias, and would change what a command means.
const INHERITED_VARIABLES: [&str; 9] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_CONFIG",
    "GIT_LITERAL_PATHSPECS",
    "GIT_DIFF_OPTS",
    "GIT_NAMESPACE",
];

/// One repository.
#[derive(Clone)]
pub struct Git {
    pub(super) environment: Arc<Environment>,
    pub(super) folder: PathBuf,
    variables: Vec<(&'static str, PathBuf)>,
}

/// For git, or for a shell that runs git.
fn prepare(program: &str, environment: &Environment) -> Command {
    let mut command = environment.command(program);
    for name in INHERITED_VARIABLES {
        command.env_remove(name);
    }
    command.env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0").env("GIT_NO_REPLACE_OBJECTS", "1");
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}

/// It fetches nothing that a partial clone lacks.
pub fn command(folder: &Path, environment: &Environment) -> Command {
    let mut command = prepare("git", environment);
    command.args(["--no-pager", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"]);
    command.env("GIT_ALLOW_PROTOCOL", "").arg("-C").arg(folder);
    command
}

pub fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

impl Git {
    /// The repository that `folder` is in, with its files.
    pub fn inside(folder: &Path, environment: &Arc<Environment>) -> Self {
        Self { environment: environment.clone(), folder: folder.to_owned(), variables: Vec::new() }
    }

    /// A `.git` folder, whichever of its worktrees still exist.
    pub fn open(git_dir: &Path, environment: &Arc<Environment>) -> Self {
        Self::inside(git_dir, environment).with("GIT_DIR", git_dir)
    }

    pub(super) fn with(mut self, variable: &'static str, path: &Path) -> Self {
        self.variables.push((variable, path.to_owned()));
        self
    }

    pub(super) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = command(&self.folder, &self.environment);
        command.envs(self.variables.iter().cloned()).env("GIT_ALLOC_LIMIT", LARGEST_ALLOCATION);
        command.args(["-c", BIG_FILES]).args(arguments);
        command
    }

    pub(super) fn script(&self, script: &str, arguments: &[&str]) -> Command {
        let mut command = prepare("/bin/sh", &self.environment);
        command.envs(self.variables.iter().cloned()).current_dir(&self.folder);
        command.args(["-c", script, "sh"]).args(arguments);
        command
    }

    pub(super) async fn output(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        collect(run(self.command(arguments), None)?).await
    }

    /// Without its last line break.
    pub(super) async fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output(arguments).await?).trim_end().to_owned())
    }

    pub(super) async fn feed(&self, arguments: &[&str], input: impl Into<Vec<u8>>) -> Result<Vec<u8>> {
        collect(run(self.command(arguments), Some(chunks_of(input)))?).await
    }
}

pub(super) fn chunks_of(bytes: impl Into<Vec<u8>>) -> Chunks {
    stream::iter([Ok(bytes.into().into())]).boxed()
}

/// The output ends in an error unless the command succeeds. Dropping it ends the command.
pub(super) fn run(mut command: Command, input: Option<Chunks>) -> Result<Chunks> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => Error::Invalid("git is not installed on this machine".into()),
        _ => Error::Failed(format!("cannot run git: {error}")),
    })?;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, stdout), stderr) = pipes.ok_or_else(|| Error::Failed("git has no pipes".into()))?;
    let feeding = AbortOnDropHandle::new(tokio::spawn(async move {
        let mut input = input.unwrap_or_else(|| stream::empty().boxed());
        while let Some(bytes) = input.try_next().await?
            && stdin.write_all(&bytes).await.is_ok()
        {}
        Ok::<_, Error>(())
    }));
    let complaint = AbortOnDropHandle::new(tokio::spawn(read_start(stderr)));
    let ending = async move {
        let status = child.wait().await?;
        // An input that broke off is the cause of whatever git says then.
        if status.success() || feeding.is_finished() {
            feeding.await.map_err(std::io::Error::from)??;
        }
        if status.success() {
            return Ok(());
        }
        Err(failure(&complaint.await.unwrap_or_default(), status))
    };
    let output = ReaderStream::with_capacity(stdout, READ_BYTES).map_err(Error::from);
    Ok(output.chain(ending.into_stream().filter_map(async |ended| ended.err().map(Err))).boxed())
}

pub(super) async fn collect(mut chunks: Chunks) -> Result<Vec<u8>> {
    let mut output = Vec::new();
    while let Some(bytes) = chunks.try_next().await? {
        output.extend_from_slice(&bytes);
        if output.len() > MAX_OUTPUT_BYTES {
            return Err(Error::Failed(format!("git listed more than {} MiB", MAX_OUTPUT_BYTES >> 20)));
        }
    }
    Ok(output)
}

/// It reads on to the end, so that the command is never held up.
async fn read_start(mut stderr: impl AsyncRead + Unpin) -> String {
    let mut start = Vec::new();
    let _ = (&mut stderr).take(MAX_STDERR_BYTES).read_to_end(&mut start).await;
    let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
    String::from_utf8_lossy(&start).into_owned()
}

pub(super) fn failure(stderr: &str, status: std::process::ExitStatus) -> Error {
    let lines = stderr.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("hint:"));
    let lines: Vec<_> =
        lines.map(|line| line.trim_start_matches("fatal: ").trim_start_matches("error: ")).collect();
    if lines.is_empty() {
        return Error::Failed(format!("git ended with {status}"));
    }
    Error::Failed(abridge(&lines.join("; ")))
}

/// The entries of output that was asked for with `-z`.
pub(super) fn entries(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|entry| !entry.is_empty())
}
