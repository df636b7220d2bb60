//! What the double remembers. Each session gets a new machine, filled from the current snapshot.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::commands::Process;
use super::double::{Answer, Refusal, missing};
use crate::support::Machine;

#[derive(Default)]
pub struct Cloud {
    pub url: String,
    pub token: String,
    pub projects: Vec<String>,
    pub sandboxes: BTreeMap<String, Record>,
    pub snapshots: Vec<Snapshot>,
    pub commands: HashMap<String, Arc<Process>>,
    /// The session that each terminal token is for.
    pub tickets: HashMap<String, String>,
    pub wakeups: usize,
    /// Makes the next command's stream end after its first line of output.
    pub cuts_a_stream: bool,
    /// What then follows that line, on the stream `error`.
    pub stream_error: Option<Value>,
    /// Makes the next log that is read end at once, as if it were whole.
    pub cuts_a_log: bool,
    pub default_team: String,
}

pub struct Record {
    /// The body that created it, as updated since.
    pub settings: Value,
    pub status: &'static str,
    /// Shown once, on the way to `status`.
    pub passing: Option<&'static str>,
    pub session: String,
    pub extra_time: i64,
    created_at: i64,
    started_at: i64,
    machine: OnceLock<Arc<Machine>>,
}

pub struct Snapshot {
    pub id: String,
    pub sandbox: String,
    /// A deleted one stays listed.
    pub disk: Option<TempDir>,
    session: String,
    created_at: i64,
}

pub fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

pub fn new_id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}

fn copy(from: &Path, to: &Path) {
    assert!(
        std::process::Command::new("cp").arg("-a").arg(from.join(".")).arg(to).status().unwrap().success()
    );
}

impl Cloud {
    pub fn add(&mut self, settings: Value) -> &mut Record {
        let name = settings["name"].as_str().unwrap().to_owned();
        let source = settings["source"]["snapshotId"].as_str().and_then(|id| self.snapshot(id));
        let disk = source.map(|it| it.disk.as_ref().unwrap().path().to_owned());
        self.sandboxes.entry(name).insert_entry(Record::boot(settings, now(), disk.as_deref())).into_mut()
    }

    pub fn snapshot(&mut self, id: &str) -> Option<&mut Snapshot> {
        self.snapshots.iter_mut().find(|it| it.id == id && it.disk.is_some())
    }

    pub fn running(&mut self, session: &str) -> Answer<&mut Record> {
        match self.sandboxes.values_mut().find(|record| record.session == session) {
            Some(record) if record.status == "running" => Ok(record),
            Some(Record { passing: Some(_), .. }) => Err(Refusal(422, "sandbox_stopping", "Stopping".into())),
            None if !session.starts_with("sbx_") => Err(missing("Session")),
            _ => Err(Refusal(410, "sandbox_stopped", "Sandbox has stopped execution".into())),
        }
    }

    pub fn resume(&mut self, name: &str) -> Answer<()> {
        let Record { settings, created_at, .. } = &self.sandboxes[name];
        let (settings, created_at) = (settings.clone(), *created_at);
        let current = settings["currentSnapshotId"].as_str().and_then(|id| self.snapshot(id));
        let current = current.ok_or(Refusal(410, "snapshot_not_found", "No snapshot available".into()))?;
        let record = Record::boot(settings, created_at, current.disk.as_ref().map(TempDir::path));
        self.sandboxes.insert(name.into(), record);
        self.wakeups += 1;
        Ok(())
    }

    pub fn abandon_commands(&self, session: &str) {
        for command in self.commands.values() {
            command.abandon_if_in(session);
        }
    }

    /// Ends a session, with a snapshot if one is asked for or the sandbox is persistent.
    pub fn stop(&mut self, session: &str, is_for_snapshot: bool) -> Answer<Value> {
        self.abandon_commands(session);
        let record = self.running(session)?;
        let (machine, name) = (record.machine(), record.settings["name"].as_str().unwrap().to_owned());
        record.halt();
        record.passing = Some(if is_for_snapshot { "snapshotting" } else { "stopping" });
        if !is_for_snapshot && record.settings["persistent"] == false {
            return Ok(record.describe());
        }
        let (id, disk) = (new_id("snap"), TempDir::new().unwrap());
        copy(&machine.home(), disk.path());
        record.settings["currentSnapshotId"] = json!(id);
        let (mut answer, retention) = (record.describe(), record.settings["keepLastSnapshots"].clone());
        let snapshot = Snapshot {
            id,
            sandbox: name.clone(),
            disk: Some(disk),
            session: session.into(),
            created_at: now(),
        };
        answer["snapshot"] = snapshot.describe();
        self.snapshots.push(snapshot);
        if retention["deleteEvicted"] != false {
            let own = self.snapshots.iter_mut().rev().filter(|it| it.sandbox == name && it.disk.is_some());
            for evicted in own.skip(retention["count"].as_u64().unwrap() as usize) {
                evicted.disk = None;
            }
        }
        Ok(answer)
    }
}

impl Record {
    pub const SYSTEM_PORT: u16 = 26661;

    fn boot(mut settings: Value, created_at: i64, disk: Option<&Path>) -> Self {
        let defaults = json!({
            "persistent": true,
            "timeout": 300_000,
            "region": "iad1",
            "image": "vercel/sandbox/universal@sha256:0123",
            "keepLastSnapshots": { "count": 1 },
        });
        for (key, value) in defaults.as_object().unwrap() {
            settings.as_object_mut().unwrap().entry(key).or_insert(value.clone());
        }
        let record = Self {
            settings,
            status: "running",
            passing: None,
            session: new_id("sbx"),
            extra_time: 0,
            created_at,
            started_at: now(),
            machine: OnceLock::new(),
        };
        if let Some(disk) = disk {
            copy(disk, &record.machine().home());
        }
        record
    }

    pub fn machine(&self) -> Arc<Machine> {
        let start = || {
            let machine = Machine::new();
            let variables = self.settings["env"].as_object().into_iter().flatten();
            for (name, value) in variables {
                machine.set(name, value.as_str().unwrap());
            }
            Arc::new(machine)
        };
        self.machine.get_or_init(start).clone()
    }

    pub fn halt(&mut self) {
        self.status = "stopped";
        if let Some(machine) = self.machine.get() {
            machine.signal(Signal::KILL);
        }
    }

    pub fn observe(&mut self) -> Value {
        let described = self.describe();
        self.passing = None;
        described
    }

    pub fn describe(&self) -> Value {
        let (settings, status) = (&self.settings, self.passing.unwrap_or(self.status));
        let timeout = settings["timeout"].as_i64().unwrap() + self.extra_time;
        let vcpus = settings["resources"]["vcpus"].as_u64().unwrap_or(2);
        let mut sandbox = json!({
            "status": status, "vcpus": vcpus, "memory": vcpus * 2048, "currentSessionId": self.session,
            "createdAt": self.created_at, "updatedAt": self.started_at, "expiresAt": self.started_at + timeout,
        });
        let kept = "name persistent timeout region image tags currentSnapshotId snapshotExpiration keepLastSnapshots";
        for key in kept.split(' ').filter(|key| !settings[key].is_null()) {
            sandbox[key] = settings[key].clone();
        }
        let session = json!({
            "id": self.session, "status": status, "vcpus": vcpus, "memory": vcpus * 2048, "timeout": timeout,
            "region": settings["region"], "cwd": "/vercel/sandbox", "interactivePort": Self::SYSTEM_PORT,
            "requestedAt": self.started_at, "createdAt": self.started_at, "startedAt": self.started_at,
            "updatedAt": self.started_at,
        });
        let route = |port: &Value| {
            let subdomain = format!("sb-{}-{port}", &self.session[4..]);
            json!({ "url": format!("https://{subdomain}.vercel.test"), "subdomain": subdomain, "port": port })
        };
        let ports = settings["ports"].as_array().into_iter().flatten();
        let routes: Vec<_> = ports.chain([&json!(Self::SYSTEM_PORT)]).map(route).collect();
        json!({ "sandbox": sandbox, "session": session, "routes": routes })
    }
}

impl Snapshot {
    pub fn describe(&self) -> Value {
        json!({
            "id": self.id, "sourceSessionId": self.session, "region": "iad1", "sizeBytes": 4096,
            "status": if self.disk.is_some() { "created" } else { "deleted" },
            "createdAt": self.created_at, "updatedAt": self.created_at,
        })
    }
}
