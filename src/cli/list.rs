//! `sandbar ls`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::output::{say_json, say_table, warn};
use crate::fleet::{Fleet, Found};
use crate::model::{Consequence, Resources, Verb, brief_duration};

const UNKNOWN: &str = "-";

/// Scripts rely on these names.
#[derive(Serialize)]
struct Listed<'a> {
    account: &'a str,
    provider: &'a str,
    id: &'a str,
    name: &'a str,
    state: &'a str,
    image: Option<&'a str>,
    backend: Option<&'a str>,
    created_at: Option<String>,
    expires_at: Option<String>,
    on_expiry: Option<Verb>,
    caution: Option<&'a str>,
    active_at: Option<String>,
    labels: &'a BTreeMap<String, String>,
    #[serde(flatten)]
    resources: Resources,
    /// What it can do, in some state or other.
    can: Vec<&'static str>,
    /// The verbs among those that may lose its files.
    lossy: Vec<Verb>,
}

pub async fn run(fleet: &Fleet, account: Option<&str>, json: bool) -> Result<ExitCode> {
    account.map(|name| fleet.account(name)).transpose()?;
    let (found, problems) = fleet.list(|it| account.is_none_or(|name| name == it.name)).await;
    if json {
        say_json(&Vec::from_iter(found.iter().map(listed)))?;
    } else {
        let now = Timestamp::now();
        say_table(
            ["NAME", "ACCOUNT", "STATE", "EXPIRES", "AGE", "IMAGE", "NOTE"],
            found.iter().map(|found| row(found, now)),
        )?;
    }
    problems.iter().for_each(warn);
    Ok(super::status_of(problems.is_empty()))
}

fn listed(Found { account, sandbox }: &Found) -> Listed<'_> {
    // Whole seconds, which every parser of RFC 3339 takes.
    let time = |time: Timestamp| format!("{time:.0}");
    Listed {
        account: &account.name,
        provider: account.kind,
        id: &sandbox.id,
        name: &sandbox.name,
        state: sandbox.state.as_str(),
        image: sandbox.image.as_deref(),
        backend: sandbox.backend.as_deref(),
        created_at: sandbox.created_at.map(time),
        expires_at: sandbox.deadline.map(|deadline| time(deadline.at)),
        on_expiry: sandbox.deadline.map(|deadline| deadline.then),
        caution: sandbox.caution,
        active_at: sandbox.active_at.map(time),
        labels: &sandbox.labels,
        resources: sandbox.resources,
        can: sandbox.capabilities.names(),
        lossy: [Verb::Stop, Verb::Pause, Verb::Delete]
            .into_iter()
            .filter(|verb| verb.consequence(sandbox).is_some_and(Consequence::may_lose_files))
            .collect(),
    }
}

fn row(Found { account, sandbox }: &Found, now: Timestamp) -> [String; 7] {
    [
        sandbox.name.clone(),
        account.name.clone(),
        sandbox.state.to_string(),
        sandbox.deadline.map_or(UNKNOWN.into(), |deadline| deadline.describe(now)),
        sandbox.created_at.map_or(UNKNOWN.into(), |at| brief_duration(now.duration_since(at))),
        sandbox.image.clone().unwrap_or(UNKNOWN.into()),
        sandbox.caution.unwrap_or_default().into(),
    ]
}
