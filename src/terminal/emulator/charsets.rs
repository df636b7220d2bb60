//! The line-drawing character set, which curses programs select instead of sending UTF-8.

/// What `` ` `` to `~` draw in the DEC special graphics set.
const GRAPHICS: [char; 31] = [
    '◆', '▒', '␉', '␌', '␍', '␊', '°', '±', '␤', '␋', '┘', '┐', '┌', '└', '┼', '⎺', '⎻', '─', '⎼', '⎽', '├',
    '┤', '┴', '┬', '│', '≤', '≥', 'π', '≠', '£', '·',
];

#[derive(Clone, Copy, Default)]
pub struct Charsets {
    /// Which of G0 to G3 hold the graphics set.
    graphics: [bool; 4],
    active: usize,
}

impl Charsets {
    pub fn designate(&mut self, slot: u8, set: u8) {
        self.graphics[usize::from(slot)] = set == b'0';
    }

    pub fn shift(&mut self, slot: usize) {
        self.active = slot;
    }

    pub fn is_ascii(&self) -> bool {
        !self.graphics[self.active]
    }

    pub fn translate(&self, character: char) -> char {
        match character {
            '`'..='~' if !self.is_ascii() => GRAPHICS[character as usize - '`' as usize],
            _ => character,
        }
    }
}
