//! The user's browser and notification service.

use std::io;
use std::process::Stdio;

use url::Url;

use crate::config::Environment;

/// `$BROWSER` wins, as it does for other terminal programs.
pub fn browse(url: &Url, environment: &Environment) -> io::Result<()> {
    match environment.variable("BROWSER") {
        Some(browser) => open::with_detached(url.as_str(), browser),
        None => open::that_detached(url.as_str()),
    }
}

/// The text is an argument of its own, and never part of a script.
pub fn notify(text: &str) -> io::Result<()> {
    let script = r#"display notification (item 1 of argv) with title "sandbar""#;
    let words: &[_] = if cfg!(target_os = "macos") {
        &["osascript", "-e", "on run argv", "-e", script, "-e", "end run", "--"]
    } else {
        &["notify-send", "--app-name=sandbar", "--"]
    };
    let mut command = tokio::process::Command::new(words[0]);
    command.args(&words[1..]).arg(text).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().map(drop)
}
