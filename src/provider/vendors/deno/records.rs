//! A sandbox's deadline and URLs, which Deno returns once and never lists. Each sandbox has one local file.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::client::region_of;
use crate::config::state_file::Format;
use crate::model::Result;
use crate::provider::support::shared_state;

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    /// Known only for a sandbox that was created here.
    pub created_at: Option<Timestamp>,
    pub stop_at: Option<Timestamp>,
    pub urls: Vec<(u16, Url)>,
}

impl Format for Record {}

pub struct Records {
    pub folder: PathBuf,
}

impl Records {
    fn path(&self, id: &str) -> Result<PathBuf> {
        region_of(id).map(|_| self.folder.join(id).with_extension("json"))
    }

    pub fn read(&self, id: &str) -> Result<Record> {
        shared_state::read(&self.path(id)?)
    }

    pub async fn change(&self, id: &str, change: impl FnOnce(&mut Record) + Send + 'static) -> Result<()> {
        let change = move |record: &mut Record| {
            change(record);
            Ok(())
        };
        shared_state::update(self.path(id)?, change).await
    }

    pub fn forget(&self, id: &str) {
        if let Ok(path) = self.path(id) {
            shared_state::remove(&path);
        }
    }
}
