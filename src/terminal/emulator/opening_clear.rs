//! Some shells begin with `clear`, which must not take the history of the shell that they replace.

use super::grid::Edit;
use super::interpreter::Interpreter;
use crate::terminal::pen::Pen;

/// `clear` erases the screen and the history with one sequence each, in either order.
#[derive(Clone, Copy, Default)]
pub struct OpeningClear {
    saves_screen: bool,
    spares_history: bool,
}

impl Interpreter {
    pub fn expect_opening_clear(&mut self) {
        let has_output = self.grid.history().len() > 0 || self.written_rows() > 0;
        self.opening_clear = OpeningClear { saves_screen: has_output, spares_history: has_output };
    }

    pub fn before_erasing_screen(&mut self) {
        if std::mem::take(&mut self.opening_clear.saves_screen) && self.written_rows() > 0 {
            self.grid.edit(Edit::ScrollUp, self.written_rows(), &Pen::default());
        }
    }

    pub fn erase_history(&mut self) {
        if !std::mem::take(&mut self.opening_clear.spares_history) {
            self.grid.history().clear();
        }
    }
}
