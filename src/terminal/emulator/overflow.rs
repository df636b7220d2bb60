//! Takes the rows that scroll off the top of the grid into history.

use std::fmt;

use ratatui::style::Modifier;
use vt100::capture::{BasicFormattedCaptureState, RowContents};

use super::placeholders::{self, Placeholders};
use crate::terminal::csi::Csi;
use crate::terminal::history::History;
use crate::terminal::pen::Pen;
use crate::terminal::scanner::{ESC, Scanner, Token};

/// Stands for a cell without text while a row is read.
const BLANK: u8 = b'\t';

pub struct Overflow {
    pub history: History,
    pub placeholders: Placeholders,
    /// How many rows have left since this was last cleared.
    pub count: u16,
    row: Row,
}

impl Overflow {
    pub fn new(history: History) -> Self {
        Self { history, placeholders: Placeholders::default(), count: 0, row: Row::default() }
    }
}

impl vt100::Callbacks for Overflow {
    fn on_scroll(&mut self, contents: RowContents<'_>, alternate_screen: bool) {
        self.count = self.count.saturating_add(1);
        if alternate_screen {
            return;
        }
        let mut state = BasicFormattedCaptureState::new();
        self.row.0.clear();
        let _ = contents.write_formatted_basic(&mut self.row, &mut state);
        // vt100 has no accessor for the wrap flag, but it starts the next row with a newline unless it is set.
        let mut next = FirstCharacter(None);
        let _ = contents.write_formatted_basic(&mut next, &mut state);
        let wrapped = next.0 != Some('\n');
        let row = self.row.finish();
        if placeholders::may_hold_placeholder(row) {
            return self.history.push(&self.placeholders.resolve_row(row), wrapped);
        }
        self.history.push(row.as_bytes(), wrapped);
    }
}

/// The pen to erase with. Its foreground is never drawn, and tells an erased cell from a gap after coloured text.
pub fn marked_eraser(pen: &Pen) -> Pen {
    Pen { foreground: pen.background, ..pen.eraser() }
}

/// vt100 writes a gap with the pen of the cell before it, which would stretch an underline or a background.
#[derive(Default)]
struct Row(String);

impl fmt::Write for Row {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.write_str(text)
    }

    /// A printed space comes as a string.
    fn write_char(&mut self, character: char) -> fmt::Result {
        self.0.write_char(if character == ' ' { BLANK.into() } else { character })
    }
}

impl Row {
    /// Turns each blank into a space with its own pen, and ends with the default pen.
    fn finish(&mut self) -> &str {
        if memchr::memchr2(BLANK, ESC, self.0.as_bytes()).is_some() {
            let mut rest = self.0.as_bytes();
            let mut out = Vec::with_capacity(2 * self.0.len());
            let mut scanner = Scanner::default();
            let mut pen = Pen::default();
            let mut written = Pen::default();
            let mut write = |text: &[u8], pen: Pen| {
                pen.write_change(&written, &mut out);
                out.extend_from_slice(text);
                written = pen;
            };
            while let Some(token) = scanner.next(&mut rest) {
                match token {
                    Token::Csi(csi) => apply_vt100_sgr(&mut pen, csi),
                    Token::Ascii(run) => write(run, pen.clone()),
                    Token::Char(character) => {
                        write(character.encode_utf8(&mut [0; 4]).as_bytes(), pen.clone())
                    }
                    _ if pen == marked_eraser(&pen) => write(b" ", pen.eraser()),
                    _ => write(b" ", Pen::default()),
                }
            }
            write(b"", Pen::default());
            self.0 = String::from_utf8(out).unwrap_or_default();
        }
        &self.0
    }
}

/// To vt100, bold and dim each replace the other. A cell that has both says so by a placeholder.
fn apply_vt100_sgr(pen: &mut Pen, csi: &Csi) {
    let intensities = Modifier::BOLD | Modifier::DIM;
    let before = pen.attributes & intensities;
    pen.apply_sgr(csi);
    if pen.attributes.contains(intensities) {
        pen.attributes -= before;
    }
}

/// Refuses to be written to, after noting how the text began.
struct FirstCharacter(Option<char>);

impl fmt::Write for FirstCharacter {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 = text.chars().next();
        Err(fmt::Error)
    }
}
