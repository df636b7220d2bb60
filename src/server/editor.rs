//! The private copy of a sandbox's file on which a client runs the user's editor.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::config::Environment;
use crate::model::{Error, Result};
use crate::ops::{Draft, Edited, local_name};

/// Dropping it leaves the copy on disk, since the editor may still be open.
pub struct Editing {
    pub draft: Box<Draft>,
    pub file: PathBuf,
}

pub fn write_copy(draft: &Draft, environment: &Environment) -> io::Result<PathBuf> {
    let private = std::fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .prefix("sandbar-edit-")
        .permissions(private)
        .tempdir_in(environment.temp_dir())?;
    let name = local_name(draft.path.rsplit('/').next().unwrap_or_default());
    std::fs::write(folder.path().join(&name), &draft.original)?;
    Ok(folder.keep().join(name))
}

impl Editing {
    /// `failure` is that of the editor. `None` if nothing was changed.
    pub fn finish(&self, failure: Option<String>) -> Result<Option<Edited>> {
        let content = std::fs::read(&self.file)?;
        let edited = (content != self.draft.original).then(|| Edited { file: self.file.clone(), content });
        if let Some(folder) = self.file.parent().filter(|_| edited.is_none()) {
            let _ = std::fs::remove_dir_all(folder);
        }
        match (failure.map(Error::Failed), edited) {
            (None, edited) => Ok(edited),
            (Some(error), Some(edited)) => Err(edited.kept_after(&error)),
            (Some(error), None) => Err(error),
        }
    }
}
