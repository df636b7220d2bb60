//! The tools for panes.

use anyhow::{Context, Result, bail};
use jiff::SignedDuration;
use rmcp::schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::State;
use super::calls::Call;
use crate::cli::launch;
use crate::cli::panes::Described;
use crate::ops::{Access, Target};
use crate::provider::Command;
use crate::session::PaneState;
use crate::session::script::{PaneRequest, Problem, Reply};

/// Short enough for the answer to come within the call.
const LONGEST_WAIT_SECONDS: u32 = 45;
const LONGEST_TURN: SignedDuration = SignedDuration::from_mins(30);

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct List {
    /// Only those of this sandbox.
    #[serde(rename = "ref")]
    reference: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct Spawn {
    /// The sandbox, as ACCOUNT/NAME.
    #[serde(rename = "ref")]
    reference: String,
    /// A line for `sh -c`. The pane exits when it does.
    command: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct Send {
    /// An id such as %7, or a sandbox's ref.
    pane: String,
    text: String,
    /// Do not press Enter.
    #[serde(default)]
    no_enter: bool,
    /// Wait for the turn that this begins. While it is `running`, read_output goes on waiting.
    #[serde(default)]
    wait: bool,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct Press {
    /// An id such as %7, or a sandbox's ref.
    pane: String,
    /// Such as y, down, enter, esc or ctrl-c.
    keys: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct Screen {
    /// An id such as %7, or a sandbox's ref.
    pane: String,
    /// How many lines of history come first.
    #[serde(default)]
    history: usize,
    /// The `cursor` of an earlier send or screen, to get only what has appeared since.
    after: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// An id such as %7, or a sandbox's ref.
    pane: String,
    /// More panes. The first to meet the condition ends the wait.
    #[serde(default)]
    other_panes: Vec<String>,
    /// Wait for one of these: working, waiting, done, failed, quiet, exited or unwatched.
    #[serde(default)]
    states: Vec<String>,
    /// Wait for this regular expression, which may be on the screen already.
    text: Option<String>,
    /// The `cursor` of an earlier send or screen, so that only newer text matches.
    after: Option<String>,
    /// At most 45, which is the default.
    timeout_seconds: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct Close {
    /// An id such as %7, or a sandbox's ref.
    pane: String,
    /// Close it even if its agent is working or waiting.
    #[serde(default)]
    force: bool,
}

/// Running out of time is an answer, and no failure.
async fn ask(state: &State, request: PaneRequest, call: &Call) -> Result<Value> {
    let asking = async { state.cli.panes().begin(request).await?.next().await };
    let mut reply = call.cancel.run_until_cancelled(asking).await.context("cancelled")??;
    let has_timed_out = matches!(reply.problem, Some(Problem::TimedOut(_)));
    if let Some(Problem::Unconfirmed(question)) = &reply.problem {
        bail!("{question}; `force` closes it anyway");
    }
    if !has_timed_out {
        reply = reply.into_result()?;
    }
    if let Some(screen) = &mut reply.screen {
        call.print(std::mem::take(&mut screen.text).as_bytes());
    }
    let mut described = serde_json::to_value(Described::from(&reply))?;
    if let Some(fields) = described.as_object_mut() {
        if let Some(empty) = fields.remove("text") {
            fields.insert("output".into(), empty);
        }
        fields.extend(has_timed_out.then(|| ("timed_out".into(), true.into())));
    }
    Ok(described)
}

/// Its id and its sandbox, so that what is checked is what is then used.
async fn find(state: &State, pane: String) -> Result<(String, Result<Target>)> {
    let Reply { mut panes, .. } = state.cli.panes().ask(PaneRequest::Describe { pane }).await?;
    let pane = panes.pop().context("the server named no pane")?;
    let target = state.cli.find(&format!("{}/{}", pane.account, pane.sandbox_id), Access::Changes).await;
    Ok((pane.id, target))
}

async fn enter(state: &State, pane: String) -> Result<String> {
    let (id, target) = find(state, pane).await?;
    state.guard.check_entering(&target?)?;
    Ok(id)
}

pub async fn list(state: &State, List { reference }: List, _: &Call) -> Result<Value> {
    Ok(json!({ "panes": state.cli.panes().ask(PaneRequest::List { reference }).await?.panes }))
}

pub async fn spawn(state: &State, Spawn { reference, command }: Spawn, _: &Call) -> Result<Value> {
    let target = state.enter(&reference, Access::Changes).await?;
    let argv = command.map(|line| Command::script(&line, &[]).argv).unwrap_or_default();
    let pane = launch::spawn(&state.cli, &target, argv).await?;
    state.guard.note_pane(&pane.id);
    Ok(serde_json::to_value(pane)?)
}

pub async fn send(state: &State, Send { pane, text, no_enter, wait }: Send, call: &Call) -> Result<Value> {
    let pane = enter(state, pane).await?;
    let wait = wait.then_some(LONGEST_TURN);
    ask(state, PaneRequest::Send { pane, text, presses_enter: !no_enter, wait }, call).await
}

pub async fn press(state: &State, Press { pane, keys }: Press, call: &Call) -> Result<Value> {
    ask(state, PaneRequest::Press { pane: enter(state, pane).await?, keys }, call).await
}

pub async fn screen(state: &State, Screen { pane, history, after }: Screen, call: &Call) -> Result<Value> {
    ask(state, PaneRequest::Screen { pane, history, after }, call).await
}

pub async fn wait(state: &State, wanted: Wait, call: &Call) -> Result<Value> {
    let states = wanted.states.iter().map(|word| PaneState::parse(word)).collect::<Result<_, _>>();
    let seconds = wanted.timeout_seconds.unwrap_or(u32::MAX).min(LONGEST_WAIT_SECONDS);
    let request = PaneRequest::Wait {
        panes: [wanted.pane].into_iter().chain(wanted.other_panes).collect(),
        states: states.map_err(anyhow::Error::msg)?,
        pattern: wanted.text,
        after: wanted.after,
        timeout: SignedDuration::from_secs(seconds.into()),
    };
    ask(state, request, call).await
}

pub async fn close(state: &State, Close { pane, force }: Close, call: &Call) -> Result<Value> {
    let (pane, target) = find(state, pane).await?;
    if !state.guard.is_own_pane(&pane) {
        state.guard.check_ending(&target?)?;
    }
    ask(state, PaneRequest::Close { pane, is_confirmed: force }, call).await
}
