//! A sandbox's log, as lines that are safe to show.

use std::borrow::Cow;
use std::sync::LazyLock;

use futures_util::{StreamExt, TryStreamExt, stream};
use regex_lite::Regex;

use crate::fleet::Account;
use crate::model::{Result, Sandbox, Touch, Unavailable, clean};
use crate::net::Chunks;

/// A longer line is broken.
const MAX_LINE_BYTES: usize = 16 * 1024;

pub struct Log {
    chunks: Option<Chunks>,
    unfinished: Vec<u8>,
}

impl Account {
    /// What its set-up printed, and then the provider's own log.
    pub async fn log(&self, sandbox: &Sandbox, follow: bool) -> Result<Log> {
        let own = async {
            Log::check(sandbox)?;
            self.provider.logs(sandbox, follow).await
        };
        let chunks = match self.setup_log(sandbox, follow)? {
            None => own.await?,
            Some(setup) if sandbox.capabilities.logs.is_none() => setup,
            Some(setup) => setup.chain(stream::iter([own.await]).try_flatten()).boxed(),
        };
        Ok(Log::new(chunks))
    }
}

impl Log {
    /// A log that is free to read is also there when the sandbox is not running.
    pub fn check(sandbox: &Sandbox) -> Result<(), Unavailable> {
        match sandbox.capabilities.logs {
            Some(Touch::Free) => Ok(()),
            touch => sandbox.check_usable(touch.is_some()),
        }
    }

    pub(super) fn new(chunks: Chunks) -> Self {
        Self { chunks: Some(chunks), unfinished: Vec::new() }
    }

    /// The lines that came next, or `None` after the last.
    pub async fn next(&mut self) -> Result<Option<Vec<String>>> {
        let mut lines = Vec::new();
        while lines.is_empty() {
            let Some(chunks) = &mut self.chunks else { return Ok(None) };
            let Some(chunk) = chunks.next().await.transpose()? else {
                self.chunks = None;
                lines.extend((!self.unfinished.is_empty()).then(|| self.finish_line()));
                continue;
            };
            for &byte in &chunk {
                let starts_character = byte & 0xc0 != 0x80;
                let limit = if starts_character { MAX_LINE_BYTES } else { MAX_LINE_BYTES + 3 };
                if byte == b'\n' || self.unfinished.len() >= limit {
                    lines.push(self.finish_line());
                }
                self.unfinished.extend((byte != b'\n').then_some(byte));
            }
        }
        Ok(Some(lines))
    }

    fn finish_line(&mut self) -> String {
        let bytes = std::mem::take(&mut self.unfinished);
        clean(&without_escapes(String::from_utf8_lossy(&bytes).trim_end_matches('\r')))
    }
}

/// Takes colours and titles out whole, where cleaning alone would leave their numbers behind.
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    static ESCAPES: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))").ok());
    match ESCAPES.as_ref().filter(|_| text.contains('\x1b')) {
        Some(escapes) => escapes.replace_all(text, ""),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;

    async fn lines_of(bytes: &[u8], chunk_length: usize) -> Vec<String> {
        let chunks: Vec<_> = bytes.chunks(chunk_length).map(|it| Ok(Bytes::copy_from_slice(it))).collect();
        let mut log = Log::new(stream::iter(chunks).boxed());
        let mut all = Vec::new();
        while let Some(lines) = log.next().await.unwrap() {
            all.extend(lines);
        }
        all
    }

    #[tokio::test]
    async fn lines_are_whole_and_harmless_however_they_arrive() {
        let log = "\x1b[1;31mréd\x1b[m\r\n\n\x1b]0;title\x07a\tb\x1bc\nlast";
        for chunk_length in [1, 3, 100] {
            assert_eq!(lines_of(log.as_bytes(), chunk_length).await, ["réd", "", "a bc", "last"]);
        }
    }

    #[tokio::test]
    async fn an_endless_line_is_broken_between_characters() {
        let line = "語".repeat(MAX_LINE_BYTES);
        let lines = lines_of(line.as_bytes(), 1000).await;
        assert_eq!((lines.len(), lines.concat()), (3, line));
    }
}
