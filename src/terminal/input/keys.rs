//! A key as bytes, in the richest encoding that the pane's program asked for.

use crossterm::event::{KeyCode, KeyModifiers};

use super::sequences::{CONTROL_KEYS, KITTY_F13, LETTER_KEYS, TILDE_KEYS, number_of, parameter_of};
use crate::model::Key;
use crate::terminal::modes::{Modes, kitty};

pub fn encode_key(key: Key, modes: Modes) -> Vec<u8> {
    let uses_kitty = modes.kitty_flags & (kitty::DISAMBIGUATE | kitty::ALL_KEYS) != 0;
    let encoded = match key.code.as_char().or_else(|| number_of(&CONTROL_KEYS, key.code).map(char::from)) {
        None => functional(key, modes, uses_kitty),
        Some(character) if uses_kitty => with_kitty(key, character, modes.kitty_flags),
        Some(character) if is_modified_other_key(key, modes.modify_other_keys) => {
            let key = with_shift_explicit(key);
            let typed = key.with_shift_applied().code.as_char().unwrap_or(character);
            format!("\x1b[27;{};{}~", parameter_of(key.modifiers), u32::from(typed))
        }
        Some(character) => legacy(key, character),
    };
    encoded.into_bytes()
}

/// Arrows, function keys and the like.
fn functional(key: Key, modes: Modes, uses_kitty: bool) -> String {
    let parameter = parameter_of(key.modifiers);
    let suffix = if parameter > 1 { format!(";{parameter}") } else { String::new() };
    // The kitty protocol avoids `CSI R`, which is also a cursor report.
    let letter = number_of(&LETTER_KEYS, key.code).filter(|&letter| !(uses_kitty && letter == b'R'));
    let uses_ss3 = !uses_kitty && (modes.application_cursor || matches!(key.code, KeyCode::F(_)));
    match (key.code, letter.map(char::from)) {
        (KeyCode::F(number @ 13..), _) if uses_kitty => {
            format!("\x1b[{}{suffix}u", KITTY_F13 + u32::from(number - 13))
        }
        (_, Some(letter)) if parameter > 1 => format!("\x1b[1{suffix}{letter}"),
        (_, Some(letter)) if uses_ss3 => format!("\x1bO{letter}"),
        (_, Some(letter)) => format!("\x1b[{letter}"),
        (code, None) => {
            number_of(&TILDE_KEYS, code).map(|number| format!("\x1b[{number}{suffix}~")).unwrap_or_default()
        }
    }
}

fn with_kitty(key: Key, character: char, flags: u8) -> String {
    let is_bare_control = key.modifiers.is_empty() && key.code != KeyCode::Esc;
    if flags & kitty::ALL_KEYS == 0 && (key.text().is_some() || is_bare_control) {
        return legacy(key, character);
    }
    let key = with_shift_explicit(key);
    let mut encoded = format!("\x1b[{}", u32::from(key.code.as_char().unwrap_or(character)));
    if let Some(shifted) = key.shifted.filter(|_| flags & kitty::ALTERNATE_KEYS != 0) {
        encoded += &format!(":{}", u32::from(shifted));
    }
    let number = parameter_of(key.modifiers);
    let parameter = if number > 1 { number.to_string() } else { String::new() };
    match key.text().filter(|_| flags & kitty::TEXT != 0) {
        Some(text) => format!("{encoded};{parameter};{}u", u32::from(text)),
        None if parameter.is_empty() => format!("{encoded}u"),
        None => format!("{encoded};{parameter}u"),
    }
}

/// A capital letter as its key and Shift.
fn with_shift_explicit(key: Key) -> Key {
    match key.code {
        KeyCode::Char(capital) if capital.is_uppercase() => Key {
            code: KeyCode::Char(capital.to_lowercase().next().unwrap_or(capital)),
            modifiers: key.modifiers | KeyModifiers::SHIFT,
            shifted: Some(capital),
        },
        _ => key,
    }
}

/// Level 1 leaves alone the combinations that have a well-known encoding; level 2 only text and Shift-Tab.
fn is_modified_other_key(key: Key, level: u8) -> bool {
    let is_back_tab = key.code == KeyCode::Tab && key.modifiers == KeyModifiers::SHIFT;
    let has_control = key.modifiers.contains(KeyModifiers::CONTROL);
    let is_well_known = match key.code {
        _ if key.modifiers == KeyModifiers::ALT => true,
        KeyCode::Char(character) => !has_control || control(character).is_some(),
        code => code == KeyCode::Backspace,
    };
    let is_modified = !key.modifiers.is_empty() && key.text().is_none() && !is_back_tab;
    is_modified && (level == 2 || (level == 1 && !is_well_known))
}

fn legacy(key: Key, character: char) -> String {
    let has = |modifier| key.modifiers.contains(modifier);
    let typed = key.with_shift_applied().code.as_char().unwrap_or(character);
    let with_control = control(typed).unwrap_or(typed);
    let escape = if has(KeyModifiers::ALT) { "\x1b" } else { "" };
    match key.code {
        // It has no encoding, and typing the bare letter for a missed shortcut would be worse than nothing.
        KeyCode::Char(_) if has(KeyModifiers::SUPER) => String::new(),
        KeyCode::Tab if has(KeyModifiers::SHIFT) => format!("{escape}\x1b[Z"),
        KeyCode::Backspace if has(KeyModifiers::CONTROL) => format!("{escape}\x08"),
        KeyCode::Char(_) if has(KeyModifiers::CONTROL) => format!("{escape}{with_control}"),
        _ => format!("{escape}{typed}"),
    }
}

/// What a character becomes with Ctrl held.
fn control(character: char) -> Option<char> {
    let byte = match character {
        '@'..='~' => character as u8 & 0x1f,
        ' ' | '2' => 0,
        '3'..='7' => character as u8 - b'3' + 0x1b,
        '/' | '-' => 0x1f,
        '8' | '?' => 0x7f,
        _ => return None,
    };
    Some(byte.into())
}
