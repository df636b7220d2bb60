//! The tools for a sandbox's files.

use anyhow::{Context, Result, ensure};
use rmcp::schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::State;
use super::calls::Call;
use crate::cli::fs;
use crate::ops::{FileOp, Outcome, SandboxOp};
use crate::provider::support::files::{Attributes, Entry, Range};

const MAX_FILE_BYTES: usize = 1 << 20;

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct List {
    /// The sandbox, as ACCOUNT/NAME.
    #[serde(rename = "ref")]
    reference: String,
    /// The default is the folder in which shells start.
    path: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// The sandbox, as ACCOUNT/NAME.
    #[serde(rename = "ref")]
    reference: String,
    path: String,
    /// The byte to begin at. One call reads at most 1 MiB, and then gives `next_offset`.
    #[serde(default)]
    offset: u64,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub struct Write {
    /// The sandbox, as ACCOUNT/NAME.
    #[serde(rename = "ref")]
    reference: String,
    path: String,
    /// At most 1 MiB.
    content: String,
}

async fn run(state: &State, reference: &str, path: &str, op: FileOp, call: &Call) -> Result<Outcome> {
    let op = SandboxOp::Files(path.to_owned(), op);
    let target = state.enter(reference, op.access()).await?;
    call.follow(target.op(op), state).await.with_context(|| format!("{}:{path}", target.reference()))
}

pub async fn list(state: &State, List { reference, path }: List, call: &Call) -> Result<Value> {
    let listed = run(state, &reference, path.as_deref().unwrap_or("."), FileOp::List, call).await?;
    let (path, entries): (String, Vec<Entry>) = listed.take()?;
    Ok(json!({ "path": path, "entries": entries.iter().map(fs::row).collect::<Vec<_>>() }))
}

pub async fn read(state: &State, Read { reference, path, offset }: Read, call: &Call) -> Result<Value> {
    let length = MAX_FILE_BYTES as u64;
    run(state, &reference, &path, FileOp::Read(Range { offset, length: Some(length) }), call).await?;
    let next_offset = (call.printed() >= MAX_FILE_BYTES).then(|| offset.saturating_add(length));
    Ok(json!({ "path": path, "output": "", "next_offset": next_offset }))
}

pub async fn write(state: &State, Write { reference, path, content }: Write, call: &Call) -> Result<Value> {
    ensure!(
        content.len() <= MAX_FILE_BYTES,
        "nothing was written: the limit is {} MiB",
        MAX_FILE_BYTES >> 20
    );
    run(state, &reference, &path, FileOp::write(content.as_bytes(), Attributes::default()), call).await?;
    Ok(json!({ "path": path, "bytes": content.len() }))
}
