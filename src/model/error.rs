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
    /// The server is down or overloaded, and has said for how long.
    #[error("{reason}; try again in {}s", retry_after.as_secs())]
    Busy { reason: String, retry_after: Duration },
    /// Nothing was changed, and trying again may work.
    #[error("{0}")]
    Unreachable(String),
    #[error("no answer arrived; refresh to see whether it took effect")]
    OutcomeUnknown,
    /// The time that the user allowed is up. What was begun may still finish.
    #[error("{0}")]
    TimedOut(String),
    /// The request cannot work as it stands.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub fn is_temporary(&self) -> bool {
        let is_overloaded = matches!(self, Self::RateLimited { .. } | Self::Busy { .. });
        is_overloaded || matches!(self, Self::Unreachable(_) | Self::OutcomeUnknown)
    }

    /// How long the server has asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::RateLimited { retry_after } => *retry_after,
            Self::Busy { retry_after, .. } => Some(*retry_after),
            _ => None,
        }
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
