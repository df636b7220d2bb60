//! A TOML table that knows its line numbers, and which of its keys were asked for.
//!
//! Errors name the file, line and key but never quote the line, which may hold a token.

use std::fmt::Display;
use std::sync::Arc;

use toml::de::{DeTable, DeValue};
use url::Url;

use crate::model::{Error, did_you_mean, web_url};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::Invalid(error.0)
    }
}

type Result<T> = std::result::Result<T, ConfigError>;

#[derive(Clone, Default)]
pub struct Table {
    file: Arc<str>,
    /// The dotted keys that lead here, with a final dot.
    path: String,
    line: usize,
    entries: Vec<Entry>,
    asked: Vec<String>,
}

#[derive(Clone)]
struct Entry {
    key: String,
    line: usize,
    value: Value,
}

#[derive(Clone)]
enum Value {
    Text(String),
    Integer(i64),
    Decimal(f64),
    Boolean(bool),
    Texts(Vec<String>),
    Table(Vec<Entry>),
    Other,
}

impl Table {
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let breaks: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let line_of = |offset: usize| 1 + breaks.partition_point(|&end| end < offset);
        let root = DeTable::parse(text).map_err(|error| {
            let line = line_of(error.span().map_or(0, |span| span.start));
            let source = text.lines().nth(line - 1).unwrap_or_default();
            let key = source.split_once('=').map(|(key, _)| key.trim());
            let key = key.filter(|key| key.len() < 24).map(|key| format!("`{key}`: ")).unwrap_or_default();
            let is_pasted = source.contains(['\u{a0}', '“', '”', '‘', '’']);
            let cause =
                if is_pasted { "; the line has a no-break space or a curly quote, so retype it" } else { "" };
            ConfigError(format!("{file}:{line}: {key}{}{cause}", error.message()))
        })?;
        let entries = entries_of(root.get_ref(), &line_of);
        Ok(Self { file: file.into(), line: 1, entries, ..Self::default() })
    }

    /// In the order of the file.
    pub fn keys(&self) -> Vec<String> {
        self.entries.iter().map(|entry| entry.key.clone()).collect()
    }

    pub fn error(&self, key: &str, problem: impl Display) -> ConfigError {
        let line = self.entries.iter().find(|entry| entry.key == key).map_or(self.line, |entry| entry.line);
        ConfigError(format!("{}:{line}: `{}{key}`: {problem}", self.file, self.path))
    }

    fn get<T>(&mut self, key: &str, expected: &str, read: impl Fn(&Entry) -> Option<T>) -> Result<Option<T>> {
        self.asked.push(key.to_owned());
        let Some(entry) = self.entries.iter().find(|entry| entry.key == key) else { return Ok(None) };
        read(entry).map(Some).ok_or_else(|| self.error(key, format!("expected {expected}")))
    }

    /// A program and its arguments. No shell splits them, so one word with a space in it is a mistake.
    pub fn command(&mut self, key: &str, example: &str) -> Result<Option<Vec<String>>> {
        match self.texts(key)? {
            Some(words) if words.is_empty() || (words.len() == 1 && words[0].contains(' ')) => {
                Err(self.error(key, format!("expected a list of words, such as {example}")))
            }
            words => Ok(words),
        }
    }

    pub fn boolean(&mut self, key: &str) -> Result<Option<bool>> {
        self.get(key, "true or false, without quotes", |entry| match entry.value {
            Value::Boolean(value) => Some(value),
            _ => None,
        })
    }

    pub fn number(&mut self, key: &str, most: usize) -> Result<Option<usize>> {
        let expected = format!("a whole number from 0 to {most}, without quotes");
        self.get(key, &expected, |entry| match entry.value {
            Value::Integer(value) => usize::try_from(value).ok().filter(|value| *value <= most),
            _ => None,
        })
    }

    pub fn amount(&mut self, key: &str) -> Result<Option<f64>> {
        self.get(key, "a number such as 0.05, without quotes", |entry| match entry.value {
            Value::Integer(value @ 0..) => Some(value as f64),
            Value::Decimal(value @ 0.0..f64::INFINITY) => Some(value),
            _ => None,
        })
    }

    /// Without the spaces that pasting tends to bring along.
    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        self.get(key, "text in quotes", |entry| match &entry.value {
            Value::Text(text) => Some(text.trim().to_owned()),
            _ => None,
        })
    }

    pub fn required_text(&mut self, key: &str) -> Result<String> {
        let text = self.text(key)?;
        let is_typo = |entry: &&Entry| strsim::jaro_winkler(&entry.key.to_lowercase(), key) > 0.85;
        text.ok_or_else(|| match self.entries.iter().find(is_typo) {
            Some(typo) => self.error(&typo.key, format!("unknown key; did you mean `{key}`?")),
            None => self.error(key, "this key is required"),
        })
    }

    pub fn texts(&mut self, key: &str) -> Result<Option<Vec<String>>> {
        self.get(key, "text in quotes, or a list of such", |entry| match &entry.value {
            Value::Text(text) => Some(vec![text.clone()]),
            Value::Texts(texts) => Some(texts.clone()),
            _ => None,
        })
    }

    pub fn url(&mut self, key: &str) -> Result<Option<Url>> {
        self.get(key, "a URL that starts with https:// or http://", |entry| match &entry.value {
            Value::Text(text) => web_url(text),
            _ => None,
        })
    }

    /// A missing table is an empty one.
    pub fn table(&mut self, key: &str) -> Result<Self> {
        let expected = format!("a table, written [{}{key}]", self.path);
        let found = self.get(key, &expected, |entry| match &entry.value {
            Value::Table(entries) => Some((entry.line, entries.clone())),
            _ => None,
        })?;
        let (line, entries) = found.unwrap_or((self.line, Vec::new()));
        let path = format!("{}{key}.", self.path);
        Ok(Self { file: self.file.clone(), path, line, entries, asked: Vec::new() })
    }

    /// Reads each table in this one, and then each of `defaults` that has another name.
    pub fn over<T>(
        mut self,
        mut defaults: Self,
        read: impl Fn(&str, &mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let own = self.keys();
        let mut all = Vec::new();
        for name in &own {
            all.push(read(name, &mut self.table(name)?)?);
        }
        for name in defaults.keys().iter().filter(|name| !own.contains(name)) {
            all.push(read(name, &mut defaults.table(name)?)?);
        }
        Ok(all)
    }

    /// Refuses any key that nobody asked for.
    pub fn finish(&self) -> Result<()> {
        let Some(unknown) = self.entries.iter().find(|entry| !self.asked.contains(&entry.key)) else {
            return Ok(());
        };
        let advice = did_you_mean(&unknown.key, self.asked.iter().map(String::as_str));
        Err(self.error(&unknown.key, format!("unknown key; {advice}")))
    }
}

fn entries_of(table: &DeTable<'_>, line_of: &impl Fn(usize) -> usize) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (key, value) in table.iter() {
        let value = value_of(value.get_ref(), line_of);
        entries.push(Entry { key: key.get_ref().to_string(), line: line_of(key.span().start), value });
    }
    entries.sort_by_key(|entry| entry.line);
    entries
}

fn value_of(value: &DeValue<'_>, line_of: &impl Fn(usize) -> usize) -> Value {
    match value {
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Boolean(value) => Value::Boolean(*value),
        DeValue::Integer(value) => {
            i64::from_str_radix(value.as_str(), value.radix()).map_or(Value::Other, Value::Integer)
        }
        DeValue::Float(value) => value.as_str().parse().map_or(Value::Other, Value::Decimal),
        DeValue::Array(items) => {
            let texts = items.iter().map(|item| item.get_ref().as_str().map(String::from));
            texts.collect::<Option<_>>().map_or(Value::Other, Value::Texts)
        }
        DeValue::Table(table) => Value::Table(entries_of(table, line_of)),
        _ => Value::Other,
    }
}
