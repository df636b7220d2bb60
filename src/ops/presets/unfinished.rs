//! A file marks a set-up as unfinished from before its create until it succeeds, however this process ends.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Kept, setup_log};
use crate::config::state_file::{self, Format};
use crate::config::{Preset, create_private_folder};
use crate::fleet::{Account, Resolved};
use crate::model::{Error, Result, Sandbox, Spec};

#[derive(Serialize, Deserialize)]
struct Unfinished {
    preset: String,
}

impl Format for Unfinished {}

/// A create that the provider has not answered. If it never does, the mark stays under the sandbox's name.
pub struct CreationMark<'a> {
    account: &'a Account,
    preset: Option<&'a Preset>,
    file: Option<PathBuf>,
}

impl CreationMark<'_> {
    /// Moves the mark to the sandbox's id, or removes it if the create was refused.
    pub fn settle(self, created: Option<&Sandbox>) -> Result<()> {
        let Self { account, preset, file } = self;
        if let Some(file) = file {
            let _ = std::fs::remove_file(file);
        }
        let Some(sandbox) = created else { return Ok(()) };
        account.forget_preset(sandbox);
        let Some(preset) = preset else { return Ok(()) };
        let exists = format!("{}/{} exists", account.name, sandbox.name);
        let marked = account.mark(&account.kept_file(Kept::UnfinishedSetup, &sandbox.id), preset);
        marked.map_err(|error| Error::Failed(format!("{exists}, but its set-up cannot begin: {error}")))
    }
}

impl Account {
    pub fn mark_creation<'a>(&'a self, spec: &Spec, preset: Option<&'a Preset>) -> Result<CreationMark<'a>> {
        // One that is there already belongs to an earlier create, whose sandbox may exist.
        let file =
            spec.name.as_ref().map(|name| self.kept_file(Kept::Creation, name)).filter(|it| !it.exists());
        if let Some((file, preset)) = file.as_ref().zip(preset) {
            self.mark(file, preset)?;
        }
        Ok(CreationMark { account: self, preset, file })
    }

    fn mark(&self, file: &Path, preset: &Preset) -> io::Result<()> {
        create_private_folder(&self.state_folder)?;
        state_file::write(file, &Unfinished { preset: preset.name.clone() })
    }

    /// The name of the preset whose set-up is under way, has failed or was interrupted.
    pub fn unfinished_setup(&self, sandbox: &Sandbox) -> Result<Option<String>> {
        for (kept, key) in [(Kept::UnfinishedSetup, &sandbox.id), (Kept::Creation, &sandbox.name)] {
            let mark = state_file::read(&self.kept_file(kept, key)).map_err(Error::Failed)?;
            if let Some(Unfinished { preset }) = mark {
                return Ok(Some(preset));
            }
        }
        Ok(None)
    }

    /// What somebody who opens a shell there should know.
    pub fn setup_warning(&self, sandbox: &Sandbox) -> Option<String> {
        let reference = format!("{}/{}", self.name, sandbox.name);
        match self.unfinished_setup(sandbox) {
            Ok(None) => None,
            Ok(Some(_)) if setup_log::is_locked(&self.kept_file(Kept::SetupLog, &sandbox.id)) => {
                Some(format!("{reference} is still being set up"))
            }
            Ok(Some(_)) => {
                Some(format!("the set-up did not finish; `sandbar setup {reference}` runs it again"))
            }
            Err(error) => Some(error.to_string()),
        }
    }
}

impl Resolved {
    /// Makes [`Self::set_up`] run this preset, even if one has finished before.
    pub fn require_setup(&self, preset: &Preset) -> Result<()> {
        // A file that cannot be read must not be written.
        self.account.unfinished_setup(&self.sandbox)?;
        Ok(self.account.mark(&self.kept_file(Kept::UnfinishedSetup), preset)?)
    }

    pub(super) fn mark_finished(&self) -> io::Result<()> {
        let creation = self.account.kept_file(Kept::Creation, &self.sandbox.name);
        for file in [creation, self.kept_file(Kept::UnfinishedSetup)] {
            if let Err(error) = std::fs::remove_file(file)
                && error.kind() != ErrorKind::NotFound
            {
                return Err(error);
            }
        }
        Ok(())
    }
}
