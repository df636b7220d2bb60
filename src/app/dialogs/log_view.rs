//! A sandbox's log on screen. It follows the end until the user scrolls away, with the keys of scroll mode.

use std::collections::VecDeque;
use std::ops::Range;

use ratatui::layout::{Margin, Rect};
use tui_input::Input;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::Response;
use super::line_search::LineSearch;
use crate::app::action::{Action, DialogAction, Direction, Motion, Press};
use crate::app::field;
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
    pub search: LineSearch,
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
        self.search.found = self.search.found.and_then(|found| found.checked_sub(dropped));
        self.search.origin = self.search.origin.saturating_sub(dropped);
    }

    pub(super) fn respond(&mut self, press: Press, area: Rect) -> Response {
        let visible = self.visible(area);
        match press.action {
            Some(Action::Dialog(DialogAction::Submit)) => self.search.is_typing = false,
            _ if press.cancels() => self.search = LineSearch::default(),
            _ if self.search.is_typing => self.change_query(|query| field::edit(query, press.key)),
            Some(Action::Clear) if self.search.has_query() => self.search = LineSearch::default(),
            Some(Action::Clear | Action::Leave) => return Response::Pop,
            Some(Action::Move(motion)) => self.scroll(motion, area),
            Some(Action::Search(direction)) => {
                let origin =
                    if direction == Direction::Down { visible.start } else { visible.end.saturating_sub(1) };
                self.search = LineSearch::begin(direction, origin);
            }
            Some(action @ (Action::NextMatch | Action::PreviousMatch)) => {
                let is_next = action == Action::NextMatch;
                let found =
                    self.search.repeat(is_next, visible.start, self.lines.len(), |at| &self.lines[at]);
                self.top = found.or(self.top);
            }
            _ => {}
        }
        Response::Stay
    }

    pub(super) fn change_query(&mut self, change: impl FnOnce(&mut Input)) {
        let found = self.search.change_query(change, self.lines.len(), |at| &self.lines[at]);
        self.top = found.or(self.top);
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
