//! `sandbar logs`.

use anyhow::{Context, Result};

use super::output::say;
use crate::fleet::Access;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "REF")]
    reference: String,
    /// Go on printing lines as they come
    #[arg(long, short)]
    follow: bool,
}

pub async fn run(Arguments { reference, follow }: Arguments) -> Result<()> {
    let found = super::find(reference, Access::Looks).await?;
    let failure = || format!("cannot read the log of {}", found.reference());
    let mut log = found.account.log(&found.sandbox, follow).await.with_context(failure)?;
    while let Some(lines) = log.next().await.with_context(failure)? {
        say(lines.join("\n"))?;
    }
    Ok(())
}
