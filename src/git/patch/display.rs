//! A patch as lines that are safe to show. What would control a terminal is spelled out, so a reviewer sees it.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineKind {
    /// Those that name the file, before its first hunk.
    Header,
    Hunk,
    Added,
    Removed,
    Context,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub kind: LineKind,
    pub text: String,
}

/// `part` is one file's.
pub fn lines(part: &[u8]) -> impl Iterator<Item = Line> {
    let mut is_in_header = true;
    part.strip_suffix(b"\n").unwrap_or(part).split(|&byte| byte == b'\n').map(move |line| {
        is_in_header = line.starts_with(super::FILE_HEADER) || (is_in_header && !line.starts_with(b"@@"));
        let kind = match line.first() {
            _ if is_in_header => LineKind::Header,
            Some(b'@') => LineKind::Hunk,
            Some(b'+') => LineKind::Added,
            Some(b'-') => LineKind::Removed,
            _ => LineKind::Context,
        };
        Line { kind, text: visible(&String::from_utf8_lossy(line)) }
    })
}

/// Tabs stay.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => shown.push(character),
            '\0'..='\x1f' | '\x7f' => shown.extend(['^', char::from(character as u8 ^ 0x40)]),
            '\u{80}'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown += &format!("<U+{:04X}>", u32::from(character))
            }
            _ => shown.push(character),
        }
    }
    shown
}

/// The carriage return of a Windows line end moves nothing that the line feed would not.
pub(super) fn has_controls(part: &[u8]) -> bool {
    part.iter().enumerate().any(|(index, byte)| match (byte, part.get(index + 1)) {
        (b'\t' | b'\n', _) | (b'\r', Some(b'\n')) => false,
        (0xc2, Some(0x80..=0x9f)) => true,
        _ => byte.is_ascii_control(),
    })
}
