//! E2B, against a double.

mod double;
mod interop;
mod interruptions;
mod pauses;

use axum::http::Method;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub use self::double::E2b;
use crate::behaviour::files::random_bytes;
use crate::behaviour::ports::{Forwarded, free_port, start_site};
use crate::behaviour::{Backend, Rig, TOKEN};
use crate::support::{Fault, Home, wait_until};

crate::behaviour_suite!(E2b);

fn rig() -> Rig<E2b> {
    Rig::new()
}

fn minutes_left(listed: &Value) -> i64 {
    let deadline: Timestamp = listed["expires_at"].as_str().unwrap().parse().unwrap();
    (deadline.duration_since(Timestamp::now()).as_secs() + 150) / 300 * 5
}

#[test]
fn the_vendors_logins_are_found() {
    let (mut home, e2b) = (Home::new(), E2b::start());
    e2b.add("theirs", json!({}));
    home.write_config("");
    home.set("E2B_API_URL", &e2b.server.url);
    let listed = |home: &Home| home.ok(&["ls", "--account", "e2b"]);
    for key in ["teamApiKey", "projectApiKey"] {
        home.write(".e2b/config.json", json!({ key: TOKEN }).to_string());
        assert!(listed(&home).contains("theirs"));
    }
    home.set("E2B_API_KEY", "e2b_revoked");
    home.fails(&["ls", "--account", "e2b"], "token rejected (from E2B_API_KEY)");
    home.set("E2B_DOMAIN", "https://e2b.example/");
    home.fails(&["ls", "--account", "e2b"], "E2B_DOMAIN: expected a domain");
}

#[test]
fn every_create_flag_reaches_the_server() {
    let rig = rig();
    let flags = "--image team/agent --cpu 4 --memory 2GiB --ttl 45m --env GREETING=hello --label team=docs \
        --volume cache:/cache --allow-host *.example.com --option on-timeout=delete --option ports=private";
    let sandbox = rig.create("full", &flags.split_whitespace().collect::<Vec<_>>());
    let expected = json!({
        "templateID": "team/agent", "cpuCount": 4, "memoryMB": 2048, "timeout": 2700, "autoPause": false,
        "secure": true, "envVars": { "GREETING": "hello" },
        "metadata": { "name": "full", "team": "docs", "sandbar-ttl": "2700" },
        "volumeMounts": [{ "name": "cache", "path": "/cache" }],
        "network": { "allowOut": ["*.example.com"], "denyOut": ["0.0.0.0/0"], "allowPublicTraffic": false },
    });
    assert_eq!(rig.backend.sandbox("full").spec, expected);
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "printenv", "GREETING"]), "hello");

    rig.create("offline", &["--network", "none"]);
    let spec = rig.backend.sandbox("offline").spec.clone();
    assert_eq!([&spec["allow_internet_access"], &spec["autoPause"], &spec["secure"]], [false, true, true]);
}

#[test]
fn a_refused_create_says_why() {
    let rig = rig();
    rig.create("first", &[]);
    rig.home.fails(&["create", "work/first"], "exists already");
    rig.home.fails(&["create", "work", "--image", "nonesuch"], "template 'nonesuch' not found");
    rig.home.fails(&["create", "work", "--cpu", "1.5"], "whole CPUs");
    rig.home.fails(&["create", "work", "--ttl", "2h"], "greater than 1 hours");
    rig.home.fails(&["create", "work/a", "--label", "name=b"], "give one of them");
    rig.backend.cloud.lock().quota = Some(1);
    rig.home.fails(&["create", "work"], "maximum number of concurrent");
    rig.backend.server.fail(|request| request.method() == "POST", 1, Fault::json(504, json!({})));
    rig.home.fails(&["create", "work"], "may have been created");
    assert_eq!(rig.home.list().len(), 1);
}

#[test]
fn a_self_hosted_server_and_an_old_agent_work() {
    let rig = rig();
    rig.backend.cloud.lock().is_self_hosted = true;
    let sandbox = rig.create("old", &[]);
    rig.backend.sandbox("old").envd_version = "v0.2.4";
    rig.home.ok(&["pause", &sandbox]);
    rig.home.ok(&["resume", &sandbox]);
    assert!(!rig.listed(&sandbox)["can"].as_array().unwrap().contains(&json!("stdin")));
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", "cat; echo done"]), "done");

    // With no stdin, a copy goes through the route for files.
    let content = random_bytes(300_000);
    rig.home.write("blob", &content);
    rig.home.ok(&["cp", "blob", &format!("{sandbox}:copy")]);
    assert!(rig.home.run(&["exec", &sandbox, "--", "cat", "copy"]).stdout_bytes == content);
    let uploads: Vec<_> =
        rig.backend.server.exchanges().into_iter().filter(|it| it.uri.path() == "/files").collect();
    assert!(!uploads.is_empty() && uploads.iter().all(|upload| upload.status == 200), "{uploads:?}");

    rig.home.ok(&["cp", &format!("{sandbox}:copy"), "back"]);
    assert!(std::fs::read(rig.home.path().join("back")).unwrap() == content);
    // A download that is refused would give way to a command.
    let downloads = rig.backend.server.exchanges().into_iter();
    let downloads = downloads.filter(|it| it.method == Method::GET && it.uri.path() == "/files");
    assert_eq!(downloads.map(|it| it.status.as_u16()).collect::<Vec<_>>(), [200]);
}

#[test]
fn a_deadline_says_what_follows_it() {
    let rig = rig();
    rig.create("ours", &[]);
    for name in ["doomed", "kept", "retained", "odd"] {
        rig.backend.add(name, json!({}));
    }
    rig.backend.sandbox("kept").pause();
    rig.backend.sandbox("retained").pause();
    rig.backend.sandbox("retained").expires_at = Some(Timestamp::now() + SignedDuration::from_hours(100));
    rig.backend.sandbox("odd").state = "hibernating".into();
    let table = rig.home.ok(&["ls"]);
    let row = |name| table.lines().find(|row| row.contains(name)).unwrap();
    assert!(row("ours").contains("then pause") && row("doomed").contains("then delete"), "{table}");
    assert!(row("retained").contains("4d, then delete") && row("odd").contains("hibernating"), "{table}");
    assert_eq!(rig.listed("work/kept")["expires_at"], Value::Null);

    rig.backend.server.fail(
        |request| request.uri().path().starts_with("/sandboxes/"),
        2,
        Fault::json(500, json!({})),
    );
    let outcome = rig.home.fails(&["ls"], "is unknown: HTTP 500");
    assert!(outcome.stdout.contains("doomed") && !outcome.stdout.contains("then pause"), "{outcome:?}");
}

#[test]
fn an_extension_that_the_plan_cuts_short_is_reported() {
    let rig = rig();
    let sandbox = rig.create("capped", &["--ttl", "50m"]);
    rig.home.fails(&["extend", &sandbox, "2h"], "the plan limits one run");
    assert_eq!(minutes_left(&rig.listed(&sandbox)), 60);
    rig.home.fails(&["extend", &sandbox, "5s"], "the plan limits one run");
    rig.home.ok(&["pause", &sandbox]);
    rig.home.fails(&["extend", &sandbox, "5m"], "no deadline");
    rig.home.ok(&["resume", &sandbox]);
    assert_eq!(minutes_left(&rig.listed(&sandbox)), 50);
}

#[test]
fn only_the_servers_own_not_found_means_gone() {
    let rig = rig();
    let sandbox = rig.create("there", &[]);
    let unknown_route =
        json!({ "code": 404, "message": "validation error: no matching operation was found" });
    rig.backend.server.fail(|request| request.method() == "DELETE", 1, Fault::json(404, unknown_route));
    rig.home.fails(&["rm", &sandbox, "--yes"], "HTTP 404");
    rig.backend.server.fail_all(Fault::Answer(200, vec![("x-next-token", "again".into())], "[]".into()));
    rig.home.fails(&["ls"], "does not end");
}

#[test]
fn a_pane_never_wakes_a_sandbox_that_resumes_on_traffic() {
    let rig = rig();
    rig.backend.add("dozy", json!({ "autoPause": true, "autoResume": { "enabled": true } }));
    let before = rig.listed("work/dozy")["expires_at"].clone();
    let terminal = rig.open("work/dozy");
    assert_eq!((terminal.ask("echo up"), &rig.listed("work/dozy")["expires_at"]), ("up".into(), &before));
    rig.backend.sandbox("dozy").pause();
    terminal.sees("paused").prefixed("x").sees("1 sandbox");
    terminal.quit();
    rig.home.ok(&["endpoints", "work/dozy"]);
    assert_eq!(rig.backend.wakeups(), Some(0));
    let exchanges = rig.backend.server.exchanges();
    assert!(exchanges.iter().all(|exchange| !exchange.headers.contains_key("connect-timeout-ms")));
    assert!(!rig.home.logs_and_state().contains("envd-secret"));
}

#[test]
fn exit_ends_a_pane_whose_job_still_holds_the_terminal() {
    let rig = rig();
    let sandbox = rig.create("serving", &[]);
    let terminal = rig.open(&sandbox);
    let job = terminal.keys("sleep 600 &\r").ask("echo $!");
    terminal.keys("exit 3\r").sees("the shell exited with 3");
    terminal.keys("\r").sees_no("the shell exited").sees_prompt();
    assert_eq!(terminal.ask(&format!("cat /proc/{job}/comm")), "sleep");

    let outcome = rig.home.run_with_input(&["shell", &sandbox], b"sleep 600 &\nexit 4\n");
    assert_eq!(outcome.status, 4, "{outcome:?}");
}

#[test]
fn closing_a_pane_hangs_up_its_jobs() {
    let rig = rig();
    let terminal = rig.open(&rig.create("closing", &[]));
    let job = terminal.keys("sleep 600 &\r").ask("echo $!");
    let kept = terminal.keys("nohup sleep 600 &>/dev/null &\r").ask("echo $!");
    let machine = rig.backend.sandbox("closing").machine();
    let is_alive = |pid: &str| machine.processes().iter().any(|it| it.as_raw_nonzero().to_string() == pid);
    wait_until("nohup has run", || terminal.ask(&format!("cat /proc/{kept}/comm")) == "sleep");
    terminal.prefixed("x");
    wait_until("the job has ended", || !is_alive(&job));
    assert!(is_alive(&kept));
}

#[test]
fn shells_and_commands_have_the_sandboxs_path_and_the_profiles() {
    let rig = rig();
    let sandbox = rig.create("tooled", &["--env", "PATH=/from/template:/usr/bin:/bin"]);
    let profile = rig.backend.sandbox("tooled").machine().home().join(".bash_profile");
    std::fs::write(profile, "echo welcome; cd /; PATH=/from/profile:/usr/bin:/bin").unwrap();
    let in_command = rig.home.ok(&["exec", &sandbox, "--", "printenv", "PATH"]);
    for path in [in_command, rig.open(&sandbox).ask("echo $PATH")] {
        assert!(path.starts_with("/from/template:") && path.contains(":/from/profile:"), "{path}");
    }
    assert_eq!(rig.home.ok(&["exec", &sandbox, "-e", "PATH=/bin", "--", "printenv", "PATH"]), "/bin");
}

#[test]
fn a_shell_that_exits_while_nobody_is_attached_is_shown_as_exited() {
    let rig = rig();
    let terminal = rig.open(&rig.create("left", &[]));
    let home = rig.backend.sandbox("left").machine().home();
    terminal.keys("sleep 600 & echo $((6*7))set; until [ -e go ]; do sleep 0.1; done; touch gone; exit 5\r");
    terminal.sees("42set");
    rig.backend.server.relay.go_down();
    terminal.sees("reconnecting");
    std::fs::write(home.join("go"), "").unwrap();
    wait_until("the shell exits", || home.join("gone").exists());
    rig.backend.server.relay.heal();
    terminal.sees("the shell exited with 5");
}

#[test]
fn resting_on_a_row_writes_nothing_to_its_log() {
    let rig = rig();
    rig.create("quiet", &[]);
    let server = &rig.backend.server;
    let terminal = rig.home.terminal(&[]);
    terminal.sees_row(&["endpoints", "i lists them"]).sees_row(&["memory", "128 MiB"]);
    wait_until("it is measured again", || server.count(Method::GET, "/sandboxes/metrics") > 1);
    assert_eq!(server.count(Method::POST, "Process/Start"), 0);
    terminal.keys("i").sees_row(&["endpoints", "none"]).sees("listening");
}

#[test]
fn only_a_network_that_is_closed_is_said_to_be() {
    let rig = rig();
    let allowed = json!({ "allowOut": ["192.0.2.1"] });
    for (name, more, said) in [
        ("a", json!({ "allow_internet_access": false }), Some("none")),
        ("b", json!({ "network": { "denyOut": ["0.0.0.0/0"] } }), Some("none")),
        ("c", json!({ "allow_internet_access": false, "network": allowed }), Some("only 192.0.2.1")),
        ("d", json!({ "network": allowed }), None),
    ] {
        rig.backend.cloud.lock().sandboxes.clear();
        rig.backend.add(name, more);
        let terminal = crate::support::Terminal::start(&rig.home, &[], 160, 50);
        terminal.sees_row(&["envd", "0.6.13"]);
        match said {
            Some(said) => _ = terminal.sees_row(&["internet", said]),
            None => assert!(!terminal.text().contains("192.0.2.1"), "{}", terminal.text()),
        }
    }
}

#[test]
fn commands_pass_bytes_and_report_how_they_ended() {
    let rig = rig();
    let sandbox = rig.create("worker", &[]);
    let input = random_bytes(700_000);
    let copied =
        rig.home.run_with_input(&["exec", &sandbox, "--", "sh", "-c", "cat; echo e >&2; exit 3"], &input);
    assert!(copied.stdout_bytes == input && copied.stderr == "e\n" && copied.status == 3);
    let ignored = rig.home.run_with_input(&["exec", &sandbox, "--", "head", "-c", "1"], &input);
    assert_eq!((ignored.status, &ignored.stdout_bytes[..]), (0, &input[..1]));
    for signal in [libc::SIGTERM, libc::SIGILL, libc::SIGUSR2, libc::SIGALRM, 40] {
        let script = format!("ulimit -c 0; kill -{signal} $$");
        assert_eq!(rig.home.run(&["exec", &sandbox, "--", "sh", "-c", &script]).status, 128 + signal);
    }
    assert_eq!(rig.home.run(&["exec", &sandbox, "--", "nonesuch"]).status, 127);
}

#[test]
fn a_port_has_a_host_of_its_own() {
    let rig = rig();
    let sandbox = rig.create("site", &[]);
    let id = rig.backend.sandbox("site").id.clone();
    let port = free_port();
    if !start_site(&rig.home, &sandbox, "127.0.0.1", port) {
        return;
    }
    let listed: Value = serde_json::from_str(&rig.home.ok(&["endpoints", &sandbox, "--json"])).unwrap();
    assert!(
        listed.as_array().unwrap().len() == 1 && listed[0]["port"] == port && listed[0]["public"] == true
    );

    // Asking for one URL sends nothing to it.
    rig.home.configure(&format!("[accounts.work]\n{}domain = \"own.invalid\"", rig.backend.account()));
    assert_eq!(rig.home.ok(&["endpoints", &sandbox, "80"]), format!("https://80-{id}.own.invalid/"));
    rig.backend.cloud.lock().domain = Some("eu.invalid".into());
    assert_eq!(rig.home.ok(&["endpoints", &sandbox, "80"]), format!("https://80-{id}.eu.invalid/"));
    rig.backend.cloud.lock().domain = Some("eu.invalid@other.invalid".into());
    rig.home.fails(&["endpoints", &sandbox, "80"], "no host name");
}

#[test]
fn a_private_ports_token_costs_no_extension() {
    let rig = rig();
    let sandbox = rig.create("private", &["--option", "ports=private", "--ttl", "4m"]);
    let before = (rig.backend.wakeups(), rig.listed(&sandbox)["expires_at"].clone());
    let endpoint: Value =
        serde_json::from_str(&rig.home.ok(&["endpoints", &sandbox, "80", "--json"])).unwrap();
    let token = format!("traffic-secret-{}", rig.backend.sandbox("private").id);
    assert!(endpoint["public"] == false && endpoint["headers"]["e2b-traffic-access-token"] == token);
    assert_eq!((rig.backend.wakeups(), rig.listed(&sandbox)["expires_at"].clone()), before);
}

#[test]
fn a_snapshot_replaces_nothing_and_seeds_a_new_sandbox() {
    let rig = rig();
    let sandbox = rig.create("source", &[]);
    rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", "echo saved >note"]);
    let id = rig.home.ok(&["snapshot", "take", &sandbox, "--name", "first"]);
    for taken in ["first", "agent"] {
        rig.home.fails(&["snapshot", "take", &sandbox, "--name", taken], "exists already");
    }
    rig.home.fails(&["snapshot", "take", &sandbox, "--name", "Capital"], "small letters");
    let copy = rig.create("copy", &["--snapshot", &id]);
    assert_eq!(rig.home.ok(&["exec", &copy, "--", "cat", "note"]), "saved");
    assert!(rig.home.run(&["snapshot", "rm", &sandbox, "team/agent", "--yes"]).status != 0);
    assert_eq!(rig.backend.server.count(Method::DELETE, "/templates"), 0);
    rig.home.ok(&["snapshot", "rm", &sandbox, "first", "--yes"]);
    assert_eq!(rig.home.ok(&["snapshot", "ls", &sandbox, "--json"]), "[]");
}

#[test]
fn metrics_and_logs_come_from_the_control_api() {
    let rig = rig();
    let sandbox = rig.create("watched", &[]);
    let metrics: Value = serde_json::from_str(&rig.home.ok(&["metrics", &sandbox, "--json"])).unwrap();
    assert!(metrics["cpu_percent"] == 34.0 && metrics["memory_bytes"] == 128 << 20, "{metrics}");

    rig.backend.sandbox("watched").log("second \x1b]52;c;aGk=\x07");
    let logs = rig.home.ok(&["logs", &sandbox]);
    assert!(
        logs.lines().next().unwrap().ends_with("info Sandbox created") && !logs.contains('\x1b'),
        "{logs}"
    );
    let following = rig.home.terminal(&["logs", "--follow", &sandbox]);
    following.sees("second");
    let server = &rig.backend.server;
    server.fail(|request| request.uri().path().ends_with("/logs"), 2, Fault::json(500, json!({})));
    rig.backend.sandbox("watched").log("third");
    assert_eq!(following.sees("third").text().matches("second").count(), 1);
    assert!(rig.backend.server.exchanges().iter().all(|it| !it.headers.contains_key("e2b-sandbox-id")));
}

#[test]
fn forward_reaches_a_private_port() {
    let rig = rig();
    let sandbox = rig.create("private", &["--option", "ports=private"]);
    let port = free_port();
    if start_site(&rig.home, &sandbox, "127.0.0.1", port) {
        let forwarding = rig.home.terminal(&["forward", &sandbox, &format!("0:{port}")]);
        assert!(Forwarded::shown_by(&forwarding).get("/page").contains("the site got /page"));
    }
}

#[test]
fn the_form_offers_the_templates_that_are_ready() {
    let rig = rig();
    rig.create("selected", &[]);
    let terminal = rig.home.terminal(&[]);
    terminal.sees_row(&["selected", "running"]).keys("n").sees("image").keys("\t");
    terminal.sees("team/agent").sees("interpreter-v1");
    assert!(!terminal.text().contains("broken"));
}
