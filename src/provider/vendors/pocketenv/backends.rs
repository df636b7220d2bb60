//! How Pocketenv's backends differ.

use jiff::SignedDuration;

use super::renewal;
use crate::model::{
    Capabilities, Consequence, Exec, Fact, Reattach, Sandbox, Shells, SnapshotSupport, Touch, brief_duration,
};

/// Runs on Pocketenv's own account, and alone has preview URLs, services and backups.
pub const DEFAULT: &str = "cloudflare";
pub const E2B: &str = "e2b";

/// Those that anybody may create on.
pub const OPEN_TO_ALL: &[&str] =
    &[DEFAULT, "daytona", "deno", "vercel", "sprites", "modal", "e2b", "hopx", "runloop"];

/// Times that the server enforces but never states.
#[derive(Clone, Copy)]
pub struct Limits {
    /// On cloudflare.
    pub sleep_after: SignedDuration,
    pub e2b_shell: SignedDuration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { sleep_after: SignedDuration::from_mins(10), e2b_shell: SignedDuration::from_secs(60) }
    }
}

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

/// On cloudflare a running command holds up all others, even the one that would end it. E2B's SDK gives up on
/// one after a minute.
pub fn needs_brief_commands(backend: &str) -> bool {
    matches!(backend, DEFAULT | E2B)
}

/// What stored variables and secrets reach, if anything.
pub fn variable_scope(backend: &str) -> Option<&'static str> {
    match backend {
        DEFAULT => Some("commands and services, but not shells"),
        "sprites" => Some("shells, but not commands"),
        _ => None,
    }
}

pub fn capabilities(backend: &str, limits: Limits) -> Capabilities {
    let is_default = backend == DEFAULT;
    let stop = match backend {
        "daytona" => Consequence::KeepsFiles,
        // Only the record changes.
        "sprites" => Consequence::KeepsEverything,
        DEFAULT | "deno" | "vercel" | "modal" | "e2b" | "runloop" | "blaxel" => Consequence::LosesFiles,
        _ => Consequence::Unknown,
    };
    let shells = |transport| Shells {
        sleeps_after: is_default.then(|| renewal::time_left(limits.sleep_after)),
        reattach: match transport {
            Transport::Worker | Transport::Ssh => Reattach::Replays,
            Transport::Relay(_) => Reattach::Disturbs,
        },
        touch: if matches!(backend, DEFAULT | "daytona" | "sprites") {
            Touch::KeepsAwake
        } else {
            Touch::Free
        },
    };
    let backups =
        SnapshotSupport { taking: "saves /workspace for 3 days", interrupts: false, restores: true };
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
        restoring: Some("its files are replaced by the snapshot's in /workspace, and its processes run on"),
        settings: true,
        ..Capabilities::default()
    }
}

/// How a sandbox can end by itself. Pocketenv goes on listing it as running.
pub fn lifetime(backend: &str, limits: Limits) -> (&'static str, Option<String>) {
    match backend {
        DEFAULT => {
            let after = brief_duration(limits.sleep_after);
            let text = format!("may sleep after {after} and lose its files, while still listed as running");
            ("idle", Some(text))
        }
        E2B => {
            let shell = brief_duration(limits.e2b_shell);
            let warning = format!(
                "its files are lost 5m after the last command or new shell, while it is still listed as running, \
                 and each shell is killed after {shell}; a direct E2B account has neither limit"
            );
            (Fact::WARNING, Some(warning))
        }
        "deno" | "vercel" | "modal" | "runloop" | "hopx" => {
            let text = format!("may end at {backend}'s default timeout, while still listed as running");
            ("expiry", Some(text))
        }
        _ => ("expiry", None),
    }
}
