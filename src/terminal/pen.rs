//! How text looks, and the SGR and OSC 8 sequences that say so.

use std::sync::Arc;

use ratatui::style::{Color, Modifier};

use super::csi::Csi;

const MAX_LINK_BYTES: usize = 4096;

/// The SGR number that turns each attribute on.
const ATTRIBUTES: [(Modifier, u8); 8] = [
    (Modifier::BOLD, 1),
    (Modifier::DIM, 2),
    (Modifier::ITALIC, 3),
    (Modifier::UNDERLINED, 4),
    (Modifier::SLOW_BLINK, 5),
    (Modifier::REVERSED, 7),
    (Modifier::HIDDEN, 8),
    (Modifier::CROSSED_OUT, 9),
];

/// The target of a hyperlink: a web URL in printable ASCII, so it is safe to pass outward.
///
/// Every cell of a frame has room for one, so the pointer is a thin one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Hyperlink(Arc<String>);

impl Hyperlink {
    /// Reads what follows `8;` in an OSC. Other schemes name things in the sandbox or start programs here.
    pub fn from_osc(arguments: &[u8]) -> Option<Self> {
        let (_parameters, target) = str::from_utf8(arguments).ok()?.split_once(';')?;
        let url = String::from(crate::model::web_url(target)?);
        (url.len() <= MAX_LINK_BYTES).then(|| Self(url.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// How the underline looks, where there is one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Underline {
    /// The number after `4:`, for a double, curly, dotted or dashed line. Zero for a plain one.
    style: u8,
    color: Color,
}

impl Underline {
    fn sgr_parameters(self) -> impl Iterator<Item = String> {
        let style = (self.style != 0).then(|| format!("4:{}", self.style));
        let color = match self.color {
            Color::Indexed(index) => Some(format!("58:5:{index}")),
            Color::Rgb(red, green, blue) => Some(format!("58:2::{red}:{green}:{blue}")),
            _ => None,
        };
        style.into_iter().chain(color)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pen {
    pub foreground: Color,
    pub background: Color,
    pub attributes: Modifier,
    pub underline: Underline,
    pub link: Option<Hyperlink>,
}

impl Pen {
    /// What erased cells get: the background and nothing else.
    pub fn eraser(&self) -> Self {
        Self { background: self.background, ..Self::default() }
    }

    pub fn has_background(&self) -> bool {
        self.background != Color::Reset
    }

    pub fn apply_sgr(&mut self, csi: &Csi) {
        let mut groups = csi.groups();
        while let Some(group) = groups.next() {
            match *group {
                [0] => *self = Self { link: self.link.take(), ..Self::default() },
                [24] | [4, 0] => self.set_underline(false, 0),
                [21] => self.set_underline(true, 2),
                [4, style @ 2..=5] => self.set_underline(true, style as u8),
                [4] | [4, _] => self.set_underline(true, 0),
                [6] => self.attributes |= Modifier::SLOW_BLINK,
                [22] => self.attributes -= Modifier::BOLD | Modifier::DIM,
                [code @ 1..=9] => self.attributes |= attribute(code),
                [code @ 23..=29] => self.attributes -= attribute(code - 20),
                [code @ 30..=37] => self.foreground = Color::Indexed(code as u8 - 30),
                [code @ 40..=47] => self.background = Color::Indexed(code as u8 - 40),
                [code @ 90..=97] => self.foreground = Color::Indexed(code as u8 - 82),
                [code @ 100..=107] => self.background = Color::Indexed(code as u8 - 92),
                [39] => self.foreground = Color::Reset,
                [49] => self.background = Color::Reset,
                [59] => self.underline.color = Color::Reset,
                [target @ (38 | 48 | 58), ..] => match (target, extended_color(group, &mut groups)) {
                    (38, Some(color)) => self.foreground = color,
                    (48, Some(color)) => self.background = color,
                    (_, Some(color)) => self.underline.color = color,
                    _ => {}
                },
                _ => {}
            }
        }
    }

    fn set_underline(&mut self, is_on: bool, style: u8) {
        self.attributes.set(Modifier::UNDERLINED, is_on);
        self.underline.style = style;
    }

    /// Writes what it takes to get from `previous` to this pen.
    pub fn write_change(&self, previous: &Self, out: &mut Vec<u8>) {
        let look = |pen: &Self| (pen.foreground, pen.background, pen.attributes, pen.underline);
        if look(self) != look(previous) {
            out.extend_from_slice(b"\x1b[");
            self.write_sgr_parameters(out);
            out.push(b'm');
            // In sequences of their own, so that a terminal that drops them still draws a plain line.
            if self.underline != Underline::default() {
                for parameter in self.underline.sgr_parameters() {
                    out.extend_from_slice(format!("\x1b[{parameter}m").as_bytes());
                }
            }
        }
        if self.link != previous.link {
            out.extend_from_slice(b"\x1b]8;;");
            out.extend_from_slice(self.link.as_ref().map_or("", Hyperlink::as_str).as_bytes());
            out.extend_from_slice(b"\x1b\\");
        }
    }

    /// As the parameters of one SGR sequence.
    pub fn describe(&self) -> String {
        let mut basic = self.clone();
        if self.underline.style != 0 {
            basic.attributes -= Modifier::UNDERLINED;
        }
        let mut bytes = Vec::new();
        basic.write_sgr_parameters(&mut bytes);
        let mut parameters = vec![String::from_utf8_lossy(&bytes).into_owned()];
        parameters.extend(self.underline.sgr_parameters());
        parameters.join(";")
    }

    fn write_sgr_parameters(&self, out: &mut Vec<u8>) {
        out.push(b'0');
        for (attribute, code) in ATTRIBUTES {
            if self.attributes.contains(attribute) {
                write_numbers(&[code], out);
            }
        }
        write_color(self.foreground, 30, out);
        write_color(self.background, 40, out);
    }
}

fn attribute(code: u16) -> Modifier {
    ATTRIBUTES.iter().find(|(_, known)| u16::from(*known) == code).map_or(Modifier::empty(), |found| found.0)
}

/// Reads `38:5:n`, `38:2:r:g:b` and `38:2::r:g:b` from `group`, or their semicolon forms from `rest`.
fn extended_color<'a>(group: &[u16], rest: &mut impl Iterator<Item = &'a [u16]>) -> Option<Color> {
    let byte = |value: u16| u8::try_from(value).ok();
    let rgb = |red, green, blue| Some(Color::Rgb(byte(red)?, byte(green)?, byte(blue)?));
    let mut next = || rest.next().map(|group| group[0]);
    match group[1..] {
        [5, index] => byte(index).map(Color::Indexed),
        [2, red, green, blue] | [2, _, red, green, blue, ..] => rgb(red, green, blue),
        [] => match next()? {
            5 => byte(next()?).map(Color::Indexed),
            2 => rgb(next()?, next()?, next()?),
            _ => None,
        },
        _ => None,
    }
}

fn write_color(color: Color, base: u8, out: &mut Vec<u8>) {
    let index = match color {
        Color::Reset => return,
        Color::Rgb(red, green, blue) => return write_numbers(&[base + 8, 2, red, green, blue], out),
        Color::Indexed(index) => index,
        Color::Black => 0,
        Color::Red => 1,
        Color::Green => 2,
        Color::Yellow => 3,
        Color::Blue => 4,
        Color::Magenta => 5,
        Color::Cyan => 6,
        Color::Gray => 7,
        Color::DarkGray => 8,
        Color::LightRed => 9,
        Color::LightGreen => 10,
        Color::LightYellow => 11,
        Color::LightBlue => 12,
        Color::LightMagenta => 13,
        Color::LightCyan => 14,
        Color::White => 15,
    };
    match index {
        ..8 => write_numbers(&[base + index], out),
        8..16 => write_numbers(&[base + 52 + index], out),
        _ => write_numbers(&[base + 8, 5, index], out),
    }
}

/// `write!` costs more than the rest of a coloured flood put together.
fn write_numbers(numbers: &[u8], out: &mut Vec<u8>) {
    for &number in numbers {
        out.push(b';');
        if number >= 100 {
            out.push(b'0' + number / 100);
        }
        if number >= 10 {
            out.push(b'0' + number / 10 % 10);
        }
        out.push(b'0' + number % 10);
    }
}
