//! The variables that a sandbox has unless the user sets them.

use std::collections::BTreeMap;
use std::path::Path;

use super::bubblewrap::{HOME, SYSTEM_PATH, USER};
use crate::config::Environment;
use crate::local::orders::PROXY_ADDRESS;
use crate::local::{INSTALL_FOLDER, Record};
use crate::model::{Network, STAND_IN};
use crate::mount::Settings;

pub type Variables = BTreeMap<String, String>;

pub fn unconfined(home: &Path, git: Option<&Settings>, own: &Environment) -> Variables {
    let mut env = basics(&home.to_string_lossy(), &own.variable("PATH").unwrap_or(SYSTEM_PATH.into()));
    env.extend(git.map(Settings::variable));
    env
}

pub fn confined(record: &Record, has_git_settings: bool) -> Variables {
    let mut env = basics(HOME, &path(record));
    env.extend(record.toolchains.env.clone());
    let mut set = |name: &str, value: &str| env.insert(name.to_owned(), value.to_owned());
    set("USER", USER);
    // A git that was built from source looks below /usr/local.
    if has_git_settings {
        set("GIT_CONFIG_SYSTEM", "/etc/gitconfig");
    }
    if record.network == Network::Private {
        let mut own_names = format!("localhost,127.0.0.1,::1,0.0.0.0,{}", record.name);
        if !record.secrets.is_empty() {
            own_names += &format!(",{}", PROXY_ADDRESS.ip());
        }
        let proxy = format!("http://{PROXY_ADDRESS}");
        // Programs disagree on the case of these names.
        for (name, value) in [("http_proxy", &proxy), ("https_proxy", &proxy), ("no_proxy", &own_names)] {
            set(name, value);
            set(&name.to_uppercase(), value);
        }
        set("NODE_USE_ENV_PROXY", "1");
    }
    let broker = match &record.host_broker {
        Some(broker) => format!("http://{}:{}/{}", PROXY_ADDRESS.ip(), broker.port, broker.token),
        None => format!("http://{PROXY_ADDRESS}"),
    };
    for secret in &record.secrets {
        set(&secret.env, STAND_IN);
        set(&secret.url_env, &format!("{broker}/{}", secret.name));
    }
    env
}

fn path(record: &Record) -> String {
    let install = record.install.as_ref().map(|_| format!("{INSTALL_FOLDER}/bin"));
    let users = record.toolchains.path.iter().map(|folder| folder.to_string_lossy().into_owned());
    let mut folders: Vec<_> = install.into_iter().chain(users).collect();
    for folder in SYSTEM_PATH.split(':') {
        if !folders.iter().any(|known| known == folder) {
            folders.push(folder.to_owned());
        }
    }
    folders.join(":")
}

fn basics(home: &str, path: &str) -> Variables {
    let basics = [
        ("HOME", home),
        ("PATH", &format!("{home}/.local/bin:{path}")),
        ("TERM", "xterm-256color"),
        ("COLORTERM", "truecolor"),
        ("LANG", "C.UTF-8"),
    ];
    basics.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
