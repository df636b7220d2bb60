//! `sandbar exec`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use bytes::{Bytes, BytesMut};
use tokio::io::AsyncReadExt;

use crate::fleet::Found;
use crate::provider::{Command, ExecOutput, Execution};

const READ_BYTES: usize = 64 * 1024;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "REF")]
    reference: String,
    /// The program and its arguments. No shell reads them
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    argv: Vec<String>,
}

pub async fn run(Arguments { reference, argv }: Arguments) -> Result<ExitCode> {
    let found = super::find(reference).await?;
    let Found { account, sandbox } = &found;
    let start = async {
        sandbox.check_usable(sandbox.capabilities.exec.is_some())?;
        account.provider.exec(sandbox, Command { argv, env: BTreeMap::new(), directory: None }).await
    };
    let Execution { stdin, mut output } =
        start.await.with_context(|| format!("cannot run that in {}", found.reference()))?;
    tokio::spawn(async move {
        while let Some(bytes) = read_stdin().await
            && stdin.send(bytes).await.is_ok()
        {}
    });
    while let Some(piece) = output.recv().await {
        match piece {
            ExecOutput::Stdout(bytes) => pass_to_stdout(&bytes)?,
            ExecOutput::Stderr(bytes) => io::stderr().write_all(&bytes)?,
            ExecOutput::Exit(status) => return Ok(super::remote_status(status)),
        }
    }
    bail!("lost the link to {}, so the command's status is unknown", found.reference())
}

/// `None` at its end.
pub async fn read_stdin() -> Option<Bytes> {
    let mut bytes = BytesMut::with_capacity(READ_BYTES);
    tokio::io::stdin().read_buf(&mut bytes).await.ok().filter(|&length| length > 0).map(|_| bytes.freeze())
}

pub fn pass_to_stdout(bytes: &[u8]) -> io::Result<()> {
    io::stdout().write_all(bytes)?;
    io::stdout().flush()
}
