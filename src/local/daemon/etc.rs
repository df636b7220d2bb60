//! A sandbox's `/etc`: the harmless parts of the host's, and a few files of its own.

use std::path::{Path, PathBuf};

use super::bubblewrap::{HOME, INIT_PATH, USER, USER_ID};
use crate::local::{CONNECT_COMMAND, Record};
use crate::model::Network;
use crate::mount::{Settings, subfolders};

/// Named one by one, because `/etc` holds keys and passwords too. So does Maven's `settings.xml`.
const SHARED: [&str; 29] = [
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "fonts",
    "groff",
    "inputrc",
    "ld.so.cache",
    "localtime",
    "m2.conf",
    "man_db.conf",
    "manpath.config",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "nanorc",
    "nsswitch.conf",
    "os-release",
    "pki/ca-trust",
    "pki/java",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssh/ssh_known_hosts",
    "ssl/certs",
    "ssl/openssl.cnf",
    "terminfo",
    "timezone",
    "vim",
];
/// In a folder of Java's, this one may hold the passwords for remote management.
const JAVA_PASSWORDS: &str = "jmxremote.password";

pub fn shared_paths() -> Vec<PathBuf> {
    let is_java = |folder: &PathBuf| folder.to_string_lossy().starts_with("/etc/java");
    let java = subfolders(Path::new("/etc")).into_iter().filter(is_java);
    SHARED.iter().map(|name| Path::new("/etc").join(name)).chain(java).collect()
}

pub fn credentials() -> Vec<PathBuf> {
    let mut folders: Vec<_> = shared_paths().split_off(SHARED.len());
    let mut files = Vec::new();
    while let Some(folder) = folders.pop() {
        files.extend(Some(folder.join(JAVA_PASSWORDS)).filter(|file| crate::mount::is_real(file)));
        folders.extend(subfolders(&folder));
    }
    files
}

/// Each with its path below `/etc`.
pub fn own_files(record: &Record, git: Option<&Settings>) -> Vec<(&'static str, String)> {
    let name = &record.name;
    let mut files = vec![
        (
            "passwd",
            format!("{USER}:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"),
        ),
        ("group", format!("{USER}:x:{USER_ID}:\nnogroup:x:65534:\n")),
        ("hosts", format!("127.0.0.1 localhost {name}\n::1 localhost\n")),
    ];
    files.extend(git.map(|settings| ("gitconfig", settings.file())));
    if record.network == Network::Private {
        // ssh heeds no proxy variable.
        let hosts = format!("Host * !localhost !127.* !::1 !{name}");
        files.push((
            "ssh/ssh_config",
            format!("{hosts}\n  ProxyCommand {INIT_PATH} {CONNECT_COMMAND} -- %h %p\n"),
        ));
    }
    files
}
