//! The tools for tasks, and for the work that comes of them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use rmcp::schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::State;
use super::calls::Call;
use super::sandboxes::{Create, create_with};
use crate::cli::work;
use crate::git::patch::Format;
use crate::ops::{Changes, CopySource, Outcome, Pulled, Work, WorkOp, name_from_prompt};

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// What the agent is to do.
    prompt: String,
    /// Where to run it. The default is the user's.
    account: Option<String>,
    /// The default is made of the prompt.
    name: Option<String>,
    /// Such as claude-code or codex. The default is the user's.
    preset: Option<String>,
    /// A folder in another repository than the current one, if the user has allowed it.
    from: Option<String>,
    /// The image or template. It needs git.
    image: Option<String>,
    /// How long it runs, such as 30m.
    ttl: Option<String>,
    /// Variables to set in it.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// The names of keys that it can use but not read, such as anthropic, if the user has allowed them.
    #[serde(default)]
    secrets: Vec<String>,
    /// private or none.
    network: Option<String>,
    /// Let it reach these hosts and no others.
    #[serde(default)]
    allow_hosts: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct Diff {
    /// The sandbox, as ACCOUNT/NAME.
    #[serde(rename = "ref")]
    reference: String,
    /// List its files and commits, in place of the patch.
    #[serde(default)]
    stat: bool,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct Pull {
    /// The sandbox, as ACCOUNT/NAME.
    #[serde(rename = "ref")]
    reference: String,
    /// It must begin with sandbar/. The default is sandbar/NAME.
    branch: Option<String>,
}

pub async fn task(state: &State, wanted: Task, call: &Call) -> Result<Value> {
    let State { cli, guard, .. } = state;
    let Task { prompt, account, name, preset, from, image, ttl, env, secrets, network, allow_hosts } = wanted;
    let folder = from.map_or(Ok(PathBuf::from(".")), |folder| guard.check_mount(&folder, cli))?;
    let account = cli.fleet.account(account.as_ref().unwrap_or(&cli.config.task.account))?;
    let origin = work::survey(cli, &folder).await?;
    let name = match name {
        None => work::choose_names(&name_from_prompt(&prompt), 1, &origin, &account).await.pop(),
        name => name,
    };
    let create = Create {
        account: Some(account.name.clone()),
        name,
        preset: preset.or(Some(cli.config.task.preset.clone())),
        prompt: Some(prompt),
        image,
        ttl,
        env,
        pass_env: Vec::new(),
        secrets,
        network,
        allow_hosts,
        mount: None,
        unconfined: false,
    };
    // Ignored files hold keys, which the caller could then read in the sandbox.
    create_with(state, create, Some(CopySource::new(folder, false)), call).await
}

async fn perform(state: &State, reference: &str, op: WorkOp, call: &Call) -> Result<Outcome> {
    let work = work::find(&state.cli, reference).await?;
    let key = work.sandbox.clone();
    let outcome = call.follow(work.op(op), state).await;
    work::note_change(&state.cli, key).await;
    outcome
}

pub async fn diff(state: &State, Diff { reference, stat }: Diff, call: &Call) -> Result<Value> {
    if stat {
        let changes: Box<Changes> = perform(state, &reference, WorkOp::Changes(false), call).await?.take()?;
        return Ok(work::describe_changes(&changes, &state.cli));
    }
    let work: Box<Work> =
        perform(state, &reference, WorkOp::Patch(Format::ForReading), call).await?.take()?;
    Ok(json!({ "ref": work.reference(), "summary": work.summary(), "skipped": work.skipped, "output": "" }))
}

pub async fn pull(state: &State, Pull { reference, branch }: Pull, call: &Call) -> Result<Value> {
    ensure!(branch.iter().all(|name| name.starts_with("sandbar/")), "the branch must begin with sandbar/");
    let Pulled { branch, others, work, .. } =
        perform(state, &reference, WorkOp::Pull { branch, applies: false }, call).await?.take()?;
    let repository = work.worktree().to_string_lossy();
    Ok(json!({
        "ref": work.reference(), "branch": branch, "other_branches": others,
        "repository": repository, "summary": work.summary(), "skipped": work.skipped,
    }))
}
