//! `sandbar forward`.

use anyhow::{Context, Result};

use super::Cli;
use super::output::{print_line, show_error, show_info};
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
                show_info(format_args!("forwarding {carried} to {subject}; Ctrl-C stops"));
                if served.password.is_some() {
                    let help = "which `sandbar endpoints --json` prints for that one endpoint";
                    show_info(format_args!("it asks for a password, {help}"));
                }
                print_line(&served)?;
            }
            Update::Warning(problem) => show_error(problem),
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
