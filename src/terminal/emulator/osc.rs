//! Operating system commands: titles, notices, links and clipboard writes.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use super::interpreter::Interpreter;
use crate::model::clean;
use crate::terminal::pen::Hyperlink;

const MAX_TITLE_CHARACTERS: usize = 256;
const MAX_PUSHED_TITLES: usize = 10;

/// What a program wants passed on to the user.
#[derive(Debug, Default, PartialEq)]
pub struct Signals {
    pub bell: bool,
    /// The last desktop notice that it asked for.
    pub notice: Option<String>,
    /// The last text that it copied.
    pub clipboard: Option<String>,
}

#[derive(Default)]
pub struct Titles {
    pub current: String,
    pushed: Vec<String>,
    /// `None` after a reset, which forgets it.
    shown: Option<String>,
}

impl Titles {
    pub fn take_is_new(&mut self) -> bool {
        let is_new = self.shown.as_ref() != Some(&self.current);
        if is_new {
            self.shown = Some(self.current.clone());
        }
        is_new
    }

    pub fn push(&mut self) {
        if self.pushed.len() < MAX_PUSHED_TITLES {
            self.pushed.push(self.current.clone());
        }
    }

    pub fn pop(&mut self) {
        if let Some(title) = self.pushed.pop() {
            self.current = title;
        }
    }
}

impl Interpreter {
    pub fn osc(&mut self, body: &[u8], ended_by_bell: bool) {
        self.work += body.len();
        let (command, arguments) = split_once(body);
        match command {
            b"0" | b"2" => self.titles.current = one_line(arguments),
            // With a number first, it is one of ConEmu's commands, such as progress.
            b"9" if !split_once(arguments).0.iter().all(u8::is_ascii_digit) => {
                self.signals.notice = Some(one_line(arguments))
            }
            b"777" if let (b"notify", text) = split_once(arguments) => {
                self.signals.notice = Some(one_line(text).replacen(';', ": ", 1))
            }
            b"8" => self.pen.link = Hyperlink::from_osc(arguments),
            b"10" => self.answer_colors(10, arguments, ended_by_bell),
            b"11" => self.answer_colors(11, arguments, ended_by_bell),
            b"52" => {
                // A read (`?`) is not base64, so it is dropped with any other junk, and never answered.
                let encoded: Vec<u8> = split_once(arguments).1.iter().copied().filter(is_payload).collect();
                if let Ok(text) = BASE64_STANDARD_NO_PAD.decode(encoded)
                    && !text.is_empty()
                {
                    self.signals.clipboard = Some(String::from_utf8_lossy(&text).into_owned());
                }
            }
            _ => {}
        }
    }
}

fn one_line(bytes: &[u8]) -> String {
    clean(&String::from_utf8_lossy(bytes)).chars().take(MAX_TITLE_CHARACTERS).collect()
}

/// `base64` breaks its output into lines, and not every program pads it.
fn is_payload(byte: &u8) -> bool {
    !matches!(byte, b'\r' | b'\n' | b'=')
}

fn split_once(bytes: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = bytes.splitn(2, |&byte| byte == b';');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}
