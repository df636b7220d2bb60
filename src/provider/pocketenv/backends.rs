//! How Pocketenv's backends differ.

use jiff::SignedDuration;

use crate::model::{Capabilities, Consequence, Exec, Reattach, Sandbox, Shells, Snapshots, Touch};

/// Runs on Pocketenv's own account, and alone has preview URLs, services and backups.
pub const DEFAULT: &str = "cloudflare";

/// Those that anybody may create on.
pub const OPEN_TO_ALL: &[&str] =
    &[DEFAULT, "daytona", "deno", "vercel", "sprites", "modal", "e2b", "hopx", "runloop"];

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    /// A socket on the template's own worker.
    Worker,
    /// The API's relay to an SSH server.
    Ssh,
    /// The API's relay to the backend's own terminal, under this path.
    Relay(&'static str),
}

pub fn of(sandbox: &Sandbox) -> &str {
    sandbox.backend.as_deref().unwrap_or_default()
}

pub fn transport(backend: &str) -> Option<Transport> {
    match backend {
        DEFAULT => Some(Transport::Worker),
        "daytona" | "deno" => Some(Transport::Ssh),
        "sprites" => Some(Transport::Relay("tty")),
        "vercel" | "modal" | "e2b" | "runloop" | "hopx" => Some(Transport::Relay("pty")),
        _ => None,
    }
}

/// Whether its relay leaves the socket open when a shell ends.
pub fn hides_exits(backend: &str) -> bool {
    backend == "e2b"
}

/// On cloudflare a running command holds up all others, even the one that would end it. E2B's SDK gives up on
/// one after a minute.
pub fn needs_brief_commands(backend: &str) -> bool {
    matches!(backend, DEFAULT | "e2b")
}

/// What stored variables and secrets reach, if anything.
pub fn reach_of_variables(backend: &str) -> Option<&'static str> {
    match backend {
        DEFAULT => Some("commands and services, but not shells"),
        "sprites" => Some("shells, but not commands"),
        _ => None,
    }
}

pub fn capabilities(backend: &str) -> Capabilities {
    let is_default = backend == DEFAULT;
    let stop = match backend {
        "daytona" => Consequence::KeepsFiles,
        // Only the record changes.
        "sprites" => Consequence::KeepsEverything,
        DEFAULT | "deno" | "vercel" | "modal" | "e2b" | "runloop" | "blaxel" => Consequence::LosesFiles,
        _ => Consequence::Unknown,
    };
    let shells = |transport| Shells {
        sleeps_after: is_default.then_some(SignedDuration::from_mins(10)),
        reattach: match transport {
            Transport::Worker | Transport::Ssh => Reattach::Replays,
            Transport::Relay(_) => Reattach::Disturbs,
        },
    };
    let backups = Snapshots { taking: "saves /workspace for 3 days", interrupts: false, restores: true };
    // How a backend quotes a command has to be known before one is sent to it.
    let is_known = OPEN_TO_ALL.contains(&backend) || backend == "blaxel";
    Capabilities {
        stop: Some(stop),
        delete: Some(Consequence::LosesFiles),
        shells: transport(backend).map(shells),
        exec: is_known.then_some(Exec { stdin: false, exact_output: false, touch: Touch::KeepsAwake }),
        endpoints: is_default,
        expose: is_default,
        code_server: is_default,
        snapshots: is_default.then_some(backups),
        settings: true,
        ..Capabilities::default()
    }
}

pub fn idle_warning(backend: &str) -> Option<&'static str> {
    (backend == DEFAULT).then_some("may sleep after 10m and lose its files, while still listed as running")
}
