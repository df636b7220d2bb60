//! Dotenv files, read as Docker Compose reads them.
//!
//! ```text
//! file     = { blank | newline | comment | entry }
//! entry    = [ "export" blank ] NAME [ ( "=" | ": " ) ( quoted | bare ) ] [ blank comment ] newline
//! comment  = "#" and the rest of the line
//! quoted   = ( single | double ) { single | double | word }
//! single   = "'" any text, over any number of lines, in which \' is an apostrophe "'"
//! double   = '"' any text, over any number of lines, with escapes and references '"'
//! word     = text without blanks or quotes, with escapes and references
//! bare     = the rest of the line, with references, without the blanks around it
//! ```
//!
//! References and escapes are in [`expansion`]. Beyond Compose, and as in a shell, pieces that touch a quoted
//! one are joined, and a bare value whose backslashes can all be escapes has escapes.

mod expansion;
#[cfg(fuzzing)]
pub mod fuzz;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use self::expansion::{Escapes, Scope};
use super::Environment;

const MAX_FILE_BYTES: usize = 1 << 20;
const QUOTES: [char; 2] = ['\'', '"'];
const CURLY_QUOTES: [char; 4] = ['“', '”', '‘', '’'];

#[derive(Debug)]
pub struct EnvFile {
    pub variables: BTreeMap<String, String>,
    /// Lines that may not mean what their writer meant.
    pub warnings: Vec<Diagnostic>,
}

/// Its text is fixed, since any part of a line may be a secret.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {text}")]
pub struct Diagnostic {
    line: usize,
    text: &'static str,
}

type Result<T, E = &'static str> = std::result::Result<T, E>;

impl EnvFile {
    /// A reference looks in the file first, then in `earlier`, and last in the environment.
    pub fn load(
        path: &Path,
        earlier: &BTreeMap<String, String>,
        environment: &Environment,
    ) -> io::Result<Self> {
        let mut bytes = Vec::new();
        File::open(environment.absolute(path)?)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
        }
        let text =
            String::from_utf8(bytes).map_err(|_| io::Error::other("it is not in UTF-8; save it as that"))?;
        let outside = |name: &str| earlier.get(name).cloned().or_else(|| environment.untrimmed(name));
        Self::parse(&text, &outside).map_err(io::Error::other)
    }

    fn parse(text: &str, outside: &dyn Fn(&str) -> Option<String>) -> Result<Self, Diagnostic> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let mut parser = Parser { rest: &text, scope: Scope::new(outside) };
        let mut warnings = Vec::new();
        let mut line = 1;
        while !parser.rest.is_empty() {
            let before = parser.rest;
            parser.entry().map_err(|text| Diagnostic { line, text })?;
            warnings.extend(parser.scope.warning.take().map(|text| Diagnostic { line, text }));
            line += before[..before.len() - parser.rest.len()].matches('\n').count();
        }
        Ok(Self { variables: parser.scope.variables, warnings })
    }
}

struct Parser<'a> {
    rest: &'a str,
    scope: Scope<'a>,
}

impl<'a> Parser<'a> {
    /// Reads on to the start of the next line that is not inside a value.
    fn entry(&mut self) -> Result<()> {
        const MALFORMED: &str = "expected NAME=VALUE, with letters, digits and _ in the name";
        self.skip_blanks();
        if self.skip_line_end() {
            return Ok(());
        }
        let mut name = self.name();
        if name == "export" && self.rest.starts_with(is_name_start) {
            name = self.name();
        }
        if name.is_empty() {
            return Err(MALFORMED);
        }
        let value = if let Some(rest) = self.rest.strip_prefix('=').or(self.rest.strip_prefix(": ")) {
            self.rest = rest;
            Some(self.value()?)
        } else if self.skip_line_end() {
            self.scope.get(name)
        } else {
            return Err(MALFORMED);
        };
        match value {
            Some(value) if value.contains('\0') => return Err("a value cannot hold a NUL character"),
            Some(value) => _ = self.scope.variables.insert(name.to_owned(), value),
            None => {
                self.scope.warn("it has no `=` and names no variable that is set here, so it is left out")
            }
        }
        Ok(())
    }

    fn name(&mut self) -> &'a str {
        let (name, rest) = split_name(self.rest);
        self.rest = rest;
        self.skip_blanks();
        name
    }

    fn value(&mut self) -> Result<String> {
        if self.rest.trim_start_matches(is_blank).starts_with(QUOTES) {
            self.skip_blanks();
            return self.quoted();
        }
        let line = self.take_line();
        let text = without_comment(line).trim();
        if text.starts_with(CURLY_QUOTES) && text.ends_with(CURLY_QUOTES) {
            self.scope.warn("curly quotes are kept as part of the value; retype them");
        }
        let is_json = text.starts_with(['{', '[']);
        if is_json && text.matches('"').count() % 2 == 1 && text != line.trim() {
            self.scope.warn("` #` begins a comment, so the rest is left out; single quotes keep it");
        }
        let escapes = if !is_json && expansion::has_only_shell_escapes(text) {
            if text.contains(r"\n") || text.contains(r"\\") {
                self.scope
                    .warn(r"\n is read as a line break and \\ as one backslash; single quotes keep them");
            }
            Escapes::Shell
        } else {
            Escapes::None
        };
        let is_one_word = shlex::split(text).is_some_and(|words| words.len() == 1);
        if !is_json && escapes == Escapes::None && is_one_word && text.contains(QUOTES) {
            self.scope.warn("quotes inside a value are kept as part of it; quote the whole value to be sure");
        }
        self.scope.expand(text, escapes)
    }

    fn quoted(&mut self) -> Result<String> {
        let mut value = String::new();
        while let Some(next) = self.rest.chars().next().filter(|next| !next.is_whitespace()) {
            if QUOTES.contains(&next) {
                value += &self.quoted_piece(next)?;
                continue;
            }
            let end = find_unescaped(self.rest, |it| it.is_whitespace() || QUOTES.contains(&it));
            let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
            self.rest = rest;
            if word != r"\'" && rest.starts_with(QUOTES) {
                self.scope
                    .warn(r#"the quotes in the middle of the value are dropped; write \" or \' to keep one"#);
            }
            value += &self.scope.expand(word, Escapes::Shell)?;
        }
        self.skip_blanks();
        if !self.skip_line_end() {
            return Err(r#"text follows the closing quote; write \" or \' for a quote inside quotes"#);
        }
        Ok(value)
    }

    fn quoted_piece(&mut self, quote: char) -> Result<String> {
        const UNCLOSED: &str = "a quote is not closed";
        let inside = &self.rest[1..];
        let end = find_unescaped(inside, |it| it == quote).ok_or(UNCLOSED)?;
        let text = &inside[..end];
        self.rest = &inside[end + 1..];
        if let Some((_, later_lines)) = text.split_once('\n') {
            // That quote more likely belongs to the value of a later line.
            if self.rest.starts_with(|it: char| !it.is_whitespace() && !QUOTES.contains(&it) && it != '\\') {
                return Err(UNCLOSED);
            }
            if later_lines.lines().any(looks_like_entry) {
                self.scope.warn("its quotes take in a later NAME=VALUE line; check that they are closed");
            }
        }
        if quote == '\'' {
            return Ok(text.replace(r"\'", "'"));
        }
        self.scope.expand(text, Escapes::DoubleQuoted)
    }

    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start_matches(is_blank);
    }

    /// Returns whether the line had nothing more than a comment.
    fn skip_line_end(&mut self) -> bool {
        let is_at_end = self.rest.is_empty() || self.rest.starts_with(['\n', '#']);
        if is_at_end {
            self.take_line();
        }
        is_at_end
    }

    fn take_line(&mut self) -> &'a str {
        let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
        self.rest = rest;
        line
    }
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() && character != '\n'
}

fn is_name_start(character: char) -> bool {
    character.is_ascii_alphabetic() || character == '_'
}

/// The name is empty if the text does not begin with one.
fn split_name(text: &str) -> (&str, &str) {
    if !text.starts_with(is_name_start) {
        return ("", text);
    }
    let end = text.find(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    text.split_at(end.unwrap_or(text.len()))
}

/// The last line of a key in base64, which ends in `=`, does not.
fn looks_like_entry(line: &str) -> bool {
    let (name, rest) = split_name(line.trim_start_matches("export "));
    !name.is_empty() && rest.starts_with('=') && !rest.trim_matches('=').is_empty()
}

/// A `#` inside a word, or at the start of one such as `#fff`, is text.
fn without_comment(value: &str) -> &str {
    if value.starts_with("# ") {
        return "";
    }
    let comment = value.match_indices('#').find(|(at, _)| value[..*at].ends_with(is_blank));
    comment.map_or(value, |(at, _)| &value[..at])
}

fn find_unescaped(text: &str, is_wanted: impl Fn(char) -> bool) -> Option<usize> {
    let mut is_escaped = false;
    for (at, character) in text.char_indices() {
        if !is_escaped && is_wanted(character) {
            return Some(at);
        }
        is_escaped = !is_escaped && character == '\\' && !text[at + 1..].starts_with('\n');
    }
    None
}
