//! Where sandbar's own files are.

use std::fs::{DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use directories::ProjectDirs;

const MAX_LOG_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Folders {
    pub config_file: PathBuf,
    data: PathBuf,
}

impl Folders {
    /// The variables that [`Self::locate`] depends on.
    pub const VARIABLES: [&str; 4] = ["SANDBAR_HOME", "HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"];

    pub fn locate() -> io::Result<Self> {
        if let Some(home) = std::env::var_os("SANDBAR_HOME").filter(|home| !home.is_empty()) {
            return Ok(Self::inside(std::path::absolute(home)?));
        }
        let project = ProjectDirs::from("", "", "sandbar");
        let project = project.ok_or_else(|| io::Error::other("there is no home folder; set SANDBAR_HOME"))?;
        let config_file = project.config_dir().join("config.toml");
        Ok(Self { config_file, data: project.data_local_dir().to_owned() })
    }

    pub fn inside(data: PathBuf) -> Self {
        Self { config_file: data.join("config.toml"), data }
    }

    pub fn state(&self) -> PathBuf {
        self.data.join("state")
    }

    pub fn sandboxes(&self) -> PathBuf {
        self.data.join("sandboxes")
    }

    pub fn volumes(&self) -> PathBuf {
        self.data.join("volumes")
    }

    /// What presets have installed, for local sandboxes to share.
    pub fn installs(&self) -> PathBuf {
        self.data.join("installs")
    }

    /// Not `XDG_RUNTIME_DIR`, which is emptied at logout while shells go on running.
    pub fn run(&self) -> PathBuf {
        self.data.join("run")
    }

    pub fn log_file(&self, name: &str) -> PathBuf {
        self.data.join("logs").join(name).with_extension("log")
    }

    /// Everything that a sandbox must never see.
    pub fn private(&self) -> [PathBuf; 7] {
        [
            self.config_file.clone(),
            self.state(),
            self.sandboxes(),
            self.volumes(),
            self.installs(),
            self.run(),
            self.data.join("logs"),
        ]
    }

    /// Opens a log for appending. One that has grown large becomes the single old one first.
    pub fn open_log(&self, name: &str) -> io::Result<File> {
        let path = self.log_file(name);
        create_private_folder(&self.data.join("logs"))?;
        if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_LOG_BYTES) {
            std::fs::rename(&path, path.with_extension("log.old"))?;
        }
        File::options().create(true).append(true).mode(0o600).open(path)
    }
}

/// Makes sure that the folder exists and that only its owner can enter it.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    let private = created.and_then(|()| std::fs::set_permissions(path, Permissions::from_mode(0o700)));
    private.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}
