//! tmux answers a program's questions about the default colours itself, and says black unless it is told
//! better. So the pane is asked first, and its answers become tmux's style.

use memchr::memmem;

use super::queries::{ANSWERS_COLORS, Version};

/// The start of each answer, and tmux's name for that colour.
const ANSWERS: [(&str, &str); 2] = [("\x1b]10;rgb:", "fg"), ("\x1b]11;rgb:", "bg")];
const VALUE_BYTES: usize = "rrrr/gggg/bbbb\x07".len();

pub struct Colors {
    awaited: Vec<(&'static str, &'static str)>,
    style: Vec<String>,
}

impl Colors {
    pub fn question(version: Version) -> &'static [u8] {
        if version >= ANSWERS_COLORS { b"\x1b]10;?\x07\x1b]11;?\x07" } else { b"" }
    }

    pub fn new(version: Version) -> Self {
        let awaited = if version >= ANSWERS_COLORS { ANSWERS.into() } else { Vec::new() };
        Self { awaited, style: Vec::new() }
    }

    /// Removes the pane's answers from `keys`, and returns the command that tells tmux of them.
    pub fn take_answers(&mut self, keys: &mut Vec<u8>) -> Option<String> {
        let known = self.style.len();
        self.awaited.retain(|(start, name)| {
            let Some(color) = take_color(keys, start) else { return true };
            self.style.push(format!("{name}=#{color}"));
            false
        });
        (self.style.len() > known).then(|| format!("set -w window-style '{}'\n", self.style.join(",")))
    }
}

fn take_color(keys: &mut Vec<u8>, start: &str) -> Option<String> {
    let at = memmem::find(keys, start.as_bytes())?;
    let end = at + start.len() + VALUE_BYTES;
    let value = str::from_utf8(keys.get(at + start.len()..end)?).ok()?;
    let channel = |text: &str| Some(format!("{:02x}", u8::from_str_radix(text.get(..2)?, 16).ok()?));
    let color = value.split('/').map(channel).collect::<Option<String>>()?;
    keys.drain(at..end);
    Some(color)
}
