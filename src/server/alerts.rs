//! Gets alerts to the user. Those that come together are merged, and none is dropped.

use std::collections::VecDeque;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::display::Display;
use crate::config::{Agents, AlertMethod, Environment};
use crate::model::{clean, shorten};
use crate::session::script::pane_name;
use crate::session::{Alert, Sessions};

const PAUSE_BETWEEN_ALERTS: Duration = Duration::from_secs(1);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
const COMMANDS_AT_ONCE: usize = 4;
/// What the alerts in one notice share, unless that leaves each less than [`SHORTEST_ALERT_CELLS`].
const NOTICE_CELLS: usize = 240;
const SHORTEST_ALERT_CELLS: usize = 60;
const MAX_NAMES_IN_TITLE: usize = 5;

pub struct Alerts {
    unshown: VecDeque<Alert>,
    next_showing: Instant,
    /// `notify_command` runs once for each of these.
    unsent: VecDeque<Alert>,
    /// Each ends with its problem, if it had one.
    pub commands: JoinSet<Result<(), String>>,
}

/// A newer alert of the same kind replaces one that still waits, which bounds the queue.
fn enqueue(queue: &mut VecDeque<Alert>, alert: &Alert) {
    let is_same_kind =
        |other: &Alert| alert.pane.is_some() && (other.pane, other.state) == (alert.pane, alert.state);
    queue.retain(|other| other != alert && !is_same_kind(other));
    queue.push_back(alert.clone());
}

impl Alerts {
    pub fn new() -> Self {
        Self {
            unshown: VecDeque::new(),
            next_showing: Instant::now(),
            unsent: VecDeque::new(),
            commands: JoinSet::new(),
        }
    }

    pub fn push(&mut self, alert: &Alert, agents: &Agents) {
        tracing::info!(pane = alert.pane, state = alert.state, "alert");
        if !agents.alerts.is_empty() || agents.notify_command.is_some() {
            enqueue(&mut self.unshown, alert);
        }
    }

    pub fn is_idle(&self) -> bool {
        self.unshown.is_empty() && self.unsent.is_empty() && self.commands.is_empty()
    }

    pub fn due(&self) -> Option<Instant> {
        (!self.unshown.is_empty()).then_some(self.next_showing)
    }

    pub fn deliver<'a>(
        &mut self,
        agents: &Agents,
        environment: &Environment,
        displays: impl Iterator<Item = &'a mut Display>,
    ) {
        if self.due().is_some_and(|due| Instant::now() >= due) {
            self.show(agents, environment, displays);
        }
        while self.commands.len() < COMMANDS_AT_ONCE
            && let Some(alert) = self.unsent.pop_front()
        {
            if let Some([program, arguments @ ..]) = agents.notify_command.as_deref() {
                let mut command = environment.command(environment.expand_home(program.as_ref()));
                command.args(arguments);
                self.commands.spawn(run_notify_command(command, alert));
            }
        }
    }

    fn show<'a>(
        &mut self,
        agents: &Agents,
        environment: &Environment,
        displays: impl Iterator<Item = &'a mut Display>,
    ) {
        self.next_showing = Instant::now() + PAUSE_BETWEEN_ALERTS;
        let cells = (NOTICE_CELLS / self.unshown.len()).max(SHORTEST_ALERT_CELLS);
        let mut texts = Vec::new();
        for alert in self.unshown.drain(..) {
            texts.push(shorten(&clean(&alert.message), cells + alert.reference.len()));
            enqueue(&mut self.unsent, &alert);
        }
        let text = texts.join(", ");
        let is_wanted = |method| agents.alerts.contains(&method);
        let has_desktop_failed =
            is_wanted(AlertMethod::Desktop) && notify_desktop(&text, environment).is_err();
        for display in displays {
            if is_wanted(AlertMethod::Bell) {
                display.ring();
            }
            if is_wanted(AlertMethod::Terminal) || has_desktop_failed {
                display.show_notification(&text);
            }
        }
    }
}

/// For the outer terminal: who needs the user, the most urgent first.
pub fn title(sessions: &Sessions) -> Option<String> {
    if !sessions.agents.alerts.contains(&AlertMethod::Title) {
        return None;
    }
    let waiters = sessions.waiters();
    let named = waiters.iter().take(MAX_NAMES_IN_TITLE);
    let mut parts: Vec<_> = named.map(|pane| format!("{} {}", pane.name, pane.watch.activity)).collect();
    if waiters.len() > parts.len() {
        parts.push(format!("{} more", waiters.len() - parts.len()));
    }
    Some(if parts.is_empty() { "sandbar".into() } else { clean(&format!("sandbar: {}", parts.join(", "))) })
}

/// The text goes in variables, so that nothing a sandbox chose is ever part of a command.
async fn run_notify_command(mut command: Command, alert: Alert) -> Result<(), String> {
    command
        .env("SANDBAR_REF", clean(&alert.reference))
        .env("SANDBAR_PANE", alert.pane.map(pane_name).unwrap_or_default())
        .env("SANDBAR_STATE", alert.state)
        .env("SANDBAR_MESSAGE", clean(&alert.message));
    let running = without_streams(&mut command).kill_on_drop(true).status();
    match timeout(COMMAND_TIMEOUT, running).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(format!("notify_command ended with {status}")),
        Ok(Err(error)) => Err(format!("cannot run notify_command: {error}")),
        Err(_) => Err(format!("notify_command was ended after {} seconds", COMMAND_TIMEOUT.as_secs())),
    }
}

/// The text is an argument of its own, and never part of a script.
fn notify_desktop(text: &str, environment: &Environment) -> io::Result<()> {
    let script = r#"display notification (item 1 of argv) with title "sandbar""#;
    let words: &[_] = if cfg!(target_os = "macos") {
        &["osascript", "-e", "on run argv", "-e", script, "-e", "end run", "--"]
    } else {
        &["notify-send", "--app-name=sandbar", "--"]
    };
    without_streams(environment.command(words[0]).args(&words[1..]).arg(text)).spawn().map(drop)
}

fn without_streams(command: &mut Command) -> &mut Command {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null())
}
