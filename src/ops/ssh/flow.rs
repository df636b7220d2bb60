//! Keeps a client's input from piling up.
//!
//! russh grants a client more window whether or not its input was used. So the client's stream is left unread
//! while much is waiting, unless output is stuck: what would free that comes on the same stream.

use futures_util::StreamExt;
use tokio::sync::watch;
use tokio_util::io::{ReaderStream, StreamReader};

use crate::net::Duplex;

const ENOUGH_BYTES: usize = 4 << 20;
/// A client that sends this much while it takes no output is cut off.
const MAX_BYTES: usize = 256 << 20;
const READ_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Default)]
struct Load {
    waiting_bytes: usize,
    stuck_outputs: usize,
}

#[derive(Clone, Default)]
pub struct Flow(watch::Sender<Load>);

/// Counts until it is dropped.
pub struct Share(Flow, Load);

impl Drop for Share {
    fn drop(&mut self) {
        self.0.0.send_modify(|load| {
            load.waiting_bytes -= self.1.waiting_bytes;
            load.stuck_outputs -= self.1.stuck_outputs;
        });
    }
}

impl Flow {
    fn add(&self, share: Load) -> Share {
        self.0.send_modify(|load| {
            load.waiting_bytes += share.waiting_bytes;
            load.stuck_outputs += share.stuck_outputs;
        });
        Share(self.clone(), share)
    }

    pub fn count_input(&self, waiting_bytes: usize) -> Share {
        self.add(Load { waiting_bytes, stuck_outputs: 0 })
    }

    pub fn count_stuck_output(&self) -> Share {
        self.add(Load { waiting_bytes: 0, stuck_outputs: 1 })
    }

    pub fn throttle(&self, streams: Box<dyn Duplex>) -> impl Duplex + use<> {
        let (reader, writer) = tokio::io::split(streams);
        let flow = self.clone();
        let pieces = ReaderStream::with_capacity(reader, READ_BYTES).then(move |piece| {
            let mut loads = flow.0.subscribe();
            async move {
                let may_read = |load: &Load| load.waiting_bytes < ENOUGH_BYTES || load.stuck_outputs > 0;
                match loads.wait_for(may_read).await.map(|load| load.waiting_bytes) {
                    Ok(..MAX_BYTES) => piece,
                    _ => Err(std::io::ErrorKind::OutOfMemory.into()),
                }
            }
        });
        tokio::io::join(StreamReader::new(pieces.boxed()), writer)
    }
}
