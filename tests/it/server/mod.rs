//! The session server, which keeps panes connected and watched whether or not a dashboard is open.

mod away;
mod clients;
mod environment;
#[cfg(target_os = "linux")]
mod faults;
mod idle_links;
mod lifetime;
mod loans;
mod protocol;
mod shells;

use std::path::PathBuf;

use crate::support::{Home, Terminal, eventually};

/// Adds a line to `alerts`, in the folder from which the dashboard was started.
const NOTIFY_COMMAND: &str = r#"notify_command = ["sh", "-c", "printenv SANDBAR_REF SANDBAR_PANE SANDBAR_STATE SANDBAR_MESSAGE | paste -sd'|' >>alerts"]"#;

impl Home {
    /// Waits for [`NOTIFY_COMMAND`] to hear something with `text` in it, and returns that.
    #[track_caller]
    fn is_alerted(&self, text: &str) -> String {
        eventually(text, || {
            let alerts = std::fs::read_to_string(self.path().join("alerts")).unwrap_or_default();
            alerts.lines().find(|line| line.contains(text)).map(String::from).ok_or(alerts)
        })
    }

    /// Runs `script` in the focused pane, of the sandbox `box`, once the result is called.
    pub fn later<'a>(&'a self, terminal: &Terminal, script: &str) -> impl Fn() + use<'a> {
        terminal.keys(format!(
            "clear; echo $((6*7))set; until rm go 2>/dev/null; do sleep 0.05; done; {script}\r"
        ));
        terminal.sees("42set");
        || self.go()
    }

    /// Waits for a file in the sandbox `box`.
    #[track_caller]
    fn reads(&self, file: &str) -> String {
        eventually(file, || {
            Some(self.run(&["exec", "box", "--", "cat", file]).stdout).filter(|it| !it.is_empty()).ok_or(())
        })
    }

    fn server_socket(&self) -> PathBuf {
        self.data().join("run/server.sock")
    }
}
