//! The title and status reports in output that the daemon is about to forget.
//!
//! An agent reports only changes, so its last report may be hours of output old.

use memchr::{memchr2, memmem};

const MAX_KEPT: usize = 64;
const MAX_SEQUENCE_BYTES: usize = 4096;

/// The body of the last sequence on each subject, in order, since a later one can undo an earlier.
#[derive(Default)]
pub struct Reports(Vec<(String, String)>);

impl Reports {
    pub fn scan(&mut self, mut bytes: &[u8]) {
        if let Some(full_reset) = memmem::find_iter(bytes, b"\x1bc").last() {
            self.0.clear();
            bytes = &bytes[full_reset..];
        }
        for start in memmem::find_iter(bytes, b"\x1b]") {
            let rest = &bytes[start + 2..];
            // Output is cut before an escape, which may be the one that ends this sequence.
            let body = &rest[..memchr2(0x07, 0x1b, rest).unwrap_or(rest.len())];
            if body.len() <= MAX_SEQUENCE_BYTES
                && let Ok(body) = str::from_utf8(body)
                && let Some(subject) = subject_of(body)
            {
                self.0.retain(|(old, _)| *old != subject);
                self.0.push((subject, body.to_owned()));
                self.0.drain(..self.0.len().saturating_sub(MAX_KEPT));
            }
        }
    }

    pub fn sequences(&self) -> String {
        self.0.iter().map(|(_, body)| format!("\x1b]{body}\x07")).collect()
    }
}

fn subject_of(body: &str) -> Option<String> {
    match body.split_once(';')? {
        ("0" | "2", _) => Some("title".into()),
        ("9", progress) if progress.starts_with("4;") => Some("progress".into()),
        ("133", mark) => Some(format!("prompt {}", mark.chars().next()?)),
        ("7501", pairs) => {
            let value = |key| pairs.rsplit(':').find_map(|pair| pair.trim().strip_prefix(key));
            let kind = if value("state=")? == "clear" { "clear" } else { "report" };
            Some(format!("{kind} {}", value("id=").unwrap_or_default()))
        }
        _ => None,
    }
}
