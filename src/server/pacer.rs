//! When to draw: an answer at once, a flood at the speed of a display, and nothing while idle.

use std::time::Duration;

use tokio::time::Instant;

const FRAME_INTERVAL: Duration = Duration::from_millis(16);
/// News after a pause often comes in pieces, and this many frames need not wait for one another.
const BURST_FRAMES: u32 = 3;

pub struct Pacer {
    is_dirty: bool,
    is_urgent: bool,
    next_frame: Instant,
    held_until: Option<Instant>,
}

impl Pacer {
    pub fn new(now: Instant) -> Self {
        Self {
            is_dirty: true,
            is_urgent: false,
            next_frame: now - FRAME_INTERVAL * BURST_FRAMES,
            held_until: None,
        }
    }

    /// Puts the next frame off, unless the user turns out to be waiting for it.
    pub fn hold_until(&mut self, time: Instant) {
        self.held_until = Some(time);
    }

    pub fn note_change(&mut self) {
        self.is_dirty = true;
    }

    /// The user is waiting for what has changed so far.
    pub fn hurry(&mut self) {
        self.is_urgent = self.is_dirty;
    }

    pub fn due(&self) -> Option<Instant> {
        self.is_dirty.then_some(self.held_until.unwrap_or(self.next_frame))
    }

    /// Whether to draw now. If so, that is taken as done.
    pub fn take_frame(&mut self, now: Instant) -> bool {
        let is_due = self.due().is_some_and(|due| self.is_urgent || now >= due);
        if is_due {
            let turn = self.next_frame.clamp(now - FRAME_INTERVAL * (BURST_FRAMES - 1), now);
            *self = Self {
                is_dirty: false,
                is_urgent: false,
                next_frame: turn + FRAME_INTERVAL,
                held_until: None,
            };
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_paced_and_an_answer_is_not() {
        let now = Instant::now();
        let mut pacer = Pacer::new(now);
        let flood = |pacer: &mut Pacer, at| {
            let draws = |_: &u8| {
                pacer.note_change();
                pacer.take_frame(at)
            };
            (0..100).filter(draws).count() as u32
        };
        assert_eq!([flood(&mut pacer, now), flood(&mut pacer, now)], [BURST_FRAMES, 0]);
        pacer.hurry();
        assert_eq!((flood(&mut pacer, now), pacer.due()), (1, Some(now + FRAME_INTERVAL)));
        assert!(pacer.take_frame(now + FRAME_INTERVAL));
        pacer.hurry();
        assert_eq!((pacer.due(), flood(&mut pacer, now + FRAME_INTERVAL)), (None, 0));
        assert_eq!(flood(&mut pacer, now + Duration::from_secs(60)), BURST_FRAMES);
    }
}
