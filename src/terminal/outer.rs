//! What sandbar says to the terminal that it runs in.

use super::appearance::THEME_COLORS;

/// Saves the title. Then the alternate screen, no wrapping, bracketed paste, focus and theme events, and both key protocols.
pub const ENTER: &str = "\x1b[22;2t\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1004h\x1b[?2031h\x1b[>5u\x1b[>4;2m";
pub const LEAVE: &str = "\x1b[<u\x1b[23;2t\x1b[?1049l";
/// Every mode that sandbar, or a program passed straight through, may have left on.
pub const RESET_MODES: &str = concat!(
    "\x1b[?2026l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[?2031l\x1b[>4m",
    "\x1b[?1l\x1b>\x1b[?7h\x1b[m\x1b]8;;\x1b\\\x1b[0 q\x1b[?25h",
);

/// Its colours, cell size and kitty flags, and then a question that every terminal answers.
pub fn questions() -> String {
    let palette: String = (0..THEME_COLORS).map(|index| format!("\x1b]4;{index};?\x1b\\")).collect();
    format!("\x1b]10;?\x1b\\\x1b]11;?\x1b\\{palette}\x1b[16t\x1b[?u\x1b[c")
}
