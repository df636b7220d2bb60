//! The rules that tell what a pane is doing, and what happens when one waits.

use jiff::SignedDuration;
use regex_lite::Regex;

use super::{ConfigError, Table};
use crate::model::{did_you_mean, parse_duration};

const DEFAULTS: &str = include_str!("../../assets/agents.toml");
const STATES: [(&str, RuleState); 3] =
    [("waiting", RuleState::Waiting), ("working", RuleState::Working), ("idle", RuleState::Idle)];
const ALERTS: [(&str, AlertMethod); 3] =
    [("bell", AlertMethod::Bell), ("desktop", AlertMethod::Desktop), ("terminal", AlertMethod::Terminal)];
const DETACH_AFTER: SignedDuration = SignedDuration::from_mins(5);
const DETACH_LIMIT: SignedDuration = SignedDuration::from_hours(8);

#[derive(Clone, Default)]
pub struct Agents {
    /// The strongest first.
    pub rules: Vec<Rule>,
    pub alerts: Vec<AlertMethod>,
    /// A program and its arguments, which is run for each alert.
    pub notify_command: Option<Vec<String>>,
    /// With no dashboard, how long after the last work a link that keeps its sandbox awake is dropped.
    pub detach_after: SignedDuration,
    /// How long such a link is held at most, since a rule can be wrong.
    pub detach_limit: SignedDuration,
    /// How much later a deadline may be moved, in all, while an agent works.
    pub extend_while_working: Option<SignedDuration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AlertMethod {
    Bell,
    /// Through this machine's notification service.
    Desktop,
    /// Through the outer terminal, which also works over SSH.
    Terminal,
}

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
    title: Option<Regex>,
    line: Option<Regex>,
    screen: Vec<String>,
}

/// What rules look at.
pub struct RuleInput {
    title: String,
    line: String,
    screen: String,
}

impl RuleInput {
    const LINES: usize = 20;

    pub fn new(title: &str, rows: &[String], cursor_row: usize) -> Self {
        let used: Vec<_> = rows.iter().map(String::as_str).filter(|row| !row.trim().is_empty()).collect();
        Self {
            title: title.to_owned(),
            line: rows.get(cursor_row).cloned().unwrap_or_default(),
            screen: flatten(&used[used.len().saturating_sub(Self::LINES)..].join(" ")),
        }
    }
}

/// A narrow pane wraps a sentence, and a box puts its sides into it.
fn flatten(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character == '│');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").to_lowercase()
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.state == other.state && self.conditions() == other.conditions()
    }
}

impl Rule {
    pub fn fits(&self, input: &RuleInput) -> bool {
        self.screen.iter().all(|text| input.screen.contains(text))
            && self.title.iter().all(|pattern| pattern.is_match(&input.title))
            && self.line.iter().all(|pattern| pattern.is_match(&input.line))
    }

    pub fn conditions(&self) -> Vec<String> {
        let patterns = [("title", &self.title), ("cursor's line", &self.line)].into_iter();
        let patterns = patterns.filter_map(|(what, it)| Some(format!("the {what} matches {}", it.as_ref()?)));
        patterns.chain(self.screen.iter().map(|text| format!("the screen has \"{text}\""))).collect()
    }

    fn read(name: &str, table: &mut Table) -> Result<Self, ConfigError> {
        let state = table.required_text("state")?;
        let mut pattern = |key: &str| {
            let compiled = table.text(key)?.map(|text| Regex::new(&text)).transpose();
            compiled.map_err(|error| table.error(key, format!("not a regular expression: {error}")))
        };
        let title = pattern("title")?;
        let line = pattern("line")?;
        let screen = table.texts("screen")?.iter().flatten().map(|text| flatten(text)).collect();
        let state = look_up(&STATES, &state).map_err(|problem| table.error("state", problem))?;
        let rule = Self { name: name.to_owned(), state, title, line, screen };
        table.finish()?;
        if rule.conditions().is_empty() {
            return Err(table.error("state", "a rule needs a `title`, a `line` or a `screen`"));
        }
        Ok(rule)
    }
}

impl Agents {
    pub(super) fn read(mut user: Table) -> Result<Self, ConfigError> {
        let defaults = Table::parse("agents.toml", DEFAULTS)?.table("agents")?.table("rules")?;
        let rules = user.table("rules")?.over(defaults, Rule::read)?;
        let alerts = user.texts("notify")?.into_iter().flatten().map(|name| look_up(&ALERTS, &name));
        let alerts = alerts.collect::<Result<_, _>>().map_err(|problem| user.error("notify", problem))?;
        let notify_command = user.command("notify_command", r#"["notify-me", "--loudly"]"#)?;
        let mut duration = |key: &str| {
            let parsed = user.text(key)?.map(|text| parse_duration(&text)).transpose();
            parsed.map_err(|problem| user.error(key, problem))
        };
        let extend_while_working = duration("extend_while_working")?;
        let detach_after = duration("detach_after")?.unwrap_or(DETACH_AFTER);
        let detach_limit = duration("detach_limit")?.unwrap_or(DETACH_LIMIT.max(detach_after));
        user.finish()?;
        Ok(Self { rules, alerts, notify_command, detach_after, detach_limit, extend_while_working })
    }
}

fn look_up<T: Copy>(known: &[(&str, T)], word: &str) -> Result<T, String> {
    let found = known.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
    let names = known.iter().map(|it| it.0);
    found.map(|it| it.1).ok_or_else(|| format!("unknown `{word}`; {}", did_you_mean(word, names)))
}
