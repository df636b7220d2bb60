//! A local sandbox as the rest of sandbar sees it.

use std::path::PathBuf;

use super::Local;
use crate::local::Record;
use crate::local::protocol::{Live, Status};
use crate::model::{
    Capabilities, Consequence, Deadline, Exec, Fact, HeldShell, Network, Resources, Sandbox, Shells,
    SnapshotSupport, State, Touch, Verb, brief_duration,
};
use crate::mount::WORKSPACE;

const SNAPSHOTS: SnapshotSupport = SnapshotSupport {
    taking: "saves its home and workdir, freezing it meanwhile; it is deleted with the sandbox",
    interrupts: false,
    restores: true,
};

fn state_of(live: Option<&Live>) -> State {
    match live {
        None => State::Stopped,
        Some(Live { paused: true, .. }) => State::Paused,
        Some(_) => State::Running,
    }
}

fn held_shells(live: &Live) -> Option<Vec<HeldShell>> {
    live.sessions.clone().or((live.shells == 0).then(Vec::new))
}

fn list_paths<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Option<String> {
    Some(paths.into_iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", "))
}

impl Local {
    pub(super) fn describe_unreadable(&self, id: &str, status: Option<&Status>) -> Sandbox {
        Sandbox {
            id: id.to_owned(),
            name: format!("unreadable-{id}"),
            state: state_of(status.and_then(|status| status.running.get(id))),
            facts: Fact::known([
                ("record", Some("cannot be read".to_owned())),
                ("files", Some(self.store.home(id).display().to_string())),
            ]),
            capabilities: Capabilities {
                stop: Some(Consequence::KeepsFiles),
                delete: Some(Consequence::LosesFiles),
                logs: Some(Touch::Free),
                ..Capabilities::default()
            },
            ..Sandbox::default()
        }
    }

    pub(super) fn describe(&self, record: Record, status: Option<&Status>) -> Sandbox {
        let live = status.and_then(|status| status.running.get(&record.id));
        let (caution, isolation) = match (record.unconfined, record.network) {
            (true, _) => (Some("unconfined"), "none: it has your files and your network"),
            (false, Network::Host) => {
                (Some("host network"), "own files and processes, this machine's network")
            }
            (false, Network::Private | Network::None) => (None, "own files, processes and network"),
        };
        let internet = match record.network {
            Network::Host => None,
            Network::None => Some("none".to_owned()),
            Network::Private if record.allowed_hosts.is_empty() => Some("public addresses, by proxy".into()),
            Network::Private => Some(format!("only {}", record.allowed_hosts.join(", "))),
        };
        let mount = record.mount.as_ref().map(|folder| {
            if record.unconfined { folder.display().to_string() } else { WORKSPACE.to_owned() }
        });
        let loss = if mount.is_some() { Consequence::LosesFilesButMount } else { Consequence::LosesFiles };
        let refused_hosts = live.map(|live| live.refused_hosts.clone()).unwrap_or_default();
        let mut secrets: Vec<_> = record.secrets.into_iter().map(|secret| secret.name).collect();
        for name in &mut secrets {
            if live.is_some_and(|live| live.missing_keys.contains(name)) {
                *name += " (not read at its start; `sandbar settings REF apply` reads it)";
            }
        }
        let limits = if record.limits == Resources::default() { "none" } else { "by a cgroup" };
        let volumes: Vec<_> = record.volumes.iter().map(|it| format!("{}:{}", it.name, it.path)).collect();
        let facts = [
            ("isolation", Some(isolation.to_owned())),
            ("internet", internet),
            ("workdir", record.workdir),
            ("refused", Some(refused_hosts.join(", "))),
            ("secrets", Some(secrets.join(", "))),
            ("limits", Some(format!("{limits}; shares this machine's kernel"))),
            ("mount", record.mount.as_ref().map(|mount| mount.display().to_string())),
            ("repository", record.repository.map(|repository| repository.display().to_string())),
            ("shares", list_paths(&record.shares)),
            ("volumes", Some(volumes.join(", "))),
            ("git", record.protect_git.then(|| "protected: it cannot commit".to_owned())),
            ("ttl", record.ttl.map(|ttl| format!("{} from each start", brief_duration(ttl)))),
            ("env", Some(record.env.keys().cloned().collect::<Vec<_>>().join(", "))),
            ("files", Some(self.store.home(&record.id).display().to_string())),
            ("toolchains", list_paths(&record.toolchains.shared)),
        ];
        Sandbox {
            state: state_of(live),
            created_at: Some(record.created_at),
            deadline: live.and_then(|live| live.expires_at).map(|at| Deadline { at, then: Verb::Stop }),
            facts: Fact::known(facts),
            mounts: mount.into_iter().collect(),
            refused_hosts,
            resources: record.limits,
            protects_git: record.protect_git,
            held_shells: live.and_then(held_shells),
            caution,
            capabilities: Capabilities {
                stop: Some(Consequence::KeepsFiles),
                pause: Some(Consequence::KeepsEverything),
                delete: Some(loss),
                shells: Some(Shells::default()),
                extend: true,
                exec: Some(Exec { stdin: true, exact_output: true, touch: Touch::Free }),
                tunnel: true,
                metrics: cfg!(target_os = "linux").then_some(Touch::Free),
                logs: Some(Touch::Free),
                snapshots: (!record.unconfined).then_some(SNAPSHOTS),
                restoring: Some(
                    "its files are replaced by the snapshot's in its home and workdir, and its processes end",
                ),
                settings: true,
                ..Capabilities::default()
            },
            labels: record.labels,
            id: record.id,
            name: record.name,
            ..Sandbox::default()
        }
    }
}
