//! `sandbar` and `sandbar open`.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};

use super::context::Cli;
use super::output::show_info;
use crate::client::{Client, Connection, Tokens};
use crate::config::{Environment, Folders};
use crate::model::NamedSandbox;
use crate::ops::{Access, Target};

pub async fn run(references: &[String], is_read_only: bool) -> Result<()> {
    let mut environment = Environment::of_this_process();
    let tokens = Tokens::serve(&mut environment);
    let folders = Folders::locate()?;
    let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let connecting = async {
        if has_terminal { Some(Connection::open_or_start(&folders, &environment).await) } else { None }
    };
    let access = if is_read_only { Access::Looks } else { Access::Changes };
    let finding = async {
        let cli = Cli::open_in(environment.clone(), is_read_only, None)?;
        cli.resolve(references, access).await
    };
    // The server starts while the config is read and the sandboxes are looked up.
    let (connection, found) = tokio::join!(biased; connecting, finding);
    let named = |target: Target| NamedSandbox { key: target.key(), name: target.sandbox.name };
    let open = found?.into_iter().map(|found| named(found.into())).collect();
    let connection =
        connection.context("the dashboard needs a terminal; `sandbar ls` lists sandboxes without one")??;
    let environment = environment.into();
    for message in (Client { folders, environment, tokens, is_read_only }).run(connection, open).await? {
        show_info(message);
    }
    Ok(())
}
