//! When to draw: an echo at once, a flood at the speed of a display, and nothing while idle.

use std::time::Duration;

use tokio::time::Instant;

const FRAME_INTERVAL: Duration = Duration::from_millis(16);
/// A key's echo often comes in pieces: the character, a new line, a prompt.
const FRAMES_PER_KEY: u8 = 4;
/// After Ctrl-C, what was on its way uses those frames up, and the prompt must not wait for a whole interval.
const INTERVAL_AFTER_KEY: Duration = Duration::from_millis(1);
const AFTER_KEY: Duration = Duration::from_millis(12);

pub struct Pacer {
    is_dirty: bool,
    urgent_frames: u8,
    next_frame: Instant,
    hurries_until: Instant,
}

impl Pacer {
    pub fn new(now: Instant) -> Self {
        Self { is_dirty: true, urgent_frames: FRAMES_PER_KEY, next_frame: now, hurries_until: now }
    }

    pub fn note_change(&mut self) {
        self.is_dirty = true;
    }

    pub fn note_key(&mut self, now: Instant) {
        (self.urgent_frames, self.hurries_until) = (FRAMES_PER_KEY, now + AFTER_KEY);
    }

    pub fn due(&self) -> Option<Instant> {
        self.is_dirty.then_some(self.next_frame)
    }

    /// Whether to draw now. If so, that is taken as done.
    pub fn take_frame(&mut self, now: Instant) -> bool {
        let is_due = self.is_dirty && (self.urgent_frames > 0 || now >= self.next_frame);
        if is_due {
            *self = Self {
                is_dirty: false,
                urgent_frames: self.urgent_frames.saturating_sub(1),
                next_frame: now + if now < self.hurries_until { INTERVAL_AFTER_KEY } else { FRAME_INTERVAL },
                ..*self
            };
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_paced_and_a_key_is_not() {
        let now = Instant::now();
        let mut pacer = Pacer::new(now);
        let flood = |pacer: &mut Pacer| {
            let draws = |_: &u8| {
                pacer.note_change();
                pacer.take_frame(now)
            };
            (0..100).filter(draws).count()
        };
        assert_eq!([flood(&mut pacer), flood(&mut pacer)], [FRAMES_PER_KEY.into(), 0]);
        assert_eq!(pacer.due(), Some(now + FRAME_INTERVAL));
        pacer.note_key(now);
        assert_eq!((flood(&mut pacer), pacer.due()), (FRAMES_PER_KEY.into(), Some(now + INTERVAL_AFTER_KEY)));
        assert!(pacer.take_frame(now + AFTER_KEY));
        assert_eq!((pacer.due(), pacer.take_frame(now + FRAME_INTERVAL)), (None, false));
    }
}
