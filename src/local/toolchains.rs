//! The toolchains on the user's `PATH`, and which of their folders a sandbox may read.
//!
//! Only layouts that are known are shared. A folder such as `~/bin` may hold anything.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::daemon::{SYSTEM_PATH, is_in_system, may_be_shared};
use crate::config::{Environment, Folders};

/// Version managers whose shims lead back to them: their folder's name, and the variable that names it.
const SHIM_MANAGERS: [(&str, &str); 8] = [
    ("pyenv", "PYENV_ROOT"),
    ("rbenv", "RBENV_ROOT"),
    ("nodenv", "NODENV_ROOT"),
    ("goenv", "GOENV_ROOT"),
    ("plenv", "PLENV_ROOT"),
    ("jenv", "JENV_ROOT"),
    ("asdf", "ASDF_DATA_DIR"),
    ("mise", "MISE_DATA_DIR"),
];
/// A manager's folder, the one below it that holds its versions, and how many levels down one version is.
const VERSIONED: [(&str, &str, usize); 10] = [
    ("nvm", "versions", 2),
    ("fnm", "node-versions", 2),
    ("mise", "installs", 2),
    ("asdf", "installs", 2),
    ("sdkman", "candidates", 2),
    ("pyenv", "versions", 1),
    ("rbenv", "versions", 1),
    ("rustup", "toolchains", 1),
    ("rvm", "rubies", 1),
    ("uv", "python", 1),
];
/// A folder that has one of these is a toolchain as a whole.
const MARKS: [&str; 7] =
    ["conda-meta", "go.env", "include/node", "lib/jvm.cfg", "bin/m2.conf", "bin/gradle", "lib/rustlib"];
/// Folders that also hold logins or caches, each with the parts that its programs need.
const PARTS: [(&str, &[&str]); 8] = [
    ("go", &["bin"]),
    ("bun", &["bin", "install/global"]),
    ("deno", &["bin"]),
    ("npm-global", &["bin", "lib"]),
    ("ghcup", &["bin", "ghc", "hls"]),
    ("pixi", &["bin", "envs"]),
    ("juliaup", &["bin"]),
    (
        "linuxbrew",
        &[
            "bin",
            "sbin",
            "Cellar",
            "opt",
            "lib",
            "lib64",
            "include",
            "share",
            "etc/ca-certificates",
            "etc/openssl@3",
        ],
    ),
];
/// Where installed versions keep the logins to package registries.
const CREDENTIALS: [&str; 9] = [
    "etc/npmrc",
    "etc/gemrc",
    "pip.conf",
    ".npmrc",
    ".condarc",
    "condarc",
    "conda-meta/state",
    "conf/settings.xml",
    "gradle.properties",
];
/// Below a shared folder, the folders whose children are installed versions, and how deep those lie.
const NESTED: [(&str, usize); 3] = [("versions", 1), ("envs", 1), ("installs", 2)];

/// A stored format, and a wire format of the daemon.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Toolchains {
    /// Real paths, each read-only at its own place.
    pub shared: BTreeSet<PathBuf>,
    /// The part of the user's `PATH` that leads somewhere inside, in their order.
    pub path: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// The user's default versions, for asdf and mise.
    pub tool_versions: Option<PathBuf>,
}

fn is_named(folder: &Path, name: &str) -> bool {
    folder.file_name().and_then(|own| own.to_str()).is_some_and(|own| own.trim_start_matches('.') == name)
}

impl Toolchains {
    pub fn find(environment: &Environment, folders: &Folders) -> Self {
        let mut search = Search { found: Self::default(), environment, folders };
        let entries = std::env::split_paths(environment.os_variable("PATH").unwrap_or_default());
        let entries =
            entries.filter(|entry| entry.is_absolute()).filter_map(|entry| entry.canonicalize().ok());
        let entries: Vec<_> =
            entries.filter(|it| it.to_str().is_some_and(|text| !text.contains(':'))).collect();
        for entry in entries.iter().filter(|entry| !is_in_system(entry)) {
            search.consider(entry);
        }
        let mut found = search.found;
        // Such as /usr/local/go/bin.
        let is_unusual = |entry: &PathBuf| {
            is_in_system(entry) && !std::env::split_paths(SYSTEM_PATH).any(|it| it == *entry)
        };
        if found.shared.is_empty() && !entries.iter().any(is_unusual) {
            return found;
        }
        for entry in entries {
            if !found.path.contains(&entry) && (is_in_system(&entry) || found.covers(&entry)) {
                found.path.push(entry);
            }
        }
        let all = found.shared.clone();
        found.shared.retain(|path| !path.ancestors().skip(1).any(|above| all.contains(above)));
        found
    }

    fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.shared.contains(above))
    }

    /// Looked for at each start, so that a login which was saved since is hidden too.
    pub fn credentials(&self) -> Vec<PathBuf> {
        let mut roots: Vec<_> = self.shared.iter().cloned().collect();
        for shared in &self.shared {
            for (name, depth) in NESTED {
                let mut level = vec![if shared.ends_with(name) { shared.clone() } else { shared.join(name) }];
                for _ in 0..depth {
                    level = level.iter().flat_map(|folder| crate::mount::subfolders(folder)).collect();
                }
                roots.extend(level);
            }
        }
        let files = roots.iter().flat_map(|root| CREDENTIALS.map(|file| root.join(file)));
        files
            .filter_map(|file| file.canonicalize().ok())
            .filter(|file| file.is_file() && self.covers(file))
            .collect()
    }
}

struct Search<'a> {
    found: Toolchains,
    environment: &'a Environment,
    folders: &'a Folders,
}

impl Search<'_> {
    fn share(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok().filter(|real| real.to_str().is_some())?;
        let home = self.environment.home().and_then(|home| home.canonicalize().ok());
        if home.is_some_and(|home| home.starts_with(&real)) || !may_be_shared(&real, self.folders) {
            return None;
        }
        if !is_in_system(&real) {
            self.found.shared.insert(real.clone());
        }
        Some(real)
    }

    fn share_as(&mut self, variable: &str, path: &Path) {
        if let Some(real) = self.share(path) {
            self.found.env.insert(variable.into(), real.to_string_lossy().into());
        }
    }

    fn is_named_by(&self, folder: &Path, variable: &str) -> bool {
        let named = self.environment.variable(variable).and_then(|path| Path::new(&path).canonicalize().ok());
        named.is_some_and(|named| named == folder)
    }

    fn consider(&mut self, entry: &Path) {
        let Some(parent) = entry.parent() else { return };
        let manager = SHIM_MANAGERS
            .iter()
            .find(|(name, root)| is_named(parent, name) || self.is_named_by(parent, root));
        if let Some((name, variable)) = manager {
            self.share_as(variable, parent);
            if matches!(*name, "asdf" | "mise") {
                self.add_what_shims_run(name);
            }
        } else if let Some(version) = installed_version(entry) {
            self.share(version);
        } else if is_named(parent, "cargo") || self.is_named_by(parent, "CARGO_HOME") {
            self.share(entry);
            let usual = self.environment.home().map(|home| home.join(".rustup"));
            if let Some(rustup) = self.environment.variable("RUSTUP_HOME").map(PathBuf::from).or(usual) {
                self.share_as("RUSTUP_HOME", &rustup);
            }
        } else if MARKS.iter().any(|mark| parent.join(mark).exists()) && !is_named(parent, "local") {
            self.share(parent);
        } else if let Some((_, parts)) = PARTS.iter().find(|(name, _)| is_named(parent, name)) {
            for part in *parts {
                self.share(&parent.join(part));
            }
        }
    }

    /// Their shims are links to one program, or call it, and that usually lies among the user's other files.
    fn add_what_shims_run(&mut self, name: &str) {
        let found = which::which_in_global(name, self.environment.os_variable("PATH"));
        if let Some(program) = found.ok().and_then(|mut all| all.next()).and_then(|it| self.share(&it)) {
            self.found.path.extend(program.parent().filter(|it| !is_in_system(it)).map(PathBuf::from));
        }
        let file = self.environment.home().and_then(|home| home.join(".tool-versions").canonicalize().ok());
        self.found.tool_versions = file.filter(|file| file.is_file() && file.to_str().is_some());
    }
}

fn installed_version(entry: &Path) -> Option<&Path> {
    entry.ancestors().find(|version| {
        VERSIONED.iter().any(|(manager, folder, depth)| {
            let list = version.ancestors().nth(*depth).filter(|list| list.ends_with(folder));
            list.and_then(Path::parent).is_some_and(|root| is_named(root, manager))
        })
    })
}
