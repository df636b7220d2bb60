//! The end of a command's output so far, by which a new socket's output is joined to it.
//!
//! An older sprite ignores the offset that a socket asks for. So the socket asks for an earlier one, and the
//! repeated part proves that nothing is lost or doubled.

use std::collections::VecDeque;

use bytes::{Buf, Bytes};

const OVERLAP_BYTES: usize = 64 * 1024;

/// Some bytes, and the number of their stream.
type Piece = (u8, Bytes);

#[derive(Default)]
pub struct Overlap {
    total: u64,
    recent: VecDeque<Piece>,
    recent_bytes: usize,
    /// What the socket has yet to repeat.
    expected: VecDeque<Piece>,
}

impl Overlap {
    /// Prepares for a new socket, and returns the offset that it should start from.
    pub fn rewind(&mut self) -> u64 {
        self.expected = self.recent.clone();
        self.total - self.recent_bytes as u64
    }

    pub fn has_caught_up(&self) -> bool {
        self.expected.is_empty()
    }

    /// Returns the part that is new, or `None` if the socket does not repeat what it should.
    pub fn take(&mut self, stream: u8, mut bytes: Bytes) -> Option<Bytes> {
        while !bytes.is_empty()
            && let Some((expected_stream, expected)) = self.expected.front_mut()
        {
            let common = expected.len().min(bytes.len());
            if *expected_stream != stream || expected[..common] != bytes[..common] {
                return None;
            }
            bytes.advance(common);
            expected.advance(common);
            if expected.is_empty() {
                self.expected.pop_front();
            }
        }
        if !bytes.is_empty() {
            self.remember(stream, bytes.clone());
        }
        Some(bytes)
    }

    fn remember(&mut self, stream: u8, bytes: Bytes) {
        self.total += bytes.len() as u64;
        self.recent_bytes += bytes.len();
        self.recent.push_back((stream, bytes));
        while let Some((_, oldest)) = self.recent.front()
            && self.recent_bytes - oldest.len() >= OVERLAP_BYTES
        {
            self.recent_bytes -= oldest.len();
            self.recent.pop_front();
        }
    }
}
