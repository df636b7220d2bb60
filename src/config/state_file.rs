//! JSON files that carry a format version, and are replaced whole or not at all.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub trait Format: Serialize + DeserializeOwned {
    /// Raised by a change that an older sandbar would misread.
    const VERSION: u32 = 1;
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

/// `None` if there is no such file. After an error the caller must not write it.
pub fn read<T: Format>(path: &Path) -> Result<Option<T>, String> {
    let problem = |what: String| format!("{} {what}, and was left untouched", path.display());
    let damaged = |error: serde_json::Error| problem(format!("is damaged (line {})", error.line()));
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|error| problem(format!("cannot be read ({error})")))?,
    };
    let Versioned { version, content: () } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if version > T::VERSION {
        return Err(problem(format!("is from a newer sandbar (format {version})")));
    }
    serde_json::from_slice(&bytes).map(|file: Versioned<T>| Some(file.content)).map_err(damaged)
}

/// The file is readable by its owner alone.
pub fn write<T: Format>(path: &Path, content: &T) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec_pretty(&Versioned { version: T::VERSION, content })?)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    std::fs::File::open(folder)?.sync_all()
}
