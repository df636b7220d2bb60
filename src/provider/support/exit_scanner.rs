//! Finds the escape sequence with which a script of ours tells a program's exit status through a terminal.

use bytes::Bytes;
use memchr::memmem;

const REPORT_END: u8 = 0x07;
/// Three digits and the end.
const MAX_STATUS_BYTES: usize = 4;

/// The report is `ESC ] 7717 ; exit ; SESSION ; STATUS BEL`.
pub struct ExitScanner {
    /// All of the report before the status.
    prefix: Vec<u8>,
    /// The end of the output so far, where a report may have begun.
    recent: Vec<u8>,
}

impl ExitScanner {
    pub fn new(session: &str) -> Self {
        Self { prefix: format!("\x1b]7717;exit;{session};").into_bytes(), recent: Vec::new() }
    }

    /// Returns what to show of `bytes`, and the shell's status if they complete its report.
    pub fn scan(&mut self, bytes: Bytes) -> (Bytes, Option<i32>) {
        let shown = self.recent.len();
        self.recent.extend_from_slice(&bytes);
        for start in memmem::find_iter(&self.recent, &self.prefix) {
            let digits = start + self.prefix.len();
            let Some((status, length)) = read_status(&self.recent[digits..]) else { continue };
            // A sequence whose beginning was shown has to be shown to its end.
            let end = if start >= shown { start } else { digits + length };
            return (bytes.slice(..end.saturating_sub(shown)), Some(status));
        }
        let excess = self.recent.len().saturating_sub(self.prefix.len() + MAX_STATUS_BYTES);
        self.recent.drain(..excess);
        (bytes, None)
    }
}

/// Also returns how many bytes it takes, with the report's end.
fn read_status(bytes: &[u8]) -> Option<(i32, usize)> {
    let digits = bytes.iter().take(MAX_STATUS_BYTES).position(|&byte| byte == REPORT_END)?;
    let status = str::from_utf8(&bytes[..digits]).ok()?.parse().ok()?;
    Some((status, digits + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_report_is_found_however_it_is_cut_and_never_shown_in_part() {
        let before = "\x1b]7717;exit;another;1\x07logout\r\n";
        let report = "\x1b]7717;exit;ours;137\x07";
        let output = format!("{before}{report}a job goes on");
        for size in 1..=output.len() {
            let mut scanner = ExitScanner::new("ours");
            let mut shown = Vec::new();
            let status = output.as_bytes().chunks(size).find_map(|piece| {
                let (bytes, status) = scanner.scan(Bytes::copy_from_slice(piece));
                shown.extend_from_slice(&bytes);
                status
            });
            assert_eq!(status, Some(137));
            assert!(shown == before.as_bytes() || shown == format!("{before}{report}").as_bytes(), "{size}");
        }
    }
}
