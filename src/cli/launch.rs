//! Running a command on a sandbox's terminal.
//!
//! A provider's terminal only offers a shell, and what is typed into one is limited in length, edited and echoed.
//! So the command goes into a private file that removes itself, and only the file's name is typed.

use anyhow::{Context, Result, anyhow};

use super::{Cli, Usage};
use crate::config::Preset;
use crate::model::NamedSandbox;
use crate::ops::{FileOp, SandboxOp, Target};
use crate::provider::Command;
use crate::provider::support::files::{Attributes, wrap};
use crate::session::script::{PaneInfo, PaneRequest};

/// Linux takes no argument of more than 128 KiB.
const MAX_PROMPT_BYTES: usize = 100 << 10;

const ENTER_AND_RUN: &str = r#"
[ -z "$1" ] || cd -- "$1" 2>/dev/null || { echo "sandbar: $1 is not a folder in the sandbox" >&2; exit 125; }
shift; exec "$@"
"#;

/// For a staged file. Another shell looks the program up, so that its complaints do not name that file.
pub fn line_for(mut command: Command) -> String {
    let directory = command.directory.take().unwrap_or_default();
    wrap(ENTER_AND_RUN, &[&directory], command).whole_line()
}

/// Returns the path of a file in the sandbox that runs `script` once.
pub async fn stage(cli: &Cli, target: &Target, script: &str) -> Result<String> {
    let path = format!("/tmp/.sandbar-run-{}", uuid::Uuid::new_v4().simple());
    let content = format!("command rm -f {path}\n{script}\n");
    let write = FileOp::write(content.as_bytes(), Attributes::of_mode(0o600));
    let written = cli.perform::<()>(target, SandboxOp::Files(path.clone(), write)).await;
    written.with_context(|| format!("cannot put the command into {}", target.reference()))?;
    Ok(path)
}

/// What makes a shell give way to the staged file. The space keeps it out of the shell's history.
pub fn replacing_line(path: &str) -> String {
    format!(" exec sh {path}")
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

pub fn check_prompt(prompt: &str, preset: Option<&Preset>) -> Result<(), Usage> {
    let problem = match preset {
        None => "a prompt needs a preset, whose program takes it".into(),
        Some(Preset { name, launch: None, .. }) => {
            format!("the preset {name} launches nothing that could take a prompt")
        }
        _ if prompt.trim().is_empty() => "the prompt is empty".into(),
        _ if prompt.contains('\0') => "a prompt cannot hold a NUL character".into(),
        _ if prompt.len() > MAX_PROMPT_BYTES => {
            format!("a prompt has at most {} KiB", MAX_PROMPT_BYTES >> 10)
        }
        _ => return Ok(()),
    };
    Err(Usage(problem))
}

/// Launches the preset in a new pane, with `prompt` as one more argument.
pub async fn with_prompt(cli: &Cli, target: &Target, preset: &Preset, prompt: &str) -> Result<PaneInfo> {
    let account = cli.fleet.account(&target.account)?;
    // While this is held, a pane that somebody opens does not launch a second agent.
    let waiting = account.claim_launch(&target.sandbox.id).map_err(anyhow::Error::msg)?;
    let kept = account.preset_commands(&target.sandbox.id).map_err(anyhow::Error::msg)?.launch;
    let command = kept.or(preset.launch.clone()).ok_or_else(|| anyhow!("its preset launches nothing"))?;
    let argument = Command { argv: vec![prompt.into()], ..Command::default() }.line();
    let path = stage(cli, target, &format!("{} {argument}", command.trim_end())).await?;
    // The shell itself reads it, as it would a typed launch, and is there when the program ends.
    let pane = open_pane(cli, target, Some(format!(" . {path}")), Some(prompt.into())).await?;
    if let Some(launch) = waiting {
        launch.use_up();
    }
    Ok(pane)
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
