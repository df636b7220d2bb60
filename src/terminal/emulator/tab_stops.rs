//! Tab stops that a program can move.

use std::collections::BTreeMap;

use super::stage::Stage;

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

    fn is_stop(&self, column: u16) -> bool {
        self.changed.get(&column).copied().unwrap_or(!self.usual_cleared && column.is_multiple_of(8))
    }
}

impl Stage {
    pub fn tab_forward(&mut self, count: u16) {
        let (column, columns) = (self.grid.write_column(), self.grid.size().columns());
        // A tab leaves a pending wrap alone.
        if column < columns {
            self.move_to_stop(column + 1..columns, count, columns - 1);
        }
    }

    pub fn tab_backward(&mut self, count: u16) {
        self.move_to_stop((0..self.grid.cursor().x).rev(), count, 0);
    }

    fn move_to_stop(&mut self, columns: impl Iterator<Item = u16>, count: u16, edge: u16) {
        self.work += 8;
        let stop = columns.filter(|&column| self.tab_stops.is_stop(column)).nth(usize::from(count) - 1);
        self.move_to_column(stop.unwrap_or(edge));
    }

    pub fn clear_tab_stops(&mut self, which: u16) {
        match which {
            0 => self.tab_stops.set(self.grid.cursor().x, false),
            3 => self.tab_stops = TabStops { usual_cleared: true, changed: BTreeMap::new() },
            _ => {}
        }
    }
}
