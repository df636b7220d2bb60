//! Text for people.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Makes untrusted text safe to show on one line: no controls, and nothing that reorders what follows.
pub fn clean(text: &str) -> String {
    let reorders = |character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|character| if character.is_whitespace() && character.is_control() { ' ' } else { character })
        .filter(|&character| !character.is_control() && !reorders(character))
        .collect()
}

/// The end of a message about an unknown word: the nearest valid one, or else all of them.
pub fn did_you_mean<'a>(typed: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let (typed, valid) = (typed.trim().to_lowercase(), Vec::from_iter(valid));
    let scored = valid.iter().map(|word| (strsim::jaro_winkler(&typed, word), word));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score > 0.75 => format!("did you mean `{nearest}`?"),
        _ => format!("expected one of: {}", valid.join(", ")),
    }
}

pub fn plural(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// Fits text into some cells, ending in an ellipsis if it had to be cut.
pub fn shorten(text: &str, cells: usize) -> String {
    if text.width() <= cells {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |grapheme: &&str| {
        used += grapheme.width();
        used < cells
    };
    text.graphemes(true).take_while(fits).chain((cells > 0).then_some("…")).collect()
}
