//! The git settings of a sandbox with a mount. Of the user's own config, it gets their name and address only.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::git;
use crate::config::Environment;

const MAX_IDENTITY_BYTES: usize = 1024;
/// Other worktrees' records are read-only inside, and `git gc` would fail on trying to tidy them.
const HOUSEKEEPING: [&str; 3] = ["gc.reflogExpire", "gc.reflogExpireUnreachable", "gc.worktreePruneExpire"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub email: String,
}

impl Identity {
    /// Who a commit in this folder would be by. `None` if git would refuse to commit, or is missing.
    pub async fn of(folder: &Path, environment: &Environment) -> Option<Self> {
        let answer = git::read(folder, &["var", "GIT_AUTHOR_IDENT"], environment).await.ok()?;
        let answer = String::from_utf8_lossy(&answer);
        let (name, email) = answer.rsplit_once('>')?.0.split_once(" <")?;
        let is_plain = |text: &str| text.len() <= MAX_IDENTITY_BYTES && !text.contains(char::is_control);
        (is_plain(name) && is_plain(email)).then(|| Self { name: name.into(), email: email.into() })
    }
}

pub struct Settings(Vec<(&'static str, String)>);

impl Settings {
    pub fn new(identity: Option<&Identity>) -> Self {
        let mut settings = Self(Vec::new());
        for key in HOUSEKEEPING {
            settings.add(key, "never");
        }
        if let Some(Identity { name, email }) = identity {
            settings.add("user.name", name);
            settings.add("user.email", email);
        }
        settings
    }

    pub fn add(&mut self, key: &'static str, value: &str) {
        self.0.push((key, value.to_owned()));
    }

    /// As `/etc/gitconfig`, which any other config overrides.
    pub fn file(&self) -> String {
        let mut text = String::new();
        for (key, value) in &self.0 {
            let (section, name) = key.split_once('.').unwrap_or_default();
            let value = value.replace('\\', r"\\").replace('"', "\\\"");
            text += &format!("[{section}]\n\t{name} = \"{value}\"\n");
        }
        text
    }

    /// As the variable that `git -c` sets, for a sandbox whose `/etc` is not ours.
    ///
    /// `GIT_CONFIG_KEY_0` would not do: agents that drop variables named like keys would break git altogether.
    pub fn variable(&self) -> (String, String) {
        let mut words = Vec::new();
        for (key, value) in &self.0 {
            words.push(format!("'{key}={}'", value.replace('\'', r"'\''")));
        }
        ("GIT_CONFIG_PARAMETERS".into(), words.join(" "))
    }
}
