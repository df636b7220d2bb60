//! Reads the outer terminal's bytes.
//!
//! crossterm's reader is not used because it drops modifyOtherKeys, the only way that Shift-Enter gets
//! through tmux and xterm, and because it turns the answer to a colour query into typed keys.

use crossterm::event::{KeyCode, KeyModifiers, MouseEvent};

use super::mouse::{OFFSET, decode_mouse};
use super::sequences::{CONTROL_KEYS, KITTY_F13, LETTER_KEYS, TILDE_KEYS, key_of, modifiers_of};
use crate::model::Key;
use crate::terminal::appearance::{Rgb, parse_color};
use crate::terminal::modes::kitty;
use crate::terminal::scanner::{BEL, ESC};

pub const MAX_PASTE_BYTES: usize = 16 << 20;
const MAX_SEQUENCE_BYTES: usize = 256;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

/// The kitty protocol numbers the keypad from here: first these characters, then [`KEYPAD_KEYS`].
const KITTY_KEYPAD: u32 = 57399;
const KEYPAD_CHARACTERS: &[u8] = b"0123456789./*-+\r=,";
const KEYPAD_KEYS: [KeyCode; 11] = {
    use KeyCode::*;
    [Left, Right, Up, Down, PageUp, PageDown, Home, End, Insert, Delete, KeypadBegin]
};

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Key(Key),
    Mouse(MouseEvent),
    Paste(String),
    /// A paste past [`MAX_PASTE_BYTES`], of which nothing is kept.
    OversizedPaste,
    Focus(bool),
    Answer(Answer),
}

/// What the terminal says about itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Foreground(Rgb),
    Background(Rgb),
    Indexed(usize, Rgb),
    /// Height and width.
    CellPixels([u16; 2]),
    /// Whether the kitty protocol is on, under which the Esc key never arrives as a lone ESC.
    EncodesEscape(bool),
    ThemeChanged,
    /// Every terminal answers this query, so it marks the end of the answers to those before it.
    DeviceAttributes,
}

/// How many bytes were used, and what they meant if we know. `None` asks for more bytes.
type Parsed = Option<(usize, Option<Input>)>;

#[derive(Default)]
pub struct Decoder {
    pending: Vec<u8>,
    paste: Option<Paste>,
    /// What was last taken for a key because nothing followed it in time.
    decided: Vec<u8>,
}

#[derive(Default)]
struct Paste {
    bytes: Vec<u8>,
    is_oversized: bool,
}

impl Decoder {
    pub fn decode(&mut self, bytes: &[u8]) -> Vec<Input> {
        let decided = std::mem::take(&mut self.decided);
        let mut buffer =
            if is_late_rest(&decided, bytes) { decided } else { std::mem::take(&mut self.pending) };
        buffer.extend_from_slice(bytes);
        let mut rest = &buffer[..];
        let mut inputs = Vec::new();
        loop {
            if let Some(after) = rest.strip_prefix(PASTE_START).filter(|_| self.paste.is_none()) {
                rest = after;
                self.paste = Some(Paste::default());
            }
            let parsed = if self.paste.is_some() { self.continue_paste(rest) } else { parse(rest) };
            let Some((length, input)) = parsed else { break };
            rest = &rest[length..];
            inputs.extend(input);
        }
        self.pending = rest.to_vec();
        inputs
    }

    /// Whether the last bytes could be a key by themselves, such as Esc, or the start of a sequence.
    pub fn is_undecided(&self) -> bool {
        self.paste.is_none() && matches!(self.pending[..], [ESC] | [ESC, ..0x80])
    }

    pub fn has_only_escape(&self) -> bool {
        self.pending == [ESC]
    }

    /// No more bytes came, so it was a key.
    pub fn decide(&mut self) -> Option<Input> {
        self.decided = std::mem::take(&mut self.pending);
        match self.decided[..] {
            [ESC] => Some(Input::Key(Key::plain(KeyCode::Esc))),
            [ESC, byte] => Some(with_alt(Input::Key(byte_key(byte)))),
            _ => None,
        }
    }

    fn continue_paste(&mut self, bytes: &[u8]) -> Parsed {
        let end = memchr::memmem::find(bytes, PASTE_END);
        // The end marker may be cut in two, so its length is held back.
        let length = end.unwrap_or(bytes.len().saturating_sub(PASTE_END.len()));
        let paste = self.paste.as_mut()?;
        paste.is_oversized |= paste.bytes.len() + length > MAX_PASTE_BYTES;
        if !paste.is_oversized {
            paste.bytes.extend_from_slice(&bytes[..length]);
        }
        if end.is_none() {
            return (length > 0).then_some((length, None));
        }
        let input = match self.paste.take()? {
            Paste { is_oversized: true, .. } => Input::OversizedPaste,
            Paste { bytes, .. } => Input::Paste(String::from_utf8_lossy(&bytes).into_owned()),
        };
        Some((length + PASTE_END.len(), Some(input)))
    }
}

/// Whether `bytes` finish a sequence whose start was taken for a key. Nobody types so many keys at one instant.
fn is_late_rest(start: &[u8], bytes: &[u8]) -> bool {
    if start.is_empty() {
        return false;
    }
    let whole = [start, bytes].concat();
    let is_known = matches!(parse(&whole), Some((3.., Some(_)))) && bytes.len() > 1;
    let report_starts = [PASTE_START, b"\x1b[<", b"\x1b[?", b"\x1b]4;", b"\x1b]10;", b"\x1b]11;"];
    matches!(whole[1..], [b'[' | b']', ..])
        && (is_known || report_starts.iter().any(|it| whole.starts_with(it)))
}

fn parse(bytes: &[u8]) -> Parsed {
    let key = |length, key| Some((length, Some(Input::Key(key))));
    match *bytes {
        [] | [ESC] | [ESC, b'[' | b'O' | b']' | ESC] | [ESC, b'[', b'['] => None,
        [ESC, b'[', b'M', ref report @ ..] => {
            let [code, column, row] =
                report.first_chunk()?.map(|byte| u32::from(byte).saturating_sub(OFFSET));
            Some((6, decode_mouse(code, column, row, false).map(Input::Mouse)))
        }
        // The Linux console's F1 to F5.
        [ESC, b'[', b'[', letter @ b'A'..=b'E', ..] => key(4, Key::plain(KeyCode::F(letter - b'A' + 1))),
        [ESC, b'[', ..] => parse_csi(bytes),
        [ESC, b'O', letter, ..] if let Some(code) = key_of(&LETTER_KEYS, letter) => key(3, Key::plain(code)),
        [ESC, b']', b'1' | b'4', ..] => parse_osc(bytes),
        // Esc, directly followed by another sequence.
        [ESC, ESC, ..] => key(1, Key::plain(KeyCode::Esc)),
        [ESC, ref rest @ ..] => parse(rest).map(|(length, input)| (length + 1, input.map(with_alt))),
        [byte @ ..0x80, ..] => key(1, byte_key(byte)),
        _ => {
            let start = &bytes[..bytes.len().min(4)];
            match (start.utf8_chunks().next()?.valid().chars().next(), str::from_utf8(start)) {
                (Some(character), _) => key(character.len_utf8(), Key::plain(KeyCode::Char(character))),
                (None, result) => Some((result.err()?.error_len()?, None)),
            }
        }
    }
}

fn with_alt(input: Input) -> Input {
    match input {
        Input::Key(key) => Input::Key(Key::new(key.code, key.modifiers | KeyModifiers::ALT)),
        other => other,
    }
}

fn byte_key(byte: u8) -> Key {
    let control = |byte: u8| Key::new(KeyCode::Char(byte.into()), KeyModifiers::CONTROL);
    match (key_of(&CONTROL_KEYS, byte), byte) {
        (Some(code), _) => Key::plain(code),
        (None, 0) => control(b' '),
        (None, 1..=26) => control(byte + b'a' - 1),
        (None, ..b' ') => control(byte + b'@'),
        (None, _) => Key::plain(KeyCode::Char(byte.into())),
    }
}

fn parse_csi(bytes: &[u8]) -> Parsed {
    let Some(length) = bytes[2..].iter().position(|byte| !(b' '..b'@').contains(byte)) else {
        return (bytes.len() > MAX_SEQUENCE_BYTES).then_some((bytes.len(), None));
    };
    let body = str::from_utf8(&bytes[2..2 + length]).unwrap_or_default();
    let action = bytes[2 + length];
    if !(b'@'..=b'~').contains(&action) {
        let alt_bracket = (length == 0).then(|| with_alt(Input::Key(byte_key(b'['))));
        return Some((2 + length, alt_bracket));
    }
    Some((3 + length, interpret_csi(body, action)))
}

fn interpret_csi(body: &str, action: u8) -> Option<Input> {
    let part = |parameter: usize, part: usize| -> Option<u32> {
        body.trim_start_matches(['<', '?']).split(';').nth(parameter)?.split(':').nth(part)?.parse().ok()
    };
    let modifiers = modifiers_of(part(1, 0).unwrap_or(1));
    let is_release = part(1, 1) == Some(3);
    let key = match (body.bytes().next(), action) {
        (Some(b'<'), b'M' | b'm') => {
            return decode_mouse(part(0, 0)?, part(1, 0)?, part(2, 0)?, action == b'm').map(Input::Mouse);
        }
        (Some(b'?'), b'c') => return Some(Input::Answer(Answer::DeviceAttributes)),
        (Some(b'?'), b'n') if part(0, 0) == Some(997) => return Some(Input::Answer(Answer::ThemeChanged)),
        (Some(b'?'), b'u') => {
            let is_on = part(0, 0)? & u32::from(kitty::DISAMBIGUATE) != 0;
            return Some(Input::Answer(Answer::EncodesEscape(is_on)));
        }
        (_, b't') if part(0, 0) == Some(6) => {
            let pixels = [part(1, 0)?.try_into().ok()?, part(2, 0)?.try_into().ok()?];
            return Some(Input::Answer(Answer::CellPixels(pixels)));
        }
        (None, b'I' | b'O') => return Some(Input::Focus(action == b'I')),
        (Some(b'<'..=b'?'), _) => return None,
        _ if is_release => return None,
        (_, b'Z') => Key::new(KeyCode::Tab, modifiers | KeyModifiers::SHIFT),
        (_, b'u') => {
            // Ctrl-C is Ctrl-C on a Cyrillic layout too.
            let is_foreign_shortcut = modifiers.contains(KeyModifiers::CONTROL) && part(0, 0)? > 0x7f;
            let shifted = part(0, 1).and_then(char::from_u32);
            match part(0, 2).filter(|_| is_foreign_shortcut) {
                Some(base) => Key::new(numbered_key(base)?, modifiers),
                None => Key { code: numbered_key(part(0, 0)?)?, modifiers, shifted },
            }
        }
        (_, b'~') if part(0, 0) == Some(27) => Key::new(numbered_key(part(2, 0)?)?, modifiers),
        (_, b'~') => Key::new(key_of(&TILDE_KEYS, part(0, 0)?.try_into().ok()?)?, modifiers),
        _ => Key::new(key_of(&LETTER_KEYS, action)?, modifiers),
    };
    Some(Input::Key(if key.modifiers.contains(KeyModifiers::CONTROL) { key.on_us_layout() } else { key }))
}

fn numbered_key(number: u32) -> Option<KeyCode> {
    let keypad = number.checked_sub(KITTY_KEYPAD).map(|index| index as usize);
    match number {
        8 => Some(KeyCode::Backspace),
        ..0x80 => key_of(&CONTROL_KEYS, number as u8).or(Some(KeyCode::Char(char::from(number as u8)))),
        KITTY_F13..KITTY_KEYPAD => Some(KeyCode::F((number - KITTY_F13) as u8 + 13)),
        // The rest of the private use area is media, lock and modifier keys.
        0xe000..0xf900 => match KEYPAD_CHARACTERS.get(keypad?) {
            Some(&byte) => numbered_key(byte.into()),
            None => KEYPAD_KEYS.get(keypad? - KEYPAD_CHARACTERS.len()).copied(),
        },
        _ => char::from_u32(number).map(KeyCode::Char),
    }
}

/// `OSC 10`, `11` or `4 ; INDEX`, and a colour.
fn parse_osc(bytes: &[u8]) -> Parsed {
    let Some(end) = bytes[2..].iter().position(u8::is_ascii_control).map(|length| length + 2) else {
        return (bytes.len() > MAX_SEQUENCE_BYTES).then_some((bytes.len(), None));
    };
    let length = match bytes[end..] {
        [ESC] => return None,
        [ESC, b'\\', ..] => end + 2,
        [BEL, ..] => end + 1,
        _ => end,
    };
    let answer = str::from_utf8(&bytes[2..end]).ok().and_then(|body| {
        let (command, color) = body.rsplit_once(';')?;
        let color = parse_color(color)?;
        match command {
            "10" => Some(Answer::Foreground(color)),
            "11" => Some(Answer::Background(color)),
            _ => Some(Answer::Indexed(command.strip_prefix("4;")?.parse().ok()?, color)),
        }
    });
    Some((length, answer.map(Input::Answer)))
}
