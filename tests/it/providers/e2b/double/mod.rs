//! E2B's control API, its proxy and the envd of every sandbox, behind one address.

mod control;
mod envd;
mod files;
mod proxy;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, extract::DefaultBodyLimit};
use jiff::{SignedDuration, Timestamp};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::behaviour::{Backend, TOKEN};
use crate::support::{Machine, Server};

pub struct E2b {
    pub server: Server,
    pub cloud: Shared,
}

pub type Shared = Arc<Mutex<Cloud>>;
/// A refusal is an answer too.
type Answer = Result<Response, Refusal>;

#[derive(Default)]
pub struct Cloud {
    pub sandboxes: Vec<Sandbox>,
    snapshots: Vec<Snapshot>,
    pub wakeups: usize,
    /// How many may run at once.
    pub quota: Option<usize>,
    /// Whether it lacks the routes that the open-source server lacks.
    pub is_self_hosted: bool,
    /// Whether one run may last a day, and not just an hour.
    pub has_larger_plan: bool,
    pub domain: Option<String>,
    pub secrets: Vec<Value>,
}

pub struct Sandbox {
    pub id: String,
    /// The body that created it.
    pub spec: Value,
    pub state: String,
    started_at: Timestamp,
    pub end_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub envd_version: &'static str,
    /// If it is paused like this, its memory cannot be resumed.
    has_hung: bool,
    machine: Option<Arc<Machine>>,
    processes: BTreeMap<u32, Arc<envd::Process>>,
    logs: Vec<(Timestamp, String)>,
}

struct Snapshot {
    source: String,
    id: String,
    names: Vec<String>,
    files: Arc<Machine>,
}

struct Refusal(u16, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = Json(json!({ "code": self.0, "message": self.1 }));
        (StatusCode::from_u16(self.0).unwrap(), body).into_response()
    }
}

fn refuse<T>(status: u16, message: impl ToString) -> Result<T, Refusal> {
    Err(Refusal(status, message.to_string()))
}

impl Cloud {
    pub fn add(&mut self, spec: Value) -> &mut Sandbox {
        let now = Timestamp::now();
        self.sandboxes.push(Sandbox {
            id: format!("i{}", (0..20).map(|_| fastrand::digit(36)).collect::<String>()),
            state: "running".into(),
            started_at: now,
            end_at: now + SignedDuration::from_secs(spec["timeout"].as_i64().unwrap_or(15)),
            expires_at: None,
            envd_version: "0.6.13",
            has_hung: false,
            spec,
            machine: None,
            processes: BTreeMap::new(),
            logs: vec![(now, "Sandbox created".into())],
        });
        self.sandboxes.last_mut().unwrap()
    }

    fn longest_run(&self) -> SignedDuration {
        SignedDuration::from_hours(if self.has_larger_plan { 24 } else { 1 })
    }

    fn enforce_deadlines(&mut self) {
        self.sandboxes.retain_mut(|sandbox| {
            let is_due = sandbox.state == "running" && sandbox.end_at <= Timestamp::now();
            if is_due {
                sandbox.pause();
            }
            !is_due || sandbox.spec["autoPause"] == true
        });
    }

    fn find(&mut self, id: &str) -> Result<&mut Sandbox, Refusal> {
        let gone = Refusal(404, format!("Sandbox \"{id}\" doesn't exist or you don't have access to it"));
        self.sandboxes.iter_mut().find(|sandbox| sandbox.id == id).ok_or(gone)
    }
}

impl Sandbox {
    pub fn machine(&mut self) -> Arc<Machine> {
        let boot = || {
            let machine = Machine::new();
            for (name, value) in self.spec["envVars"].as_object().into_iter().flatten() {
                machine.set(name, value.as_str().unwrap());
            }
            Arc::new(machine)
        };
        self.machine.get_or_insert_with(boot).clone()
    }

    pub fn pause(&mut self) {
        (self.state, self.end_at) = ("paused".into(), Timestamp::now());
        for process in self.processes.values() {
            process.break_streams();
        }
        if let Some(machine) = &self.machine {
            machine.signal(Signal::STOP);
        }
    }

    fn resume(&mut self, seconds: i64) {
        (self.state, self.started_at) = ("running".into(), Timestamp::now());
        self.end_at = self.started_at + SignedDuration::from_secs(seconds);
        if let Some(machine) = &self.machine {
            machine.signal(Signal::CONT);
        }
    }

    /// Keeps its disk and nothing else.
    fn reboot(&mut self) {
        self.has_hung = false;
        self.processes.clear();
        if let Some(machine) = &self.machine {
            machine.signal(Signal::KILL);
        }
    }

    /// Ends every open stream as envd does when it fails.
    pub fn fail_streams(&self, code: &str, message: &str) {
        for process in self.processes.values() {
            process.fail_streams(code, message);
        }
    }

    pub fn log(&mut self, message: &str) {
        self.logs.push((Timestamp::now(), message.to_owned()));
    }

    fn envd_token(&self) -> Option<String> {
        (self.spec["secure"] == true).then(|| format!("envd-secret-{}", self.id))
    }

    fn traffic_token(&self) -> Option<String> {
        (self.spec["network"]["allowPublicTraffic"] == false).then(|| format!("traffic-secret-{}", self.id))
    }

    fn has_envd(&self, least: [u32; 3]) -> bool {
        let numbers = self.envd_version.trim_start_matches('v').split('.');
        numbers.map(|number| number.parse::<u32>().unwrap()).ge(least)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // envd goes with the machine, and tells of no end.
        for process in self.processes.values() {
            process.break_streams();
        }
        if let Some(machine) = &self.machine {
            machine.signal(Signal::KILL);
        }
    }
}

impl E2b {
    /// By the name in its metadata.
    pub fn sandbox(&self, name: &str) -> MappedMutexGuard<'_, Sandbox> {
        MutexGuard::map(self.cloud.lock(), |cloud| {
            cloud.sandboxes.iter_mut().find(|sandbox| sandbox.spec["metadata"]["name"] == name).unwrap()
        })
    }

    /// As another tool would, with `more` in the body.
    pub fn add(&self, name: &str, more: Value) {
        let mut spec =
            json!({ "templateID": "base", "timeout": 1800, "secure": true, "metadata": { "name": name } });
        spec.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap());
        self.cloud.lock().add(spec);
    }

    /// One that was paused after it had hung.
    pub fn add_hung(&self, name: &str) {
        self.add(name, json!({}));
        let mut sandbox = self.sandbox(name);
        sandbox.has_hung = true;
        sandbox.pause();
    }
}

impl Backend for E2b {
    fn start() -> Self {
        let cloud = Shared::default();
        let router = control::routes(&cloud).merge(envd::routes(&cloud)).layer(DefaultBodyLimit::disable());
        Self { server: Server::start(router.with_state(cloud.clone())), cloud }
    }

    fn account(&self) -> String {
        format!("provider = \"e2b\"\nurl = \"{}\"\ntoken = \"{TOKEN}\"\n", self.server.url)
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.server)
    }

    fn seed(&self, names: &[String]) -> bool {
        for name in names {
            self.add(name, json!({}));
        }
        true
    }

    fn wakeups(&self) -> Option<usize> {
        Some(self.cloud.lock().wakeups)
    }
}

impl Drop for E2b {
    fn drop(&mut self) {
        *self.cloud.lock() = Cloud::default();
    }
}
