//! Object ids.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::{Error, Result};

const SHA1_DIGITS: usize = 40;
const SHA256_DIGITS: usize = 64;

/// Hex digits and nothing else, so that git can take it for no option, name or range.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Oid(String);

impl Oid {
    pub fn parse(text: &str) -> Result<Self> {
        let is_hex = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        if is_hex && [SHA1_DIGITS, SHA256_DIGITS].contains(&text.len()) {
            return Ok(Self(text.to_owned()));
        }
        Err(Error::Failed("something else came where the id of a git object belongs".into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// As `git init --object-format` names it.
    pub fn format(&self) -> &'static str {
        if self.0.len() == SHA256_DIGITS { "sha256" } else { "sha1" }
    }

    /// For an argument of a script.
    pub fn join<'a>(ids: impl IntoIterator<Item = &'a Self>) -> String {
        ids.into_iter().map(Self::as_str).collect::<Vec<_>>().join(" ")
    }
}

impl TryFrom<String> for Oid {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
