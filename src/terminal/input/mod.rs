//! The user's keys, mouse and pastes: read from the outer terminal, and encoded as each pane asked.

mod decoder;
mod keys;
mod mouse;
mod sequences;
#[cfg(test)]
mod tests;

pub use decoder::{Answer, Decoder, Input, MAX_PASTE_BYTES};
pub use keys::encode_key;
pub use mouse::encode_mouse;

use super::modes::Modes;

pub fn encode_paste(text: &str, modes: Modes) -> Vec<u8> {
    // An ESC or a C1 control could close the bracket early, and Ctrl-C would leave the rest to the shell.
    let is_unsafe = |character: char| character.is_control() && !matches!(character, '\t' | '\n' | '\r');
    let text = text.replace(is_unsafe, "");
    if modes.bracketed_paste {
        format!("\x1b[200~{text}\x1b[201~").into_bytes()
    } else {
        text.replace("\r\n", "\r").replace('\n', "\r").into_bytes()
    }
}

pub fn encode_focus(focused: bool, modes: Modes) -> Vec<u8> {
    match (modes.focus_events, focused) {
        (false, _) => Vec::new(),
        (true, true) => b"\x1b[I".to_vec(),
        (true, false) => b"\x1b[O".to_vec(),
    }
}
