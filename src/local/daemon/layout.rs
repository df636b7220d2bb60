//! Which folders a sandbox has, besides the system's, and where.

use std::path::{Path, PathBuf};

use super::bubblewrap::{HOME, IN_MEMORY, INIT_PATH, SYSTEM_FOLDERS};
use super::mount;
use crate::config::{Environment, Folders, create_private_folder};
use crate::local::{INSTALL_FOLDER, Record, Store};
use crate::model::{Error, Result};
use crate::mount::{Bind, WORKSPACE, is_real};

/// asdf and mise look for it in every folder above the current one.
const TOOL_VERSIONS: &str = "/.tool-versions";

/// Each list is in the order of binding, and so is the whole.
#[derive(Default)]
pub struct Layout {
    /// Those that are sandbar's, and outlast a stop.
    pub own: Vec<Bind>,
    /// The user's.
    pub shared: Vec<Bind>,
    /// Files in those that are replaced by empty ones.
    pub hidden: Vec<PathBuf>,
}

impl Layout {
    pub async fn of(record: &Record, folders: &Folders, environment: &Environment) -> Result<Self> {
        let mut layout = Self { own: own_folders(record, folders)?, ..Self::default() };
        let is_mounted = |path: &Path| record.mount.as_ref().is_some_and(|mount| path.starts_with(mount));
        let mut readable: Vec<_> = record.toolchains.shared.iter().chain(&record.shares).collect();
        readable.sort();
        readable.dedup();
        for path in readable.into_iter().filter(|path| !is_mounted(path)) {
            // Without one of these it can still start, so that its files stay in reach.
            if is_real(path) && mount::may_be_shared(path, folders) && !collides(path, record) {
                layout.shared.push(Bind { source: path.clone(), target: path.clone(), writable: false });
            } else {
                Store::new(folders)
                    .log(&record.id)
                    .write(format_args!("{} cannot be shared", path.display()));
            }
        }
        let is_readable = |file: &PathBuf| layout.shared.iter().any(|bind| file.starts_with(&bind.source));
        layout.hidden = record
            .toolchains
            .credentials()
            .into_iter()
            .filter(|it| is_readable(it) && !is_mounted(it))
            .collect();
        if let Some(file) = record.toolchains.tool_versions.as_ref().filter(|file| is_real(file)) {
            layout.shared.push(Bind { source: file.clone(), target: TOOL_VERSIONS.into(), writable: false });
        }
        layout.shared.extend(mount::binds(record, folders, environment).await?);
        for (place, bind) in layout.own.iter().chain(&layout.shared).enumerate() {
            layout.own.iter().take(place).try_for_each(|own| mount::check_mount_point(bind, own))?;
        }
        Ok(layout)
    }
}

/// Whether a folder of the user's, at its own path, would hide one of the sandbox's or lie in a shared one.
pub fn collides(path: &Path, record: &Record) -> bool {
    let volumes = record.volumes.iter().map(|volume| volume.path.as_str());
    let mount = record.mount.as_ref().map(|_| WORKSPACE);
    let install = record.install.as_ref().map(|_| INSTALL_FOLDER);
    [HOME, INIT_PATH, "/etc/passwd", "/tmp"].iter().any(|own| Path::new(own).starts_with(path))
        || volumes.chain(mount).chain(install).any(|other| overlap(path, other.as_ref()))
}

fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

pub fn check_volumes(record: &Record) -> Result<()> {
    for (place, volume) in record.volumes.iter().enumerate() {
        let path = Path::new(&volume.path);
        let fixed = ["/dev", "/proc", "/etc", "/run", INSTALL_FOLDER].into_iter().chain(SYSTEM_FOLDERS);
        let earlier = record.volumes[..place].iter().map(|other| other.path.as_str());
        let mut others = fixed.chain(record.mount.as_ref().map(|_| WORKSPACE)).chain(earlier);
        let in_the_way = others.find(|other| overlap(path, other.as_ref()));
        let problem =
            match in_the_way.or([HOME, "/tmp"].into_iter().find(|own| Path::new(own).starts_with(path))) {
                _ if volume.path.split('/').any(|part| part == "..") => "it must not contain `..`".into(),
                Some(other) => format!("that overlaps {other}"),
                None => continue,
            };
        return Err(Error::Invalid(format!("a volume cannot be at {}: {problem}", volume.path)));
    }
    Ok(())
}

fn own_folders(record: &Record, folders: &Folders) -> Result<Vec<Bind>> {
    let store = Store::new(folders);
    let mut own = vec![Bind { source: store.home(&record.id), target: HOME.into(), writable: true }];
    if let Some(workdir) = &record.workdir
        && needs_own_folder(Path::new(workdir), record)
    {
        let source = store.workdir(&record.id);
        std::fs::create_dir_all(&source)?;
        own.push(Bind { source, target: workdir.into(), writable: true });
    }
    for volume in &record.volumes {
        let source = folders.volumes().join(&volume.name);
        create_private_folder(&folders.volumes())?;
        std::fs::create_dir_all(&source)?;
        own.push(Bind { source, target: volume.path.clone().into(), writable: !volume.is_read_only });
    }
    let install = record.install.as_ref().map(|name| folders.installs().join(name)).filter(|it| it.is_dir());
    own.extend(install.map(|source| Bind { source, target: INSTALL_FOLDER.into(), writable: false }));
    Ok(own)
}

/// Whether a workdir would otherwise be missing, or be lost at a stop.
fn needs_own_folder(workdir: &Path, record: &Record) -> bool {
    let own = [HOME, "/dev", "/proc", "/etc", INIT_PATH];
    let mut taken = own.into_iter().chain(SYSTEM_FOLDERS).chain(record.mount.as_ref().map(|_| WORKSPACE));
    IN_MEMORY.iter().any(|folder| workdir.starts_with(folder))
        || !taken.any(|it| overlap(workdir, it.as_ref()))
}
