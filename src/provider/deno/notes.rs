//! What Deno says once and never lists: a sandbox's deadline and its URLs. Each sandbox has one file.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::client::region_of;
use crate::config::{create_private_folder, state_file};
use crate::model::{Error, Result};

#[derive(Default, Serialize, Deserialize)]
pub struct Note {
    /// Known only for a sandbox that was created here.
    pub created_at: Option<Timestamp>,
    pub stop_at: Option<Timestamp>,
    pub urls: Vec<(u16, Url)>,
}

impl state_file::Format for Note {
    const VERSION: u32 = 1;
}

pub struct Notes {
    pub folder: PathBuf,
}

impl Notes {
    fn path(&self, id: &str) -> Result<PathBuf> {
        region_of(id).map(|_| self.folder.join(id).with_extension("json"))
    }

    pub fn read(&self, id: &str) -> Result<Note> {
        Ok(state_file::read(&self.path(id)?).map_err(Error::Failed)?.unwrap_or_default())
    }

    pub fn change(&self, id: &str, change: impl FnOnce(&mut Note)) -> Result<()> {
        let mut note = self.read(id)?;
        change(&mut note);
        create_private_folder(&self.folder)?;
        Ok(state_file::write(&self.path(id)?, &note)?)
    }

    pub fn forget(&self, id: &str) {
        let _ = self.path(id).map(std::fs::remove_file);
    }
}
