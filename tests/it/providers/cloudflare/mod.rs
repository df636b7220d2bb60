//! Cloudflare Sandbox, against a double of the bridge Worker.

mod double;
mod double_storage;
pub mod double_terminal;
mod interop;
mod storage;

use std::path::PathBuf;
use std::time::Duration;

use axum::http::Method;
use serde_json::{Value, json};

pub use self::double::Cloudflare;
use crate::behaviour::files::{AWKWARD, random_bytes};
use crate::behaviour::{Backend, Rig, TOKEN};
use crate::support::{Fault, Home, wait_until};

crate::behaviour_suite!(Cloudflare);

fn rig() -> Rig<Cloudflare> {
    Rig::new()
}

impl Rig<Cloudflare> {
    fn id(&self, reference: &str) -> String {
        self.listed(reference)["id"].as_str().unwrap().to_owned()
    }

    fn boots(&self) -> usize {
        self.backend.worker.lock().boots
    }

    fn ledger_file(&self) -> PathBuf {
        self.home.data().join("state/cloudflare.json")
    }

    /// Moves the last use into the past, in place of waiting.
    fn leave_idle(&self, id: &str, minutes: i64) {
        let mut ledger: Value = serde_json::from_slice(&std::fs::read(self.ledger_file()).unwrap()).unwrap();
        let then = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes);
        ledger["bridges"][format!("{}/v1", self.backend.server.url)][id]["used_at"] = json!(then);
        let replacement = self.home.write("ledger", ledger.to_string());
        std::fs::rename(replacement, self.ledger_file()).unwrap();
    }
}

#[test]
fn a_worker_is_found_with_or_without_a_key() {
    let (mut home, bridge) = (Home::new(), Cloudflare::start());
    let list = ["ls", "--account", "cloudflare"];
    home.write_config("");
    home.set("CLOUDFLARE_SANDBOX_API_KEY", TOKEN);
    home.fails(&list, "no account");
    home.set("CLOUDFLARE_SANDBOX_WORKER_URL", &bridge.server.url);
    home.ok(&["create", "cloudflare/found"]);

    home.variables.remove("CLOUDFLARE_SANDBOX_API_KEY");
    home.fails(&list, "asks for a key");
    bridge.worker.lock().is_open = true;
    assert!(home.ok(&list).contains("found"));
    home.set("CLOUDFLARE_SANDBOX_WORKER_URL", format!("{}/elsewhere", bridge.server.url));
    home.fails(&list, "is the URL right?");

    home.variables.remove("CLOUDFLARE_SANDBOX_WORKER_URL");
    home.configure("[accounts.work]\nprovider = \"cloudflare\"");
    home.fails(&["ls"], "`accounts.work.url`: this key is required");
}

#[test]
fn an_idle_sandbox_is_unknown_and_nothing_but_start_boots_it() {
    let rig = rig();
    let sandbox = rig.create("idle", &[]);
    let (id, terminal) = (rig.id(&sandbox), rig.open(&sandbox));
    rig.home.ok(&["expose", &sandbox, "8080"]);
    rig.leave_idle(&id, 11);
    rig.backend.worker.lock().stop(&id);

    terminal.sees("may be asleep").prefixed("x").sees("1 sandbox");
    terminal.quit();
    assert_eq!(rig.listed(&sandbox)["state"], "unknown");
    rig.home.fails(&["exec", &sandbox, "--", "true"], "may be asleep");
    rig.home.fails(&["shell", &sandbox], "may be asleep");
    rig.home.ok(&["endpoints", &sandbox]);
    assert_eq!(rig.boots(), 1);

    rig.home.ok(&["start", &sandbox]);
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "echo", "awake"]), "awake");
    assert_eq!((rig.boots(), rig.home.ok(&["endpoints", &sandbox, "--json"])), (2, "[]".into()));
}

#[test]
fn use_keeps_a_sandbox_listed_as_running() {
    let rig = rig();
    let sandbox = rig.create("busy", &[]);
    let ledger = || std::fs::read_to_string(rig.ledger_file()).unwrap();
    rig.leave_idle(&rig.id(&sandbox), 5);
    let before = ledger();
    rig.home.ok(&["exec", &sandbox, "--", "true"]);
    assert_ne!(ledger(), before);

    rig.home.configure(&format!("[accounts.work]\n{}sleep_after = \"1m\"", rig.backend.account()));
    let (_terminal, before) = (rig.open(&sandbox), ledger());
    wait_until("the open shell counts as use", || ledger() != before);
}

#[test]
fn a_pane_does_not_boot_what_was_stopped_or_deleted() {
    for (verb, words) in [("stop", "stopped"), ("rm", "")] {
        let rig = rig();
        let sandbox = rig.create("doomed", &[]);
        let terminal = rig.open(&sandbox);
        rig.home.ok(&[verb, &sandbox, "--yes"]);
        terminal.wait("the pane to give up", |screen| {
            let text = screen.contents();
            let is_gone = ["no longer", "deleted", "gone"].iter().any(|word| text.contains(word));
            (is_gone || (!words.is_empty() && text.contains(words))).then_some(())
        });
        rig.home.run(&["rm", &sandbox, "--yes"]);
        assert!(rig.boots() == 1 && rig.backend.worker.lock().containers.is_empty());
    }
}

#[test]
fn a_failed_delete_forgets_nothing() {
    let rig = rig();
    let sandbox = rig.create("stubborn", &[]);
    let refusal =
        Fault::Answer(502, Vec::new(), json!({ "error": "pool error", "code": "pool_error" }).to_string());
    rig.backend.server.fail(|request| request.method() == "DELETE", 1, refusal);
    rig.home.fails(&["rm", &sandbox, "--yes"], "pool error");
    assert_eq!(rig.listed(&sandbox)["state"], "running");
}

#[test]
fn a_full_worker_refuses_a_create_but_not_a_delete() {
    let rig = rig();
    let asleep = rig.create("asleep", &[]);
    let id = rig.id(&asleep);
    rig.backend.worker.lock().stop(&id);
    rig.backend.worker.lock().max_instances = Some(1);
    rig.create("only", &[]);
    rig.home.fails(&["create", "work/extra"], "containers are in use");
    rig.home.ok(&["rm", &asleep, "--yes"]);
    assert_eq!(rig.home.list().iter().map(|it| it["name"].clone()).collect::<Vec<_>>(), ["only"]);
}

#[test]
fn a_sandbox_made_elsewhere_is_added_by_its_id() {
    let (rig, other) = (rig(), Home::new());
    let id = rig.id(&rig.create("first", &[]));
    rig.home.ok(&["exec", "work/first", "--", "sh", "-c", "echo shared >note"]);
    other.configure(&format!("[accounts.work]\n{}", rig.backend.account()));
    let option = format!("id={id}");
    other.ok(&["create", "work/second", "--option", &option]);
    assert_eq!(other.ok(&["exec", "work/second", "--", "cat", "note"]), "shared");
    assert_eq!(other.find("work/second").unwrap()["created_at"], Value::Null);
    other.fails(&["create", "work", "--option", &option], "listed already");
    other.fails(&["create", "work/second"], "exists already");
    other.fails(&["create", "work", "--option", "id=my-sandbox"], "small letters");
    assert_eq!(rig.boots(), 1);
}

#[test]
fn processes_that_create_at_once_lose_no_id() {
    let rig = rig();
    std::thread::scope(|scope| {
        for number in 0..8 {
            let home = &rig.home;
            scope.spawn(move || home.ok(&["create", &format!("work/n{number}")]));
        }
    });
    assert_eq!(rig.home.list().iter().filter(|it| it["state"] == "running").count(), 8);
    assert!(!rig.home.logs_and_state().contains(TOKEN));
}

#[test]
fn a_ledger_that_cannot_be_read_is_left_alone() {
    let rig = rig();
    rig.create("first", &[]);
    for (content, words) in [(r#"{"version": 2}"#, "newer sandbar"), (r#"{"version": 1, "bri"#, "damaged")] {
        std::fs::write(rig.ledger_file(), content).unwrap();
        rig.home.fails(&["ls"], words);
        rig.home.fails(&["create", "work"], words);
        assert_eq!((&*std::fs::read_to_string(rig.ledger_file()).unwrap(), rig.boots()), (content, 1));
    }
}

#[test]
fn tunnels_are_remembered_until_they_close() {
    let rig = rig();
    let sandbox = rig.create("site", &[]);
    let (id, url) = (rig.id(&sandbox), rig.home.ok(&["expose", &sandbox, "8080"]));
    let open =
        || rig.backend.worker.lock().containers[&id].tunnels.lock().keys().copied().collect::<Vec<_>>();
    let before = rig.backend.wakeups();
    assert_eq!((rig.home.ok(&["endpoints", &sandbox, "8080"]), rig.backend.wakeups()), (url, before));
    for port in ["80", "3000"] {
        rig.home.fails(&["expose", &sandbox, port], "from 1024 up");
    }
    rig.home.ok(&["expose", &sandbox, "9090"]);
    rig.home.ok(&["unexpose", &sandbox, "8080"]);
    assert_eq!(open(), [9090]);
    rig.home.ok(&["stop", &sandbox, "--yes"]);
    assert_eq!(rig.home.ok(&["endpoints", &sandbox, "--json"]), "[]");
}

#[test]
fn a_shell_leaves_no_launcher_behind() {
    let rig = rig();
    let sandbox = rig.create("tidy", &[]);
    let terminal = rig.open(&sandbox);
    let shell = terminal.ask("echo $$");
    terminal.quit();
    rig.home.stop_server();
    assert_eq!(
        rig.home
            .terminal(&[])
            .sees_prompt()
            .ask("until [ -z \"$(ls $TMPDIR)\" ]; do sleep .1; done; echo $$"),
        shell
    );
}

#[test]
fn a_command_keeps_its_words_and_its_status() {
    let rig = rig();
    let sandbox = rig.create("worker", &[]);
    let (script, word) = (r#"printf %s "$1"; echo e >&2; exit 3"#, "it's $(not) `run`\n日");
    let outcome = rig.home.run(&["exec", &sandbox, "--", "sh", "-c", script, "sh", word]);
    assert_eq!((outcome.status, &*outcome.stdout, &*outcome.stderr), (3, word, "e\n"));
}

#[test]
fn a_command_that_the_server_gives_up_on_shows_the_servers_words() {
    let rig = rig();
    let sandbox = rig.create("worker", &[]);
    let error = "event: error\ndata: {\"error\":\"exec failed: lost\",\"code\":\"exec_transport_error\"}\n\n";
    let fault = Fault::Answer(200, Vec::new(), error.into());
    rig.backend.server.fail(|it| it.method() == "POST", usize::MAX, fault);
    let outcome = rig.home.fails(&["exec", &sandbox, "--", "true"], "exec failed: lost");
    assert!(outcome.status == 125 && !outcome.stderr.contains("the link"), "{outcome:?}");
    rig.home.fails(&["fs", "ls", &sandbox], "exec failed: lost");
}

#[test]
fn a_file_of_several_parts_is_copied_both_ways() {
    let rig = rig();
    let (sandbox, content) = (rig.create("large", &[]), random_bytes((4 << 20) + 4321));
    let remote = format!("{sandbox}:{AWKWARD}?#%41");
    rig.home.write("blob", &content);
    rig.home.ok(&["cp", "blob", &remote]);
    rig.home.ok(&["cp", &remote, "back"]);
    assert!(std::fs::read(rig.home.path().join("back")).unwrap() == content);
    // Commands alone would need hundreds of requests.
    assert!(rig.backend.server.count(Method::POST, "/exec") < 40);
    assert!(!rig.home.ok(&["exec", &sandbox, "--", "ls", "-A"]).contains(".sandbar"));
}

#[test]
fn the_dashboard_says_that_the_list_is_partial_and_touches_nothing() {
    let rig = rig();
    rig.create("watched", &[]);
    let before = rig.backend.wakeups();
    assert!(rig.home.run(&["ls"]).stderr.contains("the bridge has no list"));
    rig.home.terminal(&[]).sees_row(&["watched", "running"]).sees("partial");
    assert_eq!(rig.backend.wakeups(), before);
}

#[test]
fn panes_and_commands_that_find_the_container_dead_boot_one_between_them() {
    let rig = rig();
    let sandbox = rig.create("crashing", &[]);
    let id = rig.id(&sandbox);
    let terminal = rig.open(&sandbox);
    terminal.keys("echo $((6*7))one\r").sees("42one").prefixed("c").sees_no("42one").sees_prompt();
    rig.backend.worker.lock().boot_time = Duration::from_secs(1);
    rig.backend.worker.lock().stop(&id);
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| rig.home.ok(&["exec", &sandbox, "--", "true"]));
        }
    });
    wait_until("both panes are back", || rig.backend.server.count(Method::GET, "/pty") == 4);
    assert_eq!(rig.boots(), 2);
}

#[test]
fn a_command_outlives_a_cut_and_names_a_stop() {
    let rig = rig();
    let sandbox = rig.create("worker", &[]);
    let id = rig.id(&sandbox);
    let home = rig.backend.worker.lock().containers[&id].machine.home();
    let run_through = |name: &str, trouble: &dyn Fn()| {
        let script = r#"touch "$0"; until [ -e go ]; do sleep 0.1; done; rm go; touch went"#;
        std::thread::scope(|scope| {
            let running = scope.spawn(|| rig.home.run(&["exec", &sandbox, "--", "sh", "-c", script, name]));
            wait_until("it has begun", || home.join(name).exists());
            trouble();
            running.join().unwrap()
        })
    };
    let outcome = run_through("cut", &|| rig.backend.server.relay.cut());
    assert!(outcome.stderr.contains("the link was lost"), "{outcome:?}");
    std::fs::write(home.join("go"), "").unwrap();
    wait_until("it has run to its end", || home.join("went").exists());

    let outcome = run_through("stop", &|| _ = rig.home.ok(&["stop", &sandbox, "--yes"]));
    assert!(outcome.stderr.contains("stopped"), "{outcome:?}");
}

#[test]
fn a_named_tunnel_has_the_same_url_every_time() {
    let rig = rig();
    let sandbox = rig.create("site", &[]);
    let expose = ["expose", &sandbox, "8080", "--name", "demo"];
    let url = rig.home.ok(&expose);
    assert!(url.starts_with("https://demo."), "{url}");
    assert_eq!(rig.home.ok(&expose[..3]), url);
    rig.home.fails(&["expose", &sandbox, "8080", "--name", "other"], "another URL");
    rig.home.fails(&["expose", &sandbox, "9090", "--name", "My.Site"], "small letters");
    rig.home.ok(&["stop", &sandbox, "--yes"]);
    rig.home.ok(&["start", &sandbox]);
    assert_eq!(rig.home.ok(&expose), url);
}
