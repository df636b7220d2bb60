//! A shell's recent output, for the next client, with the modes and reports that came before it.
//!
//! An agent turns on bracketed paste once and then prints for hours. The daemon runs no emulator;
//! it only picks such sequences out of the bytes that it is about to forget.

use std::borrow::Cow;
use std::collections::VecDeque;

use memchr::{memchr3_iter, memmem, memrchr2};

use super::reports::Reports;
use crate::net::deflate;

const KEPT_BYTES: usize = 256 * 1024;
/// Output is compressed, and dropped, in pieces of up to this size.
const PIECE_BYTES: usize = 16 * 1024;
/// How far a cut is moved back to find a good place.
const CUT_SEARCH_BYTES: usize = 4096;
const MAX_MODES: usize = 64;
const MAX_SEQUENCE_BYTES: usize = 64;
const ALTERNATE_SCREENS: [&str; 3] = ["\x1b[?47h", "\x1b[?1047h", "\x1b[?1049h"];

#[derive(Default)]
pub struct Replay {
    pieces: VecDeque<Piece>,
    /// Of the pieces, as they are when not packed.
    length: usize,
    newest: Vec<u8>,
    earlier: Modes,
    reports: Reports,
    is_cut: bool,
}

struct Piece {
    stored: Vec<u8>,
    length: usize,
    is_packed: bool,
}

impl Piece {
    fn bytes(&self) -> Cow<'_, [u8]> {
        if self.is_packed { deflate::unpack(&self.stored).into() } else { Cow::from(&self.stored) }
    }
}

impl Replay {
    pub fn record(&mut self, mut bytes: &[u8]) {
        while let Some((fitting, rest)) = bytes.split_at_checked(PIECE_BYTES - self.newest.len()) {
            self.newest.extend_from_slice(fitting);
            self.finish_piece();
            bytes = rest;
        }
        self.newest.extend_from_slice(bytes);
    }

    fn finish_piece(&mut self) {
        // Before a line break or an escape, no character and no sequence is cut in two.
        let earliest = PIECE_BYTES - CUT_SEARCH_BYTES;
        let length = memrchr2(b'\r', 0x1b, &self.newest[earliest..]).map_or(PIECE_BYTES, |at| earliest + at);
        self.pieces.push_back(Piece { stored: self.newest[..length].to_vec(), length, is_packed: false });
        self.newest.drain(..length);
        self.length += length;
        while let Some(oldest) = self.pieces.pop_front_if(|oldest| self.length - oldest.length >= KEPT_BYTES)
        {
            let forgotten = oldest.bytes();
            self.earlier.scan(&forgotten);
            self.reports.scan(&forgotten);
            self.length -= oldest.length;
            self.is_cut = true;
        }
    }

    pub fn can_be_packed(&self) -> bool {
        self.pieces.back().is_some_and(|piece| !piece.is_packed)
    }

    /// Compresses the oldest piece that is not yet.
    pub fn pack_some(&mut self) {
        if let Some(piece) = self.pieces.iter_mut().find(|piece| !piece.is_packed) {
            piece.stored = deflate::pack(&piece.stored);
            piece.is_packed = true;
        }
    }

    fn kept(&self) -> Vec<u8> {
        let pieces: Vec<_> = self.pieces.iter().map(Piece::bytes).chain([Cow::from(&self.newest)]).collect();
        pieces.concat()
    }

    pub fn bytes(&self) -> Vec<u8> {
        let earlier = self.earlier.0.concat() + &self.reports.sequences();
        [earlier.as_bytes(), &self.kept()].concat()
    }

    /// Whether a full-screen program is running that may have drawn parts of its screen too long ago.
    pub fn has_lost_the_screen(&self) -> bool {
        if !self.is_cut {
            return false;
        }
        let mut now = self.earlier.clone();
        now.scan(&self.kept());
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
        assert!((KEPT_BYTES..KEPT_BYTES + 2 * PIECE_BYTES).contains(&bytes.len()));
    }

    #[test]
    fn packing_changes_nothing() {
        let [mut packed, mut plain] = [(); 2].map(|()| after_flood("\x1b[?1049h"));
        for number in 0..3000 {
            let line = format!("\x1b[?{}h{}\r\n", number % 7 + 1000, "x".repeat(number % 300));
            packed.record(line.as_bytes());
            plain.record(line.as_bytes());
            packed.pack_some();
        }
        assert!(!packed.can_be_packed() && plain.can_be_packed());
        assert_eq!(packed.bytes(), plain.bytes());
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
