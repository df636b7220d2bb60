//! The terminal's state, and the table that sends each token to its feature.

use super::backlog::Backlog;
use super::charsets::Charsets;
use super::colors::ChangedColors;
use super::grid::{Edit, Grid};
use super::keyboard::KittyStacks;
use super::movement::Margins;
use super::opening_clear::OpeningClear;
use super::osc::{Signals, Titles, UnfinishedNotice};
use super::screens::SavedCursor;
use super::status::Status;
use super::synchronized::Update;
use super::tab_stops::TabStops;
use crate::model::Size;
use crate::terminal::appearance::Appearance;
use crate::terminal::csi::Csi;
use crate::terminal::history::History;
use crate::terminal::modes::Modes;
use crate::terminal::pen::Pen;
use crate::terminal::scanner::{BEL, Token};

const BACKSPACE: u8 = 0x08;
const SHIFT_OUT: u8 = 0x0e;
const SHIFT_IN: u8 = 0x0f;
/// A conformance level.
const VT300: u16 = 63;

/// The cursor is not here: the grid has the only one.
pub struct Interpreter {
    pub grid: Grid,
    pub pen: Pen,
    pub modes: Modes,
    pub margins: Margins,
    pub charsets: Charsets,
    pub tab_stops: TabStops,
    /// One for the main screen and one for the alternate.
    pub saved_cursors: [SavedCursor; 2],
    pub kitty_stacks: KittyStacks,
    pub titles: Titles,
    pub status: Status,
    pub unfinished_notice: UnfinishedNotice,
    pub backlog: Backlog,
    pub opening_clear: OpeningClear,
    pub appearance: Appearance,
    pub changed_colors: ChangedColors,
    pub folder: Option<String>,
    pub update: Update,
    pub replies: Vec<u8>,
    pub signals: Signals,
    /// Grows with the effort spent, roughly in cells written.
    pub work: usize,
    /// The last token's last character, if it was text.
    last_printed: Option<char>,
}

impl Interpreter {
    pub fn new(size: Size, history: History) -> Self {
        Self {
            grid: Grid::new(size, history),
            pen: Pen::default(),
            modes: Modes::default(),
            margins: Margins::whole(size),
            charsets: Charsets::default(),
            tab_stops: TabStops::default(),
            saved_cursors: Default::default(),
            kitty_stacks: KittyStacks::default(),
            titles: Titles::default(),
            status: Status::default(),
            unfinished_notice: UnfinishedNotice::default(),
            backlog: Backlog::default(),
            opening_clear: OpeningClear::default(),
            appearance: Appearance::default(),
            changed_colors: ChangedColors::default(),
            folder: None,
            update: Update::Over,
            replies: Vec::new(),
            signals: Signals::default(),
            work: 0,
            last_printed: None,
        }
    }

    /// A full reset. History stays, and so does whatever is on its way out.
    pub fn rebuild(&mut self, size: Size) {
        let mut history = self.grid.history().clone();
        history.finish_line();
        let old = std::mem::replace(self, Self::new(size, history));
        self.appearance = old.appearance;
        self.status = old.status.after_reset();
        self.replies = old.replies;
        self.signals = old.signals;
        self.work = old.work + size.area();
    }

    #[inline(always)]
    pub fn accept(&mut self, token: Token<'_>) {
        let printed = match token {
            Token::Ascii(run) => run.last().map(|&byte| char::from(byte)),
            Token::Char(character) => Some(character),
            _ => None,
        };
        let previous = std::mem::replace(&mut self.last_printed, printed);
        self.work += 1;
        if !self.defer(token) {
            self.flush_backlog();
            match token {
                Token::Ascii(run) => self.print_or_open_backlog(run),
                _ => self.interpret(token, previous),
            }
        }
    }

    pub fn interpret(&mut self, token: Token<'_>, previous: Option<char>) {
        match token {
            Token::Ascii(run) => self.print_ascii(run),
            Token::Char(character) => self.print(character, previous),
            Token::Control(byte) => self.control(byte),
            Token::Escape { intermediate, action } => self.escape(intermediate, action),
            Token::Csi(csi) => self.csi(csi, previous),
            Token::Osc { body, ended_by_bell } => self.osc(body, ended_by_bell),
            Token::Dcs(body) => self.answer_dcs(body),
        }
    }

    fn control(&mut self, byte: u8) {
        match byte {
            BEL => self.signals.bell = true,
            BACKSPACE => self.backspace(),
            b'\t' => self.tab_forward(1),
            b'\n'..=b'\x0c' => {
                let has_scrolled = self.line_feed();
                if has_scrolled {
                    self.open_backlog();
                }
            }
            b'\r' => self.grid.carriage_return(),
            SHIFT_OUT => self.charsets.shift(1),
            SHIFT_IN => self.charsets.shift(0),
            _ => {}
        }
    }

    fn escape(&mut self, intermediate: Option<u8>, action: u8) {
        match (intermediate, action) {
            (None, b'7') => self.save_cursor(),
            (None, b'8') => self.restore_cursor(),
            (None, b'=' | b'>') => self.modes.application_keypad = action == b'=',
            (None, b'D') => _ = self.line_feed(),
            (None, b'E') => self.next_line(),
            (None, b'H') => self.tab_stops.set(self.grid.cursor().x, true),
            (None, b'M') => self.reverse_line_feed(),
            (None, b'c') => self.rebuild(self.grid.size()),
            (None, b'n') => self.charsets.shift(2),
            (None, b'o') => self.charsets.shift(3),
            (Some(b'#'), b'8') => self.fill_for_alignment(),
            (Some(slot @ b'('..=b'+'), _) => self.charsets.designate(slot - b'(', action),
            _ => {}
        }
    }

    fn csi(&mut self, csi: &Csi, previous: Option<char>) {
        let count = csi.count(0);
        self.work += 8;
        match (csi.private, csi.intermediate, csi.action) {
            (None, None, b'm') => self.pen.apply_sgr(csi),
            (None, None, b'A') => self.move_up(count),
            (None, None, b'B') => self.move_down(count),
            (None, None, b'C' | b'a') => self.move_to_column(self.grid.cursor().x.saturating_add(count)),
            (None, None, b'D') => self.move_left(count),
            (None, None, b'E') => {
                self.move_down(count);
                self.grid.carriage_return();
            }
            (None, None, b'F') => {
                self.move_up(count);
                self.grid.carriage_return();
            }
            (None, None, b'G' | b'`') => self.move_to_column(count - 1),
            (None, None, b'H' | b'f') => self.address(csi.count(1) - 1, count - 1),
            (None, None, b'd') => self.address(self.grid.cursor().x, count - 1),
            (None, None, b'e') => {
                self.address(self.grid.cursor().x, self.addressed_row().saturating_add(count))
            }
            (None, None, b'r') => self.set_margins(count, csi.value(1)),
            (None, None, b'I') => self.tab_forward(count),
            (None, None, b'Z') => self.tab_backward(count),
            (None, None, b'g') => self.clear_tab_stops(csi.value(0)),
            (None | Some(b'?'), None, b'J') => self.erase_in_screen(csi.value(0)),
            (None | Some(b'?'), None, b'K') => self.erase_in_row(csi.value(0)),
            (None, None, b'X') => self.erase_cells(count),
            (None, None, b'@') => self.insert_cells(count),
            (None, None, b'P') => self.delete_cells(count),
            (None, None, b'L') => self.shift_rows_at_cursor(Edit::InsertRows, count),
            (None, None, b'M') => self.shift_rows_at_cursor(Edit::DeleteRows, count),
            (None, None, b'S') => self.scroll(Edit::ScrollUp, count),
            // With more parameters it starts highlight tracking.
            (None, None, b'T') if csi.values().len() == 1 => self.scroll(Edit::ScrollDown, count),
            (None, None, b'b') => self.repeat(previous, count),
            (None, None, b's') => self.save_cursor(),
            (None, None, b'u') => self.restore_cursor(),
            (None, None, b'h' | b'l') if csi.values().contains(&4) => self.modes.insert = csi.action == b'h',
            (Some(b'?'), None, b'h' | b'l') => {
                for &mode in csi.values() {
                    self.set_private_mode(mode, csi.action == b'h');
                }
            }
            (None, Some(b'!'), b'p') => self.soft_reset(),
            (None, Some(b'"'), b'p') => self.modes.answers_mode_queries = csi.value(0) >= VT300,
            (None, Some(b' '), b'q') if csi.value(0) <= 6 => self.modes.cursor_shape = csi.value(0) as u8,
            (None, None, b't') if csi.value(0) == 22 => self.titles.push(),
            (None, None, b't') if csi.value(0) == 23 => self.titles.pop(),
            (Some(b'>' | b'<' | b'='), None, b'u') => self.change_kitty_flags(csi),
            (Some(b'>'), None, b'm' | b'n') => self.change_modify_other_keys(csi),
            _ => self.answer_csi(csi),
        }
    }
}
