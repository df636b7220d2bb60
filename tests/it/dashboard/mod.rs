//! The dashboard, used by keys alone.

mod agents;
mod board;
mod deadlines;
mod journey;
mod keys;
mod list;
mod log;
mod pane;
mod prediction;
mod tabs;
mod workspace;

use crate::support::{Home, Terminal};

/// A user with running local sandboxes.
pub fn home_with(names: &[&str]) -> Home {
    let home = Home::new();
    for name in names {
        home.ok(&["create", &format!("local/{name}")]);
    }
    home
}

/// A dashboard with one tab on a local sandbox named `box`.
pub fn one_pane() -> (Home, Terminal) {
    one_pane_with("")
}

pub fn one_pane_with(config: &str) -> (Home, Terminal) {
    let home = home_with(&["box"]);
    home.configure(config);
    let terminal = home.terminal(&["open", "box"]);
    terminal.sees_prompt();
    (home, terminal)
}

impl Terminal {
    /// Opens another tab, and waits for its shell.
    #[track_caller]
    pub fn new_tab(&self, number: usize) -> &Self {
        self.prefixed("c").sees_active_tab(number).sees_prompt()
    }

    #[track_caller]
    pub fn sees_active_tab(&self, number: usize) -> &Self {
        self.wait(&format!("tab {number} to be the active one"), |screen| {
            let cells = (0..screen.size().1.get()).filter_map(|column| screen.cell(0, column));
            let active: String = cells.filter(|cell| cell.inverse()).map(|cell| cell.contents()).collect();
            active.starts_with(&format!(" {number} ")).then_some(self)
        })
    }

    /// Waits until the focused shell answers `command` with `expected`.
    #[track_caller]
    pub fn hears(&self, command: &str, expected: &str) -> &Self {
        crate::support::eventually(expected, || {
            Some(self.ask(command)).filter(|it| it != expected).map_or(Ok(self), Err)
        })
    }
}
