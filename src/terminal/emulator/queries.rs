//! Answers to a program's questions. No answer ever repeats text that the program chose.

use std::fmt;
use std::io::Write as _;

use super::interpreter::Interpreter;
use super::keyboard::MODIFY_OTHER_KEYS;
use crate::terminal::csi::Csi;

/// A program that asks without reading gets no more than this.
const MAX_REPLY_BYTES: usize = 64 * 1024;
const INSERT_MODE: u16 = 4;
const THEME: u16 = 996;

/// Terminfo capabilities for XTGETTCAP.
const CAPABILITIES: [(&str, &str); 4] =
    [("TN", "xterm-256color"), ("Co", "256"), ("colors", "256"), ("RGB", "8")];

impl Interpreter {
    pub fn reply(&mut self, answer: fmt::Arguments<'_>) {
        if self.replies.len() < MAX_REPLY_BYTES {
            let _ = self.replies.write_fmt(answer);
        }
    }

    pub fn answer_csi(&mut self, csi: &Csi) {
        let modes = self.modes;
        let size = self.grid.size();
        let private = if csi.private.is_some() { "?" } else { "" };
        match (csi.private, csi.intermediate, csi.action, csi.value(0)) {
            // A VT220 with colour.
            (None, None, b'c', 0) => self.reply(format_args!("\x1b[?62;22c")),
            (Some(b'>'), None, b'c', 0) => self.reply(format_args!("\x1b[>1;10;0c")),
            (Some(b'>'), None, b'q', 0) => {
                self.reply(format_args!("\x1bP>|sandbar {}\x1b\\", env!("CARGO_PKG_VERSION")));
            }
            (None, None, b'n', 5) => self.reply(format_args!("\x1b[0n")),
            (None | Some(b'?'), None, b'n', 6) => {
                let row = self.addressed_row() + 1;
                let column = self.grid.cursor().x + 1;
                self.reply(format_args!("\x1b[{private}{row};{column}R"));
            }
            (None | Some(b'?'), Some(b'$'), b'p', mode) if modes.answers_mode_queries => {
                let is_on = match csi.private {
                    Some(_) => self.private_mode(mode),
                    None => (mode == INSERT_MODE).then_some(modes.insert),
                };
                let status = is_on.map_or(0, |on| if on { 1 } else { 2 });
                self.reply(format_args!("\x1b[{private}{mode};{status}$y"));
            }
            (Some(b'?'), None, b'u', _) => self.reply(format_args!("\x1b[?{}u", modes.kitty_flags)),
            (Some(b'?'), None, b'm', MODIFY_OTHER_KEYS) => {
                self.reply(format_args!("\x1b[>4;{}m", modes.modify_other_keys));
            }
            (Some(b'?'), None, b'n', THEME) => self.report_theme(),
            (None, None, b't', which @ 14..=16) => self.answer_pixels(which),
            (None, None, b't', which @ (18 | 19)) => {
                self.reply(format_args!("\x1b[{};{};{}t", which - 10, size.rows(), size.columns()));
            }
            _ => {}
        }
    }

    /// 14 and 15 ask for the size of the window and of the screen, and 16 for that of a cell.
    fn answer_pixels(&mut self, which: u16) {
        let Some(cell) = self.appearance.cell_pixels else { return };
        let size = self.grid.size();
        let [rows, columns] = if which == 16 { [1, 1] } else { [size.rows(), size.columns()] };
        let height = u32::from(cell[0]) * u32::from(rows);
        let width = u32::from(cell[1]) * u32::from(columns);
        self.reply(format_args!("\x1b[{};{height};{width}t", which - 10));
    }

    pub fn answer_dcs(&mut self, body: &[u8]) {
        self.work += body.len();
        match body {
            [b'$', b'q', setting @ ..] => match self.describe_setting(setting) {
                Some(value) => self.reply(format_args!("\x1bP1$r{value}\x1b\\")),
                None => self.reply(format_args!("\x1bP0$r\x1b\\")),
            },
            [b'+', b'q', names @ ..] => {
                for name in names.split(|&byte| byte == b';') {
                    self.answer_capability(name);
                }
            }
            _ => {}
        }
    }

    fn describe_setting(&self, setting: &[u8]) -> Option<String> {
        match setting {
            b"m" => Some(format!("{}m", self.pen.describe())),
            b"r" => Some(format!("{};{}r", self.margins.top + 1, self.margins.bottom + 1)),
            b" q" => Some(format!("{} q", self.modes.cursor_shape)),
            _ => None,
        }
    }

    fn answer_capability(&mut self, hex_name: &[u8]) {
        let hex = |text: &str| text.bytes().map(|byte| format!("{byte:02X}")).collect::<String>();
        match CAPABILITIES.iter().find(|(name, _)| hex(name).as_bytes().eq_ignore_ascii_case(hex_name)) {
            Some((name, value)) => self.reply(format_args!("\x1bP1+r{}={}\x1b\\", hex(name), hex(value))),
            None => self.reply(format_args!("\x1bP0+r\x1b\\")),
        }
    }
}
