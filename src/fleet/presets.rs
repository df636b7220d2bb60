//! Creating a sandbox from a preset.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Account;
use crate::config::state_file::{self, Format};
use crate::config::{Preset, create_private_folder};
use crate::model::{Error, Field, Result, Sandbox, Spec, clean};
use crate::provider::{Command, Progress};

const SETUP_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const MAX_QUOTED_CHARACTERS: usize = 200;

/// What the first shell in a sandbox is to run. It waits in a file, as that shell may be another process's.
#[derive(Serialize, Deserialize)]
struct Launch {
    command: String,
}

impl Format for Launch {
    const VERSION: u32 = 1;
}

impl Account {
    /// What `spec` says wins over the preset.
    pub async fn create_from(
        &self,
        spec: &Spec,
        preset: Option<&Preset>,
        progress: Progress<'_>,
    ) -> Result<Sandbox> {
        let Some(preset) = preset else { return self.create(spec, progress).await };
        let mut spec = spec.clone();
        if spec.image.is_none() && spec.snapshot.is_none() {
            spec.image = preset.images.get(self.kind).cloned();
        }
        for name in &preset.env {
            if let Some(value) = std::env::var(name).ok().filter(|_| !spec.env.contains_key(name)) {
                spec.set(Field::Env, &format!("{name}={value}")).map_err(Error::Invalid)?;
            }
        }
        let sandbox = self.create(&spec, progress).await?;
        let unfinished = |error| Error::Failed(format!("{}/{} exists, but {error}", self.name, sandbox.name));
        if let Some(script) = &preset.setup {
            progress(&format!("setting up {}", preset.name));
            self.set_up(&sandbox, script)
                .await
                .map_err(|error| unfinished(format!("its set-up failed: {error}")))?;
        }
        if let Some(command) = preset.launch.clone() {
            let saved = create_private_folder(&self.state_folder)
                .and_then(|()| state_file::write(&self.launch_file(&sandbox.id), &Launch { command }));
            saved.map_err(|error| unfinished(format!("what to launch could not be saved: {error}")))?;
        }
        Ok(sandbox)
    }

    async fn set_up(&self, sandbox: &Sandbox, script: &str) -> Result<()> {
        sandbox.check_usable(sandbox.capabilities.exec.is_some())?;
        let command = Command::script(script, &[]);
        let running = async { self.provider.exec(sandbox, command).await?.finish().await };
        let finished = tokio::time::timeout(SETUP_TIMEOUT, running).await;
        let finished = finished.map_err(|_| Error::Failed("it took more than 15 minutes".into()))??;
        if finished.status == 0 {
            return Ok(());
        }
        let complaint = clean(String::from_utf8_lossy(&finished.stderr).trim());
        let start = complaint.chars().take(MAX_QUOTED_CHARACTERS).collect::<String>();
        Err(Error::Failed(format!("status {}: {start}", finished.status)))
    }

    /// Only one caller ever gets it.
    pub fn take_launch(&self, sandbox_id: &str) -> Option<String> {
        let file = self.launch_file(sandbox_id);
        let Launch { command } = state_file::read(&file).ok()??;
        std::fs::remove_file(file).ok().map(|()| command)
    }

    fn launch_file(&self, sandbox_id: &str) -> PathBuf {
        let id = String::from_iter(url::form_urlencoded::byte_serialize(sandbox_id.as_bytes()));
        self.state_folder.join(format!("launch-{}-{id}.json", self.name))
    }
}
