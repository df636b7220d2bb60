//! Tab stops that a program can move.

use std::collections::BTreeMap;

use super::interpreter::Interpreter;

/// Kept as changes to the usual stops, so that they hold at any width.
#[derive(Default)]
pub struct TabStops {
    usual_cleared: bool,
    changed: BTreeMap<u16, bool>,
}

impl TabStops {
    pub fn set(&mut self, column: u16, is_stop: bool) {
        self.changed.insert(column, is_stop);
    }

    /// The last column serves when there are too few.
    pub fn after(&self, column: u16, count: u16, columns: u16) -> u16 {
        self.among(column + 1..columns, count).unwrap_or(columns - 1)
    }

    fn among(&self, columns: impl Iterator<Item = u16>, count: u16) -> Option<u16> {
        columns.filter(|&column| self.is_stop(column)).nth(usize::from(count) - 1)
    }

    fn is_stop(&self, column: u16) -> bool {
        self.changed.get(&column).copied().unwrap_or(!self.usual_cleared && column.is_multiple_of(8))
    }
}

impl Interpreter {
    pub fn tab_forward(&mut self, count: u16) {
        let column = self.grid.write_column();
        let columns = self.grid.size().columns();
        self.work += 8;
        // A tab leaves a pending wrap alone.
        if column < columns {
            self.move_to_column(self.tab_stops.after(column, count, columns));
        }
    }

    pub fn tab_backward(&mut self, count: u16) {
        self.work += 8;
        self.move_to_column(self.tab_stops.among((0..self.grid.cursor().x).rev(), count).unwrap_or(0));
    }

    pub fn clear_tab_stops(&mut self, which: u16) {
        match which {
            0 => self.tab_stops.set(self.grid.cursor().x, false),
            3 => self.tab_stops = TabStops { usual_cleared: true, changed: BTreeMap::new() },
            _ => {}
        }
    }
}
