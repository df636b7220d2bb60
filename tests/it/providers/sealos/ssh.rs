//! What travels by SSH.

use std::process::Stdio;

use super::double::Double;
use super::gateway;
use crate::behaviour::Rig;
use crate::support::wait_until;

pub fn check_streams(rig: &Rig<Double>) {
    let sandbox = rig.create("streams", &[]);
    let input = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(5 << 20));
    let script = "cat; head -c 3000000 /dev/zero | tr '\\0' e >&2; exit 3";
    let outcome = rig.home.run_with_input(&["exec", &sandbox, "--", "sh", "-c", script], &input);
    assert_eq!(outcome.status, 3);
    assert!(outcome.stdout_bytes == input && outcome.stderr == "e".repeat(3_000_000));
    assert_eq!(rig.home.fails(&["exec", &sandbox, "--", "nonesuch"], "not found").status, 127);
    assert_eq!(rig.home.run(&["exec", &sandbox, "--", "sh", "-c", "kill -TERM $$"]).status, 143);
}

pub fn check_interruption(rig: &Rig<Double>) {
    let sandbox = rig.create("interrupted", &[]);
    let pod = rig.backend.devbox("interrupted", |devbox| devbox.pod().unwrap());
    let mut command =
        rig.home.command(&["exec", &sandbox, "--", "sh", "-c", "sleep 600 & touch began; wait"]);
    let mut sandbar = command.stdin(Stdio::null()).spawn().unwrap();
    wait_until("the command runs", || pod.home().join("began").exists());
    sandbar.kill().unwrap();
    sandbar.wait().unwrap();
    wait_until("the command and its child end", || pod.processes().is_empty());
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
fn a_command_ends_with_its_link() {
    check_interruption(&Rig::new());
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
