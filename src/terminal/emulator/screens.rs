//! The alternate screen, and the cursor that each screen can save.

use ratatui::layout::Position;

use super::charsets::Charsets;
use super::grid::Edit;
use super::interpreter::Interpreter;
use crate::terminal::pen::Pen;

#[derive(Clone, Default)]
pub struct SavedCursor {
    pub position: Position,
    pen: Pen,
    charsets: Charsets,
    origin: bool,
}

impl Interpreter {
    pub fn save_cursor(&mut self) {
        self.saved_cursors[usize::from(self.modes.alternate_screen)] = SavedCursor {
            position: self.grid.cursor(),
            pen: self.pen.clone(),
            charsets: self.charsets,
            origin: self.modes.origin,
        };
    }

    pub fn restore_cursor(&mut self) {
        let saved = self.saved_cursors[usize::from(self.modes.alternate_screen)].clone();
        self.grid.move_to(saved.position);
        self.pen = Pen { link: self.pen.link.take(), ..saved.pen };
        self.charsets = saved.charsets;
        self.modes.origin = saved.origin;
    }

    /// The cursor and the margins stay as they are. The alternate screen is always entered blank.
    pub fn switch_screen(&mut self, alternate: bool) {
        if alternate == self.modes.alternate_screen {
            return;
        }
        let cursor = self.grid.cursor();
        self.modes.alternate_screen = alternate;
        self.grid.show_alternate(alternate);
        self.grid.move_to(cursor);
        self.use_margins(self.margins);
        self.switch_kitty_stack();
        if alternate {
            self.erase_in_screen(2);
        }
    }

    /// Moves what is on the main screen into history, and resets the terminal.
    pub fn save_screen_and_reset(&mut self) {
        self.flush_backlog();
        self.switch_screen(false);
        self.set_margins(1, 0);
        self.grid.edit(Edit::ScrollUp, self.written_rows(), &Pen::default());
        self.rebuild(self.grid.size());
    }
}
