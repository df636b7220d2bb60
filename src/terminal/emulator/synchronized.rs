//! Synchronized updates. Holding the old screen takes a copy of it, which one that arrives whole does not need.

use super::interpreter::Interpreter;

const END: &[u8] = b"\x1b[?2026l";
/// How far ahead the end is looked for.
const MAX_WHOLE_BYTES: usize = 8192;

/// How far an update has got without the screen being held.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Update {
    #[default]
    Over,
    JustBegun,
    EndIsInSight,
}

impl Interpreter {
    pub fn begin_update(&mut self) {
        if self.update == Update::Over && self.grid.held.is_none() {
            self.update = Update::JustBegun;
        }
    }

    pub fn end_update(&mut self) {
        self.update = Update::Over;
        self.grid.held = None;
    }

    /// `has_time` tells whether all of `following` is likely to be read before anybody looks at the screen.
    pub fn hold_unless_whole(&mut self, following: &[u8], has_time: bool) {
        let ahead = &following[..following.len().min(MAX_WHOLE_BYTES)];
        match memchr::memmem::find(ahead, END) {
            Some(_) if has_time => self.update = Update::EndIsInSight,
            _ => self.hold_unfinished_update(),
        }
    }

    pub fn hold_unfinished_update(&mut self) {
        if std::mem::take(&mut self.update) != Update::Over {
            self.flush_backlog();
            self.work += self.grid.size().area() / 4;
            self.grid.hold(self.modes.cursor_visible);
        }
    }
}
