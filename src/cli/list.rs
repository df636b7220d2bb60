//! `sandbar ls`.

use std::collections::{BTreeMap, HashMap};
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::output::{UNKNOWN, print_json, print_table, show_error, show_info, since};
use super::selection::Selection;
use super::{Cli, work};
use crate::fleet::Resolved;
use crate::model::{Consequence, Resources, SandboxKey, Totals, Verb};
use crate::session::PaneState;
use crate::session::script::PaneInfo;

/// Scripts rely on these names.
#[derive(Serialize)]
pub struct Listed<'a> {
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
    estimated_cost_per_hour: Option<f64>,
    /// What it can do, in some state or other.
    can: Vec<&'static str>,
    /// The verbs among those that may lose its files.
    lossy: Vec<Verb>,
    /// Of the pane that most needs the user.
    agent: PaneState,
    agent_since: Option<&'a str>,
    agent_message: Option<&'a str>,
    /// As `sandbar work` has it, if it has a copy of a repository.
    work: Option<Value>,
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print each account's totals and estimated cost instead
    #[arg(long, conflicts_with = "json")]
    totals: bool,
}

pub async fn run(cli: &Cli, Arguments { selection, json, totals }: Arguments) -> Result<ExitCode> {
    let fleet = &cli.fleet;
    let (found, problems) = selection.find(fleet).await?;
    let now = Timestamp::now();
    let by_account = || found.chunk_by(|a, b| a.account.name == b.account.name);
    if json {
        let panes = cli.panes().most_urgent().await;
        let work = work::describe_all(cli);
        print_json(&found.iter().map(|found| listed(found, &panes, &work)).collect::<Vec<_>>())?;
    } else if totals {
        print_table(["ACCOUNT", "TOTALS"], by_account().map(add_up))?;
    } else {
        let headings = ["NAME", "ACCOUNT", "STATE", "EXPIRES", "AGE", "IDLE", "IMAGE", "NOTE"];
        print_table(headings, found.iter().map(|found| row(found, now)))?;
    }
    for account in fleet.accounts().iter().filter(|account| selection.includes(account)) {
        if let Some(caveat) = account.provider.list_caveat().filter(|_| problems.is_empty()) {
            show_info(format_args!("{}: {caveat}", account.name));
        }
    }
    for problem in &problems {
        show_error(problem);
    }
    Ok(super::status_of(problems.is_empty()))
}

fn add_up(of_one_account: &[Resolved]) -> [String; 2] {
    let mut totals = Totals::default();
    for found in of_one_account {
        totals.add(&found.sandbox, found.account.rates);
    }
    [of_one_account[0].account.name.clone(), totals.to_string()]
}

pub fn listed<'a>(
    found: &'a Resolved,
    panes: &'a [PaneInfo],
    work: &HashMap<SandboxKey, Value>,
) -> Listed<'a> {
    let Resolved { account, sandbox } = found;
    let pane = panes.iter().find(|pane| pane.account == account.name && pane.sandbox_id == sandbox.id);
    // Whole seconds, which every parser of RFC 3339 takes.
    let time = |time: Timestamp| format!("{time:.0}");
    let verbs = [Verb::Stop, Verb::Pause, Verb::Resume, Verb::Recover, Verb::Delete];
    let is_lossy = |verb: &Verb| verb.consequence(sandbox).is_some_and(Consequence::may_lose_files);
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
        estimated_cost_per_hour: account.rates.per_hour(sandbox),
        can: sandbox.capabilities.names(),
        lossy: verbs.into_iter().filter(is_lossy).collect(),
        agent: pane.map_or(PaneState::Unwatched, |pane| pane.state),
        agent_since: pane.map(|pane| pane.since.as_str()),
        agent_message: pane.and_then(|pane| pane.message.as_deref()),
        work: work.get(&found.key()).cloned(),
    }
}

fn row(Resolved { account, sandbox }: &Resolved, now: Timestamp) -> [String; 8] {
    [
        sandbox.name.clone(),
        account.name.clone(),
        sandbox.state.to_string(),
        sandbox.deadline.map_or(UNKNOWN.into(), |deadline| deadline.describe(now)),
        since(sandbox.created_at, now),
        since(sandbox.active_at, now),
        sandbox.image.clone().unwrap_or(UNKNOWN.into()),
        sandbox.caution.unwrap_or_default().into(),
    ]
}
