//! `sandbar metrics`.

use anyhow::Result;
use serde_json::json;

use super::Cli;
use super::arguments::Query;
use super::output::{UNKNOWN, print_json, print_table};
use crate::model::{Metrics, brief_bytes};
use crate::ops::{InspectOp, SandboxOp};

pub async fn run(cli: &Cli, Query { reference, json }: Query) -> Result<()> {
    let (_, metrics) = cli.perform_on(&reference, SandboxOp::Inspect(InspectOp::Metrics), "measure").await?;
    let Metrics { cpu_percent, memory_bytes, memory_limit_bytes, of_host } = metrics;
    if json {
        return Ok(print_json(&json!({
            "cpu_percent": cpu_percent.map(|percent| (percent * 10.0).round() / 10.0),
            "memory_bytes": memory_bytes,
            "memory_limit_bytes": memory_limit_bytes,
            "of_host": of_host,
        }))?);
    }
    let cells = [
        cpu_percent.map(|percent| format!("{percent:.0}%")),
        memory_bytes.map(brief_bytes),
        memory_limit_bytes.map(brief_bytes),
        Some(if of_host { "its host" } else { "the sandbox" }.into()),
    ];
    Ok(print_table(["CPU", "MEMORY", "LIMIT", "OF"], [cells.map(|cell| cell.unwrap_or(UNKNOWN.into()))])?)
}
