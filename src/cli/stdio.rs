//! The streams and signals of a command that passes a sandbox's bytes through.

use std::io::{self, Write};

use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use crate::client::tty::ExitSignals;
use crate::model::clean;
use crate::net::Chunks;
use crate::provider::support::files::Channel;

const READ_BYTES: usize = 64 * 1024;
pub const INTERRUPTED: u8 = 128 + libc::SIGINT as u8;

/// A reader that has stalled must not keep a timeout or Ctrl-C from being noticed.
pub async fn pass(channel: Channel, bytes: &[u8]) -> io::Result<()> {
    async fn write(mut to: impl AsyncWriteExt + Unpin, bytes: &[u8]) -> io::Result<()> {
        to.write_all(bytes).await?;
        to.flush().await
    }
    match channel {
        Channel::Stdout => write(tokio::io::stdout(), bytes).await,
        Channel::Stderr => write(tokio::io::stderr(), bytes).await,
    }
}

/// Keeps tabs and line breaks.
pub fn without_controls(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(clean).collect::<Vec<_>>().join("\t");
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// The first signal cancels, which leaves time to clean up. A second one does not wait for that.
pub fn cancel_on_signal() -> io::Result<CancellationToken> {
    let mut exit_signals = ExitSignals::catch()?;
    let cancel = CancellationToken::new();
    let token = cancel.clone();
    tokio::spawn(async move {
        exit_signals.next().await;
        cancel.cancel();
        exit_signals.next().await;
        std::process::exit(INTERRUPTED.into());
    });
    Ok(token)
}

pub fn stdin_chunks() -> Chunks {
    let chunks = tokio_util::io::ReaderStream::with_capacity(tokio::io::stdin(), READ_BYTES);
    chunks.map(|read| Ok(read?)).boxed()
}

pub fn pass_to_stdout(bytes: &[u8]) -> io::Result<()> {
    io::stdout().write_all(bytes)?;
    io::stdout().flush()
}
