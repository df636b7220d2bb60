//! The flags with which `ls` and `prune` choose sandboxes.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::fleet::{Account, Fleet, Problem, Resolved};
use crate::model::{Condition, parse_duration};

#[derive(clap::Args)]
pub struct Selection {
    /// Only this account
    #[arg(long)]
    account: Option<String>,
    /// Only those in this state, such as running or stopped
    #[arg(long, value_parser = Condition::state)]
    state: Option<Condition>,
    /// Only those with this label
    #[arg(long, value_name = "NAME[=VALUE]")]
    label: Vec<String>,
    /// Only those whose image has this in its name
    #[arg(long, value_name = "TEXT")]
    image: Option<String>,
    /// Only those created longer ago than this, such as 1d
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub older_than: Option<SignedDuration>,
    /// Only those known to have been unused for this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub idle_for: Option<SignedDuration>,
}

impl Selection {
    pub fn includes(&self, account: &Account) -> bool {
        self.account.as_ref().is_none_or(|name| *name == account.name)
    }

    /// Also returns why any may be missing.
    pub async fn find(&self, fleet: &Fleet) -> Result<(Vec<Resolved>, Vec<Problem>)> {
        self.account.as_deref().map(|name| fleet.account(name)).transpose()?;
        let (mut found, problems) = fleet.list(|account| self.includes(account)).await;
        let single = [
            self.state.clone(),
            self.image.as_ref().map(|part| Condition::Image(part.to_lowercase())),
            self.older_than.map(Condition::OlderThan),
            self.idle_for.map(Condition::IdleFor),
        ];
        let conditions: Vec<_> =
            single.into_iter().flatten().chain(self.label.iter().map(|it| Condition::label(it))).collect();
        let now = Timestamp::now();
        found.retain(|it| {
            conditions.iter().all(|condition| condition.holds(&it.account.name, &it.sandbox, now))
        });
        Ok((found, problems))
    }
}
