//! What tmux holds of a shell's terminal, and the bytes that bring a pane to the same state.

use std::collections::HashMap;
use std::io::Write as _;

use super::protocol::{Reader, unescape};
use super::shown::{Shown, words};
use crate::model::{Result, clean};

const NUMBERS: [&str; 12] = [
    "pane_width",
    "pane_height",
    "cursor_x",
    "cursor_y",
    "alternate_on",
    "alternate_saved_x",
    "alternate_saved_y",
    "scroll_region_upper",
    "scroll_region_lower",
    "origin_flag",
    "insert_flag",
    "keypad_flag",
];
/// A format that this tmux lacks comes back empty, and its mode is left alone.
const PRIVATE_MODES: [(&str, u16); 9] = [
    ("keypad_cursor_flag", 1),
    ("wrap_flag", 7),
    ("cursor_flag", 25),
    ("mouse_standard_flag", 1000),
    ("mouse_button_flag", 1002),
    ("mouse_all_flag", 1003),
    ("mouse_utf8_flag", 1005),
    ("mouse_sgr_flag", 1006),
    ("bracket_paste_flag", 2004),
];
/// Ends any sequence that was cut, and undoes what would bend the drawing without moving the cursor.
/// A capture shifts to G1 for line drawing.
const PREPARE: &[u8] = b"\x18\x1b[?2026l\x1b7\x1b[r\x1b8\x1b[m\x1b[4l\x1b[?7h\x1b(B\x1b)0\x0f";
const ERASE_SCREEN: &[u8] = b"\x1b[?6l\x1b[H\x1b[J";
const GAP_MARK: &str = "\x1b[7m output may be missing here \x1b[27m";

fn formats() -> impl Iterator<Item = &'static str> {
    NUMBERS.into_iter().chain(PRIVATE_MODES.map(|(name, _)| name))
}

/// On one line, so that tmux takes no output between them. [`Snapshot::read`] reads their replies.
pub fn commands() -> String {
    let numbers: Vec<_> = formats().map(|name| format!("#{{{name}}}")).collect();
    let commands = [
        &format!("display-message -p '{}'", numbers.join(",")),
        "display-message -p '#{pane_key_mode}'",
        // The title is the host's name until a program sets one.
        "display-message -p '#{?#{==:#{pane_title},#{host}},,#{pane_title}}'",
        "capture-pane -peJ -S -",
        "capture-pane -peJ",
        "capture-pane -peJ -aq",
        "capture-pane -pPC",
    ];
    commands.join(" ; ") + "\n"
}

pub struct Snapshot {
    numbers: HashMap<&'static str, usize>,
    key_mode: Vec<u8>,
    title: String,
    /// The history and the main screen, with wrapped rows joined.
    lines: Vec<Vec<u8>>,
    /// How many of those are history.
    history: usize,
    alternate: Option<Vec<Vec<u8>>>,
    /// The start of a sequence, which live output completes.
    pub unfinished: Vec<u8>,
}

impl Snapshot {
    pub async fn read(reader: &mut Reader) -> Result<Self> {
        let values = reader.reply().await?.concat();
        let values = String::from_utf8_lossy(&values);
        let number = |(name, value): (_, &str)| Some((name, usize::from(value.parse::<u16>().ok()?)));
        let numbers: HashMap<_, _> = formats().zip(values.split(',')).filter_map(number).collect();
        let key_mode = reader.reply().await?.concat();
        let title = clean(&String::from_utf8_lossy(&reader.reply().await?.concat())).to_string();
        let mut lines = reader.reply().await?;
        let visible = reader.reply().await?;
        let covered = reader.reply().await?;
        let mut unfinished = Vec::new();
        unescape(&reader.reply().await?.concat(), &mut unfinished);

        let history = lines.len().saturating_sub(visible.len());
        for line in &mut lines[..history] {
            line.truncate(line.trim_ascii_end().len());
        }
        let alternate = (numbers.get("alternate_on") == Some(&1)).then_some(visible);
        if alternate.is_some() {
            lines.truncate(history);
            lines.extend(covered);
        }
        Ok(Self { numbers, key_mode, title, lines, history, alternate, unfinished })
    }

    /// For a pane that shows nothing.
    pub fn draw_all(&self) -> Vec<u8> {
        self.draw_from(0, PREPARE.to_vec())
    }

    /// For a pane that has shown earlier output. Also returns whether some may be missing.
    pub fn draw_missed(&self, shown: Option<&Shown>) -> (Vec<u8>, bool) {
        let mut bytes = PREPARE.to_vec();
        let was_alternate = shown.is_some_and(|it| it.is_alternate);
        // Leaving the alternate screen would cost the program its keyboard flags.
        if was_alternate && self.alternate.is_some() {
            self.draw_alternate_and_modes(&mut bytes);
            return (bytes, true);
        }
        if was_alternate || shown.is_none() {
            bytes.extend_from_slice(b"\x1b[?1049l");
            bytes.extend_from_slice(PREPARE);
        }
        if let Some(place) = shown.and_then(|it| it.find_place(&self.lines, self.number("pane_width"))) {
            bytes.extend_from_slice(b"\r\x1b[J");
            return (self.draw_from(place, bytes), false);
        }
        // The old screen is drawn over, since it may share lines with the new one. The mark scrolls off above.
        bytes.extend_from_slice(ERASE_SCREEN);
        let _ = write!(bytes, "{GAP_MARK}\r\n");
        (self.draw_from(self.history, bytes), true)
    }

    /// What a pane shows once this has been drawn.
    pub fn shown(&self) -> Shown {
        let (above, below) = self.lines.split_at(self.lines.len().saturating_sub(self.rows_below_cursor()));
        let ends_at_cursor = below.iter().all(|line| words(line).is_empty());
        let mut shown = if ends_at_cursor { Shown::ending_with(above) } else { Shown::default() };
        shown.is_alternate = self.alternate.is_some();
        shown
    }

    fn number(&self, name: &str) -> usize {
        self.numbers.get(name).copied().unwrap_or(0)
    }

    fn main_cursor(&self) -> (usize, usize) {
        if self.alternate.is_some() {
            (self.number("alternate_saved_x"), self.number("alternate_saved_y"))
        } else {
            (self.number("cursor_x"), self.number("cursor_y"))
        }
    }

    fn rows_below_cursor(&self) -> usize {
        self.number("pane_height").saturating_sub(self.main_cursor().1 + 1)
    }

    /// The cursor is placed from the last row, because the pane's rows need not be level with tmux's.
    fn draw_from(&self, first: usize, mut bytes: Vec<u8>) -> Vec<u8> {
        bytes.extend(self.lines[first..].join(&b"\r\n"[..]));
        if self.rows_below_cursor() > 0 {
            let _ = write!(bytes, "\x1b[{}A", self.rows_below_cursor());
        }
        let _ = write!(bytes, "\x1b[m\x0f\x1b[{}G", self.main_cursor().0 + 1);
        if self.alternate.is_some() {
            bytes.extend_from_slice(b"\x1b[?1049h");
        }
        self.draw_alternate_and_modes(&mut bytes);
        bytes
    }

    fn draw_alternate_and_modes(&self, bytes: &mut Vec<u8>) {
        if let Some(lines) = &self.alternate {
            bytes.extend_from_slice(ERASE_SCREEN);
            bytes.extend(lines.join(&b"\r\n"[..]));
            bytes.extend_from_slice(b"\x1b[m\x0f");
        }
        let top = self.number("scroll_region_upper");
        let bottom = self.number("scroll_region_lower");
        let has_origin = self.number("origin_flag") == 1;
        let has_margins = top > 0 || bottom + 1 < self.number("pane_height");
        if self.alternate.is_some() || has_margins || has_origin {
            let row = self.number("cursor_y").saturating_sub(if has_origin { top } else { 0 });
            let _ = write!(bytes, "\x1b[{};{}r\x1b[?6{}", top + 1, bottom + 1, switch(has_origin));
            let _ = write!(bytes, "\x1b[{};{}H", row + 1, self.number("cursor_x") + 1);
        }
        // Switching one kind of mouse tracking off switches all off, so what is on comes last.
        for value in [0, 1] {
            for (_, mode) in PRIVATE_MODES.iter().filter(|(name, _)| self.numbers.get(name) == Some(&value)) {
                let _ = write!(bytes, "\x1b[?{mode}{}", switch(value == 1));
            }
        }
        let keypad = if self.number("keypad_flag") == 1 { '=' } else { '>' };
        let _ = write!(bytes, "\x1b{keypad}\x1b[4{}", switch(self.number("insert_flag") == 1));
        match &self.key_mode[..] {
            b"VT10x" => bytes.extend_from_slice(b"\x1b[>4;0m"),
            b"Ext 1" => bytes.extend_from_slice(b"\x1b[>4;1m"),
            b"Ext 2" => bytes.extend_from_slice(b"\x1b[>4;2m"),
            _ => {}
        }
        if !self.title.is_empty() {
            let _ = write!(bytes, "\x1b]2;{}\x07", self.title);
        }
    }
}

fn switch(is_on: bool) -> char {
    if is_on { 'h' } else { 'l' }
}
