//! Operating system commands: titles, notices, links, folders and clipboard writes. Status and colours have files of its own.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use super::colors::Slot;
use super::interpreter::Interpreter;
use crate::model::clean;
use crate::terminal::pen::Hyperlink;

const MAX_TITLE_CHARACTERS: usize = 256;
const MAX_PUSHED_TITLES: usize = 10;
const MAX_NOTICE_BYTES: usize = 2048;
const MAX_FOLDER_BYTES: usize = 1024;

/// What a program wants passed on to the user.
#[derive(Debug, Default, PartialEq)]
pub struct Signals {
    pub bell: bool,
    /// The last desktop notice that it asked for.
    pub notice: Option<String>,
    /// The last text that it copied.
    pub clipboard: Option<String>,
    pub has_new_status: bool,
}

/// A kitty notice (OSC 99) whose last part has not come.
#[derive(Default)]
pub struct UnfinishedNotice {
    id: Vec<u8>,
    title: Vec<u8>,
    body: Vec<u8>,
}

#[derive(Default)]
pub struct Titles {
    pub current: String,
    /// Whether it was set since the last prompt, and so not by a program that has ended.
    pub is_current: bool,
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
            b"0" | b"2" => {
                self.titles.current = one_line(arguments);
                self.titles.is_current = true;
            }
            b"7501" => {
                let framing = if ended_by_bell { 3 } else { 4 };
                self.program_status(arguments, body.len() + framing, ended_by_bell)
            }
            b"133" => {
                let (mark, rest) = split_once(arguments);
                if let Some(folder) = rest.strip_prefix(b"cwd=") {
                    self.note_folder(str::from_utf8(folder).ok());
                }
                self.mark_prompt(mark, split_once(rest).0)
            }
            b"99" => self.kitty_notice(arguments),
            b"9" if let (b"4", progress) = split_once(arguments) => {
                let (state, percent) = split_once(progress);
                self.set_progress(state, percent)
            }
            // With a number first, it is one of ConEmu's commands.
            b"9" if !split_once(arguments).0.iter().all(u8::is_ascii_digit) => {
                self.signals.notice = Some(one_line(arguments))
            }
            b"777" if let (b"notify", text) = split_once(arguments) => {
                self.signals.notice = Some(one_line(text).replacen(';', ": ", 1))
            }
            b"8" => self.pen.link = Hyperlink::from_osc(arguments),
            b"7" => self.note_folder(folder_of_url(arguments).as_deref()),
            b"4" => self.use_indexed_colors(arguments, ended_by_bell),
            b"10" => self.use_default_colors(&[Slot::Foreground, Slot::Background], arguments, ended_by_bell),
            b"11" => self.use_default_colors(&[Slot::Background], arguments, ended_by_bell),
            b"104" => self.reset_indexed_colors(arguments),
            b"110" => self.reset_color(Slot::Foreground),
            b"111" => self.reset_color(Slot::Background),
            b"52" => {
                // A read (`?`) is not base64, so it is dropped with any other junk, and never answered.
                if let Some(text) = decode(split_once(arguments).1).filter(|text| !text.is_empty()) {
                    self.signals.clipboard = Some(String::from_utf8_lossy(&text).into_owned());
                }
            }
            _ => {}
        }
    }

    /// It may be typed into a shell, where a control character would be a key.
    fn note_folder(&mut self, folder: Option<&str>) {
        let is_usable =
            |it: &&str| it.starts_with('/') && it.len() <= MAX_FOLDER_BYTES && !it.contains(char::is_control);
        self.folder = folder.filter(is_usable).map(String::from);
    }

    fn kitty_notice(&mut self, arguments: &[u8]) {
        let (metadata, payload) = split_once(arguments);
        let value = |key: &[u8]| metadata.split(|&byte| byte == b':').find_map(|pair| pair.strip_prefix(key));
        let id = value(b"i=").unwrap_or_default();
        let notice = &mut self.unfinished_notice;
        if notice.id != id {
            *notice = UnfinishedNotice { id: id.into(), ..Default::default() };
        }
        let part = match value(b"p=") {
            None | Some(b"title") => Some(&mut notice.title),
            Some(b"body") => Some(&mut notice.body),
            // An icon or buttons may be the last part. Queries and closings are no notices.
            Some(b"icon" | b"buttons") => None,
            Some(_) => return,
        };
        if let Some(part) = part {
            let is_encoded = value(b"e=") == Some(b"1");
            part.extend(if is_encoded { decode(payload).unwrap_or_default() } else { payload.into() });
            part.truncate(MAX_NOTICE_BYTES);
        }
        if value(b"d=") != Some(b"0") {
            let UnfinishedNotice { title, body, .. } = std::mem::take(notice);
            let parts: Vec<_> = [title, body].into_iter().filter(|part| !part.is_empty()).collect();
            if !parts.is_empty() {
                self.signals.notice = Some(one_line(&parts.join(&b": "[..])));
            }
        }
    }
}

/// The host is left out, since a sandbox has several names.
fn folder_of_url(url: &[u8]) -> Option<String> {
    let (_host, path) = str::from_utf8(url).ok()?.strip_prefix("file://")?.split_once('/')?;
    let url = url::Url::parse(&format!("file:///{path}")).ok()?;
    url.to_file_path().ok()?.into_os_string().into_string().ok()
}

fn one_line(bytes: &[u8]) -> String {
    clean(&String::from_utf8_lossy(bytes)).chars().take(MAX_TITLE_CHARACTERS).collect()
}

/// `base64` breaks its output into lines, and not every program pads it.
fn decode(encoded: &[u8]) -> Option<Vec<u8>> {
    let is_payload = |byte: &u8| !matches!(byte, b'\r' | b'\n' | b'=');
    BASE64_STANDARD_NO_PAD.decode(encoded.iter().copied().filter(is_payload).collect::<Vec<_>>()).ok()
}

fn split_once(bytes: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = bytes.splitn(2, |&byte| byte == b';');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}
