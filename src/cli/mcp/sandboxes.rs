//! The tools for sandboxes and commands.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use jiff::SignedDuration;
use rmcp::schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::State;
use super::calls::Call;
use crate::cli::setup::find_preset;
use crate::cli::{endpoints, launch, lifecycle, list, work};
use crate::model::{Endpoint, Field, KeyPolicy, Spec, Verb};
use crate::ops::{
    Access, CommandOutcome, CopySource, InspectOp, Job, NewSandbox, Op, Outcome, SandboxOp, Target, Update,
    check_prompt,
};
use crate::provider::Command;
use crate::provider::support::files::Fidelity;

const DEFAULT_ACCOUNT: &str = "local";
const DEFAULT_TIMEOUT_SECONDS: u32 = 600;

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct List {
    /// Only this account.
    account: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct One {
    /// The sandbox, as ACCOUNT/NAME.
    #[serde(rename = "ref")]
    reference: String,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct Create {
    /// Where to create it. The default is `local`.
    pub account: Option<String>,
    pub name: Option<String>,
    /// Such as claude-code, codex or shell.
    pub preset: Option<String>,
    /// A task for the preset's agent, which then starts at once.
    pub prompt: Option<String>,
    /// The image or template.
    pub image: Option<String>,
    /// How long it runs, such as 30m.
    pub ttl: Option<String>,
    /// Variables to set in it.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The names of the user's variables to pass on, if the user has allowed them.
    #[serde(default)]
    pub pass_env: Vec<String>,
    /// The names of keys that it can use but not read, such as anthropic, if the user has allowed them.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// private or none, or host if the user has allowed that.
    pub network: Option<String>,
    /// Let it reach these hosts and no others.
    #[serde(default)]
    pub allow_hosts: Vec<String>,
    /// A folder of the user's to share at /workspace, if the user has allowed it.
    pub mount: Option<String>,
    /// No isolation at all, if the user has allowed that.
    #[serde(default)]
    pub unconfined: bool,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct Exec {
    /// The sandbox, as ACCOUNT/NAME.
    #[serde(rename = "ref")]
    reference: String,
    /// A line for `sh -c`. It gets no input.
    command: String,
    /// The folder in which it runs.
    cwd: Option<String>,
    /// When it is ended. The default is 600.
    timeout_seconds: Option<u32>,
}

impl State {
    /// A sandbox to work in.
    pub(super) async fn enter(&self, reference: &str, access: Access) -> Result<Target> {
        let target = self.cli.find(reference, access).await?;
        self.guard.check_entering(&target)?;
        Ok(target)
    }
}

impl Call {
    /// Prints the operation's output and warnings.
    pub(super) async fn follow(&self, op: Op, state: &State) -> Result<Outcome> {
        let print = async |update| {
            match update {
                Update::Output(_, bytes) => self.print(&bytes),
                Update::Warning(text) => self.print(format!("sandbar: {text}\n").as_bytes()),
                _ => {}
            }
            Ok(())
        };
        Ok(state.cli.follow(op, &self.cancel, print).await??)
    }
}

pub async fn list(State { cli, guard, .. }: &State, List { account }: List, _: &Call) -> Result<Value> {
    account.as_deref().map(|name| cli.fleet.account(name)).transpose()?;
    let (found, problems) = cli.fleet.list(|it| account.iter().all(|name| *name == it.name)).await;
    let panes = cli.panes().most_urgent().await;
    let work = work::describe_all(cli);
    let mut sandboxes = Vec::new();
    for found in &found {
        let mut entry = serde_json::to_value(list::listed(found, &panes, &work))?;
        entry["ref"] = found.reference().into();
        entry["created_here"] = guard.is_own(&found.key(), found.sandbox.created_at).into();
        // What is unknown would only take up the reader's attention.
        if let Some(fields) = entry.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        sandboxes.push(entry);
    }
    let accounts: Vec<_> = cli.fleet.accounts().iter().map(|account| account.name.clone()).collect();
    let problems: Vec<_> = problems.iter().map(ToString::to_string).collect();
    Ok(json!({ "sandboxes": sandboxes, "accounts": accounts, "problems": problems }))
}

impl Create {
    fn spec(&self, State { cli, guard, .. }: &State) -> Result<Spec> {
        let mut spec = Spec { unconfined: self.unconfined, ..Spec::default() };
        let mut env: Vec<_> = self.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
        for name in &self.pass_env {
            guard.check_variable(name)?;
            let value =
                cli.fleet.environment.untrimmed(name).with_context(|| format!("{name} is not set"))?;
            env.push(format!("{name}={value}"));
        }
        let fields = [
            (Field::Name, self.name.as_slice()),
            (Field::Image, self.image.as_slice()),
            (Field::Ttl, self.ttl.as_slice()),
            (Field::Env, &env),
            (Field::Secret, &self.secrets),
            (Field::Network, self.network.as_slice()),
            (Field::AllowHost, &self.allow_hosts),
        ];
        for (field, texts) in fields {
            texts.iter().try_for_each(|text| spec.set(field, text)).map_err(anyhow::Error::msg)?;
        }
        spec.mount = self.mount.as_ref().map(|folder| guard.check_mount(folder, cli)).transpose()?;
        Ok(spec)
    }
}

pub async fn create(state: &State, wanted: Create, call: &Call) -> Result<Value> {
    create_with(state, wanted, None, call).await
}

pub async fn create_with(
    state: &State,
    wanted: Create,
    copy: Option<CopySource>,
    call: &Call,
) -> Result<Value> {
    let State { cli, guard, .. } = state;
    let preset = wanted.preset.as_deref().map(|name| find_preset(&cli.config.presets, name)).transpose()?;
    if let Some(prompt) = &wanted.prompt {
        check_prompt(prompt, preset).map_err(anyhow::Error::msg)?;
    }
    let mut spec = wanted.spec(state)?;
    guard.check_reach(&spec, preset, cli)?;
    if copy.is_some() {
        spec.key_policy = KeyPolicy::OutsideIfPossible;
    }
    let env = spec.env.clone();
    let account = cli.fleet.account(wanted.account.as_deref().unwrap_or(DEFAULT_ACCOUNT))?.name.clone();
    let new = NewSandbox { account, spec, preset: preset.cloned(), or_resume: false, copy };
    let target: Box<Target> = call.follow(Op::Create(new.into()), state).await?.take()?;
    guard.note_sandbox(&target);
    work::have_watched(cli, &target).await;
    let mut created = json!({ "ref": target.reference(), "caution": target.sandbox.caution });
    let Some(preset) = preset else { return Ok(created) };
    for name in guard.withheld_from(&preset.name).filter(|name| !env.contains_key(*name)) {
        call.print(format!("sandbar: {name} was not passed on; that needs --allow-env {name}\n").as_bytes());
    }
    if let Outcome::SetupFailed(error) =
        call.follow(target.op(SandboxOp::SetUp(preset.clone(), env)), state).await?
    {
        bail!("{error}");
    }
    if let Some(prompt) = &wanted.prompt {
        let launched = launch::with_prompt(cli, &target, preset, prompt).await;
        let pane =
            launched.with_context(|| format!("{} exists, but was not launched", target.reference()))?;
        guard.note_pane(&pane.id);
        created["pane"] = pane.id.into();
    }
    Ok(created)
}

pub async fn start(state: &State, One { reference }: One, _: &Call) -> Result<Value> {
    apply(state, state.enter(&reference, Access::Changes).await?, Verb::Start).await
}

pub async fn stop(state: &State, One { reference }: One, _: &Call) -> Result<Value> {
    end(state, &reference, Verb::Stop).await
}

pub async fn delete(state: &State, One { reference }: One, _: &Call) -> Result<Value> {
    end(state, &reference, Verb::Delete).await
}

async fn end(state: &State, reference: &str, verb: Verb) -> Result<Value> {
    let target = state.cli.find(reference, Access::Changes).await?;
    state.guard.check_ending(&target)?;
    apply(state, target, verb).await
}

async fn apply(state: &State, target: Target, verb: Verb) -> Result<Value> {
    let reference = target.reference();
    let rescue = lifecycle::apply_to(&state.cli, target, verb)
        .await
        .with_context(|| format!("cannot {verb} {reference}"))?;
    let mut done =
        json!({ "ref": reference, "state": verb.outcome().map_or("deleted", |state| state.as_str()) });
    if rescue.lines().next().is_some() {
        done["work"] = json!(rescue.lines().collect::<Vec<_>>());
    }
    Ok(done)
}

pub async fn endpoints(state: &State, One { reference }: One, _: &Call) -> Result<Value> {
    let op = SandboxOp::Inspect(InspectOp::Endpoints);
    let (_, all) = state.cli.perform_on::<Vec<Endpoint>>(&reference, op, "list the endpoints of").await?;
    Ok(json!({ "endpoints": all.iter().map(|it| endpoints::describe(it, !it.signed)).collect::<Vec<_>>() }))
}

pub async fn exec(state: &State, wanted: Exec, call: &Call) -> Result<Value> {
    let target = state.enter(&wanted.reference, Access::Changes).await?;
    let seconds = wanted.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
    let job = Job {
        command: Command { directory: wanted.cwd, ..Command::script(&wanted.command, &[]) },
        timeout: Some(SignedDuration::from_secs(seconds.into())),
        is_background: false,
        fidelity: Fidelity::Prompt,
    };
    match call.follow(target.op(SandboxOp::Exec(job, None)), state).await?.take()? {
        CommandOutcome::Exited(status) => Ok(json!({ "status": status, "output": "" })),
        outcome => Err(anyhow!("{}: {outcome}", target.reference())),
    }
}
