//! The pane commands and the MCP server, with no dashboard.

mod launch;
pub mod mcp;
mod real_agents;
mod send;
mod states;
mod wait;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc;

use serde_json::Value;

use crate::dashboard::home_with;
use crate::support::{Home, Outcome, PATIENCE, eventually};

pub const AGENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/agent.sh");

/// A sandbox named `box`, whose pane `%1` is at a shell's prompt.
fn one_shell() -> Home {
    let home = home_with(&["box"]);
    home.ok(&["cp", AGENT, "box:agent"]);
    assert_eq!(home.ok(&["spawn", "box"]), "%1");
    home.ok(&["wait", "%1", "--text", r"[$#]$"]);
    home
}

/// The same, with an idle agent in it.
pub fn one_agent() -> Home {
    let home = one_shell();
    assert_eq!(home.ok(&["send", "%1", "bash agent", "--wait"]), "%1 quiet");
    home
}

impl Home {
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.ok(arguments)).unwrap()
    }

    #[track_caller]
    pub fn pane(&self, id: &str) -> Value {
        self.json(&["panes", "--json"])
            .as_array()
            .unwrap()
            .iter()
            .find(|pane| pane["id"] == id)
            .unwrap()
            .clone()
    }

    /// Lets the agent in `box` go on.
    pub fn go(&self) {
        self.ok(&["exec", "box", "--", "touch", "go"]);
    }

    /// What the agent in `box` has been given.
    pub fn prompts(&self) -> Vec<String> {
        self.run(&["exec", "box", "--", "cat", "prompts"]).stdout.lines().map(String::from).collect()
    }

    #[track_caller]
    pub fn gets_prompts(&self, expected: &[&str]) {
        eventually("the prompts have arrived", || {
            Some(self.prompts()).filter(|it| it != expected).map_or(Ok(()), Err)
        });
    }

    /// Runs a command that waits, and `then` once the server has its request.
    #[track_caller]
    fn meanwhile(&self, arguments: &[&str], then: impl FnOnce()) -> Outcome {
        std::thread::scope(|scope| {
            let waiting = scope.spawn(|| self.run(arguments));
            self.server_says("1 pane command");
            then();
            waiting.join().unwrap()
        })
    }
}

/// A command that prints a line of JSON at a time.
struct Lines {
    child: Child,
    lines: mpsc::Receiver<String>,
}

impl Lines {
    fn of(home: &Home, arguments: &[&str]) -> Self {
        let mut child = home.command(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, lines }
    }

    #[track_caller]
    fn next(&self) -> Value {
        serde_json::from_str(&self.lines.recv_timeout(PATIENCE).unwrap()).unwrap()
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
