//! What the fuzzer checks of any bytes that pass through the daemon.

use memchr::memmem;

use super::broker::Mask;
use super::replay::Replay;

static FLOOD: [u8; 300 << 10] = [b'\r'; 300 << 10];

/// # Panics
/// If forgetting the bytes does, or if what is kept of them outgrows them.
pub fn fuzz_replay(data: &[u8]) {
    let mut replay = Replay::default();
    replay.record(data);
    replay.record(&FLOOD);
    replay.has_lost_the_screen();
    // One sequence can set many modes, and each is kept by itself.
    assert!(replay.bytes().len() <= FLOOD.len() + 4 * data.len());
}

/// The first byte chooses a chunk length, and the next four are the key.
///
/// # Panics
/// If the key gets through, or the answer changes its length.
pub fn fuzz_mask(data: &[u8]) {
    let [chunk, rest @ ..] = data else { return };
    let Some((key, answer)) = rest.split_at_checked(4) else { return };
    let Some(key) = str::from_utf8(key).ok().filter(|key| !key.contains('*')) else { return };
    let mut mask = Mask::new(key);
    let mut passed = Vec::new();
    for piece in answer.chunks(usize::from(chunk % 7) + 1) {
        passed.extend(mask.pass(piece));
    }
    passed.extend(mask.finish());
    assert!(passed.len() == answer.len() && memmem::find(&passed, key.as_bytes()).is_none());
}
