//! Mouse reports, in both directions.

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use crate::terminal::modes::{Modes, MouseEncoding, MouseTracking};

const BUTTONS: [MouseButton; 3] = [MouseButton::Left, MouseButton::Middle, MouseButton::Right];
const NO_BUTTON: u32 = 3;
const MOTION: u32 = 32;
const WHEEL: u32 = 64;
const WHEELS: [MouseEventKind; 4] = [
    MouseEventKind::ScrollUp,
    MouseEventKind::ScrollDown,
    MouseEventKind::ScrollLeft,
    MouseEventKind::ScrollRight,
];
const MODIFIER_BITS: [(u32, KeyModifiers); 3] =
    [(4, KeyModifiers::SHIFT), (8, KeyModifiers::ALT), (16, KeyModifiers::CONTROL)];
/// The oldest encodings add this to every number, to keep it printable.
pub const OFFSET: u32 = 32;

/// `column` and `row` count from one, as on the wire.
pub fn decode_mouse(code: u32, column: u32, row: u32, released: bool) -> Option<MouseEvent> {
    let low_bits = (code & 3) as usize;
    let kind = match (code & !0b1_1111, BUTTONS.get(low_bits).copied()) {
        (0, Some(button)) if released => MouseEventKind::Up(button),
        (0, Some(button)) => MouseEventKind::Down(button),
        (0, None) => MouseEventKind::Up(MouseButton::Left),
        (MOTION, Some(button)) => MouseEventKind::Drag(button),
        (MOTION, None) => MouseEventKind::Moved,
        (WHEEL, _) => WHEELS[low_bits],
        _ => return None,
    };
    let modifiers = MODIFIER_BITS.iter().filter(|(bit, _)| code & bit != 0).map(|entry| entry.1).collect();
    let from_zero = |position: u32| u16::try_from(position.saturating_sub(1)).ok();
    Some(MouseEvent { kind, modifiers, column: from_zero(column)?, row: from_zero(row)? })
}

/// `event` is relative to the pane. The result is empty if the program did not ask for its kind.
pub fn encode_mouse(event: MouseEvent, modes: Modes) -> Vec<u8> {
    let number = |button| BUTTONS.iter().position(|known| *known == button).unwrap_or_default() as u32;
    let wheel_number = |wheel| WHEELS.iter().position(|known| *known == wheel).unwrap_or_default() as u32;
    let is_sgr = modes.mouse_encoding == MouseEncoding::Sgr;
    let (needed, mut code) = match event.kind {
        MouseEventKind::Down(button) => (MouseTracking::Presses, number(button)),
        MouseEventKind::Up(button) if is_sgr => (MouseTracking::Clicks, number(button)),
        MouseEventKind::Up(_) => (MouseTracking::Clicks, NO_BUTTON),
        MouseEventKind::Drag(button) => (MouseTracking::Drags, MOTION + number(button)),
        MouseEventKind::Moved => (MouseTracking::AllMotion, MOTION + NO_BUTTON),
        wheel => (MouseTracking::Clicks, WHEEL + wheel_number(wheel)),
    };
    if modes.mouse_tracking < needed {
        return Vec::new();
    }
    if modes.mouse_tracking > MouseTracking::Presses {
        let held = MODIFIER_BITS.iter().filter(|entry| event.modifiers.contains(entry.1));
        code += held.map(|entry| entry.0).sum::<u32>();
    }
    let column = u32::from(event.column) + 1;
    let row = u32::from(event.row) + 1;
    let offset = [code, column, row].map(|number| number + OFFSET).into_iter();
    match modes.mouse_encoding {
        MouseEncoding::Sgr => {
            let action = if matches!(event.kind, MouseEventKind::Up(_)) { 'm' } else { 'M' };
            format!("\x1b[<{code};{column};{row}{action}").into_bytes()
        }
        MouseEncoding::Decimal => format!("\x1b[{};{column};{row}M", code + OFFSET).into_bytes(),
        MouseEncoding::Utf8 => {
            "\x1b[M".chars().chain(offset.filter_map(char::from_u32)).collect::<String>().into_bytes()
        }
        // A position past 223 does not fit in a byte.
        MouseEncoding::Bytes => {
            let bytes = "\x1b[M".bytes().map(Ok).chain(offset.map(u8::try_from));
            bytes.collect::<Result<_, _>>().unwrap_or_default()
        }
    }
}
