//! Where vendors' tools keep logins, and keeping one that was found for one server away from every other.

use std::path::PathBuf;

use url::Url;

use crate::config::Environment;
use crate::model::web_url;

/// A token is its host's, whatever the path.
pub fn is_same_server(saved: &str, server: &Url) -> bool {
    web_url(saved).is_some_and(|saved| saved.origin() == server.origin())
}

/// Whether the vendor's variable says that the key beside it is for a server other than this.
pub fn names_other_server(url_variable: &str, server: &Url, environment: &Environment) -> bool {
    environment.variable(url_variable).is_some_and(|url| !is_same_server(&url, server))
}

/// Where this system's programs keep a user's settings.
pub fn user_config_folder(environment: &Environment) -> Option<PathBuf> {
    user_folder("XDG_CONFIG_HOME", ".config", environment)
}

/// Where this system's programs keep a user's data.
pub fn user_data_folder(environment: &Environment) -> Option<PathBuf> {
    user_folder("XDG_DATA_HOME", ".local/share", environment)
}

fn user_folder(variable: &str, usual: &str, environment: &Environment) -> Option<PathBuf> {
    let home = environment.home()?;
    if cfg!(target_os = "macos") {
        return Some(home.join("Library/Application Support"));
    }
    // The XDG specification says to ignore a relative path.
    let named = environment.os_variable(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named.unwrap_or_else(|| home.join(usual)))
}
