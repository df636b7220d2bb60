//! The `[agents]` table: which rules are used, and what happens when a pane waits.

use jiff::SignedDuration;

use super::{ConfigError, Rule, Table};
use crate::model::{did_you_mean, parse_duration};

const DEFAULTS: &str = include_str!("../../assets/agents.toml");
const ALERTS: [(&str, AlertMethod); 4] = [
    ("bell", AlertMethod::Bell),
    ("desktop", AlertMethod::Desktop),
    ("terminal", AlertMethod::Terminal),
    ("title", AlertMethod::Title),
];
const DEFAULT_ALERTS: [AlertMethod; 3] = [AlertMethod::Bell, AlertMethod::Terminal, AlertMethod::Title];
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
    /// The outer terminal's title names the panes that need the user.
    Title,
}

impl Agents {
    pub(super) fn read(mut user: Table) -> Result<Self, ConfigError> {
        let defaults = Table::parse("agents.toml", DEFAULTS)?.table("agents")?.table("rules")?;
        let own_rules = user.table("rules")?;
        let own_count = own_rules.keys().len();
        let mut rules = own_rules.over(defaults, Rule::read)?;
        for rule in &mut rules[own_count..] {
            rule.is_built_in = true;
        }
        let alerts = match user.texts("notify")? {
            Some(names) => names.iter().map(|name| look_up(&ALERTS, name)).collect(),
            None => Ok(DEFAULT_ALERTS.into()),
        };
        let alerts = alerts.map_err(|problem| user.error("notify", problem))?;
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

pub(super) fn look_up<T: Copy>(known: &[(&str, T)], word: &str) -> Result<T, String> {
    let found = known.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
    let names = known.iter().map(|it| it.0);
    found.map(|it| it.1).ok_or_else(|| format!("unknown `{word}`; {}", did_you_mean(word, names)))
}
