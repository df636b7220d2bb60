//! Bubblewrap's arguments for a sandbox: an empty root with the system's programs in it, read-only, and little else.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use super::mount;
use crate::config::{Environment, Folders};
use crate::local::{INIT_COMMAND, Record, Store};
use crate::model::{Error, Network, Result};
use crate::mount::{Bind, Settings, WORKSPACE};

pub const USER: &str = "sandbar";
pub const HOME: &str = "/home/sandbar";
pub const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The same whoever runs sandbar, since agents refuse some of their modes to root.
const USER_ID: &str = "1000";
const INIT_PATH: &str = "/run/sandbar/init";
/// For each of `/tmp` and `/dev/shm`, which live in memory.
const TMPFS_BYTES: u64 = 2 << 30;
const IN_MEMORY: [&str; 2] = ["/dev/shm", "/tmp"];
/// The host may mount this at any time, and that mount would arrive writable.
const BINARY_FORMATS: &str = "/proc/sys/fs/binfmt_misc";

const SYSTEM_FOLDERS: [&str; 8] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];
/// Named one by one, because `/etc` holds keys and passwords too.
const SHARED_ETC: [&str; 19] = [
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "inputrc",
    "ld.so.cache",
    "localtime",
    "mime.types",
    "nanorc",
    "nsswitch.conf",
    "os-release",
    "pki/ca-trust",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/certs",
    "ssl/openssl.cnf",
    "terminfo",
    "vim",
];

const UNCONFINED_HINT: &str = "To run with no isolation at all instead, create it with --unconfined.";

pub async fn command(
    record: &Record,
    folders: &Folders,
    init_program: &Path,
    shared: &[Bind],
    git: Option<&Settings>,
    environment: &Environment,
) -> Result<Command> {
    let program = locate(environment)?;
    let help = Command::new(&program).arg("--help").output().await?.stdout;
    // Versions before 0.8 lack these two, and isolate in every other way.
    let has = |flag: &str| String::from_utf8_lossy(&help).contains(flag);
    let mut args = BwrapArgs(Command::new(program));
    args.add(["--unshare-all", "--unshare-user", "--cap-drop", "ALL"]);
    args.add(["--die-with-parent", "--new-session", "--as-pid-1"]);
    args.add(["--uid", USER_ID, "--gid", USER_ID, "--hostname", &record.name]);
    args.add(has("--disable-userns").then_some("--disable-userns"));
    args.add_system(folders);
    args.add_identity(record, &Store::new(folders).folder(&record.id).join("etc"), git)?;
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
    let own = own_folders(record, &Store::new(folders))?;
    for bind in shared {
        own.iter().try_for_each(|own| mount::check_mount_point(bind, own))?;
    }
    for bind in own.iter().chain(shared) {
        args.bind(if bind.writable { "--bind" } else { "--ro-bind" }, &bind.source, &bind.target);
    }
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
    found.any(|real| SYSTEM_FOLDERS.iter().any(|system| real.starts_with(system)))
}

/// The sandbox's own folders that outlast a stop.
fn own_folders(record: &Record, store: &Store) -> Result<Vec<Bind>> {
    let mut own = vec![Bind { source: store.home(&record.id), target: HOME.into(), writable: true }];
    if let Some(workdir) = &record.workdir
        && needs_own_folder(Path::new(workdir), record)
    {
        let source = store.folder(&record.id).join("workdir");
        std::fs::create_dir_all(&source)?;
        own.push(Bind { source, target: workdir.into(), writable: true });
    }
    Ok(own)
}

/// Whether a workdir would otherwise be missing, or be lost at a stop.
fn needs_own_folder(workdir: &Path, record: &Record) -> bool {
    let own = [HOME, "/dev", "/proc", "/etc", INIT_PATH];
    let mut taken = own.into_iter().chain(SYSTEM_FOLDERS).chain(record.mount.as_ref().map(|_| WORKSPACE));
    IN_MEMORY.iter().any(|folder| workdir.starts_with(folder))
        || !taken.any(|taken| workdir.starts_with(taken) || Path::new(taken).starts_with(workdir))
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
        for path in SHARED_ETC.map(|name| format!("/etc/{name}")) {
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

    fn add_identity(&mut self, record: &Record, folder: &Path, git: Option<&Settings>) -> Result<()> {
        std::fs::create_dir_all(folder)?;
        let passwd =
            format!("{USER}:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n");
        let mut files = vec![
            ("passwd", passwd),
            ("group", format!("{USER}:x:{USER_ID}:\nnogroup:x:65534:\n")),
            ("hosts", format!("127.0.0.1 localhost {}\n::1 localhost\n", record.name)),
        ];
        files.extend(git.map(|settings| ("gitconfig", settings.file())));
        for (name, content) in files {
            std::fs::write(folder.join(name), content)?;
            self.bind("--ro-bind", folder.join(name), format!("/etc/{name}"));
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
