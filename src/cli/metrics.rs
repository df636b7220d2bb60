//! `sandbar metrics`.

use anyhow::{Context, Result};
use serde_json::json;

use super::arguments::Query;
use super::output::{UNKNOWN, say_json, say_table};
use crate::fleet::Access;
use crate::model::{Metrics, brief_bytes};

pub async fn run(Query { reference, json }: Query) -> Result<()> {
    let found = super::find(reference, Access::Looks).await?;
    let measured = found.account.metrics(&found.sandbox).await;
    let Metrics { cpu_percent, memory_bytes, memory_limit_bytes, of_host } =
        measured.with_context(|| format!("cannot measure {}", found.reference()))?;
    if json {
        return Ok(say_json(&json!({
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
    Ok(say_table(["CPU", "MEMORY", "LIMIT", "OF"], [cells.map(|cell| cell.unwrap_or(UNKNOWN.into()))])?)
}
