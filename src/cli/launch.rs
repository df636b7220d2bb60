//! Running a command on a sandbox's terminal.

use anyhow::{Context, Result};

use super::Cli;
use crate::config::Preset;
use crate::model::NamedSandbox;
use crate::ops::{SandboxOp, Target, line_for, replacing_line};
use crate::provider::Command;
use crate::session::script::{PaneInfo, PaneRequest};

/// Returns the path of a file in the sandbox that runs `script` once.
pub async fn stage(cli: &Cli, target: &Target, script: &str) -> Result<String> {
    let staged = cli.perform(target, SandboxOp::Stage(script.into())).await;
    staged.with_context(|| format!("cannot put the command into {}", target.reference()))
}

/// Opens a pane in a new tab. With a command, the pane exits when that does.
pub async fn spawn(cli: &Cli, target: &Target, argv: Vec<String>) -> Result<PaneInfo> {
    let usable = target.sandbox.check_usable(target.sandbox.capabilities.shells.is_some());
    usable.with_context(|| format!("cannot open a shell in {}", target.reference()))?;
    let mut line = None;
    if !argv.is_empty() {
        // The reset takes the shell's prompt, its echo and its modes away.
        let script = format!("printf '\\033c'\n{}", line_for(Command { argv, ..Command::default() }));
        line = Some(replacing_line(&stage(cli, target, &script).await?));
    }
    open_pane(cli, target, line, None).await
}

/// Launches the preset in a new pane, with `prompt` as one more argument.
pub async fn with_prompt(cli: &Cli, target: &Target, preset: &Preset, prompt: &str) -> Result<PaneInfo> {
    let line = cli.perform(target, SandboxOp::StageLaunch(preset.clone(), prompt.into())).await?;
    open_pane(cli, target, Some(line), Some(prompt.into())).await
}

/// For a sandbox that has been started: brings its preset's program back, if it had been launched.
pub async fn resume(cli: &Cli, target: &Target) -> Result<()> {
    let commands = cli.fleet.account(&target.account)?.preset_commands(&target.sandbox.id);
    if commands.map_err(anyhow::Error::msg)?.resume.is_some() {
        cli.panes().ask(PaneRequest::Resume { sandbox: target.key() }).await?;
    }
    Ok(())
}

async fn open_pane(
    cli: &Cli,
    target: &Target,
    line: Option<String>,
    task: Option<String>,
) -> Result<PaneInfo> {
    let sandbox = NamedSandbox { key: target.key(), name: target.sandbox.name.clone() };
    let mut reply = cli.panes().ask(PaneRequest::Spawn { sandbox, line, task }).await?;
    reply.panes.pop().context("the server named no pane")
}
