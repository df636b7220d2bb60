//! Incremental search in scroll mode. It ignores case until the query has a capital, and wraps around.

use std::ops::Range;

use tui_input::Input;

use super::scroll::Scroll;
use crate::app::action::{DialogAction, Press};
use crate::app::field;
use crate::terminal::{Line, Place, Transcript};

pub struct Search {
    pub query: Input,
    pub is_downward: bool,
    pub has_failed: bool,
    /// While the query is being typed: where the cursor was.
    origin: Option<Place>,
}

pub fn byte_matches(text: &str, query: &str) -> Vec<Range<usize>> {
    // Only changes that keep a character's length, so that positions still hold.
    let fold =
        |it: char| it.to_lowercase().next().filter(|lower| lower.len_utf8() == it.len_utf8()).unwrap_or(it);
    let text: String =
        if query.contains(char::is_uppercase) { text.into() } else { text.chars().map(fold).collect() };
    let found = text.match_indices(query).filter(|_| !query.is_empty());
    found.map(|(start, _)| start..start + query.len()).collect()
}

impl Search {
    /// The glyphs of each match in a line.
    pub fn matches(&self, line: &Line) -> Vec<Range<usize>> {
        let matches = byte_matches(line.text(), self.query.value());
        matches.into_iter().map(|bytes| line.glyphs_of_bytes(bytes)).collect()
    }

    fn find(&self, transcript: &Transcript, from: Place, downward: bool) -> Option<Place> {
        let count = transcript.line_count();
        // The starting line comes first, and again last for what lies on its other side.
        (0..=count).find_map(|distance| {
            let line = (from.line + if downward { distance } else { count - distance }) % count;
            byte_matches(&transcript.line_text(line), self.query.value()).first()?;
            let matches = self.matches(&transcript.line(line));
            let mut places = matches.into_iter().map(|glyphs| Place { line, glyph: glyphs.start });
            if downward {
                places.find(|place| distance > 0 || *place > from)
            } else {
                places.rfind(|place| distance > 0 || *place < from)
            }
        })
    }
}

impl Scroll {
    pub fn is_typing_search(&self) -> bool {
        self.search.as_ref().is_some_and(|search| search.origin.is_some())
    }

    pub fn start_search(&mut self, is_downward: bool) {
        let origin = Some(self.cursor);
        self.search = Some(Search { query: Input::default(), is_downward, has_failed: false, origin });
    }

    pub fn on_search_key(&mut self, press: Press) {
        match (press.in_dialog(), &mut self.search) {
            (Some(DialogAction::Submit), Some(search)) => search.origin = None,
            _ if press.cancels() => {
                self.change_query(Input::reset);
                self.search = None;
            }
            _ => self.change_query(|query| field::edit(query, press.key)),
        }
    }

    pub fn change_query(&mut self, change: impl FnOnce(&mut Input)) {
        let Some(search) = &mut self.search else { return };
        change(&mut search.query);
        let origin = search.origin.unwrap_or(self.cursor);
        let downward = search.is_downward;
        self.jump(origin, downward);
    }

    pub fn repeat_search(&mut self, same_direction: bool) {
        let downward = self.search.as_ref().is_some_and(|search| search.is_downward == same_direction);
        self.jump(self.cursor, downward);
    }

    fn jump(&mut self, from: Place, downward: bool) {
        let Some(search) = &mut self.search else { return };
        let has_query = !search.query.value().is_empty();
        let found = has_query.then(|| search.find(&self.transcript, from, downward)).flatten();
        search.has_failed = has_query && found.is_none();
        self.go_to(found.unwrap_or(from));
    }
}
