//! Text for people.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

const ABRIDGED_START: usize = 120;
const ABRIDGED_END: usize = 280;

/// Makes untrusted text safe to show on one line: no controls, and nothing that reorders what follows.
pub fn clean(text: &str) -> String {
    let reorders = |character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|character| if character.is_whitespace() && character.is_control() { ' ' } else { character })
        .filter(|&character| !character.is_control() && !reorders(character))
        .collect()
}

/// Cleans a server's message. A long one loses its middle, because the cause usually comes last.
pub fn abridge(text: &str) -> String {
    let characters: Vec<char> = clean(text.trim()).chars().collect();
    if characters.len() <= ABRIDGED_START + ABRIDGED_END {
        return characters.into_iter().collect();
    }
    let start: String = characters[..ABRIDGED_START].iter().collect();
    let end: String = characters[characters.len() - ABRIDGED_END..].iter().collect();
    format!("{start} … {end}")
}

/// Untrusted text as lines that are safe to draw.
pub fn plain_lines(text: &str) -> Vec<String> {
    // What follows a carriage return is what a terminal would have been left showing.
    text.lines().map(|line| clean(&line.rsplit('\r').next().unwrap_or(line).replace('\t', "    "))).collect()
}

/// The end of a message about an unknown word: the nearest valid one, or else all of them.
pub fn did_you_mean<'a>(typed: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let typed = typed.trim().to_lowercase();
    let valid: Vec<_> = valid.into_iter().collect();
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
