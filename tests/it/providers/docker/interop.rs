//! The same tests against real engines, each started for one test by `tests/interop/docker/engine`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{IMAGE, journey};
use crate::behaviour::ports::Forwarded;
use crate::behaviour::{Backend, Rig};
use crate::support::{Home, Relay, Server, eventually, interop_folder};

/// Ends, with all that it started, when its input closes.
pub struct PrivateEngine {
    script: Child,
    pub folder: TempDir,
}

impl PrivateEngine {
    /// `companion` is a command to run beside the engine, in its network.
    pub fn start(kind: &str, companion: &[&str]) -> Self {
        let folder = tempfile::Builder::new().prefix("engine-").tempdir_in("/tmp").unwrap();
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/docker/engine"));
        command.arg(kind).args([folder.path(), &interop_folder("docker")]).args(companion).env_clear();
        let mut script = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(script.stdout.take().unwrap()).lines().next().and_then(Result::ok);
        let engine = Self { script, folder };
        assert_eq!(said.as_deref(), Some("ready"), "{kind} did not start; it needs root:\n{}", engine.log());
        engine
    }

    /// Runs a program in the engine's network, where its containers' ports are published.
    pub fn enter(&self) -> [String; 2] {
        ["nsenter".into(), format!("--net=/proc/{}/ns/net", self.script.id())]
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }
}

impl Drop for PrivateEngine {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the engine's log:\n{}", self.log());
        }
        let _ = self.script.wait();
    }
}

struct Real<const IS_PODMAN: bool>(PrivateEngine);

impl<const IS_PODMAN: bool> Backend for Real<IS_PODMAN> {
    fn start() -> Self {
        Self(PrivateEngine::start(if IS_PODMAN { "podman" } else { "docker" }, &[]))
    }

    fn account(&self) -> String {
        format!("provider = 'docker'\nurl = 'unix://{}/engine.sock'\n", self.0.folder.path().display())
    }

    fn token(&self) -> Option<String> {
        None
    }

    fn server(&self) -> Option<&Server> {
        None
    }

    fn create_flags(&self) -> Vec<String> {
        vec![format!("--image={IMAGE}")]
    }

    /// An engine refuses the names that the suite seeds.
    fn seed(&self, _names: &[String]) -> bool {
        false
    }

    fn wakeups(&self) -> Option<usize> {
        None
    }
}

fn check_isolation<B: Backend>(rig: Rig<B>) {
    let shared = rig.home.write("shared/note", "from outside").parent().unwrap().display().to_string();
    let sandbox =
        rig.create("mounted", &["--mount", &shared, "--volume", "cache:/cache", "--network", "none"]);
    let script =
        "pwd; cat note; echo inside >reply; echo kept >/cache/note; echo; ls /sys/class/net | grep -c eth";
    assert_eq!(
        rig.home.run(&["exec", &sandbox, "--", "sh", "-c", script]).stdout,
        "/workspace\nfrom outside\n0\n"
    );
    rig.home.ok(&["rm", &sandbox, "--yes"]);
    assert_eq!(std::fs::read_to_string(format!("{shared}/reply")).unwrap(), "inside\n");

    let next = rig
        .create("next", &["--volume", "cache:/cache", "--workdir", "/cache", "--option", "user=1000:1000"]);
    assert_eq!(rig.home.ok(&["exec", &next, "--", "sh", "-c", "cat note; id -u"]), "kept\n1000");

    let flags = ["--volume", "cache:/cache:ro", "--volume", &format!("{shared}:/host:ro")];
    let script = "cat /cache/note /host/reply; touch /cache/new || touch /host/new";
    let outcome = rig.home.run(&["exec", &rig.create("reader", &flags), "--", "sh", "-c", script]);
    assert_eq!((&*outcome.stdout, outcome.stderr.matches("Read-only").count()), ("kept\ninside\n", 2));
}

fn check_tunnel<B: Backend>(rig: Rig<B>, address: &str, network: &str) {
    let server =
        format!("sh -c 'mkdir /www; echo served >/www/index.html; exec httpd -f -p {address}:8000 -h /www'");
    let sandbox = rig.create("site", &["--entrypoint", &server, "--network", network]);
    let terminal = rig.home.terminal(&["forward", &sandbox, "0:8000"]);
    let forward = Forwarded::shown_by(&terminal);
    eventually("the page comes", || {
        Some(forward.get("/")).filter(|page| page.ends_with("served\n")).ok_or(())
    });
}

fn check_journey<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("first", &[]);
    journey::interrupt_a_command(&rig.home, "first");
    let page = journey::log_in_through_forward(&rig.home, &sandbox, 8000, || Command::new("curl"));
    assert_eq!(page, "hello user=ada; theme=dark (200 at /cgi-bin/home)");
}

/// Engines differ in how they write times, and in what `since` includes.
fn check_followed_log<B: Backend>(rig: Rig<B>) {
    let script = "sh -c 'seq 3; until [ -e go ]; do sleep 0.1; done; seq 4 6; sleep 600'";
    let sandbox = rig.create("talker", &["--entrypoint", script]);
    let socket = super::engines::socket_of(&rig);
    let relay = Relay::through(move || tokio::net::UnixStream::connect(socket.clone()));
    let remote = Home::new();
    remote.configure(&format!("[accounts.work]\nprovider = 'docker'\nurl = 'tcp://{}'", relay.address));
    let terminal = remote.terminal(&["logs", &sandbox, "--follow"]);
    terminal.sees("3");
    relay.go_down();
    rig.home.ok(&["exec", &sandbox, "--", "touch", "go"]);
    relay.heal();
    assert_eq!(terminal.sees("6").text().trim(), "1\n2\n3\n4\n5\n6");
}

macro_rules! against {
    ($name:ident, $backend:ty) => {
        mod $name {
            use super::*;

            crate::behaviour_suite!($backend, "needs a container engine; run by make test-interop");
            crate::mount_suite!($backend, "needs a container engine; run by make test-interop");
            super::super::engines::cases!($backend, "needs a container engine; run by make test-interop");

            #[test]
            #[ignore = "needs a container engine; run by make test-interop"]
            fn mounts_volumes_users_and_networks_take_effect() {
                check_isolation(Rig::<$backend>::new());
            }

            #[test]
            #[ignore = "needs a container engine; run by make test-interop"]
            fn a_user_interrupts_a_command_and_logs_in_to_a_site() {
                check_journey(Rig::<$backend>::new());
            }

            #[test]
            #[ignore = "needs a container engine; run by make test-interop"]
            fn a_followed_log_is_taken_up_where_its_link_broke() {
                check_followed_log(Rig::<$backend>::new());
            }

            #[test]
            #[ignore = "needs a container engine; run by make test-interop"]
            fn an_unpublished_port_is_forwarded_through_busybox() {
                check_tunnel(Rig::<$backend>::new(), "127.0.0.1", "private");
                // Docker before 26 turns IPv6 off on its bridge. The host here is the engine's own namespace.
                check_tunnel(Rig::<$backend>::new(), "[::1]", "host");
            }
        }
    };
}

against!(on_docker, Real<false>);
against!(on_podman, Real<true>);

#[test]
#[ignore = "needs a container engine; run by make test-interop"]
fn lfs_files_travel_both_ways_though_the_image_has_no_git_lfs() {
    let mut rig = Rig::<Real<false>>::new();
    rig.home.enter_project();
    crate::work::submodules::lfs_files_travel_both_ways(&rig.home, "work/box", &["--image", IMAGE]);
}
