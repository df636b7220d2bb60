//! A sandbox's log: what happened to it, and what its proxy refused. It lies beyond the sandbox's reach.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use jiff::Timestamp;

use crate::model::{Result, clean, shorten};
use crate::net::Chunks;

/// A file that has grown this large becomes the single old one.
const MAX_FILE_BYTES: u64 = 512 * 1024;
const MAX_LINE_CELLS: usize = 500;
const FOLLOW_POLL: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Log(pub(super) PathBuf);

impl Log {
    pub fn write(&self, event: impl Display) {
        let line =
            format!("{:.0} {}\n", Timestamp::now(), shorten(&clean(&event.to_string()), MAX_LINE_CELLS));
        if self.0.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
            let _ = fs::rename(&self.0, self.old());
        }
        let file = File::options().create(true).append(true).mode(0o600).open(&self.0);
        if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
            tracing::warn!(%error, "cannot write a sandbox's log");
        }
    }

    fn old(&self) -> PathBuf {
        self.0.with_extension("old")
    }

    /// It needs no daemon. Following ends when the sandbox is deleted.
    pub fn read(self, follow: bool) -> Result<Chunks> {
        let mut past = if_present(fs::read(self.old()))?.unwrap_or_default();
        let mut reader = Reader { log: self, file: None };
        past.extend(reader.read_new()?);
        let coming = futures_util::stream::try_unfold(reader, move |mut reader| async move {
            while follow && reader.log.0.parent().is_some_and(|folder| folder.exists()) {
                tokio::time::sleep(FOLLOW_POLL).await;
                let bytes = reader.read_new()?;
                if !bytes.is_empty() {
                    return Ok(Some((Bytes::from(bytes), reader)));
                }
            }
            Ok(None)
        });
        Ok(futures_util::stream::iter([Ok(past.into())]).chain(coming).boxed())
    }
}

struct Reader {
    log: Log,
    file: Option<File>,
}

impl Reader {
    fn read_new(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let newest = if_present(File::open(&self.log.0))?;
        if let Some(file) = &mut self.file {
            file.read_to_end(&mut bytes)?;
        }
        let identity = |file: &File| file.metadata().ok().map(|metadata| metadata.ino());
        if let Some(mut newest) = newest.filter(|it| identity(it) != self.file.as_ref().and_then(identity)) {
            newest.read_to_end(&mut bytes)?;
            self.file = Some(newest);
        }
        Ok(bytes)
    }
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_takes_bounded_space_and_a_follower_misses_none_of_it() {
        let folder = tempfile::tempdir().unwrap();
        let log = Log(folder.path().join("log"));
        let mut reader = Reader { log: log.clone(), file: None };
        let mut lines = 0;
        for _ in 0..50 {
            for _ in 0..100 {
                log.write("x".repeat(1000));
            }
            lines += reader.read_new().unwrap().iter().filter(|&&byte| byte == b'\n').count();
        }
        let sizes = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len());
        assert!(sizes.sum::<u64>() < 2 * MAX_FILE_BYTES + 2000);
        assert_eq!(lines, 5000);
    }
}
