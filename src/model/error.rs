//! Failures, sorted by what the caller does next. No message holds a token or a signed URL.

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Error {
    /// Trying again is pointless until the user changes the credential.
    #[error("{0}")]
    Auth(String),
    /// The provider said in so many words that the sandbox does not exist.
    #[error("no such sandbox")]
    NotFound,
    #[error("rate limited; try again {}", retry_after.map_or("later".into(), |wait| format!("in {}s", wait.as_secs())))]
    RateLimited { retry_after: Option<Duration> },
    /// Nothing was changed, and trying again may work.
    #[error("{0}")]
    Unreachable(String),
    #[error("no answer arrived; refresh to see whether it took effect")]
    OutcomeUnknown,
    /// The request cannot work as it stands.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::RateLimited { .. } | Self::Unreachable(_) | Self::OutcomeUnknown)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<super::Unavailable> for Error {
    fn from(reason: super::Unavailable) -> Self {
        Self::Invalid(reason.to_string())
    }
}
