//! Sprites, and the text frames of their sockets, as the service sends them.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::model::{
    Capabilities, Consequence, Endpoint, Exec, Fact, Sandbox, Shells, SnapshotSupport, State, Touch, abridge,
    web_url,
};

/// Where its URL leads, unless one of its services claims that.
const HTTP_PORT: u16 = 8080;
const CLOCK_SLACK_SECONDS: u64 = 30;

#[derive(Deserialize)]
pub struct Listing {
    pub sprites: Vec<Sprite>,
    pub has_more: Option<bool>,
    pub next_continuation_token: Option<String>,
}

#[derive(Deserialize)]
pub struct Sprite {
    pub name: String,
    pub status: Option<String>,
    organization: Option<String>,
    org_slug: Option<String>,
    url: Option<String>,
    #[serde(default)]
    url_settings: Value,
    created_at: Option<String>,
    last_running_at: Option<String>,
    labels: Option<Vec<String>>,
    primary_region: Option<String>,
}

impl Sprite {
    /// A private URL takes a browser login or the organization's token. The token is kept from it, since
    /// what answers there is the sandbox.
    pub fn endpoint(&self) -> Option<Endpoint> {
        let url = web_url(self.url.as_deref()?);
        let public = self.url_settings["auth"] == "public";
        Some(Endpoint { port: HTTP_PORT, url, public, ..Endpoint::default() })
    }
}

/// Labels are plain texts there.
pub fn label((name, value): (&String, &String)) -> String {
    if value.is_empty() { name.clone() } else { format!("{name}={value}") }
}

impl From<Sprite> for Sandbox {
    fn from(sprite: Sprite) -> Self {
        let (state, sleep) = match sprite.status.as_deref().unwrap_or_default() {
            "running" => (State::Running, "it pauses about 30s after its last use"),
            "warm" => (State::Paused, "warm: its memory is kept, and any use wakes it"),
            "cold" => (State::Stopped, "cold: its files are kept, and any use wakes it"),
            other => (State::Unknown(other.to_owned()), ""),
        };
        let labels = sprite.labels.iter().flatten().map(|text| text.split_once('=').unwrap_or((text, "")));
        let facts = [
            ("sleep", Some(sleep.to_owned())),
            ("org", sprite.organization.or(sprite.org_slug)),
            ("region", sprite.primary_region),
        ];
        Self {
            id: sprite.name.clone(),
            name: sprite.name,
            state,
            created_at: sprite.created_at.and_then(|text| text.parse().ok()),
            active_at: sprite.last_running_at.and_then(|text| text.parse().ok()),
            labels: labels.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            facts: Fact::known(facts),
            capabilities: Capabilities {
                wakes_on_use: true,
                delete: Some(Consequence::LosesFiles),
                shells: Some(Shells { touch: Touch::KeepsAwake, ..Shells::default() }),
                exec: Some(Exec { stdin: true, exact_output: true, touch: Touch::KeepsAwake }),
                endpoints: true,
                tunnel: true,
                logs: Some(Touch::KeepsAwake),
                snapshots: Some(SnapshotSupport {
                    taking: "saves its files, and it keeps running",
                    interrupts: false,
                    restores: true,
                }),
                ..Capabilities::default()
            },
            ..Self::default()
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Control {
    SessionInfo {
        session_id: Value,
        /// In seconds since the epoch.
        #[serde(default)]
        created: Value,
    },
    Exit {
        /// Left out when it is zero.
        #[serde(default)]
        exit_code: i32,
    },
    Error(ErrorBody),
    #[serde(other)]
    Other,
}

impl Control {
    pub fn read(text: &str) -> Self {
        serde_json::from_str(text).unwrap_or(Self::Other)
    }
}

#[derive(Deserialize)]
pub struct ErrorBody {
    error: Option<String>,
    message: Option<String>,
}

impl ErrorBody {
    pub fn text(&self) -> String {
        let words: Vec<_> = [&self.error, &self.message].into_iter().filter_map(Option::as_deref).collect();
        if words.is_empty() { "the service reported an error".into() } else { abridge(&words.join(": ")) }
    }
}

/// Ids start over after a cold boot, so a session is also known by when it began.
#[derive(Clone)]
pub struct Session {
    pub id: String,
    /// In seconds since the epoch.
    start: Option<i64>,
}

impl Session {
    /// Ids come as strings and as numbers, and times as numbers and in RFC 3339.
    pub fn new(id: &Value, created: &Value) -> Self {
        let start =
            created.as_i64().or_else(|| Some(created.as_str()?.parse::<Timestamp>().ok()?.as_second()));
        Self { id: id.as_str().map_or_else(|| id.to_string(), String::from), start }
    }

    /// From what [`Self::saved`] gives.
    pub fn parse(saved: &str) -> Option<Self> {
        let (id, start) = saved.rsplit_once('@')?;
        Some(Self { id: id.to_owned(), start: start.parse().ok() })
    }

    pub fn saved(&self) -> String {
        format!("{}@{}", self.id, self.start.map(|start| start.to_string()).unwrap_or_default())
    }

    pub fn is(&self, other: &Self) -> bool {
        let starts = self.start.zip(other.start);
        self.id == other.id && starts.is_none_or(|(one, other)| one.abs_diff(other) <= CLOCK_SLACK_SECONDS)
    }
}

/// One line of an NDJSON stream, which reports failure inside a 200.
#[derive(Deserialize)]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    pub data: Option<String>,
    pub error: Option<String>,
    pub message: Option<String>,
}

impl Event {
    pub fn parse_lines(body: &[u8]) -> impl Iterator<Item = Self> {
        body.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
    }

    pub fn error_message(&self) -> Option<String> {
        let words = [&self.error, &self.message, &self.data].into_iter().find_map(Option::as_deref);
        (self.kind == "error").then(|| abridge(words.unwrap_or("the service reported an error")))
    }
}
