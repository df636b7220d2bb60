//! Whether a sandbox on cloudflare may sleep. Every start overwrites that and no call tells it, so sandbar remembers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::state_file::Format;
use crate::model::Result;
use crate::provider::support::shared_state;

#[derive(Default, Serialize, Deserialize)]
struct Choices {
    /// By the sandbox's id.
    keep_alive: BTreeMap<String, bool>,
}

impl Format for Choices {}

pub struct KeepAlive {
    pub file: PathBuf,
    /// The account's `keep_alive`, for sandboxes with no choice of their own.
    pub default: Option<bool>,
}

impl KeepAlive {
    pub fn own_choice(&self, id: &str) -> Result<Option<bool>> {
        Ok(shared_state::read::<Choices>(&self.file)?.keep_alive.get(id).copied())
    }

    pub fn choice(&self, id: &str) -> Result<Option<bool>> {
        Ok(self.own_choice(id)?.or(self.default))
    }

    /// `None` leaves it to the account again.
    pub async fn choose(&self, id: &str, choice: Option<bool>) -> Result<()> {
        if self.own_choice(id)? == choice {
            return Ok(());
        }
        let id = id.to_owned();
        let change = move |choices: &mut Choices| {
            match choice {
                Some(choice) => choices.keep_alive.insert(id, choice),
                None => choices.keep_alive.remove(&id),
            };
            Ok(())
        };
        shared_state::update(self.file.clone(), change).await
    }
}
