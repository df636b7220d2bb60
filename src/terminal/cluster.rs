//! Which characters share a cell with the one before them.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthChar;

pub const ZERO_WIDTH_JOINER: char = '\u{200d}';
const EMOJI_SELECTOR: char = '\u{fe0f}';
const MAX_CLUSTER_BYTES: usize = 64;

/// The cells that a character takes by itself. Controls have no width at all.
pub fn width(character: char) -> Option<u8> {
    character.width().map(|width| width.min(2) as u8)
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
