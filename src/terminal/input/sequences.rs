//! The numbers and letters that stand for keys, shared by the decoder and the encoder.

use crossterm::event::{KeyCode, KeyModifiers};

/// Keys sent as `CSI letter` or `SS3 letter`.
pub const LETTER_KEYS: [(u8, KeyCode); 11] = [
    (b'A', KeyCode::Up),
    (b'B', KeyCode::Down),
    (b'C', KeyCode::Right),
    (b'D', KeyCode::Left),
    (b'E', KeyCode::KeypadBegin),
    (b'F', KeyCode::End),
    (b'H', KeyCode::Home),
    (b'P', KeyCode::F(1)),
    (b'Q', KeyCode::F(2)),
    (b'R', KeyCode::F(3)),
    (b'S', KeyCode::F(4)),
];

/// Keys sent as `CSI number ~`.
pub const TILDE_KEYS: [(u16, KeyCode); 28] = [
    (1, KeyCode::Home),
    (2, KeyCode::Insert),
    (3, KeyCode::Delete),
    (4, KeyCode::End),
    (5, KeyCode::PageUp),
    (6, KeyCode::PageDown),
    (7, KeyCode::Home),
    (8, KeyCode::End),
    (11, KeyCode::F(1)),
    (12, KeyCode::F(2)),
    (13, KeyCode::F(3)),
    (14, KeyCode::F(4)),
    (15, KeyCode::F(5)),
    (17, KeyCode::F(6)),
    (18, KeyCode::F(7)),
    (19, KeyCode::F(8)),
    (20, KeyCode::F(9)),
    (21, KeyCode::F(10)),
    (23, KeyCode::F(11)),
    (24, KeyCode::F(12)),
    (25, KeyCode::F(13)),
    (26, KeyCode::F(14)),
    (28, KeyCode::F(15)),
    (29, KeyCode::F(16)),
    (31, KeyCode::F(17)),
    (32, KeyCode::F(18)),
    (33, KeyCode::F(19)),
    (34, KeyCode::F(20)),
];

/// Keys that are one control character.
pub const CONTROL_KEYS: [(u8, KeyCode); 4] =
    [(b'\t', KeyCode::Tab), (b'\r', KeyCode::Enter), (0x1b, KeyCode::Esc), (0x7f, KeyCode::Backspace)];

/// The kitty protocol's number for F13. F14 to F35 follow.
pub const KITTY_F13: u32 = 57376;

const MODIFIER_BITS: [(u32, KeyModifiers); 4] =
    [(1, KeyModifiers::SHIFT), (2, KeyModifiers::ALT), (4, KeyModifiers::CONTROL), (8, KeyModifiers::SUPER)];

pub fn key_of<N: PartialEq>(table: &[(N, KeyCode)], number: N) -> Option<KeyCode> {
    table.iter().find(|entry| entry.0 == number).map(|entry| entry.1)
}

pub fn number_of<N: Copy>(table: &[(N, KeyCode)], code: KeyCode) -> Option<N> {
    table.iter().find(|entry| entry.1 == code).map(|entry| entry.0)
}

/// Caps Lock and Num Lock are dropped.
pub fn modifiers_of(parameter: u32) -> KeyModifiers {
    let bits = parameter.saturating_sub(1);
    MODIFIER_BITS.iter().filter(|(bit, _)| bits & bit != 0).map(|entry| entry.1).collect()
}

pub fn parameter_of(modifiers: KeyModifiers) -> u32 {
    1 + MODIFIER_BITS.iter().filter(|entry| modifiers.contains(entry.1)).map(|entry| entry.0).sum::<u32>()
}
