//! Between streams of chunks and the threads that do blocking work on disks and archives.

use std::io::{self, BufRead, Read, Write};

use bytes::{Buf, Bytes};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::model::{Error, Result};
use crate::net::Chunks;
use crate::provider::support::files::{cancelled, unless_cancelled};

pub const CHUNK_BYTES: usize = 256 * 1024;
const CHUNKS_IN_FLIGHT: usize = 8;

/// `Ok(None)` is the end. A channel that just closes was cut.
type Message = Result<Option<Bytes>>;

pub struct Reader {
    receiver: mpsc::Receiver<Message>,
    chunk: Bytes,
    has_ended: bool,
}

pub struct Writer {
    sender: mpsc::Sender<Message>,
    chunk: Vec<u8>,
}

pub fn produce(work: impl FnOnce(&mut Writer) -> io::Result<()> + Send + 'static) -> Chunks {
    let (sender, mut receiver) = mpsc::channel(CHUNKS_IN_FLIGHT);
    spawn_blocking(move || {
        let mut writer = Writer { sender, chunk: Vec::new() };
        let outcome = work(&mut writer).and_then(|()| writer.flush());
        let _ = writer.sender.blocking_send(outcome.map(|()| None).map_err(Error::from));
    });
    let chunks = stream::poll_fn(move |context| {
        receiver.poll_recv(context).map(|next| next.unwrap_or_else(|| Err(cancelled())).transpose())
    });
    chunks.fuse().boxed()
}

/// Returns only when `work` has, so that even a cancelled one has cleaned up.
pub async fn consume<T: Send + 'static>(
    chunks: Chunks,
    cancel: &CancellationToken,
    work: impl FnOnce(&mut Reader) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let (feeding, mut reader) = feed(chunks);
    let working = spawn_blocking(move || work(&mut reader));
    let _ = unless_cancelled(cancel, feeding).await;
    Ok(working.await.map_err(io::Error::other)??)
}

pub fn transform(
    chunks: Chunks,
    work: impl FnOnce(&mut Reader, &mut Writer) -> io::Result<()> + Send + 'static,
) -> Chunks {
    let (feeding, mut reader) = feed(chunks);
    tokio::spawn(feeding);
    produce(move |writer| work(&mut reader, writer))
}

fn feed(mut chunks: Chunks) -> (impl Future<Output = Result<()>>, Reader) {
    let (sender, receiver) = mpsc::channel(CHUNKS_IN_FLIGHT);
    let feeding = async move {
        loop {
            let message = tokio::select! {
                message = chunks.try_next() => message,
                () = sender.closed() => return Ok(()),
            };
            let is_last = !matches!(message, Ok(Some(_)));
            if sender.send(message).await.is_err() || is_last {
                return Ok(());
            }
        }
    };
    (feeding, Reader { receiver, chunk: Bytes::new(), has_ended: false })
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.chunk.is_empty() && !self.has_ended {
            let message = self.receiver.blocking_recv().unwrap_or_else(|| Err(cancelled()));
            match message.map_err(io::Error::other)? {
                Some(chunk) => self.chunk = chunk,
                None => self.has_ended = true,
            }
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, amount: usize) {
        self.chunk.advance(amount);
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}

impl Writer {
    /// Like `io::copy`, but reads straight into the chunks.
    pub fn pass(&mut self, mut content: impl Read) -> io::Result<u64> {
        let mut passed = 0;
        loop {
            let room = self.make_room()?;
            let length = content.by_ref().take(room as u64).read_to_end(&mut self.chunk)?;
            passed += length as u64;
            if length < room {
                return Ok(passed);
            }
        }
    }

    fn make_room(&mut self) -> io::Result<usize> {
        if self.chunk.len() == CHUNK_BYTES {
            self.flush()?;
        }
        let room = CHUNK_BYTES - self.chunk.len();
        self.chunk.reserve_exact(room);
        Ok(room)
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.make_room()?.min(bytes.len());
        self.chunk.extend_from_slice(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.chunk.is_empty() {
            return Ok(());
        }
        let chunk = std::mem::take(&mut self.chunk).into();
        self.sender.blocking_send(Ok(Some(chunk))).map_err(|_| io::Error::other(cancelled()))
    }
}
