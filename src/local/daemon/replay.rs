//! A shell's recent output, for the next client, with the modes and reports that came before it.
//!
//! An agent turns on bracketed paste once and then prints for hours. The daemon runs no emulator;
//! it only picks such sequences out of the bytes that it is about to forget.

use std::collections::VecDeque;

use memchr::{memchr3_iter, memmem};

use super::reports::Reports;

const KEPT_BYTES: usize = 256 * 1024;
/// Old output is dropped in pieces of about this size.
const SLACK_BYTES: usize = 16 * 1024;
/// How far a cut is moved on to find a good place.
const CUT_SEARCH_BYTES: usize = 4096;
const MAX_MODES: usize = 64;
const MAX_SEQUENCE_BYTES: usize = 64;
const ALTERNATE_SCREENS: [&str; 3] = ["\x1b[?47h", "\x1b[?1047h", "\x1b[?1049h"];

#[derive(Default)]
pub struct Replay {
    recent: VecDeque<u8>,
    earlier: Modes,
    reports: Reports,
    is_cut: bool,
}

impl Replay {
    pub fn record(&mut self, bytes: &[u8]) {
        if self.recent.len() + bytes.len() > KEPT_BYTES + SLACK_BYTES && self.recent.len() > KEPT_BYTES {
            let excess = self.recent.len() - KEPT_BYTES;
            // Before a line break or an escape, no character and no sequence is cut in two.
            let mut places = self.recent.range(excess..excess + CUT_SEARCH_BYTES);
            let cut = excess + places.position(|byte| matches!(byte, b'\r' | 0x1b)).unwrap_or(0);
            let forgotten = self.oldest(cut);
            self.earlier.scan(&forgotten);
            self.reports.scan(&forgotten);
            self.recent.drain(..cut);
            self.is_cut = true;
        }
        // Doubling would overshoot what is ever kept.
        if self.recent.len() + bytes.len() > self.recent.capacity().max(KEPT_BYTES / 4) {
            let room = (KEPT_BYTES + SLACK_BYTES).saturating_sub(self.recent.len());
            self.recent.reserve_exact(bytes.len().max(room));
        }
        self.recent.extend(bytes);
    }

    fn oldest(&self, length: usize) -> Vec<u8> {
        let (first, second) = self.recent.as_slices();
        [&first[..length.min(first.len())], &second[..length.saturating_sub(first.len())]].concat()
    }

    pub fn bytes(&self) -> Vec<u8> {
        let earlier = self.earlier.0.concat() + &self.reports.sequences();
        [earlier.as_bytes(), &self.oldest(self.recent.len())].concat()
    }

    /// Whether a full-screen program is running that may have drawn parts of its screen too long ago.
    pub fn has_lost_the_screen(&self) -> bool {
        if !self.is_cut {
            return false;
        }
        let mut now = self.earlier.clone();
        now.scan(&self.oldest(self.recent.len()));
        now.0.iter().any(|mode| ALTERNATE_SCREENS.contains(&mode.as_str()))
    }
}

/// The sequences that still have an effect, in order.
#[derive(Clone, Default)]
struct Modes(Vec<String>);

impl Modes {
    fn scan(&mut self, mut bytes: &[u8]) {
        if let Some(full_reset) = memmem::find_iter(bytes, b"\x1bc").last() {
            self.0.clear();
            bytes = &bytes[full_reset..];
        }
        let markers = memchr3_iter(b'?', b'>', b'<', bytes);
        for start in markers.filter(|&start| bytes[..start].ends_with(b"\x1b[")) {
            let rest = &bytes[start + 1..bytes.len().min(start + MAX_SEQUENCE_BYTES)];
            if let Some(end) = rest.iter().position(|byte| !byte.is_ascii_digit() && *byte != b';') {
                self.note(bytes[start], str::from_utf8(&rest[..end]).unwrap_or_default(), rest[end].into());
            }
        }
    }

    fn note(&mut self, private: u8, parameters: &str, action: char) {
        match (private, action) {
            (b'?', 'h' | 'l') => {
                for mode in parameters.split(';').filter(|mode| *mode != "2026") {
                    self.0.retain(|old| {
                        old.strip_prefix("\x1b[?").is_none_or(|old| old[..old.len() - 1] != *mode)
                    });
                    self.0.push(format!("\x1b[?{mode}{action}"));
                }
            }
            // modifyOtherKeys.
            (b'>', 'm') => {
                self.0.retain(|old| !old.ends_with('m'));
                self.0.push(format!("\x1b[>{parameters}m"));
            }
            // The kitty keyboard protocol's stack.
            (b'>', 'u') => self.0.push(format!("\x1b[>{parameters}u")),
            (b'<', 'u') => {
                if let Some(pushed) = self.0.iter().rposition(|old| old.ends_with('u')) {
                    self.0.remove(pushed);
                }
            }
            _ => {}
        }
        self.0.drain(..self.0.len().saturating_sub(MAX_MODES));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_flood(start: &str) -> Replay {
        let mut replay = Replay::default();
        replay.record(start.as_bytes());
        for _ in 0..1000 {
            replay.record("é line\r\n".repeat(100).as_bytes());
        }
        replay
    }

    #[test]
    fn modes_outlive_the_output_that_set_them() {
        let replay =
            after_flood("\x1b[?1000h\x1bc\x1b[?1;2004h\x1b[>1u\x1b[>5u\x1b[<u\x1b[?1l\x1b[>4;2m\x1b[?u");
        let bytes = String::from_utf8(replay.bytes()).unwrap();
        assert!(bytes.starts_with("\x1b[?2004h\x1b[>1u\x1b[?1l\x1b[>4;2m\r\né line"), "{:?}", &bytes[..60]);
        assert!((KEPT_BYTES - CUT_SEARCH_BYTES..KEPT_BYTES + SLACK_BYTES).contains(&bytes.len()));
    }

    #[test]
    fn the_last_report_on_each_subject_outlives_the_output_too() {
        let replay = after_flood(concat!(
            "\x1b]7501;?\x07\x1b]7501;state=idle\x07\x1b]7501;id=a:state=done\x1b\\\x1b]0;old\x07",
            "\x1b]52;c;eA==\x07\x1b]7501;state=working\x07\x1b]2;new\x07"
        ));
        let kept = "\x1b]7501;id=a:state=done\x07\x1b]7501;state=working\x07\x1b]2;new\x07\r\n";
        assert!(replay.bytes().starts_with(kept.as_bytes()));
    }

    #[test]
    fn only_a_running_full_screen_program_is_asked_to_redraw() {
        let mut replay = after_flood("\x1b[?1049h");
        assert!(replay.has_lost_the_screen());
        replay.record(b"\x1b[?1049l");
        assert!(!replay.has_lost_the_screen());
    }
}
