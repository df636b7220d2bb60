//! The tables `task` and `work`: where tasks go, and how much of a repository travels.

use super::{ConfigError, Table};

const MAX_HISTORY: usize = 100_000;
const MAX_DAYS: usize = 36_500;
const MAX_MIB: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct TaskDefaults {
    pub account: String,
    pub preset: String,
}

#[derive(Clone, Copy, Debug)]
pub struct WorkLimits {
    /// How many commits a copy gets.
    pub history: usize,
    /// How long work is kept after its sandbox has gone.
    pub keep_days: usize,
    /// Of one fetch.
    pub max_bytes: u64,
}

impl TaskDefaults {
    pub(super) fn read(mut table: Table) -> Result<Self, ConfigError> {
        let defaults = Self {
            account: table.text("account")?.unwrap_or("local".into()),
            preset: table.text("preset")?.unwrap_or("claude-code".into()),
        };
        table.finish()?;
        Ok(defaults)
    }
}

impl Default for WorkLimits {
    fn default() -> Self {
        Self { history: 200, keep_days: 30, max_bytes: 1 << 30 }
    }
}

impl WorkLimits {
    pub(super) fn read(mut table: Table) -> Result<Self, ConfigError> {
        let usual = Self::default();
        let mut positive = |key, most| match table.number(key, most)? {
            Some(0) => Err(table.error(key, "expected at least 1")),
            number => Ok(number),
        };
        let limits = Self {
            history: positive("history", MAX_HISTORY)?.unwrap_or(usual.history),
            keep_days: positive("keep_days", MAX_DAYS)?.unwrap_or(usual.keep_days),
            max_bytes: positive("max_mib", MAX_MIB)?.map_or(usual.max_bytes, |mib| (mib as u64) << 20),
        };
        table.finish()?;
        Ok(limits)
    }
}
