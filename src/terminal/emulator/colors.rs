//! The colours that a program asks about, and those that it sets for its own pane.

use std::collections::BTreeMap;

use ratatui::style::Color;

use super::interpreter::Interpreter;
use crate::terminal::appearance::{Appearance, parse_color, widen};

/// After the palette, xterm has five colours for attributes such as bold. As there by default, they are not drawn.
const LAST_INDEX: u16 = 260;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Indexed(u16),
    Foreground,
    Background,
}

#[derive(Default)]
pub struct ChangedColors(BTreeMap<Slot, [u8; 3]>);

impl ChangedColors {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `default` is the slot that the default colour stands for.
    pub fn apply(&self, color: Color, default: Slot) -> Color {
        let changed = match color {
            Color::Reset => self.0.get(&default),
            Color::Indexed(index) => self.0.get(&Slot::Indexed(index.into())),
            _ => None,
        };
        changed.map_or(color, |&[red, green, blue]| Color::Rgb(red, green, blue))
    }
}

impl Interpreter {
    pub fn set_appearance(&mut self, appearance: &Appearance) {
        let is_new_theme = appearance.background != self.appearance.background;
        self.appearance = *appearance;
        if is_new_theme && self.modes.reports_theme {
            self.report_theme();
        }
    }

    pub fn report_theme(&mut self) {
        if let Some(is_light) = self.appearance.is_light() {
            self.reply(format_args!("\x1b[?997;{}n", if is_light { 2 } else { 1 }));
        }
    }

    /// OSC 4, with pairs of an index and a colour or `?`.
    pub fn use_indexed_colors(&mut self, arguments: &[u8], ended_by_bell: bool) {
        let mut arguments = arguments.split(|&byte| byte == b';');
        while let Some((index, argument)) = arguments.next().and_then(parse_index).zip(arguments.next()) {
            self.use_color(Slot::Indexed(index), argument, ended_by_bell);
        }
    }

    /// OSC 10 and 11. Each further argument is about the next slot, so `10;?;?` asks for both.
    pub fn use_default_colors(&mut self, slots: &[Slot], arguments: &[u8], ended_by_bell: bool) {
        for (&slot, argument) in slots.iter().zip(arguments.split(|&byte| byte == b';')) {
            self.use_color(slot, argument, ended_by_bell);
        }
    }

    fn use_color(&mut self, slot: Slot, argument: &[u8], ended_by_bell: bool) {
        if argument == b"?" {
            self.answer_color(slot, if ended_by_bell { "\x07" } else { "\x1b\\" });
        } else if let Some(color) = str::from_utf8(argument).ok().and_then(parse_color) {
            self.changed_colors.0.insert(slot, color.map(|channel| channel.to_be_bytes()[0]));
            self.grid.damage_all();
        }
    }

    fn answer_color(&mut self, slot: Slot, end: &str) {
        let (command, outer) = match slot {
            Slot::Indexed(index) => {
                (format!("4;{index}"), index.try_into().ok().and_then(|it| self.appearance.indexed(it)))
            }
            Slot::Foreground => ("10".into(), self.appearance.foreground),
            Slot::Background => ("11".into(), self.appearance.background),
        };
        let changed = self.changed_colors.0.get(&slot).map(|color| color.map(widen));
        if let Some([red, green, blue]) = changed.or(outer) {
            self.reply(format_args!("\x1b]{command};rgb:{red:04x}/{green:04x}/{blue:04x}{end}"));
        }
    }

    /// OSC 104. Without an index, it resets them all.
    pub fn reset_indexed_colors(&mut self, arguments: &[u8]) {
        if arguments.is_empty() {
            self.changed_colors.0.retain(|slot, _| !matches!(slot, Slot::Indexed(_)));
            self.grid.damage_all();
        }
        for index in arguments.split(|&byte| byte == b';').filter_map(parse_index) {
            self.reset_color(Slot::Indexed(index));
        }
    }

    pub fn reset_color(&mut self, slot: Slot) {
        self.changed_colors.0.remove(&slot);
        self.grid.damage_all();
    }
}

fn parse_index(text: &[u8]) -> Option<u16> {
    str::from_utf8(text).ok()?.parse().ok().filter(|&index| index <= LAST_INDEX)
}
