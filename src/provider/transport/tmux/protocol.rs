//! The lines of control mode: commands go in, and replies and notifications come out.

use std::collections::VecDeque;
use std::fmt::Write as _;
use std::time::Duration;

use bytes::{Buf, Bytes};
use tokio::time::timeout;

use crate::model::{Error, Result, Size, abridge};
use crate::provider::transport::connection::Outputs;
use crate::provider::{End, Output};

/// The rest of a longer line is dropped. tmux keeps `%output` far below this.
const MAX_LINE_BYTES: usize = 1 << 20;
/// A longer reply loses its first lines, which are the oldest history.
const MAX_REPLY_BYTES: usize = 16 << 20;
const LINE_OVERHEAD_BYTES: usize = 32;
/// Each key is an argument, and tmux's parser is slow with many, or refuses them.
const KEYS_PER_COMMAND: usize = 128;
/// In hex, this many keys stay below the 16 KiB that a transport is otherwise given at once.
const KEYS_PER_WRITE: usize = 4096;
const START_SILENCE_LIMIT: Duration = Duration::from_secs(60);

pub fn resize(size: Size) -> String {
    format!("refresh-client -C {},{}\n", size.columns(), size.rows())
}

/// Only in hex does tmux pass bytes on as they are.
pub fn send_keys(keys: &[u8]) -> impl Iterator<Item = String> {
    keys.chunks(KEYS_PER_WRITE).map(|keys| {
        let mut commands = String::new();
        for keys in keys.chunks(KEYS_PER_COMMAND) {
            commands.push_str("send-keys -H");
            for key in keys {
                let _ = write!(commands, " {key:02x}");
            }
            commands.push('\n');
        }
        commands
    })
}

/// For output that is due without the user's doing.
pub async fn next_at_start(output: &mut Outputs) -> Result<Output> {
    let next = timeout(START_SILENCE_LIMIT, output.next()).await;
    next.map_err(|_| Error::Unreachable("the shell did not start".into()))
}

pub enum Event {
    Output(Vec<u8>),
    Notice(String),
    End(End),
}

pub struct Reader {
    output: Outputs,
    unread: Bytes,
    line: Vec<u8>,
    /// The server has one session, so a change to its sessions is the end of that.
    has_session_ended: bool,
    end: Option<End>,
}

impl Reader {
    pub fn new(output: Outputs) -> Self {
        Self { output, unread: Bytes::new(), line: Vec::new(), has_session_ended: false, end: None }
    }

    pub async fn await_session(&mut self) -> Result<()> {
        while !self.line_at_start().await?.starts_with(b"%session-changed") {}
        Ok(())
    }

    /// The lines of the next reply. Output before it is dropped, because a capture includes that.
    pub async fn reply(&mut self) -> Result<Vec<Vec<u8>>> {
        // The tag is a time, a number, and 1 for a command of ours. It tells the end from a captured `%end`.
        let tag = loop {
            let line = self.line_at_start().await?;
            if let Some(tag) = line.strip_prefix(b"%begin").filter(|tag| tag.ends_with(b" 1")) {
                break tag.to_vec();
            }
        };
        let mut lines = VecDeque::<Vec<u8>>::new();
        let mut bytes = 0;
        loop {
            let line = self.line_at_start().await?;
            match line.strip_suffix(&tag[..]) {
                Some(b"%end") => return Ok(lines.into()),
                Some(b"%error") => {
                    let reason = lines.pop_back().unwrap_or_default();
                    return Err(Error::Failed(format!("tmux said: {}", printable(&reason))));
                }
                _ => {}
            }
            bytes += line.len() + LINE_OVERHEAD_BYTES;
            lines.push_back(line);
            while bytes > MAX_REPLY_BYTES
                && let Some(oldest) = lines.pop_front()
            {
                bytes -= oldest.len() + LINE_OVERHEAD_BYTES;
            }
        }
    }

    /// Output that arrived together is returned together. Replies are passed over.
    pub async fn next(&mut self) -> Event {
        loop {
            let mut output = Vec::new();
            while self.end.is_none()
                && let Some(line) = self.take_line()
            {
                if let Some(rest) = line.strip_prefix(b"%output ") {
                    unescape(rest.splitn(2, |&byte| byte == b' ').nth(1).unwrap_or_default(), &mut output);
                } else if let Some(reason) = line.strip_prefix(b"%exit") {
                    self.end = Some(parse_exit(reason.trim_ascii(), self.has_session_ended));
                } else if line == b"%sessions-changed" {
                    self.has_session_ended = true;
                }
            }
            if !output.is_empty() {
                return Event::Output(output);
            }
            if let Some(end) = self.end.clone() {
                return Event::End(end);
            }
            match self.output.next().await {
                Output::Bytes(bytes) => self.unread = bytes,
                Output::Notice(text) => return Event::Notice(text),
                // The client was killed, which says nothing about the shell.
                Output::End(End::Exited(_)) => return Event::End(End::Lost("tmux's client ended".into())),
                Output::End(end) => return Event::End(end),
            }
        }
    }

    pub async fn skip_to_end(&mut self) -> End {
        loop {
            if let Event::End(end) = self.next().await {
                return end;
            }
        }
    }

    async fn line_at_start(&mut self) -> Result<Vec<u8>> {
        loop {
            if let Some(line) = self.take_line() {
                return Ok(line);
            }
            match next_at_start(&mut self.output).await? {
                Output::Bytes(bytes) => self.unread = bytes,
                Output::Notice(text) => tracing::info!("while attaching to tmux: {text:?}"),
                Output::End(End::Lost(reason)) => return Err(Error::Unreachable(reason)),
                Output::End(_) => return Err(Error::Unreachable("tmux ended before it was attached".into())),
            }
        }
    }

    fn take_line(&mut self) -> Option<Vec<u8>> {
        let end = memchr::memchr(b'\n', &self.unread);
        let part = self.unread.split_to(end.unwrap_or(self.unread.len()));
        self.line.extend_from_slice(&part[..part.len().min(MAX_LINE_BYTES - self.line.len())]);
        end?;
        self.unread.advance(1);
        // The terminal adds these. tmux escapes any that the shell printed.
        while self.line.pop_if(|byte| *byte == b'\r').is_some() {}
        Some(std::mem::take(&mut self.line))
    }
}

fn printable(bytes: &[u8]) -> String {
    abridge(&String::from_utf8_lossy(bytes))
}

fn parse_exit(reason: &[u8], has_session_ended: bool) -> End {
    match reason {
        b"" if !has_session_ended => End::TakenOver,
        b"too far behind" | b"lost tty" | b"terminated" => {
            End::Lost(format!("tmux's client ended: {}", printable(reason)))
        }
        _ => End::Exited(None),
    }
}

/// Control characters and backslashes come as a backslash and three octal digits.
pub fn unescape(mut text: &[u8], bytes: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', text) {
        bytes.extend_from_slice(&text[..at]);
        text = &text[at + 1..];
        if let [high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', rest @ ..] = text {
            bytes.push(((high - b'0') << 6) | ((middle - b'0') << 3) | (low - b'0'));
            text = rest;
        } else {
            bytes.push(b'\\');
        }
    }
    bytes.extend_from_slice(text);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::{Attached, Connection};

    #[tokio::test]
    async fn an_endless_line_is_cut_and_the_next_is_read() {
        let (connection, _input, output) = Connection::pair(Attached::New);
        let lines = format!("%output %0 {}\r\n%output %0 \\033\\9\r\n", "x".repeat(3 * MAX_LINE_BYTES));
        assert!(output.try_send(Output::Bytes(lines.into())).is_ok());
        let Event::Output(bytes) = Reader::new(connection.output).next().await else { panic!("no output") };
        assert!(bytes.len() <= MAX_LINE_BYTES && bytes.ends_with(b"x\x1b\\9"));
    }
}
