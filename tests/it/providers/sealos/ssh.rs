//! What travels by SSH.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use super::double::Double;
use super::gateway;
use crate::behaviour::Rig;
use crate::providers::running::{Running, check_signals};
use crate::support::{Fault, wait_until};

pub fn check_streams(rig: &Rig<Double>) {
    let sandbox = rig.create("streams", &[]);
    let input: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(5 << 20).collect();
    let script = "cat; head -c 3000000 /dev/zero | tr '\\0' e >&2; exit 3";
    let outcome = rig.home.run_with_input(&["exec", &sandbox, "--", "sh", "-c", script], &input);
    assert_eq!(outcome.status, 3);
    assert!(outcome.stdout_bytes == input && outcome.stderr == "e".repeat(3_000_000));
    assert_eq!(rig.home.fails(&["exec", &sandbox, "--", "nonesuch"], "not found").status, 127);
    check_signals(&rig.home, &sandbox);
}

pub fn check_lost_link(rig: &Rig<Double>) {
    let sandbox = rig.create("cut", &[]);
    let pod = rig.backend.devbox("cut", |devbox| devbox.pod().unwrap());
    let script =
        "echo began; until [ -e go ]; do sleep 0.05; done; seq 99999 && seq 99999 >&2 && touch finished";
    let mut running = Running::start(&rig.home, &sandbox, script);
    running.kill();
    std::fs::write(pod.home().join("go"), "").unwrap();
    wait_until("the command runs to its end", || pod.home().join("finished").exists());

    let mut command =
        rig.home.command(&["exec", &sandbox, "--", "sh", "-c", "head -n 1 >began; sleep 600 & wait"]);
    let mut sandbar = command.stdin(Stdio::piped()).spawn().unwrap();
    let mut stdin = sandbar.stdin.take().unwrap();
    stdin.write_all(b"a part\n").unwrap();
    wait_until("it has read", || std::fs::read(pod.home().join("began")).is_ok_and(|it| !it.is_empty()));
    sandbar.kill().unwrap();
    sandbar.wait().unwrap();
    wait_until("one whose input was cut short ends", || pod.processes().is_empty());
}

pub fn check_pinning(rig: &Rig<Double>) {
    let sandbox = rig.create("pinned", &[]);
    let (run, file) = (["exec", &sandbox, "--", "true"], rig.home.data().join("state/ssh-host-keys.json"));
    rig.home.ok(&run);
    let pinned = std::fs::read_to_string(&file).unwrap();
    let fingerprint = rig.backend.cluster.lock().host_key.fingerprint(Default::default()).to_string();
    assert!(pinned.contains(&fingerprint) && pinned.contains("\"version\": 1"), "{pinned}");

    rig.backend.cluster.lock().host_key = gateway::new_key();
    let logins = rig.backend.cluster.lock().logins;
    assert!(rig.home.fails(&run, "has changed").stderr.contains("ssh-host-keys.json"));
    assert_eq!(rig.home.fails(&["shell", &sandbox], "has changed").status, 125);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), pinned);
    for (content, words) in [("{\"vers", "damaged"), ("{\"version\": 2}", "newer sandbar")] {
        std::fs::write(&file, content).unwrap();
        rig.home.fails(&run, words);
        assert_eq!(std::fs::read_to_string(&file).unwrap(), content);
    }
    assert_eq!(rig.backend.cluster.lock().logins, logins);

    std::fs::remove_file(&file).unwrap();
    rig.home.ok(&run);
    assert!(!["PRIVATE KEY", "LS0tLS1CRUdJTi"].iter().any(|part| rig.home.logs_and_state().contains(part)));
}

#[test]
fn a_command_keeps_its_streams_though_the_gateway_drops_stderr() {
    check_streams(&Rig::new());
}

#[test]
fn a_lost_link_ends_only_a_command_whose_input_it_cuts_short() {
    check_lost_link(&Rig::new());
}

#[test]
fn a_command_outlasts_half_a_minute_of_silence() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("patient", &[]);
    // The command is its own clock, and the file says when the silence has lasted long enough.
    let running = Running::start(&rig.home, &sandbox, "echo began; sleep 33; touch late; echo ended");
    let pod = rig.backend.devbox("patient", |devbox| devbox.pod().unwrap());
    rig.backend.ssh.stall();
    wait_until("half a minute has passed", || pod.home().join("late").exists());
    rig.backend.ssh.heal();
    running.succeeds_with("ended\n");
}

#[test]
fn a_stop_under_a_command_is_named() {
    let rig = Rig::<Double>::new();
    let running = Running::start(&rig.home, &rig.create("doomed", &[]), "echo began; sleep 600");
    rig.backend.ssh.stall();
    rig.backend.devbox("doomed", |devbox| devbox.pause());
    rig.backend.ssh.cut();
    running.fails_with("the sandbox is stop");
}

#[test]
fn no_command_lacks_the_pods_variables_in_silence() {
    let rig = Rig::<Double>::new();
    let large = format!("LARGE={}", "x".repeat(70_000));
    let sandbox = rig.create("late", &["--env", "KEY=set", "--env", &large]);
    let run = ["exec", &sandbox, "--", "sh", "-c", "touch ran; echo $KEY"];
    let broken = json!({ "code": 200, "data": { "exitCode": 127, "stderr": "env: not found" } });
    rig.backend.server.fail(|it| it.uri().path().ends_with("/exec"), 1, Fault::json(200, broken));
    rig.home.fails(&run, "cannot read the pod's variables: `env -0` ended with 127: env: not found");
    assert!(!rig.backend.devbox("late", |devbox| devbox.pod().unwrap().home().join("ran").exists()));

    rig.backend.devbox("late", |devbox| devbox.early_execs = 4);
    let outcome = rig.home.run(&run);
    assert!(outcome.stdout == "set\n" && outcome.stderr.contains("not set: LARGE"), "{outcome:?}");
}

#[test]
fn the_first_host_key_is_the_only_one_trusted() {
    check_pinning(&Rig::new());
}

#[test]
fn an_sshd_that_is_not_listening_yet_is_waited_for() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("early", &[]);
    rig.backend.cluster.lock().early_logins = 2;
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", "echo once >>runs; cat runs"]), "once");
    assert_eq!(rig.backend.cluster.lock().logins, 3);
}

#[test]
fn shells_and_commands_get_the_pods_variables_and_folder() {
    let (rig, folder) = (Rig::<Double>::new(), tempfile::tempdir().unwrap());
    let workdir = folder.path().join("it's $HOME").display().to_string();
    let sandbox = rig.create("furnished", &["--env", "GREETING=it's $(id)", "--workdir", &workdir]);
    let home = rig.backend.devbox("furnished", |devbox| devbox.pod().unwrap().home());
    let script = r#"echo "$GREETING|$PWD|$HOME|$DEVBOX_JWT_SECRET""#;
    let expected = format!("it's $(id)|{workdir}|{}|", home.display());
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", script]), expected);
    assert_eq!(rig.open(&sandbox).ask(r#"echo "$GREETING|${PWD##*/}""#), "it's $(id)|it's $HOME");
}
