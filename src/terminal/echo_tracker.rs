//! Which output the user is waiting for: what follows a key, once it has paused.
//!
//! After Ctrl-C the rest of a flood comes first, and drawing that would only delay the prompt.

use std::time::Duration;

use tokio::time::Instant;

/// An answer often comes in pieces: the echo, a new line, a prompt.
const PIECES_PER_KEY: u8 = 8;
/// More is likely to follow a piece of this size.
const BULK_BYTES: usize = 1024;
const PAUSE_AFTER_BULK: Duration = Duration::from_millis(1);

pub struct EchoTracker {
    pieces_left: u8,
    is_bulk: bool,
    /// When the last piece counts as an answer, unless another comes first.
    pub due: Option<Instant>,
}

impl EchoTracker {
    /// A shell's first prompt is awaited too.
    pub fn new() -> Self {
        Self { pieces_left: PIECES_PER_KEY, is_bulk: false, due: None }
    }

    pub fn note_key(&mut self) {
        self.pieces_left = PIECES_PER_KEY;
    }

    pub fn note_piece(&mut self, length: usize) {
        self.is_bulk = length >= BULK_BYTES;
        self.due = None;
    }

    /// All of the last piece is on the screen. Returns whether it is an answer.
    pub fn note_shown(&mut self, now: Instant) -> bool {
        self.due = (self.is_bulk && self.pieces_left > 0).then(|| now + PAUSE_AFTER_BULK);
        !self.is_bulk && self.take()
    }

    pub fn take(&mut self) -> bool {
        let is_awaited = self.pieces_left > 0;
        self.pieces_left = self.pieces_left.saturating_sub(1);
        self.due = None;
        is_awaited
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_does_not_use_up_the_answers_to_a_key() {
        let mut tracker = EchoTracker::new();
        let now = Instant::now();
        let count = |tracker: &mut EchoTracker, length| {
            let is_answer = |_: &u8| {
                tracker.note_piece(length);
                tracker.note_shown(now)
            };
            (0..100).filter(is_answer).count()
        };
        assert_eq!((count(&mut tracker, BULK_BYTES), tracker.due), (0, Some(now + PAUSE_AFTER_BULK)));
        assert_eq!(count(&mut tracker, 1), usize::from(PIECES_PER_KEY));
        assert_eq!((count(&mut tracker, BULK_BYTES), tracker.due), (0, None));
        tracker.note_key();
        assert_eq!(count(&mut tracker, 1), usize::from(PIECES_PER_KEY));
    }
}
