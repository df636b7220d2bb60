//! What a sandbox's set-ups have printed. The one that is running holds the file's lock.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;

use super::Kept;
use crate::fleet::Account;
use crate::model::Sandbox;
use crate::net::Chunks;
use crate::ops::runner::Context;

const MAX_OUTPUT_BYTES: usize = 16 << 20;
const READ_BYTES: u64 = 64 * 1024;
const POLL: Duration = Duration::from_millis(200);
/// A sandbox that expires, or that another tool deletes, leaves its log behind.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct SetupLog {
    file: File,
    output_bytes: usize,
}

impl SetupLog {
    /// Waits for any other set-up of the sandbox to end.
    pub async fn lock(path: &Path, context: &Context) -> io::Result<Self> {
        let file = File::options().create(true).append(true).mode(0o600).open(path)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { file, output_bytes: 0 }),
                Err(TryLockError::WouldBlock) => context.progress("waiting for the set-up that is under way"),
                Err(TryLockError::Error(error)) => return Err(error),
            }
            tokio::time::sleep(POLL).await;
        }
    }

    pub fn event(&mut self, event: &str) {
        self.write(&format!("{:.0} {event}\n", Timestamp::now()));
    }

    pub fn output(&mut self, lines: &[String]) {
        if self.output_bytes > MAX_OUTPUT_BYTES {
            return;
        }
        let text = lines.join("\n") + "\n";
        self.output_bytes += text.len();
        self.write(&text);
        if self.output_bytes > MAX_OUTPUT_BYTES {
            let mebibytes = MAX_OUTPUT_BYTES >> 20;
            self.event(&format!("the set-up has printed {mebibytes} MiB; the rest is left out"));
        }
    }

    /// A full disk here is no reason to end a set-up there.
    fn write(&mut self, text: &str) {
        if let Err(error) = self.file.write_all(text.as_bytes()) {
            tracing::warn!(%error, "cannot write a set-up's log");
        }
    }
}

pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub fn remove_old(folder: &Path) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name();
        let is_log = name.to_str().is_some_and(|name| name.starts_with("setup-") && name.ends_with(".log"));
        if is_log && entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR) {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

impl Account {
    /// `None` if no set-up has run. Following ends with the set-up that is running.
    pub(in crate::ops) fn setup_log(&self, sandbox: &Sandbox, follow: bool) -> io::Result<Option<Chunks>> {
        let path = self.kept_file(Kept::SetupLog, &sandbox.id);
        if !path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            return Ok(None);
        }
        let chunks = stream::try_unfold((File::open(&path)?, path), move |(file, path)| async move {
            loop {
                let may_grow = follow && is_locked(&path);
                let mut bytes = Vec::new();
                if (&file).take(READ_BYTES).read_to_end(&mut bytes)? > 0 {
                    return Ok(Some((Bytes::from(bytes), (file, path))));
                }
                if !may_grow {
                    return Ok(None);
                }
                tokio::time::sleep(POLL).await;
            }
        });
        Ok(Some(chunks.boxed()))
    }
}
