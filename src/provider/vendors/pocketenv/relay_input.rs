//! Cutting input into the text frames that the API's relays take.

use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use crate::provider::Input;

/// Long enough that a frame's request does not overtake the one before it.
const PAUSE_BETWEEN_FRAMES: Duration = Duration::from_millis(60);
/// A piece of this size is part of a paste, and more may follow within the timeout.
const PASTE_PIECE_BYTES: usize = 512;
const NEXT_PIECE_TIMEOUT: Duration = Duration::from_millis(100);
/// More than a pane takes as one paste.
const MAX_FRAME_BYTES: usize = 17 << 20;

/// Where the relay `reorders` frames, a paste becomes one frame, and keys that follow closely wait and join up.
pub async fn pass(
    mut from_user: mpsc::Receiver<Input>,
    to_relay: mpsc::Sender<Input>,
    reorders: bool,
) -> Option<()> {
    let mut held = Vec::new();
    let mut next_turn = Instant::now() + PAUSE_BETWEEN_FRAMES;
    loop {
        let mut next = Some(from_user.recv().await?);
        let mut wait_until = next_turn;
        while let Some(input) = next.take() {
            match input {
                Input::Bytes(piece) => {
                    held.extend_from_slice(&piece);
                    wait_until = next_turn;
                    if piece.len() >= PASTE_PIECE_BYTES {
                        wait_until = Instant::now() + NEXT_PIECE_TIMEOUT;
                    }
                }
                resize => to_relay.send(resize).await.ok()?,
            }
            if reorders && held.len() < MAX_FRAME_BYTES {
                next = timeout_at(wait_until, from_user.recv()).await.ok().flatten();
            }
        }
        for frame in take_frames(&mut held) {
            if reorders && Instant::now() < next_turn {
                tokio::time::sleep_until(next_turn).await;
            }
            to_relay.send(Input::Bytes(frame)).await.ok()?;
            next_turn = Instant::now() + PAUSE_BETWEEN_FRAMES;
        }
    }
}

/// The server decodes each frame on its own, and swallows one that reads as a resize. So the start of a
/// character waits for its rest, and a resize message is cut in two.
fn take_frames(held: &mut Vec<u8>) -> Vec<Bytes> {
    let tail = held.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_unfinished = str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
    let whole = held.len() - if is_unfinished { tail.len() } else { 0 };
    let mut frame: Bytes = held.drain(..whole).collect();
    if frame.is_empty() {
        return Vec::new();
    }
    if !serde_json::from_slice::<Value>(&frame).is_ok_and(|json| json["type"] == "resize") {
        return vec![frame];
    }
    let brace = frame.len() - frame.trim_ascii_start().len();
    vec![frame.split_to(brace + 1), frame]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pasted_resize_is_cut_and_a_character_or_other_json_never_is() {
        let mut held = b"a\xe2\x82".to_vec();
        assert_eq!(take_frames(&mut held), ["a"]);
        held.push(0xac);
        assert_eq!(take_frames(&mut held), ["€"]);
        held.extend(br#" {"type":"resize"}"#);
        assert_eq!(take_frames(&mut held), [" {", r#""type":"resize"}"#]);
        held.extend(br#"{"name":"resize"}"#);
        assert_eq!(take_frames(&mut held), [r#"{"name":"resize"}"#]);
    }
}
