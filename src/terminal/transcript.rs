//! A pane's history and screen at one instant, for scrolling, searching and copying.

use std::borrow::Cow;
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::history::History;
use super::line::Line;

/// How far from the edge a program may break the lines that it indents.
const MAX_MARGIN: usize = 4;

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
    /// One that ends near the edge is offered with what follows too, since programs break long ones themselves.
    pub fn urls(&self, lines: Range<usize>, columns: u16) -> Vec<String> {
        let mut urls: Vec<String> = Vec::new();
        let finder = linkify::LinkFinder::new();
        for index in lines.rev() {
            let line = self.line(index);
            let joined = if line.text().contains("://") {
                self.with_continuation(index, columns)
            } else {
                String::new()
            };
            let written = finder.links(&joined).chain(finder.links(line.text())).map(|link| link.as_str());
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

    /// The text of a line, with the rest of its last word if that goes on below.
    fn with_continuation(&self, first: usize, columns: u16) -> String {
        let is_padding = |character: char| matches!(character, ' ' | '│');
        let mut joined = String::new();
        for index in first..self.line_count() {
            let text = self.line_text(index);
            let content = text.trim_matches(is_padding);
            let piece = if index == first { content } else { content.split(' ').next().unwrap_or_default() };
            // Such as a prompt.
            if !piece.contains(char::is_alphanumeric) {
                break;
            }
            joined.push_str(piece);
            let end = text.trim_end_matches(is_padding).width();
            let margin = if text.starts_with(is_padding) { MAX_MARGIN } else { 1 };
            if piece != content || !(end..=end + margin).contains(&columns.into()) {
                break;
            }
        }
        joined
    }
}
