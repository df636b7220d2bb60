//! A sandbox's log on screen. It follows the end until the user scrolls away, with the keys of scroll mode.

use std::collections::VecDeque;
use std::ops::Range;

use ratatui::layout::{Margin, Rect};
use tui_input::Input;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::Response;
use crate::app::action::{Action, DialogAction, Direction, Motion, Press};
use crate::app::field;
use crate::app::tabs::search::byte_matches;
use crate::model::Result;
use crate::ops::{OpId, Update};

const MAX_LINES: usize = 10_000;

#[derive(Default)]
pub struct LogView {
    pub(super) op: OpId,
    pub reference: String,
    pub lines: VecDeque<String>,
    /// How it ended, once no more will come.
    pub end: Option<Result<()>>,
    /// The line at the top. `None` while the end is followed.
    top: Option<usize>,
    pub query: Input,
    pub is_typing: bool,
    pub is_downward: bool,
    /// The line of the match that was last gone to.
    pub found: Option<usize>,
    /// Where the search that is being typed began.
    origin: usize,
}

impl LogView {
    pub fn new(op: OpId, reference: String) -> Self {
        Self { op, reference, ..Self::default() }
    }

    pub fn rows(body: Rect) -> Rect {
        body.inner(Margin::new(2, 1))
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    /// The lines that are shown whole.
    pub fn visible(&self, area: Rect) -> Range<usize> {
        let top = self.top.unwrap_or(usize::MAX).min(self.last_top(area));
        top..top + fitting(self.lines.range(top..), area)
    }

    fn last_top(&self, area: Rect) -> usize {
        self.lines.len() - fitting(self.lines.iter().rev(), area)
    }

    pub fn matches(&self, line: &str) -> Vec<Range<usize>> {
        byte_matches(line, self.query.value())
    }

    pub(super) fn on_update(&mut self, update: Update) {
        match update {
            Update::Lines(lines) => self.append(lines),
            Update::Done(result) => self.end = Some(result.map(drop)),
            _ => {}
        }
    }

    fn append(&mut self, lines: Vec<String>) {
        self.lines.extend(lines);
        let dropped = self.lines.drain(..self.lines.len().saturating_sub(MAX_LINES)).len();
        self.top = self.top.map(|top| top.saturating_sub(dropped));
        self.found = self.found.and_then(|found| found.checked_sub(dropped));
        self.origin = self.origin.saturating_sub(dropped);
    }

    pub(super) fn respond(&mut self, press: Press, area: Rect) -> Response {
        let visible = self.visible(area);
        match press.action {
            Some(Action::Dialog(DialogAction::Submit)) => self.is_typing = false,
            _ if press.cancels() => self.forget_search(),
            _ if self.is_typing => self.change_query(|query| field::edit(query, press.key)),
            Some(Action::Clear) if !self.query.value().is_empty() => self.forget_search(),
            Some(Action::Clear | Action::Leave) => return Response::Pop,
            Some(Action::Move(motion)) => self.scroll(motion, area),
            Some(Action::Search(direction)) => {
                self.forget_search();
                self.is_typing = true;
                self.is_downward = direction == Direction::Down;
                self.origin = if self.is_downward { visible.start } else { visible.end.saturating_sub(1) };
            }
            Some(action @ (Action::NextMatch | Action::PreviousMatch)) => {
                let downward = self.is_downward == (action == Action::NextMatch);
                self.find(self.found.unwrap_or(visible.start), 1, downward);
            }
            _ => {}
        }
        Response::Stay
    }

    pub(super) fn change_query(&mut self, change: impl FnOnce(&mut Input)) {
        if self.is_typing {
            change(&mut self.query);
            self.find(self.origin, 0, self.is_downward);
        }
    }

    fn forget_search(&mut self) {
        self.query.reset();
        self.is_typing = false;
        self.found = None;
    }

    /// Wraps around.
    fn find(&mut self, from: usize, skipped: usize, downward: bool) {
        let count = self.lines.len();
        let line_at = |distance| (from + if downward { distance } else { count - distance }) % count;
        self.found =
            (skipped..count + skipped).map(line_at).find(|&at| !self.matches(&self.lines[at]).is_empty());
        self.top = self.found.or(self.top);
    }

    fn scroll(&mut self, motion: Motion, area: Rect) {
        let Range { start: top, end } = self.visible(area);
        let last_top = self.last_top(area);
        let page_above = fitting(self.lines.range(..top).rev(), area);
        let top = match motion {
            Motion::Step(Direction::Up) => top.saturating_sub(1),
            Motion::Step(Direction::Down) => top + 1,
            Motion::HalfPageUp => top - page_above.div_ceil(2),
            Motion::HalfPageDown => top + (end - top).div_ceil(2),
            Motion::PageUp => top - page_above,
            Motion::PageDown => end,
            Motion::Top => 0,
            Motion::Bottom => last_top,
            _ => return,
        };
        self.top = (top < last_top).then_some(top);
    }
}

/// The bytes of each row that a line takes on screen.
pub fn wrap(line: &str, width: u16) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let mut start = 0;
    let mut used = 0;
    for (at, grapheme) in line.grapheme_indices(true) {
        if used + grapheme.width() > usize::from(width) && at > start {
            rows.push(start..at);
            start = at;
            used = 0;
        }
        used += grapheme.width();
    }
    rows.push(start..line.len());
    rows
}

/// How many of these lines fit. One that is too high alone still counts.
fn fitting<'a>(lines: impl Iterator<Item = &'a String>, area: Rect) -> usize {
    let mut used = 0;
    let fits = |(index, line): &(usize, &String)| {
        used += wrap(line, area.width).len();
        *index == 0 || used <= usize::from(area.height)
    };
    lines.enumerate().take_while(fits).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_place_is_kept_while_old_lines_are_dropped() {
        let area = Rect::new(0, 0, 20, 10);
        let numbered = |range: Range<usize>| range.map(|number| number.to_string()).collect::<Vec<_>>();
        let top_line = |view: &LogView| view.lines[view.visible(area).start].clone();
        let mut view = LogView::default();
        view.append(numbered(0..MAX_LINES));
        view.scroll(Motion::PageUp, area);
        view.append(numbered(MAX_LINES..MAX_LINES + 500));
        assert_eq!((top_line(&view).as_str(), view.lines.len()), ("9980", MAX_LINES));
        view.scroll(Motion::Bottom, area);
        view.append(vec!["new".into()]);
        assert_eq!(top_line(&view), "10491");
    }
}
