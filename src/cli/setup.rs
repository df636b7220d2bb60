//! `sandbar setup`, and the set-up that follows a create.

use std::process::ExitCode;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::output::{show_error, show_info};
use super::stdio::cancel_on_signal;
use super::{Cli, Usage};
use crate::config::Preset;
use crate::model::did_you_mean;
use crate::ops::{Access, Outcome, SandboxOp, Target, Variables};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "REF")]
    reference: String,
    /// Run this preset's set-up, even if one has finished already
    #[arg(long)]
    preset: Option<String>,
}

pub async fn run(cli: &Cli, Arguments { reference, preset }: Arguments) -> Result<ExitCode> {
    let preset = preset.map(|name| find_preset(&cli.config.presets, &name)).transpose()?;
    let found = cli.resolve(&[reference], Access::Changes).await?.remove(0);
    let reference = found.reference();
    if preset.is_none() && found.account.unfinished_setup(&found.sandbox)?.is_none() {
        show_error(format_args!("{reference} has no unfinished set-up; --preset NAME runs one anyway"));
        return Ok(ExitCode::SUCCESS);
    }
    let failure = || format!("cannot set up {reference}");
    found.sandbox.check_usable(true).with_context(failure)?;
    if let Some(preset) = preset {
        found.require_setup(preset).with_context(failure)?;
    }
    Ok(super::status_of(finish(cli, &found.into(), Variables::new(), &cancel_on_signal()?).await?))
}

/// Runs the sandbox's set-up if it is unfinished. Returns whether it is finished now, having said why if not.
pub async fn finish(cli: &Cli, target: &Target, env: Variables, cancel: &CancellationToken) -> Result<bool> {
    let Some(name) = cli.fleet.account(&target.account)?.unfinished_setup(&target.sandbox)? else {
        return Ok(true);
    };
    let op = SandboxOp::SetUp(find_preset(&cli.config.presets, &name)?.clone(), env);
    let outcome = cli.perform_slow(target.op(op), format!("setting up {name}"), cancel).await?;
    let Outcome::SetupFailed(error) = outcome else { return Ok(true) };
    let lead_in = if error.last_lines.is_empty() { "" } else { ". It ended with:" };
    show_error(format_args!("{}{lead_in}", error.message));
    for line in error.last_lines {
        show_info(format_args!("  {line}"));
    }
    Ok(false)
}

pub fn find_preset<'a>(presets: &'a [Preset], name: &str) -> Result<&'a Preset, Usage> {
    // Two presets may differ in case alone.
    let exact = presets.iter().find(|preset| preset.name == name);
    let found = exact.or_else(|| presets.iter().find(|preset| preset.name.eq_ignore_ascii_case(name.trim())));
    let advice = did_you_mean(name, presets.iter().map(|it| &*it.name));
    found.ok_or(Usage(format!("unknown preset `{name}`; {advice}")))
}
