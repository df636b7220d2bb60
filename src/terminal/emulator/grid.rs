//! The only code that drives vt100. It is told nothing but text, pens and absolute positions.

use std::fmt;
use std::io::Write as _;
use std::num::NonZeroU16;
use std::ops::Range;
use std::time::{Duration, Instant};

use ratatui::layout::Position;
use ratatui::style::{Color, Modifier};
use unicode_width::UnicodeWidthChar;

use super::damage::Damage;
use super::overflow::{Overflow, marked_eraser};
use super::placeholders::{self, Placeholders};
use crate::model::Size;
use crate::terminal::history::History;
use crate::terminal::line::{Glyph, Line};
use crate::terminal::pen::{Pen, Underline};

/// A program that dies in the middle of a synchronized update must not freeze its pane.
const MAX_HOLD: Duration = Duration::from_millis(500);

/// The edits that vt100 gets right, by their final bytes.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Edit {
    InsertCells = b'@',
    EraseInScreen = b'J',
    EraseInRow = b'K',
    InsertRows = b'L',
    DeleteRows = b'M',
    DeleteCells = b'P',
    ScrollUp = b'S',
    ScrollDown = b'T',
    EraseCells = b'X',
}

/// The frame that is shown while a program draws the next one.
pub struct Held {
    screen: vt100::Screen,
    pub cursor: Position,
    pub cursor_visible: bool,
    pub until: Instant,
}

pub struct Grid {
    parser: vt100::Parser<Overflow>,
    pen: Pen,
    /// Follows each character, for the parts of the pen that vt100 cannot hold.
    marker: Option<char>,
    pub held: Option<Held>,
    margins: Range<u16>,
    damage: Damage,
    /// What was done before the hold began, and so may be shown during it.
    damage_before_hold: Damage,
    /// The text of each row when it was last read, and what has changed since.
    row_texts: Vec<String>,
    unread: Damage,
    scratch: Vec<u8>,
}

impl Grid {
    pub fn new(size: Size, history: History) -> Self {
        let (rows, columns) = dimensions(size);
        Self {
            parser: vt100::Parser::new_with_callbacks(rows, columns, 0, Overflow::new(history)),
            pen: Pen::default(),
            marker: None,
            held: None,
            margins: 0..rows.get(),
            damage: Damage { scrolled: 0, rows: 0..rows.get() },
            damage_before_hold: Damage::default(),
            row_texts: Vec::new(),
            unread: Damage { scrolled: 0, rows: 0..rows.get() },
            scratch: Vec::new(),
        }
    }

    pub fn size(&self) -> Size {
        let (rows, columns) = self.parser.screen().size();
        Size::new(columns.get(), rows.get())
    }

    /// Resizes both screens by cutting them. The main one must be current, and blank.
    pub fn set_size(&mut self, size: Size) {
        self.held = None;
        // Otherwise vt100 makes room on top for the rows that it thinks it has scrolled away.
        self.parser.screen_mut().clear_scrollback();
        let (rows, columns) = dimensions(size);
        self.parser.screen_mut().set_size(rows, columns);
        self.margins = 0..rows.get();
        self.damage = Damage { scrolled: 0, rows: 0..rows.get() };
        self.damage_before_hold = Damage::default();
        self.unread = self.damage.clone();
    }

    pub fn history(&mut self) -> &mut History {
        &mut self.parser.callbacks_mut().history
    }

    /// The column at which the next character would go: one past the edge while a wrap is pending.
    pub fn write_column(&self) -> u16 {
        self.parser.screen().cursor_position().1
    }

    pub fn cursor(&self) -> Position {
        let (row, column) = self.parser.screen().cursor_position();
        Position::new(column.min(self.size().columns() - 1), row)
    }

    pub fn move_to(&mut self, position: Position) {
        self.send(format_args!("\x1b[{};{}H", u32::from(position.y) + 1, u32::from(position.x) + 1));
    }

    pub fn carriage_return(&mut self) {
        self.parser.process(b"\r");
    }

    pub fn line_feed(&mut self) {
        self.write(b"\n");
    }

    /// For all that may wrap or scroll.
    fn write(&mut self, bytes: &[u8]) {
        let first = self.cursor().y;
        let height = self.size().rows();
        self.parser.callbacks_mut().count = 0;
        self.parser.process(bytes);
        let last = self.cursor().y;
        let scrolled = self.parser.callbacks().count;
        if self.margins == (0..height) {
            self.damage.scroll(scrolled, height);
            self.unread.scroll(scrolled, height);
        } else if last + 1 == self.margins.end {
            self.mark(self.margins.clone());
        }
        self.mark(first.saturating_sub(scrolled)..last + 1);
    }

    fn mark(&mut self, rows: Range<u16>) {
        self.damage.mark(rows.clone());
        self.unread.mark(rows);
    }

    pub fn damage_all(&mut self) {
        self.mark(0..self.size().rows());
    }

    /// Of the screen as it is shown, held or not.
    pub fn damage_rows(&mut self, rows: Range<u16>) {
        let height = self.size().rows();
        let damage = if self.held.is_some() { &mut self.damage_before_hold } else { &mut self.damage };
        damage.mark(rows.start.min(height)..rows.end.min(height));
    }

    pub fn take_damage(&mut self) -> Damage {
        let mut damage = std::mem::take(&mut self.damage_before_hold);
        if self.held.is_none() {
            damage.add(std::mem::take(&mut self.damage), self.size().rows());
        }
        damage
    }

    /// Erased cells take the background of `pen`; inserted and scrolled-in ones do not.
    pub fn edit(&mut self, edit: Edit, parameter: u16, pen: &Pen) {
        let row = self.cursor().y;
        let height = self.size().rows();
        self.mark(match (edit, parameter) {
            (Edit::InsertCells | Edit::DeleteCells | Edit::EraseCells | Edit::EraseInRow, _) => row..row + 1,
            (Edit::EraseInScreen, 0) | (Edit::InsertRows | Edit::DeleteRows, _) => row..height,
            (Edit::EraseInScreen | Edit::ScrollUp | Edit::ScrollDown, _) => 0..height,
        });
        self.use_pen(&marked_eraser(pen));
        self.send(format_args!("\x1b[{parameter}{}", char::from(edit as u8)));
    }

    /// Leaves the cursor anywhere.
    pub fn set_margins(&mut self, top: u16, bottom: u16) {
        self.margins = top..bottom + 1;
        self.send(format_args!("\x1b[{};{}r", top + 1, bottom + 1));
    }

    /// Each screen keeps its own cursor and margins.
    pub fn show_alternate(&mut self, alternate: bool) {
        self.damage_all();
        self.parser.process(if alternate { b"\x1b[?47h" } else { b"\x1b[?47l" });
    }

    fn send(&mut self, sequence: fmt::Arguments<'_>) {
        self.scratch.clear();
        let _ = self.scratch.write_fmt(sequence);
        self.parser.process(&self.scratch);
    }

    fn use_pen(&mut self, pen: &Pen) {
        if *pen == self.pen {
            return;
        }
        self.scratch.clear();
        let basic = |pen: &Pen| Pen { link: None, underline: Underline::default(), ..pen.clone() };
        basic(pen).write_change(&basic(&self.pen), &mut self.scratch);
        self.parser.process(&self.scratch);
        self.marker = None;
        self.pen = pen.clone();
        if let Some(extras) = placeholders::Extras::of(pen) {
            self.marker = self.placeholders_with_room().marker(extras);
        }
    }

    pub fn put_ascii(&mut self, text: &[u8], pen: &Pen) {
        self.use_pen(pen);
        if self.marker.is_none() {
            return self.write(text);
        }
        for &byte in text {
            self.put_raw(byte.into());
        }
    }

    pub fn put(&mut self, glyph: Glyph<'_>) {
        self.use_pen(glyph.pen);
        let mut characters = glyph.text.chars();
        let Some(first) = characters.next() else { return };
        if glyph.width == 2 && (!characters.as_str().is_empty() || first.width() != Some(2)) {
            let placeholder = self.placeholders_with_room().cluster(glyph.text);
            self.put_raw(placeholder);
        } else {
            self.put_raw(placeholders::to_stored(first));
            for mark in characters {
                self.put_mark(mark);
            }
        }
    }

    /// Adds a zero-width character to the cell before the cursor.
    pub fn put_mark(&mut self, mark: char) {
        if placeholders::is_harmless_mark(mark) {
            self.write(mark.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }

    /// Fills the last column, which a wide character is about to skip, so that the row counts as wrapped.
    pub fn put_filler(&mut self, pen: &Pen) {
        self.use_pen(&pen.eraser());
        self.put_raw(placeholders::FILLER);
    }

    fn put_raw(&mut self, character: char) {
        for character in std::iter::once(character).chain(self.marker) {
            self.write(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }

    /// Full tables make room by forgetting what is on neither screen. History holds no placeholders.
    fn placeholders_with_room(&mut self) -> &mut Placeholders {
        if self.parser.callbacks_mut().placeholders.is_due_for_sweep() {
            let alternate = self.parser.screen().alternate_screen();
            let mut in_use: String = self.marker.into_iter().collect();
            in_use.extend(self.held.as_ref().map(|held| held.screen.contents()));
            for shown in [!alternate, alternate] {
                self.show_alternate(shown);
                in_use += &self.parser.screen().contents();
            }
            self.parser.callbacks_mut().placeholders.sweep(&in_use);
        }
        &mut self.parser.callbacks_mut().placeholders
    }

    /// The column and text of the glyph before the cursor.
    pub fn previous_glyph(&self) -> Option<(u16, String)> {
        let screen = self.parser.screen();
        let row = self.cursor().y;
        let mut column = self.write_column().checked_sub(1)?;
        if screen.cell(row, column)?.is_wide_continuation() {
            column = column.checked_sub(1)?;
        }
        let cell = screen.cell(row, column)?;
        let mut text = String::new();
        self.parser.callbacks().placeholders.resolve(cell.contents(), &mut text, &mut Pen::default());
        Some((column, text))
    }

    pub fn is_inside_wide_glyph(&self) -> bool {
        let Position { x, y } = self.cursor();
        self.parser.screen().cell(y, x).is_some_and(vt100::Cell::is_wide_continuation)
    }

    pub fn is_wrapped(&self, row: u16) -> bool {
        self.parser.screen().row_wrapped(row)
    }

    /// Adds the glyphs of a row to `line`, up to its last written cell.
    pub fn append_row(&self, row: u16, line: &mut Line) {
        let mut next_column = 0;
        self.each_glyph_in_row(row, |position, glyph| {
            for _ in next_column..position.x {
                line.push_blank();
            }
            next_column = position.x + glyph.width;
            line.push(glyph);
        });
    }

    /// The rules read this all day, mostly of an agent that has only turned its spinner.
    pub fn row_texts(&mut self) -> &[String] {
        let Damage { scrolled, rows } = std::mem::take(&mut self.unread);
        self.row_texts.resize(self.size().rows().into(), String::new());
        self.row_texts.rotate_left(scrolled.into());
        for row in rows {
            self.row_texts[usize::from(row)] = self.row_text(row);
        }
        &self.row_texts
    }

    fn row_text(&self, row: u16) -> String {
        let mut text = String::new();
        let mut next_column = 0;
        self.each_glyph_in_row(row, |position, glyph| {
            text.extend((next_column..position.x).map(|_| ' '));
            next_column = position.x + glyph.width;
            text.push_str(glyph.text);
        });
        text.truncate(text.trim_end_matches(' ').len());
        text
    }

    pub fn each_shown_glyph(&self, rows: Range<u16>, mut visit: impl FnMut(Position, Glyph<'_>)) {
        let screen = self.held.as_ref().map_or(self.parser.screen(), |held| &held.screen);
        for row in rows {
            self.visit_row(screen, row, &mut visit);
        }
    }

    fn each_glyph_in_row(&self, row: u16, visit: impl FnMut(Position, Glyph<'_>)) {
        self.visit_row(self.parser.screen(), row, visit);
    }

    fn visit_row(&self, screen: &vt100::Screen, row: u16, mut visit: impl FnMut(Position, Glyph<'_>)) {
        let mut resolved = String::new();
        for column in 0..self.size().columns() {
            let Some(cell) = screen.cell(row, column) else { break };
            let is_bare = || cell.bgcolor() == vt100::Color::Default || cell.is_wide_continuation();
            if !cell.has_contents() && is_bare() {
                continue;
            }
            let mut pen = pen_of(cell);
            let mut text = cell.contents();
            if !cell.has_contents() {
                text = " ";
                pen = pen.eraser();
            } else if placeholders::may_hold_placeholder(text) {
                resolved.clear();
                self.parser.callbacks().placeholders.resolve(text, &mut resolved, &mut pen);
                text = &resolved;
            }
            if !text.is_empty() {
                let width = 1 + u16::from(cell.is_wide());
                visit(Position::new(column, row), Glyph { text, width, pen: &pen });
            }
        }
    }

    pub fn hold(&mut self, cursor_visible: bool) {
        if self.held.is_none() {
            self.damage_before_hold = self.take_damage();
            let screen = self.parser.screen().clone();
            let until = Instant::now() + MAX_HOLD;
            self.held = Some(Held { screen, cursor: self.cursor(), cursor_visible, until });
        }
    }
}

fn dimensions(size: Size) -> (NonZeroU16, NonZeroU16) {
    let positive = |length| NonZeroU16::new(length).unwrap_or(NonZeroU16::MIN);
    (positive(size.rows()), positive(size.columns()))
}

fn pen_of(cell: &vt100::Cell) -> Pen {
    let color = |color| match color {
        vt100::Color::Default => Color::Reset,
        vt100::Color::Idx(index) => Color::Indexed(index),
        vt100::Color::Rgb(red, green, blue) => Color::Rgb(red, green, blue),
    };
    let mut attributes = Modifier::empty();
    attributes.set(Modifier::BOLD, cell.bold());
    attributes.set(Modifier::DIM, cell.dim());
    attributes.set(Modifier::ITALIC, cell.italic());
    attributes.set(Modifier::UNDERLINED, cell.underline());
    attributes.set(Modifier::REVERSED, cell.inverse());
    Pen { foreground: color(cell.fgcolor()), background: color(cell.bgcolor()), attributes, ..Pen::default() }
}
