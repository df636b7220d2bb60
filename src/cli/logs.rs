//! `sandbar logs`.

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::Cli;
use super::output::print_line;
use crate::ops::{SandboxOp, Update};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "REF")]
    reference: String,
    /// Go on printing lines as they come
    #[arg(long, short)]
    follow: bool,
}

pub async fn run(cli: &Cli, Arguments { reference, follow }: Arguments) -> Result<()> {
    let op = SandboxOp::Logs { follow };
    let target = cli.find(&reference, op.access()).await?;
    let show =
        async |update| if let Update::Lines(lines) = update { print_line(lines.join("\n")) } else { Ok(()) };
    let outcome = cli.follow(target.op(op), &CancellationToken::new(), show).await?;
    outcome.map(drop).with_context(|| format!("cannot read the log of {}", target.reference()))
}
