//! State files for what a server never tells, which several sandbars may change at once.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::config::create_private_folder;
use crate::config::state_file::{self, Format};
use crate::model::{Error, Result};

/// It waits for no turn, as the file is replaced whole.
pub fn read<T: Format + Default>(path: &Path) -> Result<T> {
    Ok(state_file::read(path).map_err(Error::Failed)?.unwrap_or_default())
}

/// Takes turns with other sandbars, on a thread of its own so that the screen waits for neither them nor the
/// disk. If `change` fails, nothing is written.
pub async fn update<T: Format + Default, R: Send + 'static>(
    path: PathBuf,
    change: impl FnOnce(&mut T) -> Result<R> + Send + 'static,
) -> Result<R> {
    let update = move || {
        path.parent().map(create_private_folder).transpose()?;
        let turn = File::create(lock_of(&path))?;
        turn.lock()?;
        let mut content: T = read(&path)?;
        let result = change(&mut content)?;
        state_file::write(&path, &content)?;
        Ok(result)
    };
    tokio::task::spawn_blocking(update).await.map_err(std::io::Error::from)?
}

/// Only for a file that nobody will change again.
pub fn remove(path: &Path) {
    let _ = std::fs::remove_file(path);
    let _ = std::fs::remove_file(lock_of(path));
}

fn lock_of(path: &Path) -> PathBuf {
    path.with_extension("lock")
}
