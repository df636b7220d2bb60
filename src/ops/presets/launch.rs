//! What the first shell in a sandbox is to run. It waits in a file, as that shell may be another process's.

use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Kept;
use crate::config::Preset;
use crate::config::state_file::{self, Format};
use crate::fleet::{Account, Resolved};

/// Linux takes no argument of more than 128 KiB.
const MAX_PROMPT_BYTES: usize = 100 << 10;

#[derive(Serialize, Deserialize)]
struct Saved {
    command: String,
}

impl Format for Saved {}

/// A preset's, each with what it must begin with in this sandbox.
#[derive(Default, Serialize, Deserialize)]
pub struct Commands {
    pub launch: Option<String>,
    pub resume: Option<String>,
}

impl Format for Commands {}

/// Nobody else gets it while this lives. Dropping it leaves it for the next shell.
pub struct Launch {
    pub command: String,
    path: PathBuf,
    _lock: File,
}

impl Launch {
    pub fn use_up(self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Account {
    /// Empty for a sandbox that had no preset, or was set up by the first release.
    pub fn preset_commands(&self, sandbox_id: &str) -> Result<Commands, String> {
        Ok(state_file::read(&self.kept_file(Kept::Commands, sandbox_id))?.unwrap_or_default())
    }

    pub fn claim_launch(&self, sandbox_id: &str) -> Result<Option<Launch>, String> {
        let path = self.kept_file(Kept::Launch, sandbox_id);
        let locked =
            File::open(&path).map_err(TryLockError::Error).and_then(|file| file.try_lock().map(|()| file));
        let lock = match locked {
            Ok(file) => file,
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(format!("{} cannot be read ({error})", path.display())),
        };
        // It is read by name, because the lock's last holder may have used it up.
        let saved = state_file::read(&path)?;
        Ok(saved.map(|Saved { command }| Launch { command, path, _lock: lock }))
    }
}

impl Resolved {
    pub(super) fn save_commands(&self, commands: Commands) -> io::Result<()> {
        if commands.launch.is_some() || commands.resume.is_some() {
            state_file::write(&self.kept_file(Kept::Commands), &commands)?;
        }
        let Some(command) = commands.launch else { return Ok(()) };
        state_file::write(&self.kept_file(Kept::Launch), &Saved { command })
    }
}

pub fn check_prompt(prompt: &str, preset: Option<&Preset>) -> Result<(), String> {
    let problem = match preset {
        None => "a prompt needs a preset, whose program takes it".into(),
        Some(Preset { name, launch: None, .. }) => {
            format!("the preset {name} launches nothing that could take a prompt")
        }
        _ if prompt.trim().is_empty() => "the prompt is empty".into(),
        _ if prompt.contains('\0') => "a prompt cannot hold a NUL character".into(),
        _ if prompt.len() > MAX_PROMPT_BYTES => {
            format!("a prompt has at most {} KiB", MAX_PROMPT_BYTES >> 10)
        }
        _ => return Ok(()),
    };
    Err(problem)
}
