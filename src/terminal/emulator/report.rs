//! The grammar and the limits of the Program Status Protocol (OSC 7501), revision 0.4.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use crate::model::clean;

const MAX_SEQUENCE_BYTES: usize = 4096;
const MAX_KEY_BYTES: usize = 16;
const MAX_ID_BYTES: usize = 128;
const MAX_ID_DEPTH: usize = 8;
const MAX_SEGMENT_BYTES: usize = 32;
/// Encoded and decoded.
const MAX_MESSAGE_BYTES: (usize, usize) = (2732, 2048);
const MAX_TITLE_BYTES: (usize, usize) = (256, 192);

/// The most urgent last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ReportedState {
    Idle,
    Working,
    Done,
    Error,
    Blocked,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum BlockedOn {
    Permission,
    Question,
    Auth,
}

/// It has no `Debug`, because its text can quote a secret.
#[derive(Clone, PartialEq)]
pub struct Report {
    /// Empty for the root.
    pub id: String,
    pub state: ReportedState,
    pub kind: Option<BlockedOn>,
    pub percent: Option<u8>,
    pub app: Option<String>,
    pub message: Option<String>,
    pub title: Option<String>,
}

pub(super) enum Message {
    Query,
    /// Removes the report with this id, and those below it.
    Clear(String),
    Report(Report),
}

impl ReportedState {
    /// Whether it tells how a turn ended, and so stays until it is seen.
    pub fn is_outcome(self) -> bool {
        matches!(self, Self::Done | Self::Error)
    }
}

impl Report {
    pub(super) fn is_within(&self, id: &str) -> bool {
        id.is_empty() || self.id.strip_prefix(id).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl Message {
    /// `None` if it is to be dropped whole.
    pub(super) fn parse(body: &[u8], sequence_length: usize) -> Option<Self> {
        if sequence_length > MAX_SEQUENCE_BYTES {
            return None;
        }
        let body = String::from_utf8_lossy(body);
        if body.split(':').next().map(str::trim) == Some("?") {
            return Some(Self::Query);
        }
        let pairs = pairs(&body)?;
        let value = |key: &str| pairs.get(key).copied();
        if value("id").is_some_and(|id| !is_id(id)) || value("app").unwrap_or("").len() > MAX_SEGMENT_BYTES {
            return None;
        }
        let id = value("id").unwrap_or_default().to_owned();
        let message = text(value("msg").unwrap_or_default(), MAX_MESSAGE_BYTES)?;
        let title = text(value("title").unwrap_or_default(), MAX_TITLE_BYTES)?;
        let state = match value("state")? {
            "clear" => return Some(Self::Clear(id)),
            state => state.parse().ok()?,
        };
        let is_blocked = state == ReportedState::Blocked;
        let has_progress = is_blocked || state == ReportedState::Working;
        let percent = value("progress").and_then(|text| text.parse().ok());
        Some(Self::Report(Report {
            id,
            state,
            kind: value("kind").filter(|_| is_blocked).and_then(|kind| kind.parse().ok()),
            percent: percent.filter(|percent| has_progress && *percent <= 100),
            app: value("app").filter(|app| is_segment(app)).map(String::from),
            message: Some(message).filter(|text| !text.is_empty()),
            title: Some(title).filter(|text| !text.is_empty()),
        }))
    }
}

/// Malformed pairs are skipped, and of two with one key the last counts.
fn pairs(body: &str) -> Option<HashMap<&str, &str>> {
    let mut pairs = HashMap::new();
    for (key, value) in body.split(':').filter_map(|pair| pair.split_once('=')) {
        let (key, value) = (key.trim(), value.trim());
        if key.len() > MAX_KEY_BYTES {
            return None;
        }
        let is_valid = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.,+/=-".contains(&byte));
        // Skipping a bad id would make the report one for the root.
        if is_valid || key == "id" {
            pairs.insert(key, value);
        }
    }
    Some(pairs)
}

fn is_id(id: &str) -> bool {
    id.len() <= MAX_ID_BYTES && id.split('/').count() <= MAX_ID_DEPTH && id.split('/').all(is_segment)
}

fn is_segment(segment: &str) -> bool {
    (1..=MAX_SEGMENT_BYTES).contains(&segment.len())
        && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.+-".contains(&byte))
}

fn text(encoded: &str, (most_encoded, most_decoded): (usize, usize)) -> Option<String> {
    let text = String::from_utf8(BASE64_STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?).ok()?;
    let fits = encoded.len() <= most_encoded && text.len() <= most_decoded;
    (fits && !text.contains(char::is_control)).then(|| clean(&text).replace(is_invisible, "").trim().into())
}

fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}' | '\u{2029}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}'
    )
}
