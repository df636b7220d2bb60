//! Decodes what a terminal sends, and decides how long the start of a sequence waits for its rest.

use std::time::Duration;

use crossterm::event::MouseEventKind;
use tokio::time::Instant;

use crate::terminal::input::{Answer, Decoder, Input};

/// While a lone ESC may be the Esc key, which must not feel slow.
const ESCAPE_TIMEOUT: Duration = Duration::from_millis(20);
const ESCAPE_TIMEOUT_OVER_SSH: Duration = Duration::from_millis(100);
/// When it is much more likely to be a sequence that the link has cut in two.
const SEQUENCE_TIMEOUT: Duration = Duration::from_millis(500);
/// The wheel and a drag send many reports in a row.
const PAUSE_BETWEEN_MOUSE_REPORTS: Duration = Duration::from_millis(150);

pub struct Keyboard {
    decoder: Decoder,
    escape_timeout: Duration,
    encodes_escape: bool,
    expects_reports_until: Option<Instant>,
    pub due: Option<Instant>,
}

impl Keyboard {
    pub fn new(is_over_ssh: bool) -> Self {
        Self {
            decoder: Decoder::default(),
            escape_timeout: if is_over_ssh { ESCAPE_TIMEOUT_OVER_SSH } else { ESCAPE_TIMEOUT },
            encodes_escape: false,
            expects_reports_until: None,
            due: None,
        }
    }

    pub fn expect_answers(&mut self, now: Instant) {
        self.expects_reports_until = Some(now + SEQUENCE_TIMEOUT);
    }

    pub fn decode(&mut self, bytes: &[u8], now: Instant) -> Vec<Input> {
        let inputs = self.decoder.decode(bytes);
        for input in &inputs {
            match input {
                Input::Answer(Answer::EncodesEscape(is_on)) => self.encodes_escape = *is_on,
                Input::Answer(Answer::DeviceAttributes) => self.expects_reports_until = None,
                Input::Mouse(event) if !matches!(event.kind, MouseEventKind::Up(_)) => {
                    self.expects_reports_until = Some(now + PAUSE_BETWEEN_MOUSE_REPORTS)
                }
                _ => {}
            }
        }
        let may_be_a_key = self.decoder.has_only_escape() && !self.encodes_escape;
        let due = now + if may_be_a_key { self.escape_timeout } else { SEQUENCE_TIMEOUT };
        self.due = self.decoder.is_undecided().then(|| due.max(self.expects_reports_until.unwrap_or(due)));
        inputs
    }

    /// Returns a key that no more bytes have followed in time.
    pub fn on_time(&mut self, now: Instant) -> Option<Input> {
        self.due.take_if(|due| *due <= now).and_then(|_| self.decoder.decide())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_waits_longer_where_it_is_unlikely_to_be_the_key() {
        for (is_over_ssh, bytes, wait) in [
            (false, "\x1b", ESCAPE_TIMEOUT),
            (true, "\x1b", ESCAPE_TIMEOUT_OVER_SSH),
            (false, "\x1b[", SEQUENCE_TIMEOUT),
            (false, "\x1b[?5u\x1b", SEQUENCE_TIMEOUT),
            (false, "\x1b[?0u\x1b", ESCAPE_TIMEOUT),
            (false, "\x1b[<64;1;1M\x1b", PAUSE_BETWEEN_MOUSE_REPORTS),
        ] {
            let mut keyboard = Keyboard::new(is_over_ssh);
            let now = Instant::now();
            keyboard.decode(bytes.as_bytes(), now);
            assert_eq!(keyboard.due, Some(now + wait), "{bytes:?}");
        }
    }
}
