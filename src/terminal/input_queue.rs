//! Input on its way to a shell, in order and within bounds.

use std::collections::VecDeque;

use bytes::Bytes;
use tokio::sync::mpsc;

use crate::provider::Input;

const FRAME_BYTES: usize = 16 * 1024;
/// Counted for each queued piece, so that many tiny ones are bounded too.
const PIECE_OVERHEAD_BYTES: usize = 64;

#[derive(Default)]
pub struct Queue {
    pub pieces: VecDeque<Input>,
    bytes: usize,
}

impl Queue {
    /// Takes all of `bytes` or none.
    pub fn push(&mut self, mut bytes: Bytes, limit: usize) -> bool {
        let fits = self.bytes + bytes.len() + self.pieces.len() * PIECE_OVERHEAD_BYTES <= limit;
        while fits && !bytes.is_empty() {
            let piece = bytes.split_to(bytes.len().min(FRAME_BYTES));
            self.bytes += piece.len();
            self.pieces.push_back(Input::Bytes(piece));
        }
        fits
    }

    pub async fn flush(self, to: &mpsc::Sender<Input>) {
        for piece in self.pieces {
            let _ = to.send(piece).await;
        }
    }

    pub fn pop(&mut self) -> Option<Input> {
        let piece = self.pieces.pop_front()?;
        if let Input::Bytes(bytes) = &piece {
            self.bytes -= bytes.len();
        }
        Some(piece)
    }
}
