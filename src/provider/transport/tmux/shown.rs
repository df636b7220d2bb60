//! The end of what a pane has shown, by which its place is found in tmux's history after a break.

use super::sequences::{Piece, pieces};

const TAIL_BYTES: usize = 16 * 1024;
const MOST_LINES_COMPARED: usize = 32;
const FEWEST_LINES_MATCHED: usize = 3;

#[derive(Default)]
pub struct Shown {
    /// How many bytes the pane was given on this connection.
    pub offset: u64,
    pub is_alternate: bool,
    /// The output since the cursor last jumped to another row.
    tail: Vec<u8>,
    /// Whether the tail begins with the first line that tmux has.
    is_whole: bool,
}

impl Shown {
    pub fn at_start() -> Self {
        Self { is_whole: true, ..Self::default() }
    }

    /// For a pane that shows `lines`, with its cursor in the last.
    pub fn ending_with(lines: &[Vec<u8>]) -> Self {
        let skipped = lines.len().saturating_sub(MOST_LINES_COMPARED + 2);
        Self { tail: lines[skipped..].join(&b'\n'), is_whole: skipped == 0, ..Self::default() }
    }

    pub fn note(&mut self, bytes: &[u8]) {
        self.offset += bytes.len() as u64;
        for (piece, bytes) in pieces(bytes) {
            match piece {
                Piece::Csi(b"?47" | b"?1047" | b"?1049", action @ (b'h' | b'l')) => {
                    self.is_alternate = action == b'h';
                }
                // The main screen stays as it is meanwhile.
                _ if self.is_alternate => {}
                // Prompts erase what is below them.
                Piece::Csi(b"" | b"0", b'J') => {}
                Piece::Csi(_, b'A' | b'B' | b'E' | b'F' | b'H' | b'J' | b'L' | b'M' | b'S' | b'T')
                | Piece::Csi(_, b'd' | b'e' | b'f' | b'r')
                | Piece::Csi(b"", b'u')
                | Piece::Escape(b'8' | b'D' | b'E' | b'M' | b'c') => {
                    self.tail.clear();
                    self.is_whole = false;
                }
                _ => self.tail.extend_from_slice(bytes),
            }
        }
        if self.tail.len() > 2 * TAIL_BYTES {
            self.tail.drain(..self.tail.len() - TAIL_BYTES);
            self.is_whole = false;
        }
    }

    /// Which of tmux's `lines` the pane's cursor is in, if there is no doubt.
    pub fn find_place(&self, lines: &[Vec<u8>], columns: usize) -> Option<usize> {
        let mut own: Vec<_> = self.tail.split(|&byte| byte == b'\n').collect();
        // The line is drawn again from the start of the cursor's row, so it must not have wrapped.
        let unfinished = String::from_utf8_lossy(&text(own.pop()?)).into_owned();
        if unicode_width::UnicodeWidthStr::width(unfinished.as_str()) > columns {
            return None;
        }
        if self.is_whole && own.is_empty() {
            return Some(0);
        }
        let own = own.get(usize::from(!self.is_whole)..)?;
        let own: Vec<_> = own.iter().rev().take(MOST_LINES_COMPARED).map(|line| words(line)).collect();
        let theirs: Vec<_> = lines.iter().map(|line| words(line)).collect();
        let matched_before =
            |at: usize| theirs[..at].iter().rev().zip(&own).take_while(|(a, b)| a == b).count();
        let matches: Vec<_> = (0..theirs.len()).map(matched_before).collect();
        let best = *matches.iter().max()?;
        let is_telling =
            best >= own.len().min(FEWEST_LINES_MATCHED) && own[..best].iter().any(|it| !it.is_empty());
        let mut places = (0..matches.len()).filter(|&at| matches[at] == best);
        places.next().filter(|_| is_telling && places.next().is_none())
    }
}

/// Roughly what a line of output leaves on the screen.
fn text(line: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    let mut has_returned = false;
    for &byte in pieces(line).filter(|it| matches!(it.0, Piece::Text)).flat_map(|it| it.1) {
        match byte {
            b'\r' => has_returned = true,
            0x08 => drop(text.pop()),
            ..b' ' => {}
            _ => {
                if std::mem::take(&mut has_returned) {
                    text.clear();
                }
                text.push(byte);
            }
        }
    }
    text
}

/// Without spaces, since tmux has those for tabs and cursor movements too.
pub fn words(line: &[u8]) -> Vec<u8> {
    text(line).into_iter().filter(|&byte| byte != b' ').collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(output: &str, captured: &str) -> Option<usize> {
        let mut shown = Shown::at_start();
        shown.note(output.as_bytes());
        shown.find_place(&captured.split('|').map(Vec::from).collect::<Vec<_>>(), 10)
    }

    #[test]
    fn a_place_is_found_only_where_there_is_no_doubt() {
        assert_eq!(place("$ ", "$ |"), Some(0));
        assert_eq!(place("a\r\n\x1b[1mb\tc\r\nd", "a|b    c|de|f"), Some(2));
        assert_eq!(place("y\r\ny\r\n", "y|y|y|y|"), None);
        assert_eq!(place("a\r\nb\r\n\x1b[A", "a|b|c"), None);
        assert_eq!(place("a\r\nlonger than a row", "a|longer than a row|"), None);
    }
}
