//! Bubblewrap's arguments for a sandbox: an empty root with the system's programs in it, read-only, and little else.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use super::cgroup::Cgroup;
use super::etc;
use super::layout::Layout;
use crate::config::{Environment, Folders};
use crate::local::{INIT_COMMAND, Record, Store};
use crate::model::{Error, Network, Result, abridge};
use crate::mount::{Settings, WORKSPACE};

pub const USER: &str = "sandbar";
pub const HOME: &str = "/home/sandbar";
pub const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The same whoever runs sandbar, since agents refuse some of their modes to root.
pub const USER_ID: &str = "1000";
pub const INIT_PATH: &str = "/run/sandbar/init";
/// For each of `/tmp` and `/dev/shm`, which live in memory.
const TMPFS_BYTES: u64 = 2 << 30;
pub const IN_MEMORY: [&str; 2] = ["/dev/shm", "/tmp"];
/// The host may mount this at any time, and that mount would arrive writable.
const BINARY_FORMATS: &str = "/proc/sys/fs/binfmt_misc";

pub const SYSTEM_FOLDERS: [&str; 8] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];
const UNCONFINED_HINT: &str = "To run with no isolation at all instead, create it with --unconfined.";

pub async fn command(
    record: &Record,
    folders: &Folders,
    init_program: &Path,
    layout: &Layout,
    cgroup: Option<&Cgroup>,
    git: Option<&Settings>,
    environment: &Environment,
) -> Result<Command> {
    let program = locate(environment)?;
    let help = Command::new(&program).arg("--help").output().await?.stdout;
    // Versions before 0.8 lack these two, and isolate in every other way.
    let has = |flag: &str| String::from_utf8_lossy(&help).contains(flag);
    let mut args =
        BwrapArgs(cgroup.map_or_else(|| Command::new(&program), |cgroup| cgroup.command(&program)));
    args.add(["--unshare-all", "--unshare-user", "--cap-drop", "ALL"]);
    args.add(["--die-with-parent", "--new-session", "--as-pid-1"]);
    args.add(["--uid", USER_ID, "--gid", USER_ID, "--hostname", &record.name]);
    args.add(has("--disable-userns").then_some("--disable-userns"));
    args.add_system(folders);
    let own_etc = Store::new(folders).folder(&record.id).join("etc");
    std::fs::create_dir_all(&own_etc)?;
    args.add_own_etc(record, &own_etc, git)?;
    if record.network == Network::Host {
        args.add(["--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"]);
    }
    args.add(["--proc", "/proc", "--dev", "/dev"]);
    if rustix::process::geteuid().is_root() {
        args.cover_kernel_settings();
    }
    for folder in IN_MEMORY {
        if has("--size") {
            args.add(["--size", &TMPFS_BYTES.to_string()]);
        }
        args.add(["--tmpfs", folder]);
    }
    args.bind("--ro-bind", init_program, INIT_PATH);
    for bind in layout.own.iter().chain(&layout.shared) {
        args.bind(if bind.writable { "--bind" } else { "--ro-bind" }, &bind.source, &bind.target);
    }
    args.hide(&[&layout.hidden[..], &etc::credentials()].concat(), &own_etc)?;
    let start_folder = if record.mount.is_some() { WORKSPACE } else { HOME };
    args.add(["--remount-ro", "/dev", "--remount-ro", "/"]);
    args.add(["--chdir", start_folder, "--", INIT_PATH, INIT_COMMAND]);
    Ok(args.0)
}

/// Makes the namespaces and mounts that a sandbox needs, and runs nothing of note in them.
pub async fn try_bubblewrap(environment: &Environment) -> Result<()> {
    let mut command = environment.command(locate(environment)?);
    command.args(["--unshare-all", "--unshare-user", "--ro-bind", "/", "/"]);
    command.args(["--proc", "/proc", "--dev", "/dev", "true"]);
    let output = command.output().await?;
    if !output.status.success() {
        return Err(diagnose(String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(())
}

/// Whether a sandbox has this program on its `PATH`. A link to a home or to `/opt` leads nowhere inside.
pub fn is_installed_inside(program: &str) -> bool {
    let Ok(candidates) = which::which_in_global(program, Some(SYSTEM_PATH)) else { return false };
    let mut found = candidates.filter_map(|path| path.canonicalize().ok());
    found.any(|real| is_in_system(&real))
}

/// Whether every sandbox has it.
pub fn is_in_system(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|system| path.starts_with(system))
}

/// Copies what a folder holds into another. It runs confined, because a sandbox chose the links in that folder.
pub async fn copy_folder(from: &Path, to: &Path, folders: &Folders) -> Result<()> {
    let mut args = BwrapArgs(Command::new(locate(&Environment::of_this_process())?));
    args.add(["--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]);
    args.add(["--uid", USER_ID, "--gid", USER_ID]);
    args.add_system(folders);
    args.bind("--ro-bind", from, "/from");
    args.bind("--bind", to, "/to");
    // cp changes some modes through /proc.
    args.add(["--proc", "/proc", "--", "cp", "-a", "/from/.", "/to"]);
    let output = args.0.env_clear().env("PATH", SYSTEM_PATH).kill_on_drop(true).output().await?;
    if output.status.success() {
        return Ok(());
    }
    Err(Error::Failed(abridge(&String::from_utf8_lossy(&output.stderr).trim().replace("/from/./", ""))))
}

struct BwrapArgs(Command);

impl BwrapArgs {
    fn add<'a>(&mut self, arguments: impl IntoIterator<Item = &'a str>) {
        self.0.args(arguments);
    }

    fn bind(&mut self, flag: &str, source: impl AsRef<OsStr>, target: impl AsRef<OsStr>) {
        self.0.arg(flag).arg(source).arg(target);
    }

    fn add_system(&mut self, folders: &Folders) {
        for folder in SYSTEM_FOLDERS {
            match std::fs::read_link(folder) {
                Ok(target) => self.bind("--symlink", target, folder),
                Err(_) => self.bind("--ro-bind-try", folder, folder),
            }
        }
        for path in etc::shared_paths() {
            self.bind("--ro-bind-try", &path, &path);
        }
        // A home below /usr would come along with it.
        let private = folders.private().into_iter().chain(std::env::home_dir());
        let is_in_system = |path: &PathBuf| {
            SYSTEM_FOLDERS.iter().any(|system| path.starts_with(system) && path != Path::new(system))
        };
        for path in private.filter_map(|path| path.canonicalize().ok()).filter(is_in_system) {
            if path.is_dir() {
                self.0.arg("--tmpfs").arg(&path).arg("--remount-ro").arg(&path);
            } else {
                self.bind("--ro-bind", "/dev/null", path);
            }
        }
    }

    /// File permissions take root's sandbox for root, even without capabilities.
    fn cover_kernel_settings(&mut self) {
        self.bind("--ro-bind", "/proc/sys", "/proc/sys");
        if Path::new(BINARY_FORMATS).is_dir() {
            self.add(["--tmpfs", BINARY_FORMATS, "--remount-ro", BINARY_FORMATS]);
        }
    }

    fn add_own_etc(&mut self, record: &Record, folder: &Path, git: Option<&Settings>) -> Result<()> {
        for (name, content) in etc::own_files(record, git) {
            let file = folder.join(name.replace('/', "-"));
            std::fs::write(&file, content)?;
            self.bind("--ro-bind", file, format!("/etc/{name}"));
        }
        Ok(())
    }

    /// Programs take an empty file better than one that they may not read.
    fn hide(&mut self, files: &[PathBuf], folder: &Path) -> Result<()> {
        for file in files {
            let is_maven = file.ends_with("settings.xml");
            let (name, content) = if is_maven { ("empty.xml", "<settings/>") } else { ("empty", "") };
            std::fs::write(folder.join(name), content)?;
            self.bind("--ro-bind", folder.join(name), file);
        }
        Ok(())
    }
}

fn locate(environment: &Environment) -> Result<PathBuf> {
    if !cfg!(target_os = "linux") {
        let reason = "local sandboxes are isolated by bubblewrap, which needs Linux.";
        return Err(Error::Invalid(format!("{reason} {UNCONFINED_HINT}")));
    }
    let missing = "bubblewrap is not installed: install the `bubblewrap` package.";
    let folder = environment.directory().unwrap_or(Path::new("/"));
    let found = which::which_in("bwrap", environment.os_variable("PATH"), folder);
    found.map_err(|_| Error::Invalid(format!("{missing} {UNCONFINED_HINT}")))
}

/// Turns what bubblewrap printed into what to do about it.
pub fn diagnose(stderr: &str) -> Error {
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| stderr.contains(phrase));
    let remedy = if mentions(&["setting up uid map", "RTM_NEWADDR"]) {
        "AppArmor is probably restricting user namespaces, as on Ubuntu 24.04: give bwrap a profile that grants `userns`."
    } else if mentions(&["namespace", "mount proc", "pivot_root", "Failed to make / slave"]) {
        "This system refuses the namespaces that it needs: allow unprivileged user namespaces, or in a container, \
         lift the seccomp, AppArmor and masked-path limits."
    } else if mentions(&["setuid"]) {
        "Install a bubblewrap that is not setuid."
    } else {
        "Check that `bwrap --unshare-all --ro-bind / / true` works."
    };
    Error::Failed(format!("bubblewrap cannot run here ({stderr}). {remedy} {UNCONFINED_HINT}"))
}
