//! The real lifecycle server on a private Docker engine, and the double under the vendor's SDK and schemas.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use parking_lot::Mutex;
use tokio::net::{UnixListener, UnixStream};
use tokio_util::task::AbortOnDropHandle;

use super::double::execd::{self, Daemon};
use super::{OnDocker, OnKubernetes, json_of, use_snapshots};
use crate::behaviour::ports::free_port;
use crate::behaviour::{Backend, Rig, TOKEN};
use crate::providers::docker::interop::PrivateEngine;
use crate::providers::docker::{IMAGE, journey};
use crate::support::{Relay, Schema, Server, eventually, interop_folder, runtime};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/opensandbox");

/// The vendor ships execd only as an image, so each real container passes that port on to the double's.
struct Real {
    relay: Relay,
    daemons: Arc<Mutex<HashMap<String, Arc<Daemon>>>>,
    _serving: AbortOnDropHandle<()>,
    engine: PrivateEngine,
}

impl Backend for Real {
    fn start() -> Self {
        let installed = interop_folder("opensandbox").display().to_string();
        let engine = PrivateEngine::start("docker", &[&format!("{SCRIPTS}/server"), &installed, TOKEN]);
        let (socket, daemons) =
            (engine.folder.path().join("server.sock"), Arc::<Mutex<HashMap<_, Arc<Daemon>>>>::default());
        let known = daemons.clone();
        // The proxy names the container's address as the host.
        let choose = from_fn(move |mut request: Request, next: Next| {
            let host = request.headers()["host"].to_str().unwrap().to_owned();
            request.extensions_mut().insert(known.lock().entry(host).or_default().clone());
            next.run(request)
        });
        let _inside = runtime().enter();
        let listener = UnixListener::bind(engine.folder.path().join("execd.sock")).unwrap();
        let serving =
            tokio::spawn(async { axum::serve(listener, execd::routes().layer(choose)).await.unwrap() });
        let relay = Relay::through(move || UnixStream::connect(socket.clone()));
        Self { relay, daemons, _serving: AbortOnDropHandle::new(serving), engine }
    }

    /// Its direct endpoints are in the engine's network, where this user is not.
    fn account(&self) -> String {
        let address = self.relay.address;
        format!(
            "provider = 'opensandbox'\nurl = 'http://{address}'\ntoken = '{TOKEN}'\nuse_server_proxy = true\n"
        )
    }

    fn server(&self) -> Option<&Server> {
        None
    }

    fn relays(&self) -> Vec<&Relay> {
        vec![&self.relay]
    }

    fn create_flags(&self) -> Vec<String> {
        vec![format!("--image={IMAGE}")]
    }

    fn runs_commands_inside(&self) -> bool {
        false
    }

    /// The server refuses the names that the suite seeds.
    fn seed(&self, _names: &[String]) -> bool {
        false
    }

    fn wakeups(&self) -> Option<usize> {
        None
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        for (_, daemon) in self.daemons.lock().drain() {
            daemon.machine.signal(rustix::process::Signal::KILL);
        }
    }
}

crate::behaviour_suite!(Real, "needs opensandbox-server and Docker; run by make test-interop");

#[test]
#[ignore = "needs opensandbox-server and Docker; run by make test-interop"]
fn the_real_server_takes_every_field_and_makes_snapshots() {
    let rig = Rig::<Real>::new();
    let entrypoint = "sh -c 'echo $WORD; grep -c /cache /proc/mounts; exec sleep 600'";
    let flags = [
        "--cpu",
        "0.5",
        "--memory",
        "64m",
        "--volume",
        "cache:/cache",
        "--label",
        "team=x",
        "-e",
        "WORD=hello",
    ];
    let sandbox = rig.create("fitted", &[&flags[..], &["--entrypoint", entrypoint]].concat());
    eventually("it has spoken", || {
        let log = rig.home.ok(&["logs", &sandbox]);
        if log.contains(" hello\n") && log.ends_with(" 1") { Ok(()) } else { Err(log) }
    });
    assert_eq!(rig.listed(&sandbox)["labels"]["team"], "x");
    assert!(rig.home.run(&["pause", &sandbox]).stderr.contains("files and processes are kept"));
    rig.home.fails(&["create", "work/fitted", "--image", IMAGE], "already");
    let refusal = rig
        .home
        .fails(&["create", "work", "--image", "tpl-x", "--ttl", "5m", "-e", "KEY=hunter2"], "templateId");
    assert!(!refusal.stderr.contains("hunter2"));
    use_snapshots(&rig);

    rig.home.configure(&format!("[accounts.work]\n{}", rig.backend.account().replace("true", "false")));
    for (service, path) in [("3000", "/proxy/3000/"), ("8080", "/"), ("code-server", "/proxy/8080/")] {
        let url: url::Url = rig.home.ok(&["endpoints", "work/parent", service]).parse().unwrap();
        assert_eq!((url.host_str(), url.path()), (Some("127.0.0.1"), path));
    }
    rig.home.configure(&format!("[accounts.work]\n{}", rig.backend.account().replace(TOKEN, "wrong")));
    rig.home.fails(&["ls"], "rejected");
}

#[test]
#[ignore = "needs opensandbox-server and Docker; run by make test-interop"]
fn the_real_server_mounts_each_kind_of_volume() {
    let rig = Rig::<Real>::new();
    let shared = rig.backend.engine.folder.path().join("shared");
    std::fs::create_dir(&shared).unwrap();
    std::fs::write(shared.join("note"), "from the host\n").unwrap();
    let says = |name: &str, flags: &[&str], script: &str| {
        let entrypoint = format!("sh -c '{script}; echo done; exec sleep 600'");
        let sandbox = rig.create(name, &[flags, &["--entrypoint", &entrypoint]].concat());
        eventually("it has spoken", || {
            Some(rig.home.ok(&["logs", &sandbox])).filter(|log| log.contains(" done")).ok_or(())
        })
    };
    says("writer", &["--volume", "cache:/cache"], "mkdir /cache/npm; echo from a part >/cache/npm/note");
    let host = format!("{}:/host:ro", shared.display());
    let flags =
        ["--volume", &host, "--volume", "cache/npm:/npm", "--extension", "access.renew.extend.seconds=600"];
    let log = says("reader", &flags, "cat /host/note /npm/note; touch /host/new 2>&1");
    assert!(["from the host", "from a part", "Read-only"].iter().all(|text| log.contains(text)), "{log}");

    let refuses =
        |flag, value, words| rig.home.fails(&["create", "work", "--image", IMAGE, flag, value], words);
    refuses("--volume", "/srv:/srv", "allowed");
    refuses("--extension", "access.renew.extend.seconds=soon", "access.renew.extend.seconds");
    // The engine's storage has no quotas.
    refuses("--disk", "1g", "quota");
}

#[test]
#[ignore = "needs opensandbox-server and Docker; run by make test-interop"]
fn a_user_beside_the_server_interrupts_a_command_and_logs_in_to_a_site() {
    let mut rig = Rig::<Real>::new();
    let [enter, network] = rig.backend.engine.enter();
    let script = format!("#!/bin/sh\nexec {enter} {network} {} \"$@\"\n", rig.home.binary.display());
    rig.home.binary = rig.home.write("sandbar", script);
    std::fs::set_permissions(&rig.home.binary, std::fs::Permissions::from_mode(0o755)).unwrap();
    let account = format!(
        "[accounts.work]\nprovider = 'opensandbox'\nurl = 'http://127.0.0.1:8080'\ntoken = '{TOKEN}'\n"
    );
    let curl = || {
        let mut command = Command::new(&enter);
        command.args([&network, "curl"]);
        command
    };
    rig.home.configure(&account);
    let sandbox = rig.create("first", &[]);
    let page = journey::log_in_through_forward(&rig.home, &sandbox, free_port(), curl);
    assert_eq!(page, "hello user=ada; theme=dark (200 at /cgi-bin/home)");
    journey::interrupt_a_command(&rig.home, "first");

    rig.home.configure(&format!("{account}use_server_proxy = true"));
    let page = journey::log_in_through_forward(&rig.home, &sandbox, free_port(), curl);
    // The proxy drops a browser's cookies, though it may keep and resend those that it saw being set.
    assert!(page.ends_with("(200 at /cgi-bin/home)") && !page.contains("theme"), "{page}");
}

#[test]
#[ignore = "needs the opensandbox SDK; run by make test-interop"]
fn the_vendors_sdk_accepts_the_double() {
    let double = OnDocker::start();
    let mut python = Command::new(interop_folder("opensandbox").join("bin/python"));
    python.arg(format!("{SCRIPTS}/sdk.py")).env_clear().env("OPENSANDBOX_DISABLE_METRICS", "1");
    python
        .env("OPEN_SANDBOX_DOMAIN", double.server.relay.address.to_string())
        .env("OPEN_SANDBOX_API_KEY", TOKEN);
    let output = python.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(double.server.count(axum::http::Method::DELETE, "/v1/sandboxes/") > 0);
}

#[test]
#[ignore = "needs the vendor's schemas; run by make test-interop"]
fn the_doubles_traffic_fits_the_vendors_schemas() {
    let schemas = ["opensandbox/server-1.1.1-openapi.json", "opensandbox/execd-api.yaml"].map(Schema::load);
    let [server, execd] = schemas;
    let rig = Rig::<OnKubernetes>::new();
    let flags = "--ttl 1h --cpu 2 --volume cache/a:/cache --volume /b:/b:ro --extension c=d --allow-host example.org -e A=b --label c=d --option gpu=1";
    let sandbox = rig.create("checked", &flags.split(' ').collect::<Vec<_>>());
    rig.home.ok(&["create", "work", "--image", "tpl-built", "--ttl", "5m"]);
    rig.home.ok(&["create", "work", "--option", "pool=warm"]);
    rig.home.write("file", crate::behaviour::files::random_bytes(3 << 20));
    rig.home.ok(&["cp", "file", &format!("{sandbox}:")]);
    rig.home.ok(&["cp", &format!("{sandbox}:file"), "back"]);
    json_of(&rig, &["metrics", &sandbox, "--json"]);
    for command in
        [&["extend", &sandbox, "5m"][..], &["logs", &sandbox], &["pause", &sandbox], &["resume", &sandbox]]
    {
        rig.home.ok(command);
    }
    use_snapshots(&rig);
    let (direct, api): (Vec<_>, _) =
        rig.backend.server.exchanges().into_iter().partition(|it| it.uri.path().starts_with("/gateway"));
    server.check(&api);
    execd.under("/gateway/{sandbox}/44772").check(&direct);
}
