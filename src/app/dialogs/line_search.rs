//! Incremental search in a dialog that shows many lines.

use std::ops::Range;

use tui_input::Input;

use crate::app::action::Direction;
use crate::app::tabs::search::byte_matches;

#[derive(Default)]
pub struct LineSearch {
    pub query: Input,
    pub is_typing: bool,
    pub is_downward: bool,
    /// The line of the match that was last gone to.
    pub found: Option<usize>,
    /// Where the search that is being typed began.
    pub(super) origin: usize,
}

impl LineSearch {
    pub(super) fn begin(direction: Direction, origin: usize) -> Self {
        Self { is_typing: true, is_downward: direction == Direction::Down, origin, ..Self::default() }
    }

    pub fn matches(&self, line: &str) -> Vec<Range<usize>> {
        byte_matches(line, self.query.value())
    }

    pub fn has_query(&self) -> bool {
        !self.query.value().is_empty()
    }

    pub fn has_failed(&self) -> bool {
        self.has_query() && self.found.is_none()
    }

    /// Returns the line to go to. `text` gives each of `count` lines.
    pub(super) fn change_query<'a>(
        &mut self,
        change: impl FnOnce(&mut Input),
        count: usize,
        text: impl Fn(usize) -> &'a str,
    ) -> Option<usize> {
        if !self.is_typing {
            return None;
        }
        change(&mut self.query);
        self.find(self.origin, self.is_downward, 0..count, text)
    }

    /// Goes on from the last match, or else from `top`.
    pub(super) fn repeat<'a>(
        &mut self,
        is_same_direction: bool,
        top: usize,
        count: usize,
        text: impl Fn(usize) -> &'a str,
    ) -> Option<usize> {
        self.find(self.found.unwrap_or(top), self.is_downward == is_same_direction, 1..count + 1, text)
    }

    /// Wraps around. There are as many `distances` as lines.
    fn find<'a>(
        &mut self,
        from: usize,
        downward: bool,
        distances: Range<usize>,
        text: impl Fn(usize) -> &'a str,
    ) -> Option<usize> {
        let count = distances.len();
        let line_at = |distance| (from + if downward { distance } else { count - distance }) % count;
        self.found = distances.map(line_at).find(|&at| !self.matches(text(at)).is_empty());
        self.found
    }
}
