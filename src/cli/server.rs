//! `sandbar server`, and the server's own entry.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

use super::arguments::ServerAction;
use super::lifecycle::ask_to_go_ahead;
use super::output::{print_line, show_info};
use crate::client::{Connection, origin};
use crate::config::{Config, Environment, Folders};
use crate::model::{clean, plural};
use crate::ops::Access;
use crate::server::protocol::{Request, SERVER, Status};

const STOP_TIMEOUT: Duration = Duration::from_secs(20);

pub async fn run(action: ServerAction, is_read_only: bool) -> Result<()> {
    let folders = Folders::locate()?;
    let environment = Environment::of_this_process();
    if !matches!(action, ServerAction::Status) {
        Access::Changes.permit(is_read_only)?;
    }
    match action {
        ServerAction::Status => show_status(&folders, &environment).await?,
        ServerAction::Stop { yes } if stop(&folders, &environment, false, yes).await? => {
            show_info("stopped the server; sandboxes and local shells run on, unwatched");
        }
        ServerAction::Stop { .. } => show_info("the server was not running"),
        ServerAction::Restart { yes } => {
            // A mistake in the config must not leave the panes with no server.
            Config::load(&folders.config_file, &environment)?;
            let was_running = stop(&folders, &environment, true, yes).await?;
            let connection = Connection::open_or_start(&folders, &environment).await?;
            let status = connection.ask(&Request::Restore(origin(&folders, &environment))).await?;
            let done = if was_running { "restarted" } else { "started" };
            show_info(format_args!("{done} the server, with {}", plural(status.panes, "pane", "panes")));
        }
    }
    Ok(())
}

async fn show_status(folders: &Folders, environment: &Environment) -> Result<()> {
    let Some(connection) = Connection::open(folders, environment).await? else {
        return Ok(print_line("not running")?);
    };
    let is_same_build = connection.is_same_build;
    let Status {
        version, pid, dashboards, panes, connected, pane_commands, operations, expiring_work, ..
    } = connection.ask(&Request::Status).await?;
    let dashboards = plural(dashboards, "dashboard", "dashboards");
    let panes = plural(panes, "pane", "panes");
    print_line(format_args!(
        "running: version {version}, pid {pid}, {dashboards}, {panes}, {connected} connected"
    ))?;
    if pane_commands > 0 {
        print_line(format_args!("under way: {}", plural(pane_commands, "pane command", "pane commands")))?;
    }
    for operation in operations {
        print_line(format_args!("under way: {}", clean(&operation)))?;
    }
    for reference in expiring_work {
        print_line(format_args!("to be rescued before its deadline: the work in {}", clean(&reference)))?;
    }
    if !is_same_build {
        show_info("it is of another build; `sandbar server restart` replaces it");
    }
    Ok(())
}

/// Names what would be lost, and asks. Returns whether a server was running.
async fn stop(folders: &Folders, environment: &Environment, is_restart: bool, yes: bool) -> Result<bool> {
    let Some(connection) = Connection::open(folders, environment).await? else { return Ok(false) };
    let losses = losses(connection, is_restart).await?;
    for loss in &losses {
        show_info(loss);
    }
    if !losses.is_empty() && !yes {
        ask_to_go_ahead()?;
    }
    let Some(connection) = Connection::open(folders, environment).await? else { return Ok(true) };
    if connection.is_compatible {
        connection.send(&Request::Stop { is_restart }, &[]).await?;
    } else {
        let pid =
            connection.pid.and_then(Pid::from_raw).context("cannot tell which process the server is")?;
        kill_process(pid, Signal::TERM)?;
    }
    if !SERVER.await_end(folders, STOP_TIMEOUT).await {
        bail!(SERVER.no_answer(connection.pid));
    }
    Ok(true)
}

async fn losses(connection: Connection, is_restart: bool) -> Result<Vec<String>> {
    if !connection.is_compatible {
        return Ok(vec![
            "the server is too different from this sandbar to say which shells would not come back".into(),
        ]);
    }
    let status = connection.ask(&Request::Status).await?;
    let shells =
        status.fragile_shells.iter().map(|shell| format!("the shell in {shell} would not come back"));
    let operations =
        status.operations.iter().map(|operation| format!("this would be cancelled: {operation}"));
    let unguarded = status.expiring_work.iter().filter(|_| !is_restart);
    let work = unguarded
        .map(|reference| format!("the work in {reference} would not be rescued before its deadline"));
    Ok(shells.chain(operations).chain(work).collect())
}

pub async fn serve() -> Result<()> {
    let folders = Folders::locate()?;
    let environment = Environment::of_this_process();
    std::env::set_current_dir("/")?;
    super::logging::start(&folders, SERVER.name)?;
    std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "a bug")));
    // Its output goes to the client that started it.
    Ok(crate::server::run(folders, &environment).await.inspect_err(|error| _ = print_line(error))?)
}
