//! `sandbar create`.

use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::ValueHint;
use jiff::SignedDuration;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::create_options::{Options, split_place};
use super::output::{print_line, show_error};
use super::setup::{self, find_preset};
use super::stdio::cancel_on_signal;
use super::{Cli, Usage, launch, work};
use crate::model::{Error, Fact};
use crate::ops::{CopySource, NewSandbox, Op, Target, check_prompt};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to create it, and its name
    #[arg(value_name = "ACCOUNT[/NAME]")]
    target: String,
    /// Give it a copy of the repository at this folder, uncommitted changes included
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, conflicts_with_all = ["mount", "repo"])]
    from: Option<PathBuf>,
    /// Launch the preset at once, in a new pane, with this as one more argument
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// If a sandbox of this name exists, wake it if need be and use it as it is
    #[arg(long)]
    or_resume: bool,
    #[command(flatten)]
    pub options: Options,
}

pub async fn run(
    cli: &Cli,
    Arguments { target, from, prompt, or_resume, options }: Arguments,
) -> Result<ExitCode> {
    let preset = options.preset.as_deref().map(|name| find_preset(&cli.config.presets, name)).transpose()?;
    if let Some(prompt) = &prompt {
        check_prompt(prompt, preset).map_err(Usage)?;
    }
    let (account, name) = split_place(&target);
    let spec = options.spec(name, &cli.fleet.environment)?;
    if or_resume && name.is_none() {
        return Err(Usage("--or-resume needs a name, as in ACCOUNT/NAME".into()).into());
    }
    let account = cli.fleet.account(account)?;
    let mut copy = None;
    if let Some(folder) = from {
        let origin = work::survey(cli, &folder).await?;
        copy = Some(CopySource::new(folder, work::may_send_included(&origin, &account, &options)?));
    }
    let new = NewSandbox { account: account.name.clone(), spec, preset: preset.cloned(), or_resume, copy };
    let is_ready = make(cli, new, prompt.as_deref(), options.wait, &cancel_on_signal()?).await?;
    Ok(super::status_of(is_ready))
}

/// Creates it, sets it up, launches its preset if there is a prompt, and prints its REF.
/// Returns `false` if its set-up failed, having said why.
pub async fn make(
    cli: &Cli,
    new: NewSandbox,
    prompt: Option<&str>,
    wait: Option<SignedDuration>,
    cancel: &CancellationToken,
) -> Result<bool> {
    let spec = new.spec.clone();
    let preset = new.preset.clone();
    let has_copy = new.copy.is_some();
    let wanted = spec.name.as_ref().map_or(new.account.clone(), |name| format!("{}/{name}", new.account));
    let began = Instant::now();
    let created = cli.perform_slow(Op::Create(new.into()), format!("creating {wanted}"), cancel).await;
    if created.is_err() && cancel.is_cancelled() {
        let note = match preset {
            _ if has_copy => ". If so, it has no copy of the repository",
            Some(_) => ". Its set-up has not run, which `sandbar setup REF` does",
            None => "",
        };
        bail!("stopped waiting; `sandbar ls` shows whether it was created{note}");
    }
    let target: Box<Target> = created.with_context(|| format!("cannot create {wanted}"))?.take()?;
    mention_risks(&target);
    // An unconfined sandbox has been warned of already, and needs no help from git.
    if let Some(folder) = spec.mount.as_ref().filter(|_| !spec.unconfined && !spec.protect_git) {
        let risk = "git on this machine will trust what the sandbox writes";
        show_error(format_args!("{risk} in `{}`; see --protect-git", folder.display()));
    }
    work::have_watched(cli, &target).await;
    let mut setup = pin!(setup::finish(cli, &target, spec.env, cancel));
    let limit = wait.map_or(Duration::MAX, SignedDuration::unsigned_abs);
    let Ok(finished) = timeout(limit.saturating_sub(began.elapsed()), &mut setup).await else {
        cancel.cancel();
        setup.await?;
        return Err(Error::TimedOut("timed out: the set-up took longer than --wait allows".into()).into());
    };
    if !finished? {
        return Ok(false);
    }
    if let Some((prompt, preset)) = prompt.zip(preset) {
        let launched = cancel.run_until_cancelled(launch::with_prompt(cli, &target, &preset, prompt)).await;
        let failure =
            || format!("{} exists, but {} may not have been launched", target.reference(), preset.name);
        launched.context("interrupted").flatten().with_context(failure)?;
    }
    cli.spinners.suspend(|| print_line(target.reference()))?;
    Ok(true)
}

/// For a sandbox that has just been made.
pub fn mention_risks(target: &Target) {
    if let Some(caution) = target.sandbox.caution {
        show_error(format_args!("{} is less isolated than usual: {caution}", target.reference()));
    }
    for fact in target.sandbox.facts.iter().filter(|fact| fact.label == Fact::WARNING) {
        show_error(format_args!("{}: {}", target.reference(), fact.value));
    }
}
