//! An open file. Reads or writes that follow each other share one command, which streams.

use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, TryStreamExt, stream};
use russh_sftp::protocol::OpenFlags;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::model::{Error, Result};
use crate::net::Chunks;
use crate::provider::support::files::{Range, Remote};

/// Prints a word if it made the file. Its arguments are `FILE WRITE CREATE EXCLUSIVE TRUNCATE UMASK`.
const OPEN: &str = r#"
[ ! -d "$p" ] || fail "it is a folder"
if [ -n "$3" ] && [ ! -e "$p" ]; then
  [ -d "${p%/*}/" ] || fail "no such file or folder"
  umask "$(printf %o $(($(umask) | $6)))"
  true > "$p" || exit
  echo new; exit
fi
need
[ -z "$4" ] || fail "it exists"
if [ -n "$2" ]; then [ -w "$p" ]; else [ -r "$p" ]; fi || fail "permission denied"
[ -z "$5" ] || true > "$p"
"#;

/// Without an offset, it appends.
const WRITE: &str = r#"
[ -n "$2" ] || exec cat >> "$p"
exec 1<> "$p"
[ "$2" = 0 ] || dd bs=1 seek="$2" count=0 conv=notrunc 2>/dev/null || fail "cannot seek in it"
exec cat
"#;

const MAX_READ_BYTES: usize = 256 << 10;
const OWNER_WRITE: u32 = 0o200;
const OWNER_EXECUTE: u32 = 0o100;

pub struct OpenFile {
    pub path: String,
    flags: OpenFlags,
    /// How its mode changes when it is closed. A new file stays writable until then.
    pub last_mode_change: Option<String>,
    /// With the offset at which it goes on.
    transfer: Option<(u64, Transfer)>,
    /// Of writes that were acknowledged. It is told again at the close, as scp overlooks it anywhere else.
    failure: Option<Error>,
}

enum Transfer {
    /// With what has arrived and was not asked for yet.
    Reading(Chunks, BytesMut),
    /// The file ends at the offset.
    Ended,
    Writing(mpsc::Sender<Bytes>, AbortOnDropHandle<Result<Vec<u8>>>),
}

impl OpenFile {
    pub async fn open(remote: &Remote, path: String, flags: OpenFlags, mode: u32) -> Result<Self> {
        let has = |flag| if flags.contains(flag) { "yes" } else { "" };
        let umask = format!("0{:o}", !mode & 0o077);
        let asked = [OpenFlags::WRITE, OpenFlags::CREATE, OpenFlags::EXCLUDE, OpenFlags::TRUNCATE].map(has);
        let is_new =
            !remote.script(OPEN, &[&[&*path], &asked[..], &[&umask]].concat(), None).await?.is_empty();
        let mut changes = Vec::new();
        if mode & OWNER_EXECUTE != 0 {
            changes.extend(["+x".to_owned(), "u+x".into()]);
            changes.extend(
                [(0o010, "g-x"), (0o001, "o-x")].iter().filter(|it| mode & it.0 == 0).map(|it| it.1.into()),
            );
        }
        changes.extend((mode & OWNER_WRITE == 0).then(|| "u-w".into()));
        let last_mode_change = (is_new && !changes.is_empty()).then(|| changes.join(","));
        Ok(Self { path, flags, last_mode_change, transfer: None, failure: None })
    }

    /// Empty at the end of the file, and otherwise short only there.
    pub async fn read(&mut self, remote: &Remote, offset: u64, length: usize) -> Result<Bytes> {
        let (mut chunks, mut arrived) = match self.transfer.take() {
            Some((next, Transfer::Reading(chunks, arrived))) if next == offset => (chunks, arrived),
            Some((end, Transfer::Ended)) if end <= offset => {
                self.transfer = Some((end, Transfer::Ended));
                return Ok(Bytes::new());
            }
            other => {
                self.finish(other).await?;
                (remote.read(&self.path, Range { offset, length: None })?, BytesMut::new())
            }
        };
        let length = length.min(MAX_READ_BYTES);
        while arrived.len() < length {
            let Some(bytes) = chunks.try_next().await? else {
                self.transfer = Some((offset + arrived.len() as u64, Transfer::Ended));
                return Ok(arrived.freeze());
            };
            arrived.extend_from_slice(&bytes);
        }
        let piece = arrived.split_to(length).freeze();
        self.transfer = Some((offset + length as u64, Transfer::Reading(chunks, arrived)));
        Ok(piece)
    }

    /// A failure may show only at a later write, or at [`Self::flush`].
    pub async fn write(&mut self, remote: &Remote, offset: u64, bytes: Bytes) -> Result<()> {
        if !self.flags.contains(OpenFlags::WRITE) {
            return Err(Error::Invalid("permission denied, as it was not opened for writing".into()));
        }
        let appends = self.flags.contains(OpenFlags::APPEND);
        let (sender, command) = match self.transfer.take() {
            Some((next, Transfer::Writing(sender, command))) if next == offset || appends => {
                (sender, command)
            }
            other => {
                self.finish(other).await?;
                let (sender, mut receiver) = mpsc::channel(4);
                let input = stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).boxed();
                let remote = remote.clone();
                let path = self.path.clone();
                let offset = if appends { String::new() } else { offset.to_string() };
                let writing = async move { remote.script(WRITE, &[&path, &offset], Some(input)).await };
                (sender, AbortOnDropHandle::new(tokio::spawn(writing)))
            }
        };
        let next = offset + bytes.len() as u64;
        let is_taken = sender.send(bytes).await.is_ok();
        self.transfer = Some((next, Transfer::Writing(sender, command)));
        if is_taken {
            return Ok(());
        }
        self.flush().await.and(Err(Error::Failed("the sandbox stopped reading".into())))
    }

    pub async fn flush(&mut self) -> Result<()> {
        let writing = self.transfer.take_if(|(_, transfer)| matches!(transfer, Transfer::Writing(..)));
        self.finish(writing).await
    }

    async fn finish(&mut self, transfer: Option<(u64, Transfer)>) -> Result<()> {
        if let Some((_, Transfer::Writing(sender, command))) = transfer {
            drop(sender);
            if let Err(error) = command.await.map_err(std::io::Error::from)? {
                self.failure = Some(error);
            }
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}
