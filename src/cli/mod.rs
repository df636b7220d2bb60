//! The command line. Data goes to stdout and messages to stderr.

mod arguments;
mod cp;
mod create;
mod daemon;
mod doctor;
mod endpoints;
mod exec;
mod forward;
mod fs;
mod lifecycle;
mod list;
mod login;
mod logs;
mod manual;
mod metrics;
mod output;
mod output_cap;
mod ports;
mod prune;
mod replay;
mod selection;
mod settings;
mod setup;
mod shell;
mod snapshot;
mod stdio;
mod tasks;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser};

use self::arguments::{Arguments, Command};
use self::output::{say, warn};
use crate::config::{Config, Folders};
use crate::fleet::{Access, Fleet, Found};
use crate::model::{Error, Verb};

const WRONG_USAGE: u8 = 2;
/// As timeout(1) has it.
const TIMED_OUT: u8 = 124;
/// For `exec` and `shell`, whose other statuses are the remote command's.
const OWN_FAILURE: u8 = 125;

/// A mistake in the arguments that their grammar cannot catch.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Runs sandbar with this process's arguments, and returns its exit status.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let failure = if matches!(arguments.command, Some(Command::Exec(_) | Command::Shell { .. })) {
        OWN_FAILURE
    } else {
        1
    };
    run_to_the_end(arguments).unwrap_or_else(|error| {
        // Whoever reads our output, such as `head`, has had enough.
        if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::from(128 + libc::SIGPIPE as u8);
        }
        warn(format_args!("{error:#}"));
        if let Some(Error::TimedOut(_)) = error.downcast_ref() {
            return ExitCode::from(TIMED_OUT);
        }
        ExitCode::from(if error.is::<Usage>() { WRONG_USAGE } else { failure })
    })
}

fn run_to_the_end(arguments: Arguments) -> Result<ExitCode> {
    if matches!(arguments.command, Some(Command::RunDaemon)) {
        crate::local::daemon::detach()?;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(run(arguments));
    // A thread that is still reading stdin would keep us from leaving.
    runtime.shutdown_background();
    status
}

async fn run(Arguments { command, read_only }: Arguments) -> Result<ExitCode> {
    let Some(command) = command else { return dashboard(&[], read_only).await };
    ensure!(!read_only || command.only_looks(), "that could change something, and --read-only is set");
    match command {
        Command::Open(targets) => return dashboard(&targets.references, read_only).await,
        Command::Ls(arguments) => return list::run(&fleet()?, arguments).await,
        Command::Prune(arguments) => return prune::run(&fleet()?, arguments).await,
        Command::Login(arguments) => login::run(arguments).await?,
        Command::Logout { account } => login::log_out(account.trim())?,
        Command::Doctor => return doctor::run(&fleet()?).await,
        Command::Create(arguments) => return create::run(*arguments).await,
        Command::Setup(arguments) => return setup::run(arguments).await,
        Command::Start(change) => return lifecycle::apply(Verb::Start, change).await,
        Command::Stop(change) => return lifecycle::apply(Verb::Stop, change).await,
        Command::Pause(change) => return lifecycle::apply(Verb::Pause, change).await,
        Command::Resume(change) => return lifecycle::apply(Verb::Resume, change).await,
        Command::Archive(change) => return lifecycle::apply(Verb::Archive, change).await,
        Command::Recover(change) => return lifecycle::apply(Verb::Recover, change).await,
        Command::Rm(change) => return lifecycle::apply(Verb::Delete, change).await,
        Command::Extend { reference, duration } => {
            lifecycle::extend(find(reference, Access::Changes).await?, duration).await?
        }
        Command::Snapshot { action } => snapshot::run(action).await?,
        Command::Shell { reference } => return shell::run(find(reference, Access::Changes).await?).await,
        Command::Exec(arguments) => return exec::run(arguments).await,
        Command::Cp(arguments) => return cp::run(arguments, read_only).await,
        Command::Fs { action } => return fs::run(action).await,
        Command::Endpoints(arguments) => endpoints::run(arguments).await?,
        Command::Expose(exposure) => endpoints::expose(exposure).await?,
        Command::Unexpose(exposure) => endpoints::unexpose(exposure).await?,
        Command::Ports(arguments) => ports::run(arguments).await?,
        Command::Forward(arguments) => forward::run(arguments).await?,
        Command::Metrics(arguments) => metrics::run(arguments).await?,
        Command::Logs(arguments) => logs::run(arguments).await?,
        Command::Settings(arguments) => settings::run(arguments).await?,
        Command::Daemon { action } => daemon::run(action).await?,
        Command::Replay { size, json, file } => replay::run(size, json, &file)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "sandbar", &mut script);
            say(String::from_utf8_lossy(&script).trim_end())?;
        }
        Command::Man => manual::run()?,
        Command::RunDaemon => daemon::serve().await?,
        Command::RunInit => crate::local::init::run().await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn dashboard(references: &[String], read_only: bool) -> Result<ExitCode> {
    let folders = Folders::locate()?;
    let config = Config::load(&folders.config_file)?;
    let fleet = Fleet::open(&config, &folders)?;
    let access = if read_only { Access::Looks } else { Access::Changes };
    let opened = resolve(&fleet, references, access).await?;
    let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    ensure!(has_terminal, "the dashboard needs a terminal; `sandbar ls` lists sandboxes without one");
    tasks::log_on_signal(&folders, "dashboard")?;
    crate::runtime::run(config, &folders, fleet, opened, read_only).await?;
    Ok(ExitCode::SUCCESS)
}

fn fleet() -> Result<Fleet> {
    let folders = Folders::locate()?;
    Ok(Fleet::open(&Config::load(&folders.config_file)?, &folders)?)
}

async fn resolve(fleet: &Fleet, references: &[String], access: Access) -> Result<Vec<Found>> {
    let (found, problems) = fleet.resolve(references, access).await;
    problems.iter().for_each(warn);
    Ok(found?)
}

async fn find(reference: String, access: Access) -> Result<Found> {
    Ok(resolve(&fleet()?, &[reference], access).await?.remove(0))
}

fn status_of(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Statuses outside what a process can return must not wrap around to success.
fn remote_status(status: i32) -> ExitCode {
    ExitCode::from(u8::try_from(status).unwrap_or(u8::MAX))
}
