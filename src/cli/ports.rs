//! `sandbar ports`.

use anyhow::{Context, Result};

use super::output::{say_json, say_table};
use crate::fleet::Listener;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "REF")]
    reference: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Arguments { reference, json }: Arguments) -> Result<()> {
    let found = super::find(reference).await?;
    let listed = found.account.listeners(&found.sandbox).await;
    let listeners = listed.with_context(|| format!("cannot list the ports of {}", found.reference()))?;
    let row = |Listener { port, address, program }: Listener| {
        [port.to_string(), address.to_string(), program.unwrap_or("-".into())]
    };
    Ok(match json {
        true => say_json(&listeners),
        false => say_table(["PORT", "ADDRESS", "PROGRAM"], listeners.into_iter().map(row)),
    }?)
}
