//! `sandbar ports`.

use anyhow::Result;

use super::Cli;
use super::arguments::Query;
use super::output::{UNKNOWN, print_json, print_table};
use crate::ops::{InspectOp, Listener, SandboxOp};

pub async fn run(cli: &Cli, Query { reference, json }: Query) -> Result<()> {
    let row = |Listener { port, address, program }: Listener| {
        [port.to_string(), address.to_string(), program.unwrap_or(UNKNOWN.into())]
    };
    let op = SandboxOp::Inspect(InspectOp::Listeners);
    let (_, all) = cli.perform_on::<Vec<Listener>>(&reference, op, "list the ports of").await?;
    if json {
        return Ok(print_json(&all)?);
    }
    Ok(print_table(["PORT", "ADDRESS", "PROGRAM"], all.into_iter().map(row))?)
}
