//! What a pane has shown of its shell's output, so that coming back neither doubles nor skips any.

use memchr::memmem;

use crate::provider::{Attached, Bookmark};

/// Enough to find one place in a replay, unless the program repeats itself.
const TAIL_BYTES: usize = 1024;

#[derive(Default)]
pub struct ReplayCursor {
    tail: Vec<u8>,
    /// `None` until the pane has been connected.
    pub offset: Option<u64>,
    pub bookmark: Bookmark,
}

/// What to do with the pane before live output goes on.
#[derive(Debug, PartialEq)]
pub enum CatchUp<'a> {
    NewShell,
    Continue(&'a [u8]),
    /// Some output never arrived.
    MarkGap(&'a [u8]),
    /// There is no telling what was shown already, so the replay replaces it.
    Replace(&'a [u8]),
}

impl ReplayCursor {
    pub fn note(&mut self, bytes: &[u8]) {
        self.offset = self.offset.map(|offset| offset + bytes.len() as u64);
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    /// `offset` is where live output begins.
    pub fn catch_up<'a>(&mut self, attached: &'a Attached, offset: u64) -> CatchUp<'a> {
        let step = match attached {
            Attached::New => CatchUp::NewShell,
            Attached::Replay(replay) => self.find_place(replay),
            Attached::Missed(bytes) => CatchUp::Continue(bytes),
            Attached::AfterGap => CatchUp::MarkGap(&[]),
        };
        if !matches!(step, CatchUp::Continue(_)) {
            self.tail.clear();
        }
        if let CatchUp::Continue(bytes) | CatchUp::MarkGap(bytes) | CatchUp::Replace(bytes) = step {
            self.note(bytes);
        }
        self.offset = Some(offset);
        step
    }

    fn find_place<'a>(&self, replay: &'a [u8]) -> CatchUp<'a> {
        let tail = &self.tail[..];
        match (memmem::find(replay, tail), memmem::rfind(replay, tail)) {
            _ if tail.is_empty() => CatchUp::Replace(replay),
            (Some(first), Some(last)) if first == last => CatchUp::Continue(&replay[first + tail.len()..]),
            (Some(_), _) => CatchUp::Replace(replay),
            // The replay has lost its start, and may begin inside the tail.
            (None, _) => {
                let shared = (0..tail.len()).find(|&start| replay.starts_with(&tail[start..]));
                CatchUp::MarkGap(&replay[shared.map_or(0, |start| tail.len() - start)..])
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(numbers: std::ops::Range<u32>) -> Vec<u8> {
        numbers.map(|number| format!("line {number}\r\n")).collect::<String>().into_bytes()
    }

    fn check(shown: &[u8], replay: Vec<u8>, expected: CatchUp) {
        let mut replay_cursor = ReplayCursor::default();
        for chunk in shown.chunks(7) {
            replay_cursor.note(chunk);
        }
        assert_eq!(replay_cursor.catch_up(&Attached::Replay(replay), 0), expected);
    }

    #[test]
    fn a_replay_goes_on_where_the_pane_left_off() {
        check(&lines(0..500), lines(100..600), CatchUp::Continue(&lines(500..600)));
        check(&lines(0..2), lines(0..2), CatchUp::Continue(b""));
    }

    #[test]
    fn a_replay_that_has_moved_on_is_marked_and_doubles_nothing() {
        check(&lines(0..500), lines(700..800), CatchUp::MarkGap(&lines(700..800)));
        check(&lines(0..500), lines(490..600), CatchUp::MarkGap(&lines(500..600)));
    }

    #[test]
    fn repeating_output_is_replaced_whole() {
        check(&b"y\n".repeat(900), b"y\n".repeat(1000), CatchUp::Replace(&b"y\n".repeat(1000)));
    }
}
