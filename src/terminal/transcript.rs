//! A pane's history and screen at one instant, for scrolling, searching and copying.

use std::borrow::Cow;
use std::ops::Range;

use super::history::History;
use super::line::Line;

/// A glyph of a logical line. It means the same place at every width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub line: usize,
    pub glyph: usize,
}

pub struct Transcript {
    pub(super) history: History,
    /// Never empty.
    pub(super) screen: Vec<Line>,
    /// Where the top row of the screen starts.
    pub top: Place,
    pub cursor: Place,
}

impl Transcript {
    pub fn line_count(&self) -> usize {
        self.history.len() + self.screen.len()
    }

    /// Added to an index, it gives a number that a line keeps while older ones are forgotten.
    pub fn first_number(&self) -> u64 {
        self.history.first_number()
    }

    pub fn line(&self, index: usize) -> Cow<'_, Line> {
        match index.checked_sub(self.history.len()) {
            Some(on_screen) => Cow::Borrowed(&self.screen[on_screen]),
            None => Cow::Owned(self.history.line(index)),
        }
    }

    pub fn line_text(&self, index: usize) -> Cow<'_, str> {
        match index.checked_sub(self.history.len()) {
            Some(on_screen) => Cow::Borrowed(self.screen[on_screen].text()),
            None => Cow::Owned(self.history.text(index)),
        }
    }

    /// The text from `first` to `last`, both included. Only the program's own line breaks are in it.
    pub fn text(&self, first: Place, last: Place) -> String {
        let pieces = (first.line..=last.line).map(|index| {
            let start = if index == first.line { first.glyph } else { 0 };
            let end = if index == last.line { last.glyph.saturating_add(1) } else { usize::MAX };
            self.line(index).slice(start..end).trim_end().to_owned()
        });
        pieces.collect::<Vec<_>>().join("\n")
    }

    /// The web addresses in some lines, written out or behind links, the lowest first.
    pub fn urls(&self, lines: Range<usize>) -> Vec<String> {
        let mut urls: Vec<String> = Vec::new();
        for line in lines.rev().map(|index| self.line(index)) {
            let written = linkify::LinkFinder::new().links(line.text()).map(|link| link.as_str());
            let linked =
                line.glyphs(0..line.len()).filter_map(|glyph| Some(glyph.pen.link.as_ref()?.as_str()));
            for url in linked.chain(written) {
                if !urls.iter().any(|known| known == url) && crate::model::web_url(url).is_some() {
                    urls.push(url.to_owned());
                }
            }
        }
        urls
    }
}
