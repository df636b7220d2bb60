//! The colours and cell size of the terminal that sandbar runs in.

/// 16 bits a channel.
pub type Rgb = [u16; 3];

/// Themes change these. The rest of the palette is the same nearly everywhere.
pub const THEME_COLORS: usize = 16;

/// What the terminal did not tell is not made up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Appearance {
    pub foreground: Option<Rgb>,
    pub background: Option<Rgb>,
    pub palette: [Option<Rgb>; THEME_COLORS],
    /// Height and width.
    pub cell_pixels: Option<[u16; 2]>,
}

impl Appearance {
    pub fn indexed(&self, index: u8) -> Option<Rgb> {
        let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
        let standard = match index {
            ..16 => return self.palette[usize::from(index)],
            16..232 => [36, 6, 1].map(|stride| level((index - 16) / stride % 6)),
            232.. => [8 + 10 * (index - 232); 3],
        };
        self.palette[0].map(|_| standard.map(widen))
    }

    pub fn is_light(&self) -> Option<bool> {
        let [red, green, blue] = self.background?.map(u32::from);
        let brightness = (299 * red + 587 * green + 114 * blue) / 1000;
        Some(brightness > u32::from(u16::MAX / 2))
    }
}

pub fn widen(channel: u8) -> u16 {
    u16::from_be_bytes([channel, channel])
}

/// Reads `rgb:R/G/B` or `#RGB`, with one to four hex digits a channel.
pub fn parse_color(text: &str) -> Option<Rgb> {
    let number = |hex: &str| u32::from_str_radix(hex, 16).ok().filter(|_| hex.len() <= 4);
    if let Some(digits) = text.strip_prefix('#').filter(|digits| digits.len().is_multiple_of(3)) {
        let length = digits.len() / 3;
        // In this form, missing digits are zeros.
        let channel = |index: usize| {
            let value = number(digits.get(index * length..(index + 1) * length)?)?;
            u16::try_from(value << (16 - 4 * length)).ok()
        };
        return Some([channel(0)?, channel(1)?, channel(2)?]);
    }
    let scaled = |hex: &str| u16::try_from(number(hex)? * 0xffff / ((1 << (4 * hex.len())) - 1)).ok();
    let mut channels = text.strip_prefix("rgb:").or(text.strip_prefix("rgba:"))?.split('/').map(scaled);
    Some([channels.next()??, channels.next()??, channels.next()??])
}
