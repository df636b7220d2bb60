//! Choosing sandboxes by what they are. The dashboard's filter and the flags of `ls` mean the same.

use jiff::{SignedDuration, Timestamp};
use strum::IntoEnumIterator;

use super::{Sandbox, State, did_you_mean, parse_duration};

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Account(String),
    State(&'static str),
    Label(String, Option<String>),
    /// Part of its name, in lower case.
    Image(String),
    OlderThan(SignedDuration),
    YoungerThan(SignedDuration),
    IdleFor(SignedDuration),
}

impl Condition {
    /// Reads a word such as `state:running` or `age:>1d`. `None` if it is no such word.
    pub fn parse(word: &str) -> Option<Result<Self, String>> {
        let (key, value) = word.split_once(':')?;
        let duration = || parse_duration(value.trim_start_matches(['>', '<']));
        Some(match &*key.to_lowercase() {
            "account" => Ok(Self::Account(value.to_owned())),
            "state" => Self::state(value),
            "label" => Ok(Self::label(value)),
            "image" => Ok(Self::Image(value.to_lowercase())),
            "age" if value.starts_with('<') => duration().map(Self::YoungerThan),
            "age" => duration().map(Self::OlderThan),
            "idle" if !value.starts_with('<') => duration().map(Self::IdleFor),
            _ => return None,
        })
    }

    pub fn state(text: &str) -> Result<Self, String> {
        let words: Vec<_> = State::iter().map(|state| state.as_str()).collect();
        let known = words.iter().copied().find(|word| word.eq_ignore_ascii_case(text.trim()));
        known.map(Self::State).ok_or_else(|| format!("unknown state `{text}`; {}", did_you_mean(text, words)))
    }

    pub fn label(text: &str) -> Self {
        match text.split_once('=') {
            Some((name, value)) => Self::Label(name.into(), Some(value.into())),
            None => Self::Label(text.into(), None),
        }
    }

    /// What is unknown meets no condition, so nothing is pruned on a guess.
    pub fn holds(&self, account: &str, sandbox: &Sandbox, now: Timestamp) -> bool {
        let since = |time: Option<Timestamp>| time.map(|time| now.duration_since(time));
        match self {
            Self::Account(name) => account.eq_ignore_ascii_case(name),
            Self::State(word) => sandbox.state.as_str() == *word,
            Self::Label(name, None) => sandbox.labels.contains_key(name),
            Self::Label(name, Some(value)) => sandbox.labels.get(name) == Some(value),
            Self::Image(part) => sandbox.image.as_ref().is_some_and(|it| it.to_lowercase().contains(part)),
            Self::OlderThan(limit) => since(sandbox.created_at).is_some_and(|age| age > *limit),
            Self::YoungerThan(limit) => since(sandbox.created_at).is_some_and(|age| age < *limit),
            Self::IdleFor(limit) => since(sandbox.active_at).is_some_and(|idle| idle > *limit),
        }
    }
}
