//! Takes the rows that scroll off the top of the grid into history.

use std::fmt;

use vt100::capture::{BasicFormattedCaptureState, RowContents};

use super::stand_ins::{self, StandIns};
use crate::terminal::history::History;

pub struct Overflow {
    pub history: History,
    pub stand_ins: StandIns,
    /// How many rows have left since this was last cleared.
    pub count: u16,
    row: String,
}

impl Overflow {
    pub fn new(history: History) -> Self {
        Self { history, stand_ins: StandIns::default(), count: 0, row: String::new() }
    }
}

impl vt100::Callbacks for Overflow {
    fn on_scroll(&mut self, contents: RowContents<'_>, alternate_screen: bool) {
        self.count = self.count.saturating_add(1);
        if alternate_screen {
            return;
        }
        let mut state = BasicFormattedCaptureState::new();
        self.row.clear();
        let _ = contents.write_formatted_basic(&mut self.row, &mut state);
        // vt100 has no accessor for the wrap flag, but it starts the next row with a newline unless it is set.
        let mut next = FirstCharacter(None);
        let _ = contents.write_formatted_basic(&mut next, &mut state);
        let wrapped = next.0 != Some('\n');
        if stand_ins::may_hold_stand_in(&self.row) {
            return self.history.push(&self.stand_ins.reveal_row(&self.row), wrapped);
        }
        if wrapped && self.row.contains('\x1b') {
            self.row += "\x1b[m";
        }
        self.history.push(self.row.as_bytes(), wrapped);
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
