//! `sandbar exec`.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use super::files::{AWKWARD, random_bytes};
use super::{Backend, Rig};
use crate::support::{eventually, wait_until};

/// A zombie has ended too, in a sandbox whose first process reaps nothing.
const IS_ALIVE: &str = r#"grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$(cat pid)/status""#;

pub fn a_command_gets_its_words_and_gives_its_status<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("words", &[]);
    if !rig.can(&sandbox, "exec") {
        rig.home.fails(&["exec", &sandbox, "--", "true"], "does not support");
        return;
    }
    let folder = rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", "mkdir ./-in\\ here; cd ./-in*; pwd"]);
    let script = r#"printf '%s|' "$1" "$2" "$WORD" "$PWD"; echo complaint >&2; exit 7"#;
    let variable = format!("WORD={AWKWARD}");
    for cwd in ["-in here", &folder].map(|cwd| format!("--cwd={cwd}")) {
        let command = ["exec", &sandbox, &cwd, "-e", &variable, "--", "sh", "-c", script, "sh", AWKWARD, ""];
        let outcome = rig.home.run(&command);
        assert_eq!(outcome.stdout, format!("{AWKWARD}||{AWKWARD}|{folder}|"), "{outcome:?}");
        assert_eq!((outcome.status, &*outcome.stderr), (7, "complaint\n"));
    }
    let in_home = rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", "mkdir ~/app; cd ~/app; pwd"]);
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--cwd", "~/app", "--", "pwd"]), in_home);
    let astray = rig.home.run(&["exec", &sandbox, "--cwd", "missing", "--", "echo", "ran"]);
    assert_eq!((astray.status, &*astray.stdout), (125, ""));
    assert_ne!(rig.home.run(&["exec", &sandbox, "--", "no-such-program"]).status, 0);
}

pub fn any_bytes_pass_through_a_command<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("bytes", &[]);
    if !rig.can(&sandbox, "exec") {
        return;
    }
    // The answer is past the 1 MiB at which some providers cut output.
    let input = random_bytes(120_001);
    let script = "cat > input; for i in 1 2 3 4 5 6 7 8 9 10; do cat input; done";
    let outcome = rig.home.run_with_input(&["exec", &sandbox, "--", "sh", "-c", script], &input);
    assert_eq!((outcome.status, &*outcome.stderr), (0, ""));
    assert!(outcome.stdout_bytes == input.repeat(10), "{} other bytes came", outcome.stdout_bytes.len());
}

pub fn a_command_that_is_given_up_ends<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("given-up", &[]);
    if !rig.can(&sandbox, "exec") {
        return;
    }
    let is_alive = || rig.home.run(&["exec", &sandbox, "--", "sh", "-c", IS_ALIVE]).status == 0;
    let mut command =
        rig.home.command(&["exec", &sandbox, "--", "sh", "-c", "echo $$ > pid; exec sleep 600"]);
    let mut child = command.stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the command runs", is_alive);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(eventually("sandbar exits", || child.try_wait().unwrap().ok_or(())).code(), Some(130));
    wait_until("the command has ended", || !is_alive());

    let late = rig.home.fails(&["exec", &sandbox, "--timeout", "1s", "--", "sleep", "600"], "timed out");
    assert_eq!(late.status, 124);
}

pub fn a_background_command_outlives_sandbar<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("background", &[]);
    if !rig.can(&sandbox, "exec") {
        return;
    }
    let script = "until [ -e go ]; do sleep 0.1; done; echo went $$";
    let started = rig.home.ok(&["exec", &sandbox, "--background", "--", "sh", "-c", script]);
    let (pid, log) = started.split_once(' ').unwrap();
    wait_until("it has written its log", || {
        rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", "touch go; cat \"$0\"", log])
            == format!("went {pid}")
    });
}
