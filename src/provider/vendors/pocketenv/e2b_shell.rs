//! A shell on the e2b backend. It is killed a fixed time after it starts, and the relay never says that it has ended.

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};

use crate::model::{Size, brief_duration};
use crate::provider::{End, SessionRequest};

pub struct E2bShell {
    /// What the relay knows it by. It stays bound to a dead shell, so each shell has a new one.
    pub key: String,
    began: Timestamp,
    lifetime: SignedDuration,
}

impl E2bShell {
    pub fn new(lifetime: SignedDuration) -> Self {
        Self { key: SessionRequest::new_id(), began: Timestamp::now(), lifetime }
    }

    /// The shell of a [`Self::session_id`], unless its time is up.
    pub fn find(session_id: &str, lifetime: SignedDuration) -> Option<Self> {
        let (key, began) = session_id.split_once('@')?;
        let shell = Self { key: key.to_owned(), began: began.parse().ok()?, lifetime };
        shell.time_left().is_positive().then_some(shell)
    }

    /// The relay may take a while to start it.
    pub fn note_start(&mut self) {
        self.began = Timestamp::now();
    }

    /// Holds the start too, so that a later sandbar knows when it ends.
    pub fn session_id(&self) -> String {
        format!("{}@{}", self.key, self.began)
    }

    pub fn time_left(&self) -> SignedDuration {
        self.lifetime - Timestamp::now().duration_since(self.began)
    }

    pub fn expiry(&self) -> End {
        let lifetime = brief_duration(self.lifetime);
        let reason = format!("the shell has ended: Pocketenv kills each one on e2b after {lifetime}");
        End::Killed { status: None, reason }
    }

    /// What the user sees first, and a line to type. That line makes the shell report its exit, and erases itself.
    pub fn opening(&self, size: Size) -> (Bytes, Bytes) {
        let lifetime = brief_duration(self.lifetime);
        let warning =
            format!("Pocketenv kills this shell after {lifetime}. A direct E2B account has no such limit.");
        let next_row = 1 + warning.len().div_ceil(size.columns().into());
        let line = format!(
            " trap 'printf \"\\033_{}=%s\\033\\\\\\\\\" $?' EXIT; printf '\\033[{next_row}H\\033[J'\n",
            self.tag()
        );
        (format!("\x1b[H\x1b[2J\x1b[7m{warning}\x1b[27m\r\n").into(), line.into())
    }

    /// Where the report of its exit starts, and its status.
    pub fn find_exit(&self, output: &[u8]) -> Option<(usize, Option<i32>)> {
        let opening = format!("\x1b_{}=", self.tag());
        let at = memchr::memmem::find(output, opening.as_bytes())?;
        let status = output[at + opening.len()..].split(|&byte| byte == 0x1b).next()?;
        Some((at, str::from_utf8(status).ok().and_then(|status| status.parse().ok())))
    }

    fn tag(&self) -> String {
        self.key.chars().filter(char::is_ascii_alphanumeric).take(12).collect()
    }
}
