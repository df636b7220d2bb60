//! A key press, and its name in the config and in hints.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyModifiers};

use super::did_you_mean;
use super::layouts::us_character;

const MODIFIERS: [(&str, KeyModifiers); 4] = [
    ("ctrl", KeyModifiers::CONTROL),
    ("alt", KeyModifiers::ALT),
    ("shift", KeyModifiers::SHIFT),
    ("super", KeyModifiers::SUPER),
];

const NAMED: [(&str, KeyCode); 17] = [
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
    ("escape", KeyCode::Esc),
    ("return", KeyCode::Enter),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub code: KeyCode,
    pub modifiers: KeyModifiers,
    /// What a character key types with Shift held, where the outer terminal said so.
    pub shifted: Option<char>,
}

impl Key {
    pub const fn new(code: KeyCode, modifiers: KeyModifiers) -> Self {
        Self { code, modifiers, shifted: None }
    }

    pub const fn plain(code: KeyCode) -> Self {
        Self::new(code, KeyModifiers::NONE)
    }

    /// With Shift folded into the character, as a terminal without a key protocol would report it.
    pub fn with_shift_applied(self) -> Self {
        match self.code {
            KeyCode::Char(base) if self.modifiers.contains(KeyModifiers::SHIFT) => {
                let typed = self.shifted.or_else(|| base.to_uppercase().next()).unwrap_or(base);
                Self::new(KeyCode::Char(typed), self.modifiers - KeyModifiers::SHIFT)
            }
            code => Self::new(code, self.modifiers),
        }
    }

    /// One form for all the ways in which terminals report a key, so that a binding works in each.
    pub fn canonical(self) -> Self {
        let key = self.with_shift_applied();
        let has_control = key.modifiers.contains(KeyModifiers::CONTROL);
        let Some(character) = key.code.as_char().filter(|_| has_control) else { return key };
        let without_control = |code| Self::new(code, key.modifiers - KeyModifiers::CONTROL);
        let with_control = |character| Self::new(KeyCode::Char(character), key.modifiers);
        match character {
            'i' => without_control(KeyCode::Tab),
            'm' => without_control(KeyCode::Enter),
            '[' | '3' => without_control(KeyCode::Esc),
            '@' | '2' => with_control(' '),
            '4' => with_control('\\'),
            '5' => with_control(']'),
            '6' => with_control('^'),
            '7' | '/' => with_control('_'),
            _ => key,
        }
    }

    /// The key in the same place, for a letter of another script.
    pub fn on_us_layout(self) -> Self {
        let character = self.code.as_char().filter(|it| !it.is_ascii()).and_then(us_character);
        character.map_or(self, |character| Self::new(KeyCode::Char(character), self.modifiers))
    }

    /// The character that it types, if it is no shortcut.
    pub fn text(self) -> Option<char> {
        let key = self.with_shift_applied();
        key.code.as_char().filter(|_| key.modifiers.is_empty())
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut rest = text.trim();
        let mut modifiers = KeyModifiers::NONE;
        while let Some((word, after)) = rest.split_once(['-', '+']).filter(|(word, _)| !word.is_empty()) {
            let word = word.trim().to_lowercase();
            let Some(&(_, modifier)) = MODIFIERS.iter().find(|(name, _)| *name == word) else {
                let advice = did_you_mean(&word, MODIFIERS.map(|it| it.0));
                return Err(format!("unknown modifier `{word}` in `{text}`; {advice}"));
            };
            rest = after.trim();
            modifiers |= modifier;
        }
        let name = rest.to_lowercase();
        let function_key = name.strip_prefix('f').and_then(|number| number.parse().ok());
        let has_control = modifiers.contains(KeyModifiers::CONTROL);
        let code = match (rest.parse::<char>(), function_key) {
            // `Ctrl-B` is how people write `ctrl-b`.
            (Ok(letter), _) if has_control => KeyCode::Char(letter.to_ascii_lowercase()),
            (Ok(character), _) => KeyCode::Char(character),
            (_, Some(number @ 1..=12)) => KeyCode::F(number),
            _ => NAMED.iter().find(|(known, _)| *known == name).map(|found| found.1).ok_or_else(|| {
                format!("unknown key name `{text}`; {}", did_you_mean(&name, NAMED.map(|it| it.0)))
            })?,
        };
        Ok(Self::new(code, modifiers).canonical())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, _) in MODIFIERS.iter().filter(|(_, modifier)| self.modifiers.contains(*modifier)) {
            write!(formatter, "{name}-")?;
        }
        match (NAMED.iter().find(|(_, code)| *code == self.code), self.code) {
            (Some((name, _)), _) => formatter.write_str(name),
            (None, KeyCode::F(number)) => write!(formatter, "f{number}"),
            (None, code) => write!(formatter, "{code}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_people_write_them() {
        for (written, meant) in [
            ("Ctrl+B", "ctrl-b"),
            (" CTRL - b ", "ctrl-b"),
            ("ctrl-4", "ctrl-\\"),
            ("shift-g", "G"),
            ("-", "-"),
            ("alt--", "alt--"),
            ("Escape", "esc"),
            ("ctrl-[", "esc"),
            ("F5", "f5"),
            ("shift-tab", "shift-tab"),
        ] {
            assert_eq!(written.parse::<Key>().map(|key| key.to_string()).as_deref(), Ok(meant));
        }
    }

    #[test]
    fn unknown_names_get_a_suggestion() {
        assert!("entr".parse::<Key>().unwrap_err().ends_with("did you mean `enter`?"));
        assert!("crtl-b".parse::<Key>().unwrap_err().ends_with("did you mean `ctrl`?"));
        assert!("".parse::<Key>().is_err() && "ctrl-".parse::<Key>().is_err());
    }
}
