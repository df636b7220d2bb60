//! Which characters share a cell with the one before them.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthChar;

pub const ZERO_WIDTH_JOINER: char = '\u{200d}';
const EMOJI_SELECTOR: char = '\u{fe0f}';
const MAX_CLUSTER_BYTES: usize = 64;

/// The cells that a character takes by itself. Controls have no width at all.
///
/// Shells and editors ask the C library, so where glibc 2.36 differs from the crate, glibc is followed.
pub fn width(character: char) -> Option<u8> {
    let usual = character.width()?;
    Some(match (usual, u32::from(character)) {
        (0, code) if takes_a_cell_in_libc(code) => 1,
        (0, 0x302e..=0x302f | 0x3164 | 0x16ff0..=0x16ff1) | (1, 0x3248..=0x324f) => 2,
        (1, 0x2d7f | 0xfff9..=0xfffb | 0x1171e | 0x13430..=0x13438) => 0,
        (2.., 0x17a4 | 0x17d8 | 0x2630..=0x2637 | 0x268a..=0x268f | 0x1d300..=0x1d376) => 1,
        _ => usual.min(2) as u8,
    })
}

/// The soft hyphen, signs that come before a number or a syllable, and vowel signs that stand beside their consonant.
#[rustfmt::skip]
fn takes_a_cell_in_libc(code: u32) -> bool {
    matches!(code,
        0xad | 0x605 | 0x70f | 0x890..=0x891 | 0x8e2 | 0x9be | 0x9d7 | 0xb3e | 0xb57 | 0xbbe | 0xbd7 | 0xcc0 | 0xcc2
        | 0xcc7..=0xcc8 | 0xcca..=0xccb | 0xcd5..=0xcd6 | 0xd3e | 0xd4e | 0xd57 | 0xdcf | 0xddf | 0x1715 | 0x1734
        | 0x1b35 | 0x1b3b | 0x1b3d | 0x1b43..=0x1b44 | 0x1baa | 0x1bf2..=0x1bf3 | 0xa8fa | 0xa953 | 0xa9c0 | 0xffa0
        | 0x111c0 | 0x111c2..=0x111c3 | 0x11235 | 0x1133e | 0x1134d | 0x11357 | 0x114b0 | 0x114bd | 0x115af | 0x116b6
        | 0x11930 | 0x1193d | 0x1193f | 0x11941 | 0x11a84..=0x11a89 | 0x11d46 | 0x1d165..=0x1d166 | 0x1d16d..=0x1d172
    )
}

/// Whether `character` can turn the text before it into one two-cell emoji.
pub fn may_extend_emoji(character: char, after_joiner: bool) -> bool {
    let is_skin_tone = ('\u{1f3fb}'..='\u{1f3ff}').contains(&character);
    let is_flag_part = matches!(character, '\u{1f1e6}'..='\u{1f1ff}' | '\u{e0020}'..='\u{e007f}');
    let is_symbol = matches!(character, '\u{2000}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}');
    character == EMOJI_SELECTOR || is_skin_tone || is_flag_part || (after_joiner && is_symbol)
}

/// The emoji that `cell` and `character` make together, if they make one.
pub fn extended_emoji(cell: &str, character: char) -> Option<String> {
    let joined = format!("{cell}{character}");
    // Unicode attaches a skin tone to anything, but after a letter or a space it is drawn as a swatch.
    let stands_alone = width(character) != Some(0) && cell.is_ascii();
    let is_one = joined.len() <= MAX_CLUSTER_BYTES && joined.graphemes(true).count() == 1;
    (is_one && !stands_alone && !cell.is_empty()).then_some(joined)
}
