//! Verbs, commands, terminals and ports, where the backends differ.

use serde_json::json;

use super::rig_with;

const BACKENDS: [&str; 10] =
    ["cloudflare", "daytona", "deno", "vercel", "sprites", "modal", "e2b", "hopx", "runloop", "blaxel"];

#[test]
fn a_stop_is_confirmed_unless_the_backend_is_known_to_keep_the_disk() {
    let rig = rig_with(&BACKENDS);
    for backend in BACKENDS {
        let outcome = rig.home.run(&["stop", &format!("work/{backend}")]);
        let (status, words) = match backend {
            "daytona" => (0, "files are kept, processes end"),
            "sprites" => (0, "files and processes are kept"),
            "hopx" => (1, "may be lost"),
            _ => (1, "are lost"),
        };
        assert!(outcome.status == status && outcome.stderr.contains(words), "{backend}: {outcome:?}");
        assert_eq!(rig.backend.record(backend).status == "STOPPED", status == 0);
    }
}

#[test]
fn a_command_and_its_result_arrive_unchanged_on_every_backend() {
    let rig = rig_with(&BACKENDS);
    let awkward = "it's \"$HOME\" `id` $(id) \\n\\c %s !\n  日\t\n";
    let script = r#"printf '%s\377\0' "$1"; printf complaint >&2; exit 3"#;
    for backend in BACKENDS {
        let outcome =
            rig.home.run(&["exec", &format!("work/{backend}"), "--", "sh", "-c", script, "sh", awkward]);
        assert_eq!(outcome.stdout_bytes, [awkward.as_bytes(), b"\xff\0"].concat(), "{backend}: {outcome:?}");
        assert!(outcome.status == 3 && outcome.stderr.ends_with("complaint"), "{backend}: {outcome:?}");
    }
}

#[test]
fn a_command_has_a_limit_and_its_output_has_none() {
    let rig = rig_with(&["cloudflare"]);
    rig.home.fails(&["exec", "work/cloudflare", "--", "echo", &"x".repeat(110_000)], "100 KiB");
    let outcome = rig.home.run(&["exec", "work/cloudflare", "--", "head", "-c", "6000000", "/dev/zero"]);
    assert_eq!((outcome.status, outcome.stdout_bytes.len()), (0, 6_000_000));
}

#[test]
fn a_long_command_holds_up_no_other() {
    let rig = rig_with(&["cloudflare"]);
    let shell = |script| rig.home.run(&["exec", "work/cloudflare", "--", "sh", "-c", script]);
    std::thread::scope(|scope| {
        let long =
            scope.spawn(|| shell("touch begun; until [ -e go ]; do sleep 0.1; done; echo went; exit 4"));
        crate::support::wait_until("it has begun", || shell("[ -e begun ] && touch go").status == 0);
        let outcome = long.join().unwrap();
        assert_eq!((outcome.status, &*outcome.stdout), (4, "went\n"));
    });
}

#[test]
fn the_relays_carry_a_pasted_resize_as_text_and_no_token_in_a_url() {
    let rig = rig_with(&["deno", "modal"]);
    for sandbox in ["work/deno", "work/modal"] {
        let terminal = rig.home.terminal(&["shell", sandbox]);
        terminal.sees_prompt().keys("echo $((6*7))go; head -n 1 | rev\r").sees("42go");
        terminal
            .keys(r#"{"type":"resize","cols":5,"rows":5}"#)
            .sees(r#""rows":5}"#)
            .keys("\r")
            .sees("eziser");
    }
    assert!(!rig.traffic().contains("token="));
}

#[test]
fn a_shell_that_cannot_start_says_so() {
    let rig = rig_with(&["modal", "blaxel"]);
    rig.backend.record("modal").credentials.insert("modalTokenId".into(), "revoked".into());
    rig.home.fails(&["shell", "work/modal"], "Session error");
    rig.home.fails(&["shell", "work/blaxel"], "does not support");
}

#[test]
fn a_shell_on_e2b_reports_the_exit_that_its_relay_hides() {
    let rig = rig_with(&["e2b"]);
    let mut terminal = rig.home.terminal(&["shell", "work/e2b"]);
    terminal.sees_prompt().keys("echo $((6*7))last; exit 7\r");
    assert_eq!(terminal.exit().code(), Some(7));
    terminal.sees("42last");
}

#[test]
fn a_session_that_the_ssh_relay_forgot_is_replaced_and_marked() {
    let rig = rig_with(&["daytona"]);
    rig.open("work/daytona").quit();
    rig.home.ok(&["stop", "work/daytona"]);
    rig.home.ok(&["start", "work/daytona"]);
    assert_eq!(rig.home.terminal(&[]).sees("this is a new one").sees_prompt().ask("echo works"), "works");
}

#[test]
fn ports_and_code_server_are_exposed_and_withdrawn() {
    let rig = rig_with(&["cloudflare", "daytona"]);
    let sandbox = "work/cloudflare";
    for (service, port) in [("8080", 8080), ("code-server", 1024)] {
        let outcome = rig.home.run(&["expose", sandbox, service]);
        assert!(outcome.stdout.starts_with(&format!("https://{port}-")), "{outcome:?}");
        assert!(outcome.stderr.contains("anybody"), "{outcome:?}");
        assert_eq!(rig.home.ok(&["expose", sandbox, service]), outcome.stdout.trim());
        assert_eq!(rig.home.ok(&["endpoints", sandbox, service]), outcome.stdout.trim());
        rig.home.ok(&["unexpose", sandbox, service]);
    }
    rig.home.fails(&["unexpose", sandbox, "code-server"], "not exposed");
    rig.home.fails(&["expose", sandbox, "3000"], "port 3000");
    rig.home.fails(&["expose", sandbox, "8080", "--name", "demo"], "cannot honour --name");
    rig.home.fails(&["expose", sandbox, "80"], "from 1025");
    rig.home.fails(&["expose", "work/daytona", "8080"], "does not support");
    assert_eq!(json!(rig.backend.record("cloudflare").rows("port")), json!([]));
}

#[test]
fn a_port_that_got_no_url_can_be_tried_again() {
    let rig = rig_with(&["cloudflare"]);
    for service in ["8080", "code-server"] {
        rig.backend.world().fails_to_expose = true;
        rig.home.fails(&["expose", "work/cloudflare", service], "no URL");
        rig.home.fails(&["endpoints", "work/cloudflare", service], "no endpoint");
        rig.backend.world().fails_to_expose = false;
        assert!(rig.home.ok(&["expose", "work/cloudflare", service]).starts_with("https://"));
    }
}

#[test]
fn a_second_port_is_refused_by_naming_the_first() {
    let rig = rig_with(&["cloudflare"]);
    let sandbox = "work/cloudflare";
    rig.home.ok(&["expose", sandbox, "8080"]);
    rig.home.fails(&["expose", sandbox, "9090"], "that is 8080");
    rig.home
        .fails(&["settings", sandbox, "set", "service", "web", "serve", "--port", "9090"], "that is 8080");
    rig.home.ok(&["expose", sandbox, "code-server"]);
    assert_eq!(rig.backend.record("cloudflare").rows("port").len(), 2);
    rig.home.ok(&["unexpose", sandbox, "8080"]);
    rig.home.ok(&["expose", sandbox, "9090"]);
}
