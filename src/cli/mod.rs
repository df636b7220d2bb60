//! The command line. Data goes to stdout and messages to stderr.

mod arguments;
mod completions;
mod context;
mod cp;
mod create;
mod create_options;
mod daemon;
mod dashboard;
mod doctor;
mod endpoints;
mod exec;
mod forward;
mod fs;
mod help;
mod launch;
mod lifecycle;
mod list;
mod logging;
mod login;
mod logs;
mod manual;
mod mcp;
mod metrics;
mod output;
mod output_cap;
mod panes;
mod ports;
mod prune;
mod replay;
mod selection;
mod server;
mod settings;
mod setup;
mod shell;
mod snapshot;
mod ssh;
mod stdio;
mod work;

use std::io;
use std::process::ExitCode;

use anyhow::Result;

use self::arguments::{Arguments, Change, Command, DaemonAction};
use self::context::Cli;
use self::output::show_error;
use crate::model::{Error, Verb};
use crate::ops::Access;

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
    let arguments = help::parse_arguments();
    let passes_status_on = matches!(arguments.command, Some(Command::Exec(_) | Command::Shell { .. }));
    let failure = if passes_status_on { OWN_FAILURE } else { 1 };
    run_to_the_end(arguments).unwrap_or_else(|error| {
        // Whoever reads our output, such as `head`, has had enough.
        if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::from(128 + libc::SIGPIPE as u8);
        }
        show_error(format_args!("{error:#}"));
        if let Some(Error::TimedOut(_)) = error.downcast_ref() {
            return ExitCode::from(TIMED_OUT);
        }
        ExitCode::from(if error.is::<Usage>() { WRONG_USAGE } else { failure })
    })
}

fn run_to_the_end(arguments: Arguments) -> Result<ExitCode> {
    if matches!(arguments.command, Some(Command::RunDaemon | Command::RunServer)) {
        crate::ipc::detach()?;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(run(arguments));
    // A thread that is still reading stdin would keep us from leaving.
    runtime.shutdown_background();
    status
}

async fn run(Arguments { command, read_only }: Arguments) -> Result<ExitCode> {
    let Some(command) = command else {
        return dashboard::run(&[], read_only).await.map(|()| ExitCode::SUCCESS);
    };
    let cli = || Cli::open(read_only, None);
    let change = async |verb, change: Change| {
        lifecycle::apply(&Cli::open(read_only, change.wait)?, verb, change).await
    };
    match command {
        Command::Open(targets) => dashboard::run(&targets.references, read_only).await?,
        Command::Ls(arguments) => return list::run(&cli()?, arguments).await,
        Command::Prune(arguments) => return prune::run(&cli()?, arguments).await,
        Command::Login(_) | Command::Logout { .. } | Command::Daemon(DaemonAction::Stop) if read_only => {
            Access::Changes.permit(read_only)?
        }
        Command::Login(arguments) => login::run(arguments).await?,
        Command::Logout { account } => login::log_out(account.trim())?,
        Command::Doctor => return doctor::run(&cli()?).await,
        Command::Create(new) => return create::run(&Cli::open(read_only, new.options.wait)?, *new).await,
        Command::Work(command) => return work::run(command, read_only).await,
        Command::Setup(arguments) => return setup::run(&cli()?, arguments).await,
        Command::Start(targets) => return change(Verb::Start, targets).await,
        Command::Stop(targets) => return change(Verb::Stop, targets).await,
        Command::Pause(targets) => return change(Verb::Pause, targets).await,
        Command::Resume(targets) => return change(Verb::Resume, targets).await,
        Command::Archive(targets) => return change(Verb::Archive, targets).await,
        Command::Recover(targets) => return change(Verb::Recover, targets).await,
        Command::Rm(targets) => return change(Verb::Delete, targets).await,
        Command::Extend { reference, duration } => lifecycle::extend(&cli()?, &reference, duration).await?,
        Command::Snapshot(action) => snapshot::run(&cli()?, action).await?,
        Command::Shell { reference } => return shell::run(&cli()?, reference, None, true).await,
        Command::Exec(arguments) => return exec::run(&cli()?, arguments).await,
        Command::Edit { reference } => ssh::edit(&cli()?, &reference).await?,
        Command::SshConfig => ssh::print_config()?,
        Command::ServeSsh { host } => ssh::serve(&cli()?, &host).await?,
        Command::Pane(command) => panes::run(command, read_only).await?,
        Command::Mcp(permissions) => mcp::run(cli()?, permissions).await?,
        Command::Cp(arguments) => return cp::run(&cli()?, arguments).await,
        Command::Fs(action) => return fs::run(&cli()?, action).await,
        Command::Endpoints(arguments) => endpoints::run(&cli()?, arguments).await?,
        Command::Expose(exposure) => endpoints::expose(&cli()?, exposure).await?,
        Command::Unexpose(exposure) => endpoints::unexpose(&cli()?, exposure).await?,
        Command::Ports(arguments) => ports::run(&cli()?, arguments).await?,
        Command::Forward(arguments) => forward::run(&cli()?, arguments).await?,
        Command::Metrics(arguments) => metrics::run(&cli()?, arguments).await?,
        Command::Logs(arguments) => logs::run(&cli()?, arguments).await?,
        Command::Settings(arguments) => settings::run(&cli()?, arguments).await?,
        Command::Daemon(action) => daemon::run(action).await?,
        Command::Server(action) => server::run(action, read_only).await?,
        Command::Replay { size, json, file } => replay::run(size, json, &file)?,
        Command::Completions { shell } => completions::print_script(shell)?,
        Command::Names { words } => completions::print_names(&cli()?, &words).await?,
        Command::Man => manual::run()?,
        Command::RunDaemon => daemon::serve().await?,
        Command::RunServer => server::serve().await?,
        Command::Connect { host, port } => crate::local::connect::run(&host, port).await?,
        Command::RunInit => crate::local::init::run().await?,
    }
    Ok(ExitCode::SUCCESS)
}

fn status_of(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Statuses outside what a process can return must not wrap around to success.
fn remote_status(status: i32) -> ExitCode {
    ExitCode::from(u8::try_from(status).unwrap_or(u8::MAX))
}
