//! Pocketenv's API, workers and relays on one server.

mod login;
mod sandboxes;
mod stored;
mod terminals;
mod xrpc;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::any;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use crypto_box::SecretKey;
use jiff::Timestamp;
pub use login::{HANDLE, PASSWORD};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde_json::{Value, json};
pub use terminals::{Incident, close};
use tokio_util::sync::CancellationToken;

use crate::behaviour::Backend;
use crate::support::{Machine, Server, Shell};

pub const DID: &str = "did:plc:alice234567abcdefghijklm";
pub const SECRET_KEY: [u8; 32] = [7; 32];
const SIGNATURE: &str = "c2lnbmVkLWJ5LXRoZS1kb3VibGU";
const SUITE_BACKENDS: [&str; 4] = ["cloudflare", "daytona", "sprites", "e2b"];

pub type Pocketenv = Double<0>;
pub type OnDaytona = Double<1>;
pub type OnSprites = Double<2>;
pub type OnE2b = Double<3>;

/// Every double has all backends. The parameter says on which the suite creates its sandboxes.
pub struct Double<const BACKEND: usize> {
    pub server: Server,
    world: Shared,
}

type Shared = Arc<Mutex<World>>;

#[derive(Default)]
pub struct World {
    /// The oldest first.
    pub records: Vec<Record>,
    pub wakeups: usize,
    /// The server's own session with the user's data server has ended.
    pub has_lost_its_session: bool,
    pub lacks_bluesky_profile: bool,
    /// A port is given a row but no URL.
    pub fails_to_expose: bool,
    has_user_row: bool,
    ids: usize,
}

#[derive(Default)]
pub struct Record {
    pub id: String,
    pub name: String,
    pub backend: String,
    pub template: String,
    pub status: String,
    pub repo: Option<String>,
    pub keeps_alive: bool,
    /// The repos that a start has set out to clone.
    pub clones: Vec<String>,
    /// What came with the create, opened if it was sealed.
    pub credentials: HashMap<String, String>,
    /// By kind, such as `secret` or `port`.
    pub rows: HashMap<String, Vec<Value>>,
    /// The ports that its container serves, whatever the rows say.
    pub open_ports: Vec<u64>,
    /// The names of the services that run, one for each process.
    pub service_processes: Vec<String>,
    /// On cloudflare, as with a container server that gives its shells a controlling terminal.
    pub has_job_control: bool,
    /// On cloudflare, all input to its shells.
    pub typed: Arc<Mutex<Vec<u8>>>,
    /// On e2b, after which a shell is killed in silence.
    pub shell_lifetime: Option<Duration>,
    incidents: terminals::Incidents,
    has_owner: bool,
    created_at: Timestamp,
    machine: Option<Arc<Machine>>,
    backups: Option<tempfile::TempDir>,
    /// Held while the one shell that runs commands is busy.
    command_shell: Arc<tokio::sync::Mutex<()>>,
    shells: HashMap<String, Arc<Shell>>,
    /// Cancelled when the machine goes.
    power: CancellationToken,
}

impl World {
    fn new_id(&mut self, prefix: &str) -> String {
        self.ids += 1;
        format!("{prefix}_Xq{:020}", self.ids)
    }

    pub fn add(&mut self, name: &str, backend: &str) -> &mut Record {
        let record = Record {
            id: self.new_id("sbx"),
            name: name.into(),
            backend: backend.into(),
            template: "openclaw".into(),
            status: "RUNNING".into(),
            has_owner: true,
            created_at: Timestamp::now(),
            ..Record::default()
        };
        self.records.push_mut(record)
    }

    fn find(&mut self, id_or_name: &str) -> Option<&mut Record> {
        self.records.iter_mut().find(|record| record.id == id_or_name || record.name == id_or_name)
    }
}

impl Record {
    /// Boots it if need be, whatever its status says.
    pub fn machine(&mut self) -> Arc<Machine> {
        self.machine.get_or_insert_with(|| Arc::new(Machine::new())).clone()
    }

    pub fn rows(&mut self, kind: &str) -> &mut Vec<Value> {
        self.rows.entry(kind.into()).or_default()
    }

    pub fn cause(&self, incident: Incident) {
        assert!(self.incidents.0.send(incident).is_ok(), "no socket is open");
    }

    /// As when its container crashes or sleeps. Its status stays.
    pub fn lose_machine(&mut self) {
        self.end_processes();
        self.machine = None;
    }

    /// Every port but code-server's gets the same token, which the container takes once.
    fn open_port(&mut self, port: u64) {
        let has_token = |port: u64| port != sandboxes::CODE_SERVER_PORT;
        if has_token(port) && self.open_ports.iter().any(|&open| open != port && has_token(open)) {
            return;
        }
        self.open_ports.retain(|&open| open != port);
        self.open_ports.push(port);
        for row in self.rows("port").iter_mut().filter(|row| row["port"] == port) {
            row["previewUrl"] = sandboxes::preview_url(port).into();
        }
    }

    fn end_processes(&mut self) {
        self.open_ports.clear();
        self.service_processes.clear();
        std::mem::take(&mut self.power).cancel();
        self.shells.clear();
        if let Some(machine) = &self.machine {
            machine.signal(rustix::process::Signal::KILL);
        }
    }
}

pub fn signed(claims: &Value) -> String {
    let encode = |part: &Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    format!("{}.{}.{SIGNATURE}", encode(&json!({ "alg": "HS256", "typ": "JWT" })), encode(claims))
}

fn verified(token: &str) -> Option<Value> {
    let [_, claims, SIGNATURE] = token.split('.').collect::<Vec<_>>()[..] else { return None };
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?).ok()
}

/// It expired long ago, which the server ignores.
pub fn login_token() -> String {
    signed(&json!({ "did": DID, "exp": 1 }))
}

pub fn public_key() -> String {
    SecretKey::from(SECRET_KEY).public_key().as_bytes().iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn unseal(sealed: &Value) -> Option<String> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed.as_str()?).ok()?;
    String::from_utf8(SecretKey::from(SECRET_KEY).unseal(&bytes).ok()?).ok()
}

impl<const BACKEND: usize> Double<BACKEND> {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock()
    }

    #[track_caller]
    pub fn record(&self, name: &str) -> MappedMutexGuard<'_, Record> {
        MutexGuard::map(self.world(), |world| world.find(name).unwrap())
    }

    /// An account's keys, but for its token.
    pub fn whereabouts(&self) -> String {
        let (url, key) = (&self.server.url, public_key());
        format!(
            "provider = 'pocketenv'\nurl = '{url}'\nworker_url = '{url}/workers/sbx'\npublic_key = '{key}'\n"
        )
    }
}

impl<const BACKEND: usize> Backend for Double<BACKEND> {
    fn start() -> Self {
        let world = Shared::default();
        let router = Router::new().route("/xrpc/{method}", any(xrpc::handle));
        let router = router.merge(terminals::routes()).merge(login::routes());
        Self { server: Server::start(router.with_state(world.clone())), world }
    }

    fn account(&self) -> String {
        let key = match SUITE_BACKENDS[BACKEND] {
            "cloudflare" => String::new(),
            "daytona" => "backends.daytona = { token = 'backend-key', organization_id = 'org' }\n".into(),
            // The suite's shells must outlast it on a slow machine.
            "e2b" => "backends.e2b.token = 'backend-key'\ne2b_shell_lifetime = '1h'\n".into(),
            backend => format!("backends.{backend}.token = 'backend-key'\n"),
        };
        format!("{}token = \"{}\"\n{key}", self.whereabouts(), login_token())
    }

    fn token(&self) -> Option<String> {
        Some(login_token())
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.server)
    }

    fn create_flags(&self) -> Vec<String> {
        let flags = ["--option".into(), format!("backend={}", SUITE_BACKENDS[BACKEND])];
        if BACKEND == 0 { Vec::new() } else { flags.into() }
    }

    fn seed(&self, names: &[String]) -> bool {
        for name in names {
            let _ = self.world().add(name, SUITE_BACKENDS[BACKEND]);
        }
        true
    }

    fn wakeups(&self) -> Option<usize> {
        Some(self.world().wakeups)
    }
}

impl<const BACKEND: usize> Drop for Double<BACKEND> {
    fn drop(&mut self) {
        for mut record in self.world().records.drain(..) {
            record.end_processes();
        }
    }
}
