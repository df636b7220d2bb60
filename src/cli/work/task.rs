//! `sandbar task`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::ValueHint;
use futures_util::future::join_all;

use super::{may_send_included, survey};
use crate::cli::create_options::Options;
use crate::cli::output::show_error;
use crate::cli::setup::find_preset;
use crate::cli::stdio::cancel_on_signal;
use crate::cli::{Cli, Usage, create, status_of};
use crate::fleet::Account;
use crate::model::{Field, KeyPolicy, check_name};
use crate::ops::{Access, CopySource, NewSandbox, Origin, check_prompt, free_names, name_from_prompt};

const MAX_COUNT: i64 = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// What the agent is to do. - reads it from stdin
    prompt: String,
    /// Where to run it. The default is `task.account` in the config, or else local
    #[arg(long, value_name = "ACCOUNT")]
    on: Option<String>,
    /// The sandbox's name. The default is made of the prompt
    #[arg(long)]
    name: Option<String>,
    /// Give the same prompt to this many sandboxes
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=MAX_COUNT))]
    count: u8,
    /// Copy the repository at this folder
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, default_value = ".")]
    from: PathBuf,
    #[command(flatten)]
    pub options: Options,
}

pub async fn run(
    cli: &Cli,
    Arguments { mut prompt, on, name, count, from, options }: Arguments,
) -> Result<ExitCode> {
    Access::Changes.permit(cli.is_read_only)?;
    if prompt == "-" {
        prompt = std::io::read_to_string(std::io::stdin()).context("cannot read the prompt")?;
    }
    let preset =
        find_preset(&cli.config.presets, options.preset.as_ref().unwrap_or(&cli.config.task.preset))?;
    check_prompt(&prompt, Some(preset)).map_err(Usage)?;
    let mut spec = options.spec(name.as_deref(), &cli.fleet.environment)?;
    if spec.key_policy == KeyPolicy::Unchanged {
        spec.key_policy = KeyPolicy::OutsideIfPossible;
    }
    if spec.mount.is_some() || spec.repo.is_some() {
        return Err(
            Usage("a task gets a copy of the repository, and takes no --mount or --repo".into()).into()
        );
    }
    let account = cli.fleet.account(on.as_ref().unwrap_or(&cli.config.task.account).trim())?;
    let origin = survey(cli, &from).await?;
    let names = match &spec.name {
        Some(name) if count == 1 => vec![name.clone()],
        name => {
            choose_names(&name.clone().unwrap_or(name_from_prompt(&prompt)), count.into(), &origin, &account)
                .await
        }
    };
    names.iter().try_for_each(|name| check_name(name).map(drop)).map_err(Usage)?;
    let copy = CopySource::new(from, may_send_included(&origin, &account, &options)?);
    let cancel = cancel_on_signal()?;
    let takes_names = account.takes(Field::Name);
    let start = |name: String| {
        let mut spec = spec.clone();
        spec.name = if takes_names { Some(name) } else { spec.name };
        let copy = Some(copy.clone());
        let new = NewSandbox {
            account: account.name.clone(),
            spec,
            preset: Some(preset.clone()),
            or_resume: false,
            copy,
        };
        create::make(cli, new, Some(&prompt), options.wait, &cancel)
    };
    let mut results = join_all(names.into_iter().map(start)).await;
    let succeeded = results.iter().all(|result| matches!(result, Ok(true)));
    results.retain(Result::is_err);
    // The last failure decides the status.
    let last = results.pop();
    for error in results.into_iter().filter_map(Result::err) {
        show_error(format_args!("{error:#}"));
    }
    last.transpose()?;
    Ok(status_of(succeeded))
}

pub async fn choose_names(stem: &str, count: usize, origin: &Origin, account: &Account) -> Vec<String> {
    // If this fails, so will the create, and that says why.
    let (sandboxes, _) = account.list().await;
    free_names(stem, count, |name| {
        sandboxes.iter().any(|it| it.name == name) || origin.taken_names.iter().any(|taken| taken == name)
    })
}
