//! `sandbar daemon`, and the daemon's own entry.

use std::sync::Arc;

use anyhow::Result;

use super::arguments::DaemonAction;
use super::output::{print_line, show_info};
use crate::config::{Environment, Folders};
use crate::local::Client;
use crate::model::plural;

pub async fn run(action: DaemonAction) -> Result<()> {
    let client = Client::new(&Folders::locate()?, &Arc::new(Environment::of_this_process()));
    match action {
        DaemonAction::Stop if client.stop_daemon().await? => {
            show_info("stopped the daemon and its sandboxes; their files are kept");
        }
        DaemonAction::Stop => show_info("the daemon was not running"),
        DaemonAction::Status if let Some(status) = client.status(None).await? => {
            let sandboxes = plural(status.running.len(), "sandbox", "sandboxes");
            let shells = plural(status.running.values().map(|live| live.shells).sum(), "shell", "shells");
            let daemon = format!("version {}, pid {}", status.version, status.pid);
            print_line(format_args!("running: {daemon}, {sandboxes}, {shells}"))?;
        }
        DaemonAction::Status => print_line("not running")?,
    }
    Ok(())
}

pub async fn serve() -> Result<()> {
    let folders = Folders::locate()?;
    super::logging::start(&folders, "daemon")?;
    // Its output goes to the client that started it.
    Ok(crate::local::daemon::run(folders).await.inspect_err(|error| _ = print_line(error))?)
}
