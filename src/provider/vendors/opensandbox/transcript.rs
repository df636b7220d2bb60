//! A copy of a command's output, kept in the sandbox while it runs, since execd never sends a line twice.
//!
//! Both streams begin and end with a line of our own. The last carries the status, and comes even if a
//! background job still holds the stream open.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{Method, StatusCode};
use tokio::sync::mpsc;

use super::execd::Execd;
use crate::model::{Error, Result};
use crate::provider::ExecOutput;
use crate::provider::support::files::Channel;

const BEGIN: &str = "begin";
const READ_BYTES: usize = 1 << 20;
const MAX_LINE_BYTES: usize = 16 << 20;
/// The command's status waits for it.
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Transcript {
    /// Names its files, and starts our own lines.
    mark: String,
    stdout: Stream,
    stderr: Stream,
}

#[derive(Default)]
struct Stream {
    /// How many of the file's lines have been passed on, by either way.
    taken_lines: usize,
    status: Option<i32>,
    file: LineReader,
}

/// Splits a file into lines as execd does, so that both count alike.
#[derive(Default)]
struct LineReader {
    offset: usize,
    line_count: usize,
    unfinished: Vec<u8>,
    follows_return: bool,
}

impl LineReader {
    fn push(&mut self, byte: u8) -> Option<String> {
        self.offset += 1;
        let follows_return = std::mem::replace(&mut self.follows_return, byte == b'\r');
        match byte {
            b'\n' if follows_return => None,
            b'\n' | b'\r' => {
                self.line_count += 1;
                Some(String::from_utf8_lossy(&std::mem::take(&mut self.unfinished)).into_owned())
            }
            _ => {
                self.unfinished.push(byte);
                None
            }
        }
    }
}

impl Transcript {
    pub fn new() -> Self {
        let mark = format!("sandbar-output-{}", uuid::Uuid::new_v4().simple());
        Self { mark, stdout: Stream::default(), stderr: Stream::default() }
    }

    fn path(&self, channel: Channel) -> String {
        match channel {
            Channel::Stdout => format!("/tmp/.{}.out", self.mark),
            Channel::Stderr => format!("/tmp/.{}.err", self.mark),
        }
    }

    fn stream(&mut self, channel: Channel) -> &mut Stream {
        match channel {
            Channel::Stdout => &mut self.stdout,
            Channel::Stderr => &mut self.stderr,
        }
    }

    /// Makes a shell line keep this transcript. Its outer shell also turns death by a signal into a status.
    pub fn record(&self, line: &str) -> String {
        let mark = &self.mark;
        let stdout = self.path(Channel::Stdout);
        let stderr = self.path(Channel::Stderr);
        format!(
            r#"say() {{ echo "{mark}:$1"; echo "{mark}:$1" >&2; }}; keep() {{ umask 077; tee "$1" 2>/dev/null; }}
{{ {{ say {BEGIN}; ({line}) 3>&-; say $?; }} 2>&1 >&3 | keep {stderr} >&2; }} 3>&1 | keep {stdout}"#
        )
    }

    /// Known once all of the output has been taken.
    pub fn status(&self) -> Option<i32> {
        self.stdout.status.and(self.stderr.status)
    }

    /// Takes the next line of a stream, without its ending, and passes on what the command printed of it.
    pub async fn take(&mut self, channel: Channel, line: &str, output: &mpsc::Sender<ExecOutput>) {
        let ours = line.rsplit_once(&format!("{}:", self.mark));
        let stream = self.stream(channel);
        if stream.status.is_some() {
            return;
        }
        if ours.is_some_and(|(_, word)| word == BEGIN) {
            // What the shell said as it started is not in the file.
            stream.taken_lines = 1;
            return;
        }
        if stream.taken_lines > 0 {
            stream.taken_lines += 1;
        }
        stream.status = ours.and_then(|(_, word)| word.parse().ok());
        let text = match ours.filter(|_| stream.status.is_some()) {
            Some(("", _)) => return,
            Some((unfinished, _)) => unfinished,
            None => line,
        };
        let bytes = Bytes::from(format!("{text}\n"));
        let piece = match channel {
            Channel::Stdout => ExecOutput::Stdout(bytes),
            Channel::Stderr => ExecOutput::Stderr(bytes),
        };
        let _ = output.send(piece).await;
    }

    /// Takes the lines that the files have and that have not come yet.
    pub async fn catch_up(&mut self, execd: &Execd, output: &mpsc::Sender<ExecOutput>) -> Result<()> {
        for channel in [Channel::Stdout, Channel::Stderr] {
            while self.stream(channel).status.is_none() {
                let bytes = read(execd, &self.path(channel), self.stream(channel).file.offset).await?;
                for &byte in &bytes {
                    let stream = self.stream(channel);
                    if let Some(line) = stream.file.push(byte)
                        && stream.file.line_count > stream.taken_lines
                    {
                        self.take(channel, &line, output).await;
                    }
                }
                if self.stream(channel).file.unfinished.len() > MAX_LINE_BYTES {
                    let limit = MAX_LINE_BYTES >> 20;
                    return Err(Error::Failed(format!("it printed a line of more than {limit} MiB")));
                }
                if bytes.len() < READ_BYTES {
                    break;
                }
            }
        }
        Ok(())
    }

    pub async fn remove(&self, execd: &Execd) -> Result<()> {
        let request = execd.request(Method::DELETE, &["files"]).await?.timeout(REMOVAL_TIMEOUT);
        let request = request.query("path", self.path(Channel::Stdout));
        execd.send(&request.query("path", self.path(Channel::Stderr))).await.map(drop)
    }
}

/// A file that could not be made reads as empty, so that the command is still waited for.
async fn read(execd: &Execd, path: &str, offset: usize) -> Result<Vec<u8>> {
    let request = execd.request(Method::GET, &["files", "download"]).await?.query("path", path);
    let range = format!("bytes={offset}-{}", offset + READ_BYTES - 1);
    let response = execd.http().send(&request.header("range", &range)?).await?;
    match response.status {
        StatusCode::PARTIAL_CONTENT => Ok(response.body),
        StatusCode::OK => Ok(response.body.get(offset..).unwrap_or_default().to_vec()),
        StatusCode::RANGE_NOT_SATISFIABLE | StatusCode::NOT_FOUND => Ok(Vec::new()),
        _ => Err(execd.parse_error(response)),
    }
}
