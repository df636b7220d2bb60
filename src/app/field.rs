//! Editing a one-line text field.

use crossterm::event::{KeyCode, KeyModifiers};
use tui_input::{Input, InputRequest};

use crate::model::{Key, clean};

/// A paste into a field is cut here.
const MAX_FIELD_CHARACTERS: usize = 4096;

/// Applies readline's keys to a field.
pub fn edit(input: &mut Input, key: Key) {
    use InputRequest::*;
    let request = match (key.modifiers, key.code) {
        _ if let Some(character) = key.text() => InsertChar(character),
        (KeyModifiers::NONE, KeyCode::Backspace) | (KeyModifiers::CONTROL, KeyCode::Char('h')) => {
            DeletePrevChar
        }
        (KeyModifiers::NONE, KeyCode::Delete) | (KeyModifiers::CONTROL, KeyCode::Char('d')) => DeleteNextChar,
        (KeyModifiers::NONE, KeyCode::Left) | (KeyModifiers::CONTROL, KeyCode::Char('b')) => GoToPrevChar,
        (KeyModifiers::NONE, KeyCode::Right) | (KeyModifiers::CONTROL, KeyCode::Char('f')) => GoToNextChar,
        (_, KeyCode::Left) | (KeyModifiers::ALT, KeyCode::Char('b')) => GoToPrevWord,
        (_, KeyCode::Right) | (KeyModifiers::ALT, KeyCode::Char('f')) => GoToNextWord,
        (_, KeyCode::Home) | (KeyModifiers::CONTROL, KeyCode::Char('a')) => GoToStart,
        (_, KeyCode::End) | (KeyModifiers::CONTROL, KeyCode::Char('e')) => GoToEnd,
        (_, KeyCode::Backspace) | (KeyModifiers::CONTROL, KeyCode::Char('w')) => DeletePrevWord,
        (KeyModifiers::CONTROL, KeyCode::Char('u')) => DeleteFromStart,
        (KeyModifiers::CONTROL, KeyCode::Char('k')) => DeleteTillEnd,
        _ => return,
    };
    input.handle(request);
}

pub fn paste(input: &mut Input, text: &str) {
    for character in clean(text.trim()).chars().take(MAX_FIELD_CHARACTERS) {
        input.handle(InputRequest::InsertChar(character));
    }
}

/// Keeps line breaks and tabs, and cuts nothing off.
pub fn paste_whole(input: &mut Input, text: &str) {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let pasted = text.chars().filter(|it| !it.is_control() || matches!(it, '\n' | '\t'));
    let before: String = input.value().chars().take(input.cursor()).chain(pasted).collect();
    let after: String = input.value().chars().skip(input.cursor()).collect();
    let cursor = before.chars().count();
    *input = Input::new(before + &after).with_cursor(cursor);
}
