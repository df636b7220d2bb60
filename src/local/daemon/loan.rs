//! A client that reads and writes a shell's PTY itself, which saves each key and its echo a hop.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::buffer::spare_capacity;
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use super::replay::Replay;
use crate::ipc::Channel;
use crate::local::Pipe;
use crate::local::protocol::{FromBorrower, Loan, Socket};
use crate::model::{Error, Result};
use crate::net::deflate::SILENCE_BEFORE_PACKING;
use crate::net::pty_messages::FromServer;

/// What a pipe holds on Linux.
const COPY_BYTES: usize = 64 * 1024;
/// A client that is stopped cannot let go. It looks at its socket before it reads the PTY again.
const RETURN_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Borrower {
    channel: Channel,
    /// Of all that it reads.
    copy: OwnedFd,
}

impl Borrower {
    pub async fn accept(socket: Socket) -> Option<Self> {
        let channel = Channel::from(socket.into_inner());
        let (FromBorrower::Borrow, mut descriptors) = channel.receive().await.ok()? else { return None };
        let copy = descriptors.pop()?;
        rustix::io::ioctl_fionbio(&copy, true).ok()?;
        Some(Self { channel, copy })
    }

    pub async fn refuse(self, error: Error) {
        let _ = self.channel.send(&Result::<Loan>::Err(error), &[]).await;
    }

    pub async fn lend(&self, master: &Arc<OwnedFd>, replay: Option<&Replay>) -> Option<()> {
        let loan = Loan {
            replay: replay.map(|replay| BASE64_STANDARD.encode(replay.bytes())),
            needs_redraw: replay.is_some_and(Replay::has_lost_the_screen),
        };
        self.channel.send(&Result::<Loan>::Ok(loan), &[master.try_clone().ok()?]).await.ok()
    }

    /// Returns when its socket closes.
    pub async fn record(&self, replay: &mut Replay) {
        loop {
            let message = tokio::select! {
                message = self.channel.receive() => message,
                never = pack_after_silence(replay) => never,
            };
            let Ok((FromBorrower::Drain, _)) = message else { return };
            let mut bytes = Vec::with_capacity(COPY_BYTES);
            let _ = rustix::io::read(&self.copy, spare_capacity(&mut bytes));
            replay.record(&bytes);
        }
    }

    pub async fn tell(&self, message: &FromServer) -> Option<()> {
        timeout(RETURN_TIMEOUT, self.channel.send(message, &[])).await.ok()?.ok()
    }

    /// Returns when it has stopped reading, and all that it read is in `replay`.
    pub async fn take_back(self, replay: &mut Replay) {
        drop(self.channel);
        let Ok(copy) = Pipe::new(self.copy) else { return };
        let draining = async {
            while let bytes = copy.read(COPY_BYTES).await
                && !bytes.is_empty()
            {
                replay.record(&bytes);
            }
        };
        let _ = timeout(RETURN_TIMEOUT, draining).await;
    }
}

async fn pack_after_silence(replay: &mut Replay) -> ! {
    if replay.can_be_packed() {
        sleep(SILENCE_BEFORE_PACKING).await;
    }
    while replay.can_be_packed() {
        replay.pack_some();
        yield_now().await;
    }
    std::future::pending().await
}
