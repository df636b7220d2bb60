//! DEC private modes: setting them, reporting them and the soft reset.

use super::charsets::Charsets;
use super::interpreter::Interpreter;
use super::movement::Margins;
use super::screens::SavedCursor;
use super::synchronized::Update;
use crate::terminal::modes::{Modes, MouseEncoding, MouseTracking};
use crate::terminal::pen::Pen;

const COLUMNS_132: u16 = 3;
const ORIGIN: u16 = 6;
const ALTERNATE_SCREEN: u16 = 47;
const BLANK_ALTERNATE_SCREEN: u16 = 1047;
const SAVE_CURSOR: u16 = 1048;
const ALTERNATE_SCREEN_SAVING_CURSOR: u16 = 1049;
const SYNCHRONIZED_OUTPUT: u16 = 2026;

fn flag(modes: &mut Modes, mode: u16) -> Option<&mut bool> {
    Some(match mode {
        1 => &mut modes.application_cursor,
        ORIGIN => &mut modes.origin,
        7 => &mut modes.wrap,
        25 => &mut modes.cursor_visible,
        45 => &mut modes.reverse_wrap,
        66 => &mut modes.application_keypad,
        95 => &mut modes.keeps_screen_on_column_change,
        1004 => &mut modes.focus_events,
        1007 => &mut modes.alternate_scroll,
        2004 => &mut modes.bracketed_paste,
        2031 => &mut modes.reports_theme,
        _ => return None,
    })
}

fn mouse_tracking(mode: u16) -> Option<MouseTracking> {
    Some(match mode {
        9 => MouseTracking::Presses,
        1000 => MouseTracking::Clicks,
        1002 => MouseTracking::Drags,
        1003 => MouseTracking::AllMotion,
        _ => return None,
    })
}

fn mouse_encoding(mode: u16) -> Option<MouseEncoding> {
    Some(match mode {
        1005 => MouseEncoding::Utf8,
        1006 => MouseEncoding::Sgr,
        1015 => MouseEncoding::Decimal,
        _ => return None,
    })
}

impl Interpreter {
    pub fn set_private_mode(&mut self, mode: u16, on: bool) {
        if let Some(flag) = flag(&mut self.modes, mode) {
            *flag = on;
        } else if let Some(tracking) = mouse_tracking(mode) {
            self.modes.mouse_tracking = if on { tracking } else { MouseTracking::Off };
        } else if let Some(encoding) = mouse_encoding(mode)
            && (on || encoding == self.modes.mouse_encoding)
        {
            self.modes.mouse_encoding = if on { encoding } else { MouseEncoding::Bytes };
        }
        match (mode, on) {
            // The width is not the program's to change, but the rest of the switch happens.
            (COLUMNS_132, _) => {
                self.set_margins(1, 0);
                if !self.modes.keeps_screen_on_column_change {
                    self.erase_in_screen(2);
                }
            }
            (ORIGIN, _) => self.address(0, 0),
            (ALTERNATE_SCREEN | BLANK_ALTERNATE_SCREEN, _) => self.switch_screen(on),
            (SAVE_CURSOR, true) => self.save_cursor(),
            (SAVE_CURSOR, false) => self.restore_cursor(),
            (ALTERNATE_SCREEN_SAVING_CURSOR, true) => {
                self.save_cursor();
                self.switch_screen(true);
            }
            (ALTERNATE_SCREEN_SAVING_CURSOR, false) => {
                self.switch_screen(false);
                self.restore_cursor();
            }
            (SYNCHRONIZED_OUTPUT, true) => self.begin_update(),
            (SYNCHRONIZED_OUTPUT, false) => self.end_update(),
            _ => {}
        }
    }

    /// Whether a mode is on, or `None` if we do not have it.
    pub fn private_mode(&self, mode: u16) -> Option<bool> {
        let mut modes = self.modes;
        match mode {
            ALTERNATE_SCREEN | BLANK_ALTERNATE_SCREEN | ALTERNATE_SCREEN_SAVING_CURSOR => {
                Some(modes.alternate_screen)
            }
            SYNCHRONIZED_OUTPUT => Some(self.grid.held.is_some() || self.update != Update::Over),
            _ => (mouse_tracking(mode).map(|tracking| tracking == modes.mouse_tracking))
                .or_else(|| mouse_encoding(mode).map(|encoding| encoding == modes.mouse_encoding))
                .or_else(|| flag(&mut modes, mode).copied()),
        }
    }

    /// DECSTR.
    pub fn soft_reset(&mut self) {
        self.modes = Modes {
            application_cursor: false,
            application_keypad: false,
            insert: false,
            origin: false,
            wrap: true,
            reverse_wrap: false,
            cursor_visible: true,
            ..self.modes
        };
        self.pen = Pen::default();
        self.charsets = Charsets::default();
        self.saved_cursors[usize::from(self.modes.alternate_screen)] = SavedCursor::default();
        self.use_margins(Margins::whole(self.grid.size()));
    }
}
