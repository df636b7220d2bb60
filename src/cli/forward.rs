//! `sandbar forward`.

use anyhow::{Context, Result};

use super::Cli;
use super::output::{say, tell, warn};
use super::stdio::cancel_on_signal;
use crate::ops::{Mapping, PortAction, SandboxOp, Update};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "REF")]
    reference: String,
    /// LOCAL defaults to the same number if that is free, and 0 is any free port
    #[arg(value_name = "[LOCAL:]PORT|code-server")]
    mapping: Mapping,
}

pub async fn run(cli: &Cli, Arguments { reference, mapping }: Arguments) -> Result<()> {
    let op = SandboxOp::Port(PortAction::Forward, mapping);
    let target = cli.find(&reference, op.access()).await?;
    let subject = format!("{} of {}", mapping.service, target.reference());
    let show = async |update| {
        match update {
            Update::Forwarding(served) => {
                let carried = if served.is_raw { "any TCP" } else { "HTTP and WebSocket" };
                tell(format_args!("forwarding {carried} to {subject}; Ctrl-C stops"));
                if served.password.is_some() {
                    tell(
                        "it asks for a password, which `sandbar endpoints --json` prints for that one endpoint",
                    );
                }
                say(&served)?;
            }
            Update::Warning(problem) => warn(problem),
            _ => {}
        }
        Ok(())
    };
    let cancel = cancel_on_signal()?;
    match cli.follow(target.op(op), &cancel, show).await? {
        Err(_) if cancel.is_cancelled() => Ok(()),
        outcome => outcome.map(drop).with_context(|| format!("cannot forward {subject}")),
    }
}
