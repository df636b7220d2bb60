//! Input on its way to a shell, in order and within bounds.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};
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

    /// Ahead of all that is waiting.
    pub fn push_front(&mut self, bytes: Bytes) {
        self.bytes += bytes.len();
        self.pieces.push_front(Input::Bytes(bytes));
    }

    pub async fn flush(self, to: &mpsc::Sender<Input>) {
        for piece in self.pieces {
            let _ = to.send(piece).await;
        }
    }

    /// Keys that have waited together leave together, since some transports make a request of each piece.
    pub fn pop(&mut self) -> Option<Input> {
        let mut bytes = match self.pieces.pop_front()? {
            Input::Bytes(bytes) => bytes,
            resize => return Some(resize),
        };
        while let Some(Input::Bytes(next)) = self.pieces.front()
            && bytes.len() + next.len() <= FRAME_BYTES
        {
            let mut joined = BytesMut::from(bytes);
            joined.extend_from_slice(next);
            bytes = joined.freeze();
            self.pieces.pop_front();
        }
        self.bytes -= bytes.len();
        Some(Input::Bytes(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Size;

    #[test]
    fn waiting_keys_are_joined_but_never_past_a_resize_or_the_size_of_a_frame() {
        let mut queue = Queue::default();
        let push = |queue: &mut Queue, text: &str| assert!(queue.push(text.to_owned().into(), usize::MAX));
        for key in ["a", "b"] {
            push(&mut queue, key);
        }
        queue.pieces.push_back(Input::Resize(Size::default()));
        for key in ["c", &"d".repeat(FRAME_BYTES + 1), "e"] {
            push(&mut queue, key);
        }
        let sent = std::iter::from_fn(|| queue.pop()).map(|piece| match piece {
            Input::Bytes(bytes) => String::from_utf8(bytes.into()).unwrap(),
            Input::Resize(_) => "resize".into(),
        });
        assert_eq!(sent.collect::<Vec<_>>(), ["ab", "resize", "c", &"d".repeat(FRAME_BYTES), "de"]);
        assert_eq!(queue.bytes, 0);
    }
}
