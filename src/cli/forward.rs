//! `sandbar forward`.

use anyhow::{Context, Result};

use super::output::{say, tell, warn};
use crate::fleet::{Access, Forward, Mapping};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "REF")]
    reference: String,
    /// LOCAL defaults to the same number if that is free, and 0 is any free port
    #[arg(value_name = "[LOCAL:]PORT|code-server")]
    mapping: Mapping,
}

pub async fn run(Arguments { reference, mapping }: Arguments) -> Result<()> {
    let found = super::find(reference, Access::Looks).await?;
    let (service, reference) = (mapping.service, found.reference());
    let opened = Forward::open(found.account, found.sandbox, mapping).await;
    let forward = opened.with_context(|| format!("cannot forward {service} of {reference}"))?;
    let mut interrupts = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    let carried = if forward.served.is_raw { "any TCP" } else { "HTTP and WebSocket" };
    tell(format_args!("forwarding {carried} to {service} of {reference}; Ctrl-C stops"));
    if forward.served.password.is_some() {
        tell("it asks for a password, which `sandbar endpoints --json` prints for that one endpoint");
    }
    say(&forward.served)?;
    tokio::select! {
        never = forward.serve(warn) => match never {},
        _ = interrupts.recv() => Ok(()),
    }
}
