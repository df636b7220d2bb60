//! References and escapes in a dotenv value.
//!
//! ```text
//! reference = "$$" | "$" NAME | "${" NAME [ [ ":" ] ( "-" | "+" | "?" ) text with references ] "}"
//! escape    = "\" ( "\" | "$" | "'" | '"' | " " | "n" ), and between double quotes also "\r" and "\t"
//! ```
//!
//! Any other `$` or `\` stands for itself.

use std::collections::BTreeMap;

use super::{Result, split_name};

/// A few lines that each repeat the last could otherwise fill the memory.
const MAX_SUBSTITUTED_BYTES: usize = 4 << 20;
const MAX_NESTING: usize = 16;
const MALFORMED: &str = "`${` must begin ${NAME} or ${NAME:-default}; single quotes keep it as text";

#[derive(Clone, Copy, PartialEq)]
pub enum Escapes {
    None,
    Shell,
    DoubleQuoted,
}

impl Escapes {
    /// What a backslash and the start of `text` stand for.
    fn meaning(self, text: &str) -> Option<char> {
        match (self, text.chars().next()?) {
            (Self::None, _) => None,
            (_, itself @ ('\\' | '$' | '\'' | '"' | ' ')) => Some(itself),
            (_, 'n') => Some('\n'),
            (Self::DoubleQuoted, 'r') => Some('\r'),
            (Self::DoubleQuoted, 't') => Some('\t'),
            _ => None,
        }
    }
}

/// Whether it has backslashes, and none is plain text as in a Windows path or a regular expression.
pub fn has_only_shell_escapes(text: &str) -> bool {
    let mut rest = text;
    while let Some((_, after)) = rest.split_once('\\') {
        if Escapes::Shell.meaning(after).is_none() {
            return false;
        }
        rest = &after[1..];
    }
    rest.len() < text.len()
}

pub struct Scope<'a> {
    pub variables: BTreeMap<String, String>,
    /// The first about the entry that is being read.
    pub warning: Option<&'static str>,
    outside: &'a dyn Fn(&str) -> Option<String>,
    substituted_bytes: usize,
    nesting: usize,
}

impl<'a> Scope<'a> {
    pub fn new(outside: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self { variables: BTreeMap::new(), warning: None, outside, substituted_bytes: 0, nesting: 0 }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.variables.get(name).cloned().or_else(|| (self.outside)(name))
    }

    pub fn warn(&mut self, text: &'static str) {
        self.warning.get_or_insert(text);
    }

    pub fn expand(&mut self, mut text: &str, escapes: Escapes) -> Result<String> {
        let mut value = String::new();
        let mut has_escaped_control = false;
        let mut has_plain_backslash = false;
        while let Some(at) = text.find(['$', '\\']) {
            value += &text[..at];
            let after = &text[at + 1..];
            if text[at..].starts_with('$') {
                let (substitute, rest) = self.reference(after, escapes)?;
                self.substituted_bytes += substitute.len();
                if self.substituted_bytes > MAX_SUBSTITUTED_BYTES {
                    return Err("the references so far stand for more than 4 MiB");
                }
                value += &substitute;
                text = rest;
            } else if let Some(character) = escapes.meaning(after) {
                has_escaped_control |= character.is_control();
                value.push(character);
                text = &after[1..];
            } else {
                has_plain_backslash = true;
                value.push('\\');
                text = after;
            }
        }
        if has_escaped_control && has_plain_backslash {
            return Err(
                r"some backslashes are escapes such as \n and some are not; single quotes keep them all",
            );
        }
        Ok(value + text)
    }

    /// Takes what follows a `$`, and returns its substitute and the rest.
    fn reference<'t>(&mut self, text: &'t str, escapes: Escapes) -> Result<(String, &'t str)> {
        if let Some(rest) = text.strip_prefix('$') {
            self.warn("`$$` is read as one `$`; single quotes keep both");
            return Ok(("$".into(), rest));
        }
        if let Some(inside) = text.strip_prefix('{') {
            let end = closing_brace(inside).ok_or(MALFORMED)?;
            return Ok((self.braced(&inside[..end], escapes)?, &inside[end + 1..]));
        }
        match split_name(text) {
            ("", rest) => Ok(("$".into(), rest)),
            (name, rest) => Ok((self.get_or_empty(name), rest)),
        }
    }

    fn braced(&mut self, text: &str, escapes: Escapes) -> Result<String> {
        let (name, modifier) = split_name(text);
        if name.is_empty() {
            return Err(MALFORMED);
        }
        if modifier.is_empty() {
            return Ok(self.get_or_empty(name));
        }
        // After a colon, an empty variable counts as one that is not set.
        let after_colon = modifier.strip_prefix(':');
        let value = self.get(name).filter(|value| after_colon.is_none() || !value.is_empty());
        match (after_colon.unwrap_or(modifier).split_at_checked(1), value) {
            (Some(("-" | "?", _)), Some(value)) => Ok(value),
            (Some(("-", other)), None) | (Some(("+", other)), Some(_)) => self.expand_nested(other, escapes),
            (Some(("+", _)), None) => Ok(String::new()),
            (Some(("?", _)), None) => Err("it requires a variable that is not set"),
            _ => Err(MALFORMED),
        }
    }

    fn expand_nested(&mut self, text: &str, escapes: Escapes) -> Result<String> {
        if self.nesting == MAX_NESTING {
            return Err("references are nested more than 16 deep");
        }
        self.nesting += 1;
        let value = self.expand(text, escapes);
        self.nesting -= 1;
        value
    }

    fn get_or_empty(&mut self, name: &str) -> String {
        self.get(name).unwrap_or_else(|| {
            self.warn(
                "`$` names a variable that is not set, which counts as empty; single quotes keep a `$`",
            );
            String::new()
        })
    }
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0;
    for (at, brace) in text.match_indices(['{', '}']) {
        match brace {
            "{" => depth += 1,
            _ if depth == 0 => return Some(at),
            _ => depth -= 1,
        }
    }
    None
}
