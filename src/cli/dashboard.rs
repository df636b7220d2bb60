//! `sandbar` and `sandbar open`.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};

use super::context::Cli;
use super::output::show_info;
use crate::client::{Client, Connection, Tokens};
use crate::config::Environment;
use crate::model::NamedSandbox;
use crate::ops::{Access, Target};

pub async fn run(references: &[String], is_read_only: bool) -> Result<()> {
    let mut environment = Environment::of_this_process();
    let tokens = Tokens::serve(&mut environment);
    let cli = Cli::open_in(environment, is_read_only, None)?;
    let folders = cli.fleet.folders.clone();
    let environment = cli.fleet.environment.clone();
    let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let connecting = async {
        if has_terminal { Some(Connection::open_or_start(&folders, &environment).await) } else { None }
    };
    let access = if is_read_only { Access::Looks } else { Access::Changes };
    // The server starts while the sandboxes are looked up.
    let (connection, found) = tokio::join!(connecting, cli.resolve(references, access));
    let named = |target: Target| NamedSandbox { key: target.key(), name: target.sandbox.name };
    let open = found?.into_iter().map(|found| named(found.into())).collect();
    let connection =
        connection.context("the dashboard needs a terminal; `sandbar ls` lists sandboxes without one")??;
    drop(cli);
    for message in (Client { folders, environment, tokens, is_read_only }).run(connection, open).await? {
        show_info(message);
    }
    Ok(())
}
