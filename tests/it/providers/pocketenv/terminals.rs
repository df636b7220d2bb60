//! What the real terminal servers do wrong, and what a user sees of it.

use std::time::Duration;

use axum::extract::Request;
use axum::extract::ws::Message;
use axum::http::Method;
use serde_json::{Value, json};

use super::double::{Incident, close};
use super::settings::SANDBOX;
use super::{Rig, rig_with};
use crate::behaviour::links::history;
use crate::support::{Fault, wait_until};

impl Rig {
    fn typed(&self) -> String {
        String::from_utf8_lossy(&self.backend.record("cloudflare").typed.lock()).into_owned()
    }

    fn server_sends(&self, json: Value) {
        self.backend.record("cloudflare").cause(Incident::Send(Message::text(json.to_string())));
    }
}

fn is_terminal(request: &Request) -> bool {
    request.uri().path().ends_with("/ws/terminal")
}

#[test]
fn ctrl_c_interrupts_in_a_pane_and_in_the_shell_command() {
    for command in ["open", "shell"] {
        let rig = rig_with(&["cloudflare"]);
        let terminal = rig.home.terminal(&[command, SANDBOX]);
        terminal.sees_prompt().keys("sh -c 'echo $((6*7))nap; exec sleep 600'\r").sees("42nap").keys("\x03");
        assert_eq!(terminal.sees_prompt().ask("echo $?"), "130");
        assert!(!terminal.text().contains("setsid"), "{}", terminal.text());
    }
}

#[test]
fn the_remedy_comes_before_piped_input() {
    let rig = rig_with(&["cloudflare"]);
    let outcome = rig.home.run_with_input(&["shell", SANDBOX], b": </dev/tty && echo $((6*7))tty\n");
    assert!(outcome.stdout.contains("42tty"), "{outcome:?}");
}

#[test]
fn a_line_editor_gets_the_answers_to_its_own_queries_before_any_keys() {
    let rig = rig_with(&["cloudflare"]);
    let home = rig.backend.record("cloudflare").machine().home();
    // The first shell is held up by a file, and the second by its answer.
    let editor = r#"PS1='$ '; printf '\033[6n'
        if [ -e asked ]; then read -rsd R; else echo loading; until [ -e asked ]; do sleep .1; done; fi"#;
    std::fs::write(home.join(".bashrc"), editor).unwrap();
    let terminal = rig.home.terminal(&["open", SANDBOX]);
    terminal.sees("loading").keys("echo $((6*7))early\r").prefixed("?").sees("Keys").escape();
    std::fs::write(home.join("asked"), "").unwrap();
    terminal.sees("42early");
    let typed = rig.typed();
    assert!(typed.ends_with("bash\r\x1b[1;1Recho $((6*7))early\r"), "{typed:?}");
}

#[test]
fn nothing_is_typed_into_a_shell_that_is_reattached_or_has_job_control() {
    let rig = rig_with(&["cloudflare"]);
    let terminal = rig.open(SANDBOX);
    let shell = terminal.ask("echo $$");
    terminal.quit();
    rig.home.stop_server();
    assert_eq!(rig.home.terminal(&[]).sees_prompt().ask("echo $$"), shell);
    assert_eq!(rig.typed().matches("exec setsid").count(), 1);

    let rig = rig_with(&["cloudflare"]);
    rig.backend.record("cloudflare").has_job_control = true;
    let keys = "echo no job control in this shell $((6*7))\r";
    rig.open(SANDBOX).keys(keys).sees("shell 42").keys("x").sees("$ x");
    assert_eq!(rig.typed(), format!("{keys}x"));
}

#[test]
fn keys_wait_through_failed_attempts_for_the_first_shell() {
    let rig = rig_with(&["cloudflare"]);
    let server = &rig.backend.server;
    server.fail(is_terminal, usize::MAX, Fault::Answer(500, Vec::new(), "still booting".into()));
    let terminal = rig.home.terminal(&["open", SANDBOX]);
    terminal.sees("still booting").keys("echo $((6*7))early\r").prefixed("?").sees("Keys").escape();
    server.fail_all(Fault::Answer(403, Vec::new(), "not now".into()));
    terminal.sees("not now").sees("try again");
    server.recover();
    terminal.keys("\r").sees("42early");
}

#[test]
fn a_sandbox_is_renewed_while_a_shell_is_attached_and_no_longer() {
    let rig = rig_with(&["cloudflare"]);
    rig.add_to_account("sleep_after = '2s'");
    let server = &rig.backend.server;
    let renewals = || server.count(Method::POST, "sandbox.exec");
    let shell = rig.home.terminal(&["shell", SANDBOX]);
    wait_until("the shell command renews it", || renewals() >= 2);
    drop(shell);

    let terminal = rig.open(SANDBOX);
    server.fail(|it| it.method() == Method::POST, usize::MAX, Fault::Answer(500, Vec::new(), String::new()));
    terminal.sees("cannot keep it awake");
    server.recover();
    terminal.keys("exit\r").sees("the shell exited");
    let before = renewals();
    // Another sandbox's renewals serve as the clock.
    let other = rig.backend.world().add("other", "cloudflare").id.clone();
    let _clock = rig.home.terminal(&["shell", "work/other"]);
    let ticks = || server.count(Method::POST, &format!("sandbox.exec?id={other}"));
    wait_until("several are due", || ticks() >= 4);
    // One may have been on its way.
    assert!(renewals() <= before + ticks() + 1);
}

#[test]
fn a_socket_that_the_server_has_forgotten_is_replaced() {
    let rig = rig_with(&["cloudflare"]);
    let terminal = rig.open(SANDBOX);
    let shell = terminal.ask("echo $$");
    terminal
        .keys("echo $((6*7))waits; until [ -e go ]; do sleep .1; done; echo $((6*7))missed\r")
        .sees("42waits");
    rig.backend.record("cloudflare").cause(Incident::Forget);
    std::fs::write(rig.backend.record("cloudflare").machine().home().join("go"), "").unwrap();
    assert_eq!(terminal.sees("42missed").sees_no("reconnecting").ask("echo $$"), shell);
    assert_eq!(rig.backend.server.count(Method::GET, "/ws/terminal"), 2);
}

#[test]
fn a_replacement_shell_keeps_the_old_output_and_gets_job_control() {
    let rig = rig_with(&["cloudflare"]);
    let terminal = rig.open(SANDBOX);
    terminal.keys("echo $((6*7))last\r").sees("42last");
    rig.backend.record("cloudflare").lose_machine();
    terminal.sees_no("42last").sees_prompt();
    assert_eq!(terminal.ask(": </dev/tty && echo controls"), "controls");
    let kept = history(&terminal);
    assert!(kept.contains("42last") && kept.contains("this is a new one"), "{kept}");
}

#[test]
fn an_error_a_close_and_a_signal_are_each_named() {
    let rig = rig_with(&["cloudflare"]);
    let terminal = rig.open(SANDBOX);
    rig.server_sends(json!({ "type": "error", "message": "disk\u{1b}[2J is full" }));
    assert_eq!(terminal.sees("the server said: disk[2J is full").ask("echo lives"), "lives");
    rig.server_sends(json!({ "type": "exit", "code": 0, "signal": "SIGKILL" }));
    terminal.sees("killed by SIGKILL").keys("\r").sees_no("killed by").sees_prompt();
    assert!(!terminal.written().contains("Invalid dimensions"));
    drop(terminal);

    let mut shell = rig.home.terminal(&["shell", SANDBOX]);
    shell.ask("echo ready");
    rig.server_sends(json!({ "type": "exit", "code": 0, "signal": "SIGTERM" }));
    shell.sees("killed by SIGTERM");
    assert_eq!(shell.exit().code(), Some(143));

    let shell = rig.home.terminal(&["shell", SANDBOX]);
    shell.ask("echo ready");
    rig.server_sends(json!({ "type": "error", "message": "no memory" }));
    shell.sees("the server said: no memory");
    rig.backend.record("cloudflare").cause(Incident::Send(close(4003, "evicted")));
    shell.sees("code 4003: evicted");
}

#[test]
fn a_shell_on_e2b_warns_of_its_end_and_is_then_marked_as_ended() {
    let rig = rig_with(&["e2b"]);
    rig.add_to_account("e2b_shell_lifetime = '3s'");
    rig.backend.record("e2b").shell_lifetime = Some(Duration::from_secs(3));
    let terminal = rig.home.terminal(&["open", "work/e2b"]);
    terminal.sees("kills this shell after 3s").sees("the shell has ended");
    // The relay would attach the old id to the dead shell, which prints nothing.
    terminal.keys("\r").sees_no("the shell has ended").sees("the shell has ended");
    assert_eq!(rig.backend.server.count(Method::GET, "/pty/"), 2);
    let mut shell = rig.home.terminal(&["shell", "work/e2b"]);
    shell.sees("the shell has ended");
    assert!(!shell.exit().success());
}

#[test]
fn a_paste_on_e2b_keeps_its_order() {
    let rig = rig_with(&["e2b"]);
    rig.add_to_account("e2b_shell_lifetime = '1h'");
    let lines: String = (1..=20_000).map(|number| format!("{number}\n")).collect();
    let terminal = rig.open("work/e2b");
    terminal.keys("stty -echo; echo $((6*7))go; head -n 20000 >pasted; stty echo; echo $((6*7))got\r");
    terminal.sees("42go").paste(&lines).sees("42got").sees_prompt();
    assert_eq!(terminal.ask("seq 20000 | cmp - pasted && echo same"), "same");
}
