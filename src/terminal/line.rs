//! A logical line: what a program printed between two line breaks, free of any width.

use std::ops::Range;

use super::cluster;
use super::pen::{Hyperlink, Pen};
use super::scanner::{Scanner, Token};

/// One character as it is drawn, taking one or two cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Glyph<'a> {
    pub text: &'a str,
    pub width: u16,
    pub pen: &'a Pen,
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    start: usize,
    width: u16,
    pen: Pen,
}

/// Positions in a line count glyphs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    text: String,
    entries: Vec<Entry>,
}

impl Line {
    /// Reads text with SGR and OSC 8 sequences, the form in which history is kept.
    pub fn decode(mut bytes: &[u8]) -> Self {
        let mut line = Self::default();
        let mut pen = Pen::default();
        let mut scanner = Scanner::default();
        while let Some(token) = scanner.next(&mut bytes) {
            match token {
                Token::Ascii(run) => {
                    for &byte in run {
                        line.push_char(byte.into(), &pen);
                    }
                }
                Token::Char(character) => line.push_char(character, &pen),
                Token::Csi(csi) => pen.apply_sgr(csi),
                Token::Osc { body, .. } => pen.link = body.strip_prefix(b"8;").and_then(Hyperlink::from_osc),
                _ => {}
            }
        }
        line
    }

    /// Writes glyphs in the form that [`Self::decode`] reads, starting and ending with the default pen.
    pub fn encode(&self, range: Range<usize>, out: &mut Vec<u8>) {
        let default = Pen::default();
        let mut pen = &default;
        for glyph in self.glyphs(range) {
            glyph.pen.write_change(pen, out);
            out.extend_from_slice(glyph.text.as_bytes());
            pen = glyph.pen;
        }
        default.write_change(pen, out);
    }

    pub fn push(&mut self, glyph: Glyph<'_>) {
        self.entries.push(Entry { start: self.text.len(), width: glyph.width, pen: glyph.pen.clone() });
        self.text.push_str(glyph.text);
    }

    pub fn push_blank(&mut self) {
        self.push(Glyph { text: " ", width: 1, pen: &Pen::default() });
    }

    fn push_char(&mut self, character: char, pen: &Pen) {
        let width = cluster::width(character).unwrap_or(0);
        if let Some(last) = self.entries.last_mut() {
            let cell = &self.text[last.start..];
            let widens = cluster::may_extend_emoji(character, cell.ends_with(cluster::ZERO_WIDTH_JOINER))
                && cluster::extended_emoji(cell, character).is_some();
            if widens || width == 0 {
                last.width = if widens { 2 } else { last.width };
                return self.text.push(character);
            }
        }
        if width > 0 {
            self.push(Glyph { text: character.encode_utf8(&mut [0; 4]), width: width.into(), pen });
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text of some glyphs. The range may reach past the end.
    pub fn slice(&self, range: Range<usize>) -> &str {
        &self.text[self.byte_of(range.start)..self.byte_of(range.end)]
    }

    pub fn glyphs(&self, range: Range<usize>) -> impl Iterator<Item = Glyph<'_>> {
        (range.start..range.end.min(self.len())).map(|index| {
            let entry = &self.entries[index];
            Glyph { text: self.slice(index..index + 1), width: entry.width, pen: &entry.pen }
        })
    }

    /// The glyphs that a range of bytes in [`Self::text`] touches.
    pub fn glyphs_of_bytes(&self, bytes: Range<usize>) -> Range<usize> {
        let start = self.entries.partition_point(|entry| entry.start <= bytes.start).saturating_sub(1);
        start..self.entries.partition_point(|entry| entry.start < bytes.end)
    }

    fn byte_of(&self, index: usize) -> usize {
        self.entries.get(index).map_or(self.text.len(), |entry| entry.start)
    }

    /// The number of glyphs up to the last that is not a space.
    pub fn content_len(&self) -> usize {
        self.len() - (self.text.len() - self.text.trim_end_matches(' ').len())
    }

    /// The glyphs of each row at this width. There is always one row.
    /// Trailing spaces start no row of their own, except for those among the first `keep` glyphs.
    pub fn wrap(&self, columns: u16, keep: usize) -> Vec<Range<usize>> {
        let keep = keep.max(self.content_len());
        let mut rows = Vec::new();
        let mut start = 0;
        let mut used = 0;
        for (index, entry) in self.entries.iter().enumerate() {
            if used > 0 && used + entry.width > columns {
                rows.push(start..index);
                if index >= keep {
                    return rows;
                }
                start = index;
                used = 0;
            }
            used += entry.width;
        }
        rows.push(start..self.len());
        rows
    }

    /// The glyph that covers `column` of a row, or the end of the row if none does.
    pub fn glyph_at(&self, row: Range<usize>, column: u16) -> usize {
        let mut used = 0;
        let is_before = |glyph: &Glyph<'_>| {
            used += glyph.width;
            used <= column
        };
        row.start + self.glyphs(row).take_while(is_before).count()
    }

    /// The cells that some glyphs take. They must fit one row.
    pub fn width(&self, range: Range<usize>) -> u16 {
        self.glyphs(range).map(|glyph| glyph.width).sum()
    }
}
