//! A rule that tells from a pane's title and screen what it is doing.

use regex_lite::Regex;

use super::agents::look_up;
use super::{ConfigError, Table};

const STATES: [(&str, RuleState); 3] =
    [("waiting", RuleState::Waiting), ("working", RuleState::Working), ("idle", RuleState::Idle)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RuleState {
    Waiting,
    Working,
    Idle,
}

#[derive(Clone)]
pub struct Rule {
    pub name: String,
    pub state: RuleState,
    pub is_built_in: bool,
    title: Option<Regex>,
    line: Option<Regex>,
    any_line: Option<Regex>,
    screen: Vec<String>,
}

/// What rules look at.
pub struct RuleInput<'a> {
    title: &'a str,
    line: &'a str,
    lines: Vec<&'a str>,
    screen: String,
    /// Without what is above an agent's input box, which is its transcript and may quote anything.
    screen_from_input: String,
}

impl<'a> RuleInput<'a> {
    const LINES: usize = 20;

    pub fn new(title: &'a str, rows: &'a [String], cursor_row: usize) -> Self {
        let mut lines: Vec<_> =
            rows.iter().map(String::as_str).filter(|row| !row.trim().is_empty()).collect();
        lines.drain(..lines.len().saturating_sub(Self::LINES));
        let input = lines.iter().rposition(|line| is_input_line(line)).unwrap_or(0);
        Self {
            title,
            line: rows.get(cursor_row).map_or("", String::as_str),
            screen: flatten(&lines.join(" ")),
            screen_from_input: flatten(&lines[input..].join(" ")),
            lines,
        }
    }
}

/// Whether it begins as agents' input boxes do. The numbered choices of a dialog use the same signs.
pub fn is_input_line(line: &str) -> bool {
    let Some(rest) = line.trim_start_matches('│').trim_start().strip_prefix(['>', '❯', '›']) else {
        return false;
    };
    let number = rest.trim_start().split_once('.').map(|(number, _)| number.parse::<u8>());
    rest.chars().next().is_none_or(char::is_whitespace) && !matches!(number, Some(Ok(_)))
}

/// A narrow pane wraps a sentence, and a box puts its sides into it.
fn flatten(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character == '│');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").to_lowercase()
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.state, self.is_built_in) == (&other.name, other.state, other.is_built_in)
            && self.conditions() == other.conditions()
    }
}

impl Rule {
    pub fn fits(&self, input: &RuleInput<'_>) -> bool {
        let screen = if self.is_built_in { &input.screen_from_input } else { &input.screen };
        self.screen.iter().all(|text| screen.contains(text))
            && self.title.iter().all(|pattern| pattern.is_match(input.title))
            && self.line.iter().all(|pattern| pattern.is_match(input.line))
            && self.any_line.iter().all(|pattern| input.lines.iter().any(|line| pattern.is_match(line)))
    }

    pub fn reads_cursors_line(&self) -> bool {
        self.line.is_some()
    }

    pub fn conditions(&self) -> Vec<String> {
        let patterns =
            [("the title", &self.title), ("the cursor's line", &self.line), ("a line", &self.any_line)];
        let patterns =
            patterns.into_iter().filter_map(|(what, it)| Some(format!("{what} matches {}", it.as_ref()?)));
        patterns.chain(self.screen.iter().map(|text| format!("the screen has \"{text}\""))).collect()
    }

    pub(super) fn read(name: &str, table: &mut Table) -> Result<Self, ConfigError> {
        let state = table.required_text("state")?;
        let mut pattern = |key: &str| {
            let compiled = table.text(key)?.map(|text| Regex::new(&text)).transpose();
            compiled.map_err(|error| table.error(key, format!("not a regular expression: {error}")))
        };
        let title = pattern("title")?;
        let line = pattern("line")?;
        let any_line = pattern("any_line")?;
        let screen = table.texts("screen")?.iter().flatten().map(|text| flatten(text)).collect();
        let state = look_up(&STATES, &state).map_err(|problem| table.error("state", problem))?;
        let rule = Self { name: name.to_owned(), state, is_built_in: false, title, line, any_line, screen };
        table.finish()?;
        if rule.conditions().is_empty() {
            return Err(table.error("state", "a rule needs a `title`, a `line`, an `any_line` or a `screen`"));
        }
        Ok(rule)
    }
}
