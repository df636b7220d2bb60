//! What has changed on a screen since it was last drawn, so that only the changed rows are redrawn.

use std::ops::Range;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Damage {
    /// How far the whole screen has moved up.
    pub scrolled: u16,
    /// The rows that may differ after that move.
    pub rows: Range<u16>,
}

impl Damage {
    pub(super) fn mark(&mut self, rows: Range<u16>) {
        if self.rows.is_empty() {
            self.rows = rows;
        } else if !rows.is_empty() {
            self.rows = self.rows.start.min(rows.start)..self.rows.end.max(rows.end);
        }
    }

    pub(super) fn scroll(&mut self, count: u16, height: u16) {
        self.scrolled = height.min(self.scrolled.saturating_add(count));
        self.rows = self.rows.start.saturating_sub(count)..self.rows.end.saturating_sub(count);
        self.mark(height.saturating_sub(count)..height);
    }

    pub(super) fn add(&mut self, later: Self, height: u16) {
        self.scroll(later.scrolled, height);
        self.mark(later.rows);
    }
}
