//! The user's browser and editor.

use std::ffi::OsStr;
use std::io;

use url::Url;

use crate::config::Environment;

/// `$BROWSER` wins, as it does for other terminal programs.
pub fn browse(url: &Url, environment: &Environment) -> io::Result<()> {
    match environment.variable("BROWSER") {
        Some(browser) => open::with_detached(url.as_str(), browser),
        None => open::that_detached(url.as_str()),
    }
}

pub async fn edit(file: &OsStr, environment: &Environment) -> Result<(), String> {
    let editor = environment
        .variable("VISUAL")
        .or_else(|| environment.variable("EDITOR"))
        .unwrap_or_else(|| "vi".into());
    // The variable may hold options, as in `code --wait`.
    let mut shell = environment.command("sh");
    match shell.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file).status().await {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{editor}` failed ({status})")),
        Err(error) => Err(format!("cannot run `{editor}`: {error}")),
    }
}
