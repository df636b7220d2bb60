//! The daemon's own copy of its program, since bubblewrap cannot bind one that an upgrade has replaced.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustix::fs::{AtFlags, CWD, linkat};

use crate::config::Folders;

/// It is copied when a sandbox first needs it, so that a daemon can start, and delete, on a full disk.
pub struct InitProgram {
    /// Held open until it has been copied.
    original: Mutex<Option<File>>,
    copy: PathBuf,
}

impl InitProgram {
    pub fn open(folders: &Folders) -> io::Result<Self> {
        let original = File::open(std::env::current_exe()?)?;
        Ok(Self { original: Mutex::new(Some(original)), copy: folders.run().join("init") })
    }

    pub fn path(&self) -> io::Result<&Path> {
        let mut original = self.original.lock();
        if let Some(file) = original.as_mut()
            && let Err(error) = self.copy_from(file)
        {
            let _ = fs::remove_file(&self.copy);
            let message = format!("cannot write {}: {error}", self.copy.display());
            return Err(io::Error::new(error.kind(), message));
        }
        *original = None;
        Ok(&self.copy)
    }

    fn copy_from(&self, original: &mut File) -> io::Result<()> {
        let _ = fs::remove_file(&self.copy);
        // A second name for the same file takes no room, on disk or in memory. Nothing can write to a program that runs.
        let open_file = format!("/proc/self/fd/{}", original.as_raw_fd());
        if linkat(CWD, open_file, CWD, &self.copy, AtFlags::SYMLINK_FOLLOW).is_ok() {
            return Ok(());
        }
        let mut copy = File::options().write(true).create_new(true).mode(0o755).open(&self.copy)?;
        original.rewind()?;
        io::copy(original, &mut copy).map(drop)
    }
}
