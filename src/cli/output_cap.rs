//! `exec --max-output`: keeping only the end of what a command prints.

use std::collections::VecDeque;

use crate::provider::support::files::{Channel, Printed, Printer};

/// The most output that is held in memory, for each channel of each sandbox.
pub const MAX_KEPT_BYTES: usize = 16 << 20;

pub fn parse_cap(text: &str) -> Result<usize, String> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text.trim()).ok();
    let cap = bytes.and_then(|bytes| usize::try_from(bytes).ok()).filter(|&bytes| bytes <= MAX_KEPT_BYTES);
    let most = MAX_KEPT_BYTES >> 20;
    cap.ok_or(format!("`{text}` is not a size of up to {most} MiB; write one like 4096, 64k or 1m"))
}

/// Passes on the last `cap` bytes of each channel once the command has ended, or everything at once
/// without a cap. Returns how many bytes of each channel were left out.
pub async fn pass_tail(cap: Option<usize>, mut printed: Printed, onward: Printer) -> [u64; 2] {
    let mut tails: [VecDeque<u8>; 2] = Default::default();
    let mut dropped = [0; 2];
    while let Some((channel, bytes)) = printed.recv().await {
        let Some(cap) = cap else {
            if onward.send((channel, bytes)).await.is_err() {
                break;
            }
            continue;
        };
        let tail = &mut tails[channel as usize];
        tail.extend(&bytes[..]);
        let excess = tail.len().saturating_sub(cap);
        tail.drain(..excess);
        dropped[channel as usize] += excess as u64;
    }
    for (channel, tail) in [Channel::Stdout, Channel::Stderr].into_iter().zip(tails) {
        if !tail.is_empty() {
            let _ = onward.send((channel, Vec::from(tail).into())).await;
        }
    }
    dropped
}
