//! One answer to each query. tmux's own emulator answers some, and cannot be told not to, so the pane's
//! emulator must not see those.

use super::sequences::{self, Piece};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// Takes `3.3a` and `next-3.7`. Anything else counts as newer than those that are known.
    pub fn parse(text: &str) -> Self {
        let number = |text: &str| text.trim_matches(|it: char| !it.is_ascii_digit()).parse().ok();
        let numbers =
            text.split_once('.').and_then(|(major, minor)| Some(Self(number(major)?, number(minor)?)));
        numbers.unwrap_or(Self(u32::MAX, 0))
    }
}

const ALWAYS: Version = Version(0, 0);
/// Versions up to 3.6 were measured. A later one is taken to answer, since two answers are worse than none.
const UNKNOWN: Version = Version(3, 7);
const NEVER: Version = Version(u32::MAX, u32::MAX);
/// Once it has been [told the colours](super::colors).
pub const ANSWERS_COLORS: Version = Version(3, 3);

/// From which version tmux answers it, if it is a query.
fn answered_since(piece: &Piece<'_>) -> Option<Version> {
    Some(match *piece {
        Piece::Csi(b"" | b"0" | b">" | b">0", b'c') | Piece::Csi(b"5" | b"6", b'n') => ALWAYS,
        Piece::Csi(b"18", b't') => ALWAYS,
        Piece::Csi(b">" | b">0", b'q') => Version(3, 2),
        Piece::Osc(b"10;?" | b"11;?") => ANSWERS_COLORS,
        Piece::Csi(b"14" | b"16" | b"19", b't') => Version(3, 4),
        Piece::Csi(b"?12$" | b"?1004$" | b"?1006$" | b"?2004$" | b"?2031$", b'p') => Version(3, 6),
        Piece::Dcs([b'$', b'q', ..]) => Version(3, 6),
        Piece::Csi([.., b'$'], b'p') | Piece::Csi(b"?6", b'n') | Piece::Dcs([b'+', b'q', ..]) => UNKNOWN,
        Piece::Csi(b"?", b'u') | Piece::Csi(b"?4", b'm') | Piece::Osc(b"10;?;?") => NEVER,
        _ => return None,
    })
}

/// Takes out of a shell's output what the pane must not see.
pub struct Filter {
    version: Version,
    exit_report: String,
    unfinished: Vec<u8>,
    /// The shell's, once it has exited.
    pub status: Option<i32>,
}

impl Filter {
    pub fn new(version: Version, session: &str) -> Self {
        Self {
            version,
            exit_report: format!("sandbar;exit;{session};"),
            unfinished: Vec::new(),
            status: None,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let all = [&self.unfinished, bytes].concat();
        let mut rest = &all[..];
        let mut passed = Vec::with_capacity(all.len());
        let mut open_queries = Vec::<std::ops::Range<usize>>::new();
        while let Some((piece, bytes)) = sequences::next(&mut rest) {
            if let Piece::Osc(body) = piece
                && let Some(status) = body.strip_prefix(self.exit_report.as_bytes())
            {
                self.status = String::from_utf8_lossy(status).parse().ok();
                continue;
            }
            match answered_since(&piece) {
                // A program takes tmux's answer to mean that its earlier queries will get none, and stops
                // reading. A late one would be typed into whatever runs next. NUL is ignored by terminals.
                Some(since) if self.version >= since => {
                    for query in open_queries.drain(..) {
                        passed[query].fill(0);
                    }
                    continue;
                }
                Some(_) => open_queries.push(passed.len()..passed.len() + bytes.len()),
                None => {}
            }
            passed.extend_from_slice(bytes);
        }
        self.unfinished = rest.to_vec();
        passed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_tmux_answers_is_hidden_wherever_the_reads_fall() {
        let long = format!("\x1b]52;c;{}\x1b\\", "A".repeat(2000));
        let output = format!("a\x1b[6nb\x1b]11;?\x1b\\{long}\x1b[1m\x1b[?2004$p\x1b[?u");
        for (version, rest) in [("3.3a", "\x1b[?2004$p\x1b[?u"), ("next-3.7", "\x1b[?u")] {
            for size in 1..40 {
                let mut filter = Filter::new(Version::parse(version), "id");
                let passed: Vec<_> = output.as_bytes().chunks(size).flat_map(|it| filter.push(it)).collect();
                assert_eq!(String::from_utf8(passed).unwrap(), format!("ab{long}\x1b[1m{rest}"));
            }
        }
    }
}
