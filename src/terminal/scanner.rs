//! Cuts a byte stream into whole characters and whole sequences, wherever the reads fell.

use super::csi::Csi;

/// Room for a clipboard write of 768 KiB. Longer OSC and DCS strings are dropped.
const MAX_STRING_BYTES: usize = 1 << 20;
const KEPT_STRING_CAPACITY: usize = 4096;

pub const BEL: u8 = 0x07;
pub const ESC: u8 = 0x1b;
const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;
const DEL: u8 = 0x7f;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// A run of printable ASCII, never empty.
    Ascii(&'a [u8]),
    /// Any other character. Invalid UTF-8 arrives as U+FFFD.
    Char(char),
    Control(u8),
    Escape {
        intermediate: Option<u8>,
        action: u8,
    },
    Csi(&'a Csi),
    Osc {
        body: &'a [u8],
        ended_by_bell: bool,
    },
    Dcs(&'a [u8]),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Ground,
    Utf8,
    Escape(Option<u8>),
    Csi,
    String(StringKind),
}

#[derive(Clone, Copy, PartialEq)]
enum StringKind {
    Osc,
    OversizedOsc,
    Dcs,
    Ignored,
}

#[derive(Default)]
pub struct Scanner {
    state: State,
    csi: Csi,
    /// The unfinished character or string.
    held: Vec<u8>,
}

impl Scanner {
    /// Takes the next token off `input`. `None` means that all of it was consumed.
    #[inline(always)]
    pub fn next<'token, 'input: 'token>(&'token mut self, input: &mut &'input [u8]) -> Option<Token<'token>> {
        loop {
            let (&byte, rest) = input.split_first()?;
            match (self.state, byte) {
                (State::Ground, b' '..=b'~') => {
                    let (run, rest) = input.split_at(printable_prefix(input));
                    *input = rest;
                    return Some(Token::Ascii(run));
                }
                (State::Ground, 0x80..) => match whole_character(input) {
                    Some(character) => {
                        *input = &input[character.len_utf8()..];
                        return Some(Token::Char(character));
                    }
                    None => self.start_holding(State::Utf8),
                },
                (State::Ground, ESC) if let [b'[', parameters @ ..] = rest => {
                    self.csi = Csi::default();
                    self.state = State::Csi;
                    *input = self.csi.push_numbers(parameters);
                }
                (State::Utf8, _) => {
                    if let Some(character) = self.continue_character(input) {
                        return Some(Token::Char(character));
                    }
                }
                (State::String(kind), _) => match (kind, self.continue_string(kind, input)) {
                    (StringKind::Osc, Some(end @ (BEL | ESC))) => {
                        return Some(Token::Osc { body: &self.held, ended_by_bell: end == BEL });
                    }
                    (StringKind::Dcs, Some(ESC)) => return Some(Token::Dcs(&self.held)),
                    _ => {}
                },
                // Text cannot be part of a sequence, so the sequence was cut short.
                (_, 0x80..) => self.state = State::Ground,
                (state, _) => {
                    *input = rest;
                    match (state, byte) {
                        (_, ESC) => self.state = State::Escape(None),
                        (_, CAN | SUB) => self.state = State::Ground,
                        (_, DEL) => {}
                        (_, ..b' ') => return Some(Token::Control(byte)),
                        (State::Escape(intermediate), _) => {
                            if self.continue_escape(intermediate, byte) {
                                return Some(Token::Escape { intermediate, action: byte });
                            }
                        }
                        (_, ..b'@') => self.csi.push(byte),
                        _ => {
                            self.state = State::Ground;
                            if self.csi.finish(byte) {
                                return Some(Token::Csi(&self.csi));
                            }
                        }
                    }
                }
            }
        }
    }

    fn start_holding(&mut self, state: State) {
        self.held.clear();
        self.held.shrink_to(KEPT_STRING_CAPACITY);
        self.state = state;
    }

    fn continue_character(&mut self, input: &mut &[u8]) -> Option<char> {
        self.held.push(input[0]);
        let (character, consumed) = match str::from_utf8(&self.held) {
            Ok(text) => (text.chars().next(), true),
            Err(error) if error.error_len().is_none() => (None, true),
            // The byte that broke a character may well begin the next one.
            Err(_) => (Some(char::REPLACEMENT_CHARACTER), self.held.len() == 1),
        };
        *input = &input[usize::from(consumed)..];
        if character.is_some() {
            self.state = State::Ground;
        }
        character
    }

    /// Returns whether `byte` completed a plain escape sequence.
    fn continue_escape(&mut self, intermediate: Option<u8>, byte: u8) -> bool {
        match (intermediate, byte) {
            (None, ..b'0') => self.state = State::Escape(Some(byte)),
            // No sequence that we know has two intermediates, and none has this one.
            (Some(_), ..b'0') => self.state = State::Escape(Some(DEL)),
            (None, b'[') => {
                self.csi = Csi::default();
                self.state = State::Csi;
            }
            (None, b']') => self.start_holding(State::String(StringKind::Osc)),
            (None, b'P') => self.start_holding(State::String(StringKind::Dcs)),
            (None, b'X' | b'^' | b'_') => self.state = State::String(StringKind::Ignored),
            _ => self.state = State::Ground,
        }
        self.state == State::Ground
    }

    /// Returns the byte that ended the string, if `input` held one.
    fn continue_string(&mut self, kind: StringKind, input: &mut &[u8]) -> Option<u8> {
        let is_osc = matches!(kind, StringKind::Osc | StringKind::OversizedOsc);
        let is_end = |&byte: &u8| matches!(byte, ESC | CAN | SUB) || (is_osc && byte == BEL);
        let (body, rest) = input.split_at(input.iter().position(is_end).unwrap_or(input.len()));
        *input = rest;
        if matches!(kind, StringKind::Osc | StringKind::Dcs) {
            if self.held.len() + body.len() > MAX_STRING_BYTES {
                let dropped = if is_osc { StringKind::OversizedOsc } else { StringKind::Ignored };
                self.start_holding(State::String(dropped));
                return None;
            }
            self.held.extend_from_slice(body);
        }
        let end = *input.split_off_first()?;
        self.state = if end == ESC { State::Escape(None) } else { State::Ground };
        Some(end)
    }
}

/// Tests eight bytes at a time, since most of a flood is such text.
#[inline(always)]
fn printable_prefix(bytes: &[u8]) -> usize {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    let mut length = 0;
    while let Some(word) = bytes[length..].first_chunk().copied().map(u64::from_le_bytes) {
        // A byte gets its top bit from being below the space, or DEL, or beyond. Only such a byte affects the next.
        let unprintable = (word.wrapping_sub(each(b' ')) | word.wrapping_add(each(1)) | word) & each(0x80);
        if unprintable != 0 {
            return length + unprintable.trailing_zeros() as usize / 8;
        }
        length += 8;
    }
    length + bytes[length..].iter().take_while(|byte| (b' '..DEL).contains(byte)).count()
}

#[inline]
fn whole_character(bytes: &[u8]) -> Option<char> {
    let length = bytes.first()?.leading_ones() as usize;
    str::from_utf8(bytes.get(..length)?).ok()?.chars().next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_of_text_ends_at_the_first_byte_that_is_not_printable() {
        for (byte, place) in (0..=u8::MAX).flat_map(|byte| (0..20).map(move |place| (byte, place))) {
            for printable in [b' ', b'~'] {
                let mut bytes = [printable; 20];
                bytes[place] = byte;
                assert_eq!(printable_prefix(&bytes), if (b' '..DEL).contains(&byte) { 20 } else { place });
            }
        }
    }
}
