//! `sandbar ports`.

use anyhow::{Context, Result};

use super::arguments::Query;
use super::output::{UNKNOWN, say_json, say_table};
use crate::fleet::{Access, Listener};

pub async fn run(Query { reference, json }: Query) -> Result<()> {
    let found = super::find(reference, Access::Looks).await?;
    let listed = found.account.listeners(&found.sandbox).await;
    let listeners = listed.with_context(|| format!("cannot list the ports of {}", found.reference()))?;
    let row = |Listener { port, address, program }: Listener| {
        [port.to_string(), address.to_string(), program.unwrap_or(UNKNOWN.into())]
    };
    Ok(match json {
        true => say_json(&listeners),
        false => say_table(["PORT", "ADDRESS", "PROGRAM"], listeners.into_iter().map(row)),
    }?)
}
