//! The commands about a sandbox's copy of a repository.

mod diff;
mod fork;
mod list;
mod pull;
mod task;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
pub use diff::describe_changes;
pub use list::describe_all;
pub use task::choose_names;
use tokio_util::sync::CancellationToken;

use super::Cli;
use super::create_options::Options;
use super::lifecycle::ask;
use super::output::{show_error, show_info};
use super::stdio::cancel_on_signal;
use crate::fleet::Account;
use crate::model::{SandboxKey, State};
use crate::ops::{Access, Op, Origin, Outcome, Target, Work, WorkOp, WorkRequest, WorkStore};
use crate::session::script::PaneRequest;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Give a task to an agent, in a new sandbox with a copy of this repository
    Task(Box<task::Arguments>),
    /// Print a sandbox's work as a patch: its commits, edits and new files
    Diff(diff::Arguments),
    /// Make a branch of a sandbox's work, even if the sandbox is gone
    Pull(pull::Arguments),
    /// Send your newer commits into a sandbox's copy, as host/BRANCH
    Push(pull::PushArguments),
    /// List the work of every sandbox with a copy, and that rescued from sandboxes that are gone
    Work(list::Arguments),
    /// Make a new sandbox with the same work, in any account
    Fork(Box<fork::ForkArguments>),
    /// Take a sandbox's work to a new sandbox, and delete the old one; asks first
    Move(Box<fork::MoveArguments>),
}

// Whose work a command is about. As a doc comment, this would replace the description of each such command.
#[derive(clap::Args)]
pub struct Subject {
    /// A sandbox with a copy of a repository, or one whose work was rescued
    #[arg(value_name = "REF")]
    reference: String,
    /// Use its work as it was last fetched, and leave the sandbox alone
    #[arg(long)]
    rescued: bool,
}

pub async fn run(command: Command, is_read_only: bool) -> Result<ExitCode> {
    let cli = |wait| Cli::open(is_read_only, wait);
    match command {
        Command::Task(arguments) => return task::run(&cli(arguments.options.wait)?, *arguments).await,
        Command::Diff(arguments) => diff::run(&cli(None)?, arguments).await?,
        Command::Pull(arguments) => pull::run(&cli(None)?, arguments).await?,
        Command::Push(arguments) => pull::push(&cli(None)?, arguments).await?,
        Command::Work(arguments) => list::run(&cli(None)?, arguments).await?,
        Command::Fork(arguments) => fork::fork(&cli(arguments.options.wait)?, *arguments).await?,
        Command::Move(arguments) => fork::relocate(&cli(arguments.options.wait)?, *arguments).await?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Subject {
    async fn request(&self, cli: &Cli, op: WorkOp) -> Result<WorkRequest> {
        Ok(WorkRequest { work: find(cli, &self.reference).await?, op, uses_rescued: self.rescued })
    }
}

/// It needs no sandbox, nor any listing. Of several with one name, it is the newest whose sandbox still exists.
pub async fn find(cli: &Cli, reference: &str) -> Result<Work> {
    let reference = reference.trim();
    let (account, name) =
        reference.split_once('/').map_or((None, reference), |(account, name)| (Some(account), name));
    let (mut records, _) = WorkStore::new(&cli.fleet.folders.state()).all();
    records.retain(|work| match account {
        Some(account) => work.sandbox.account == account && (work.name == name || work.sandbox.id == name),
        None => work.name == name || work.id == name,
    });
    if records.iter().any(|work| work.gone_at.is_none()) {
        records.retain(|work| work.gone_at.is_none());
    }
    match &records[..] {
        [] => of_sandbox(cli, &cli.find(reference, Access::Looks).await?),
        [first, rest @ ..]
            if let Some(other) = rest.iter().find(|it| it.sandbox.account != first.sandbox.account) =>
        {
            bail!("`{reference}` is ambiguous; write {} or {}", first.reference(), other.reference())
        }
        [newest, ..] => Ok(newest.clone()),
    }
}

fn of_sandbox(cli: &Cli, target: &Target) -> Result<Work> {
    let work = cli.fleet.account(&target.account)?.work_of(&target.sandbox.id)?;
    let remedy = "`sandbar task` and `sandbar create --from DIR` make sandboxes that do";
    work.with_context(|| format!("{} has no copy of a repository; {remedy}", target.reference()))
}

/// `doing` comes between `cannot` and the sandbox in the message of a failure.
async fn perform<T: TryFrom<Outcome>>(cli: &Cli, request: WorkRequest, doing: &str) -> Result<T> {
    let reference = request.work.reference();
    let key = request.work.sandbox.clone();
    let outcome = cli.perform_slow(Op::Work(request.into()), reference.clone(), &cancel_on_signal()?).await;
    note_change(cli, key).await;
    Ok(outcome.with_context(|| format!("cannot {doing} {reference}"))?.take()?)
}

fn mention_skipped(work: &Work) {
    for text in &work.skipped {
        show_error(format_args!("this leaves out {text}"));
    }
}

pub async fn survey(cli: &Cli, folder: &Path) -> Result<Origin> {
    let surveying =
        cli.follow(Op::Survey(folder.to_owned()), &CancellationToken::new(), async |_| Ok(())).await?;
    Ok(surveying?.take()?)
}

/// Asks, if the files that `.worktreeinclude` names would leave this machine. With nobody to ask, they stay.
pub fn may_send_included(origin: &Origin, account: &Account, options: &Options) -> Result<bool> {
    if origin.included.is_empty() || options.send_included || account.provider.is_on_this_machine() {
        return Ok(true);
    }
    let files = origin.name_included();
    if !io::stdin().is_terminal() {
        show_error(format_args!("not sent to {}: {files}; --send-included sends them", account.name));
        return Ok(false);
    }
    show_info(format_args!(".worktreeinclude names files that git ignores: {files}"));
    ask(&format!("Send them to {}?", account.name))
}

/// So that a dashboard shows it.
pub async fn note_change(cli: &Cli, sandbox: SandboxKey) {
    cli.panes().ask_if_running(PaneRequest::WorkChanged { sandbox, expires_at: None }).await;
}

/// For a sandbox that has begun to run, or has a new deadline. The server rescues its work before that.
pub async fn have_watched(cli: &Cli, target: &Target) {
    let Ok(account) = cli.fleet.account(&target.account) else { return };
    if !matches!(account.work_of(&target.sandbox.id), Ok(Some(_))) {
        return;
    }
    let sandbox = account.provider.get(&target.sandbox.id).await.unwrap_or_else(|_| target.sandbox.clone());
    let Some(deadline) = sandbox.deadline.filter(|_| sandbox.state == State::Running) else {
        return note_change(cli, target.key()).await;
    };
    let request = PaneRequest::WorkChanged { sandbox: target.key(), expires_at: Some(deadline.at) };
    if let Err(error) = cli.panes().ask(request).await {
        show_error(format_args!(
            "the work in {} will not be rescued before its deadline: {error}",
            target.reference()
        ));
    }
}
