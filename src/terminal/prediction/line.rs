//! The row that the cursor is in, and what some keys would make of it.

use std::collections::BTreeMap;

use crossterm::event::KeyCode;
use ratatui::layout::Position;
use ratatui::style::{Color, Modifier};

use crate::model::Key;
use crate::terminal::emulator::Emulator;
use crate::terminal::{Pen, cluster};

/// Agents wrap words themselves, a little before the edge.
const RIGHT_MARGIN: u16 = 4;
const GRAY: Color = Color::Indexed(8);

#[derive(Clone, Copy, PartialEq)]
pub enum Stroke {
    Character(char),
    Backspace,
    /// Anything else, after which the program may echo in any way or not at all.
    Other,
}

impl Stroke {
    pub fn of(key: Key) -> Self {
        match key.text() {
            Some(character) if cluster::width(character) == Some(1) => Self::Character(character),
            None if key == Key::plain(KeyCode::Backspace) => Self::Backspace,
            _ => Self::Other,
        }
    }
}

/// What is drawn over a screen, in the row of its cursor.
#[derive(Clone, PartialEq)]
pub struct Overlay {
    pub cells: Vec<(u16, char, Pen)>,
    pub cursor: Position,
}

/// The effect of some strokes on a row.
pub struct Edit {
    /// By column. `None` is erased.
    cells: BTreeMap<u16, Option<char>>,
    column: u16,
}

impl Edit {
    pub fn at(column: u16) -> Self {
        Self { cells: BTreeMap::new(), column }
    }

    pub fn add(&mut self, stroke: Stroke) {
        if let Stroke::Character(character) = stroke {
            self.cells.insert(self.column, Some(character));
            self.column += 1;
        } else {
            self.column = self.column.saturating_sub(1);
            self.cells.insert(self.column, None);
        }
    }

    fn characters(&self) -> impl Iterator<Item = (u16, char)> {
        self.cells.iter().filter_map(|(&column, character)| Some((column, (*character)?)))
    }
}

pub struct CursorLine {
    pub cursor: Position,
    is_cursor_visible: bool,
    is_alternate: bool,
    cells: Vec<(char, Pen)>,
}

impl CursorLine {
    pub fn read(emulator: &mut Emulator) -> Self {
        let (cursor, is_cursor_visible) = emulator.cursor();
        let mut cells = vec![(' ', Pen::default()); emulator.size().columns().into()];
        emulator.each_glyph_in(cursor.y..cursor.y + 1, |at, glyph| {
            let character = glyph.text.chars().next().filter(|it| !it.is_whitespace()).unwrap_or(' ');
            cells[usize::from(at.x)] = (character, glyph.pen.clone());
        });
        Self { cursor, is_cursor_visible, is_alternate: emulator.modes().alternate_screen, cells }
    }

    pub fn is_same_row(&self, other: &Self) -> bool {
        let place = |line: &Self| (line.cursor.y, line.is_alternate, line.cells.len());
        place(self) == place(other)
    }

    pub fn has_same_cursor(&self, other: &Self) -> bool {
        self.is_same_row(other) && self.cursor == other.cursor
    }

    pub fn shows(&self, edit: &Edit) -> bool {
        let holds =
            |(column, character)| self.cells.get(usize::from(column)).is_some_and(|it| it.0 == character);
        self.cursor.x == edit.column && edit.characters().all(holds)
    }

    /// Whether the edit writes a letter or digit where there was none, which no mask and no bare move could do.
    pub fn lacks_a_letter_of(&self, edit: &Edit) -> bool {
        edit.characters().any(|(column, character)| character.is_alphanumeric() && self.is_free(column))
    }

    /// Whether a cell is blank, or holds a placeholder or a suggestion.
    fn is_free(&self, column: u16) -> bool {
        self.cells.get(usize::from(column)).is_some_and(|(character, pen)| {
            *character == ' ' || pen.attributes.contains(Modifier::DIM) || pen.foreground == GRAY
        })
    }

    /// Stops at the first stroke that would go left of `start`, run into text or come near the edge.
    pub fn overlay(&self, strokes: impl Iterator<Item = Stroke>, start: u16) -> Option<Overlay> {
        let is_open = |column: u16| column < self.cursor.x || self.is_free(column);
        let mut edit = Edit::at(self.cursor.x);
        for stroke in strokes {
            let fits = usize::from(edit.column + RIGHT_MARGIN) < self.cells.len();
            let is_at_end = is_open(edit.column) && is_open(edit.column + 1);
            if !fits || !is_at_end || (stroke == Stroke::Backspace && edit.column <= start) {
                break;
            }
            edit.add(stroke);
        }
        if edit.cells.is_empty() {
            return None;
        }
        let neighbour = &self.cells[usize::from(self.cursor.x.checked_sub(1)?)].1;
        let typed = Pen { attributes: neighbour.attributes | Modifier::UNDERLINED, ..neighbour.clone() };
        let mut cells = BTreeMap::new();
        // Some programs hide the cursor and draw one, which must move too.
        let under_cursor = &self.cells[usize::from(self.cursor.x)].1;
        let draws_cursor = !self.is_cursor_visible && under_cursor.attributes.contains(Modifier::REVERSED);
        if draws_cursor {
            cells.insert(self.cursor.x, (' ', neighbour.eraser()));
        }
        for (&column, character) in &edit.cells {
            cells.insert(column, character.map_or((' ', neighbour.eraser()), |it| (it, typed.clone())));
        }
        if draws_cursor {
            cells.insert(edit.column, (' ', under_cursor.clone()));
        }
        let cells = cells.into_iter().map(|(column, (character, pen))| (column, character, pen)).collect();
        Some(Overlay { cells, cursor: Position { x: edit.column, ..self.cursor } })
    }
}
