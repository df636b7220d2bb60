//! Names for sandboxes, branches and folders.

const MAX_WORD_LENGTH: usize = 63;
const WORDS_FROM_A_PROMPT: usize = 3;
const LONGEST_FROM_A_PROMPT: usize = 24;
const FILLER_WORDS: &str = "a all an and any are as at be by can could do for from i in into is it its me my of on \
                            or our please should so some that the their then there these this to us we when with you your";

/// Any text as one part of a ref's name or a path, which is no option either.
pub(super) fn ref_word(text: &str) -> String {
    let keep = |it: char| if it.is_ascii_alphanumeric() || "_.".contains(it) { it } else { '-' };
    let word: String = text.chars().take(MAX_WORD_LENGTH).map(keep).collect();
    let word = word.replace("..", "--").replace(".lock", "-lock");
    let word = word.trim_matches(['.', '-']);
    if word.is_empty() { "work".into() } else { word.into() }
}

/// Every provider takes it: lower-case letters, digits and `-`, with a letter first.
pub fn name_from_prompt(prompt: &str) -> String {
    let prompt = prompt.to_lowercase().replace(['\'', '’'], "");
    let words =
        prompt.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty() && word.is_ascii());
    let words = words.filter(|word| !FILLER_WORDS.split_whitespace().any(|filler| filler == *word));
    let mut chosen: Vec<&str> = Vec::new();
    for word in words.skip_while(|word| word.starts_with(|it: char| it.is_ascii_digit())) {
        if chosen.len() == WORDS_FROM_A_PROMPT || chosen.join("-").len() + word.len() >= LONGEST_FROM_A_PROMPT
        {
            break;
        }
        chosen.push(word);
    }
    if chosen.is_empty() { "task".into() } else { chosen.join("-") }
}

/// One is `stem` itself if that is free. Several are numbered from one.
pub fn free_names(stem: &str, count: usize, is_taken: impl Fn(&str) -> bool) -> Vec<String> {
    let name = |number| if number == 1 && count == 1 { stem.to_owned() } else { format!("{stem}-{number}") };
    (1..).map(name).filter(|name| !is_taken(name)).take(count).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_gives_a_short_plain_name() {
        let cases = [
            ("Fix the division by zero in calc.py", "fix-division-zero"),
            ("Please, don't break the 2 tests!", "dont-break-2"),
            ("404 pages should redirect", "pages-redirect"),
            ("Internationalization implementation plan", "internationalization"),
            ("修复 测试", "task"),
            ("--$(rm) `x`", "rm-x"),
        ];
        for (prompt, name) in cases {
            assert_eq!(name_from_prompt(prompt), name);
        }
    }

    #[test]
    fn any_text_gives_a_valid_part_of_a_ref() {
        let cases =
            [("v1.2_x", "v1.2_x"), ("../../HEAD", "HEAD"), ("a...b.lock", "a--.b-lock"), ("-@{\x1b", "work")];
        for (text, word) in cases {
            assert_eq!(ref_word(text), word);
        }
    }
}
