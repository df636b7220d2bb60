//! Asking this machine's git about a repository that a sandbox may have written, and reading its pointer files.

use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::timeout;

use crate::config::Environment;
pub use crate::git::path;
use crate::model::{Error, Result, clean};

/// A config that is a named pipe would keep git waiting for ever.
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_POINTER_BYTES: u64 = 4096;

/// Only for commands that read the config or the index. Others run filters, hooks and diff drivers.
pub async fn read(folder: &Path, arguments: &[&str], environment: &Environment) -> Result<Vec<u8>> {
    let mut command = crate::git::command(folder, environment);
    command.args(arguments);
    let output = match timeout(TIMEOUT, command.output()).await {
        Err(_) => return Err(Error::Failed(format!("git gave no answer in {}s", TIMEOUT.as_secs()))),
        Ok(Err(error)) if error.kind() == ErrorKind::NotFound => {
            return Err(Error::Invalid("git is not installed".into()));
        }
        Ok(output) => output?,
    };
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(Error::Failed(clean(stderr.lines().last().unwrap_or("git failed"))));
    }
    Ok(output.stdout)
}

/// The path that a file such as `.git` or `commondir` holds after `prefix`. A link counts as no file.
pub fn read_pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file = std::fs::File::options().read(true).custom_flags(flags).open(file).ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_POINTER_BYTES).read_to_end(&mut bytes).ok()?;
    Some(path(bytes.strip_prefix(prefix.as_bytes())?.trim_ascii_end()).to_owned())
}

/// Whether this is a `.git` folder or a bare repository.
pub fn is_repository(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir() && folder.join("refs").is_dir()
}
