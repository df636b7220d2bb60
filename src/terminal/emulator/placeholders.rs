//! What a vt100 cell cannot hold travels in it as an unassigned character, and is mapped back when read.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::ops::Range;

use ratatui::style::Modifier;
use unicode_width::UnicodeWidthChar;

use crate::terminal::cluster;
use crate::terminal::line::{Glyph, Line};
use crate::terminal::pen::{Hyperlink, Pen, Underline};

/// Two cells wide: each stands for a whole emoji.
const CLUSTERS: Range<u32> = 0x38000..0x3a000;
/// Zero width: each adds [`Extras`] to the cell that it follows.
const MARKERS: Range<u32> = 0xe0200..0xe1000;
/// One cell wide: each stands for the character at its offset, to which vt100 would give another width.
const NARROW: Range<u32> = 0x40000..0x60000;
/// For U+FFFD, which vt100 drops.
const REPLACEMENT: char = '\u{fdd0}';
/// Takes a cell and reads as nothing.
pub const FILLER: char = '\u{fdd1}';
/// Shown for an emoji when every placeholder is on screen.
const WIDE_QUESTION_MARK: char = '？';
/// Sweeping reads both screens, so a table that stays full is not swept for every character.
const REQUESTS_BETWEEN_SWEEPS: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Extras {
    attributes: Modifier,
    underline: Underline,
    link: Option<Hyperlink>,
}

impl Extras {
    pub fn of(pen: &Pen) -> Option<Self> {
        let mut attributes =
            pen.attributes & (Modifier::SLOW_BLINK | Modifier::HIDDEN | Modifier::CROSSED_OUT);
        if pen.attributes.contains(Modifier::BOLD | Modifier::DIM) {
            attributes |= Modifier::BOLD | Modifier::DIM;
        }
        let has_any = !attributes.is_empty() || pen.underline != Underline::default() || pen.link.is_some();
        has_any.then(|| Self { attributes, underline: pen.underline, link: pen.link.clone() })
    }
}

/// The character to store for one that has a width. A program cannot forge a placeholder.
pub fn to_stored(character: char) -> char {
    match character {
        char::REPLACEMENT_CHARACTER | FILLER => REPLACEMENT,
        _ if CLUSTERS.contains(&character.into()) => WIDE_QUESTION_MARK,
        _ if NARROW.contains(&character.into()) => REPLACEMENT,
        _ if character.width() != Some(1) && cluster::width(character) == Some(1) => {
            char::from_u32(NARROW.start + u32::from(character)).unwrap_or(REPLACEMENT)
        }
        _ => character,
    }
}

/// vt100 widens a cell for U+FE0F, and panics later on what that leaves behind. It gives a few other marks a cell.
pub fn is_harmless_mark(mark: char) -> bool {
    mark != '\u{fe0f}' && mark.width() == Some(0) && !MARKERS.contains(&mark.into())
}

pub fn may_hold_placeholder(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(is_placeholder)
}

pub fn is_placeholder(character: char) -> bool {
    let code = character.into();
    matches!(character, REPLACEMENT | FILLER)
        || [CLUSTERS, MARKERS, NARROW].iter().any(|it| it.contains(&code))
}

pub struct Placeholders {
    clusters: Table<String>,
    markers: Table<Extras>,
    requests_since_sweep: usize,
}

impl Default for Placeholders {
    fn default() -> Self {
        Self { clusters: Table::new(CLUSTERS), markers: Table::new(MARKERS), requests_since_sweep: 0 }
    }
}

impl Placeholders {
    pub fn cluster(&mut self, text: &str) -> char {
        self.clusters.intern(text.to_owned()).unwrap_or(WIDE_QUESTION_MARK)
    }

    pub fn marker(&mut self, extras: Extras) -> Option<char> {
        self.markers.intern(extras)
    }

    pub fn is_due_for_sweep(&mut self) -> bool {
        self.requests_since_sweep += 1;
        self.requests_since_sweep > REQUESTS_BETWEEN_SWEEPS
            && (self.clusters.is_full() || self.markers.is_full())
    }

    /// Frees every placeholder that `in_use` does not contain.
    pub fn sweep(&mut self, in_use: &str) {
        let in_use = in_use.chars().filter(|&character| is_placeholder(character)).collect();
        self.clusters.retain(&in_use);
        self.markers.retain(&in_use);
        self.requests_since_sweep = 0;
    }

    /// Appends the real text of a cell to `text`, and adds its extras to `pen`.
    pub fn resolve(&self, cell: &str, text: &mut String, pen: &mut Pen) {
        for character in cell.chars() {
            if let Some(extras) = self.markers.values.get(&character) {
                pen.attributes |= extras.attributes;
                pen.underline = extras.underline;
                pen.link.clone_from(&extras.link);
            } else if let Some(cluster) = self.clusters.values.get(&character) {
                text.push_str(cluster);
            } else if NARROW.contains(&character.into()) {
                text.extend(char::from_u32(u32::from(character) - NARROW.start));
            } else if character == REPLACEMENT {
                text.push(char::REPLACEMENT_CHARACTER);
            } else if character != FILLER {
                text.push(character);
            }
        }
    }

    /// Rewrites an encoded row without placeholders.
    pub fn resolve_row(&self, row: &str) -> Vec<u8> {
        let stored = Line::decode(row.as_bytes());
        let mut line = Line::default();
        let mut text = String::new();
        for glyph in stored.glyphs(0..stored.len()) {
            let mut pen = glyph.pen.clone();
            text.clear();
            self.resolve(glyph.text, &mut text, &mut pen);
            if !text.is_empty() {
                line.push(Glyph { text: &text, width: glyph.width, pen: &pen });
            }
        }
        let mut encoded = Vec::new();
        line.encode(0..line.len(), &mut encoded);
        encoded
    }
}

struct Table<T> {
    characters: HashMap<T, char>,
    values: HashMap<char, T>,
    never_used: Range<u32>,
    freed: Vec<char>,
}

impl<T: Clone + Eq + Hash> Table<T> {
    fn new(range: Range<u32>) -> Self {
        Self { characters: HashMap::new(), values: HashMap::new(), never_used: range, freed: Vec::new() }
    }

    fn is_full(&self) -> bool {
        self.never_used.is_empty() && self.freed.is_empty()
    }

    fn intern(&mut self, value: T) -> Option<char> {
        if let Some(&known) = self.characters.get(&value) {
            return Some(known);
        }
        let character = self.freed.pop().or_else(|| char::from_u32(self.never_used.next()?))?;
        self.characters.insert(value.clone(), character);
        self.values.insert(character, value);
        Some(character)
    }

    fn retain(&mut self, in_use: &HashSet<char>) {
        for (character, value) in self.values.extract_if(|character, _| !in_use.contains(character)) {
            self.characters.remove(&value);
            self.freed.push(character);
        }
    }
}
