//! Tabs and sandboxes come back, whatever ended them.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::{home_with, one_pane};
use crate::behaviour::{Backend, Rig};
use crate::providers::pocketenv::Pocketenv;
use crate::support::{Home, wait_until};

fn kill_daemon(home: &Home) {
    let status = home.ok(&["daemon", "status"]);
    let pid = status.split_once("pid ").map(|(_, rest)| rest.split(',').next().unwrap().parse().unwrap());
    if let Some(pid) = pid {
        kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
    }
}

#[test]
fn after_a_kill_splits_names_and_a_full_screen_program_return() {
    let (home, mut terminal) = one_pane();
    terminal.keys("seq 100000; nano draft\r").sees("GNU nano").keys("unsaved words").sees("unsaved words");
    let shell = terminal.prefixed("|").sees("┬").ask("echo $$");
    terminal.prefixed(",").keys("editing\r");
    wait_until("the name is saved", || home.has_saved("editing"));
    let server = home.server_pid();
    terminal.signal(Signal::KILL);
    terminal.exit();
    kill_process(server, Signal::KILL).unwrap();

    let terminal = home.terminal(&[]);
    assert_eq!(
        terminal.sees("1 editing").sees("unsaved words").sees(&format!("<{shell}>")).ask("echo $$"),
        shell
    );
    // An arrow means something to nano only in the mode that it set before the kill.
    terminal
        .prefixed("o")
        .keys("\x1b[D!")
        .sees("unsaved word!s")
        .keys("\x18n")
        .sees_no("unsaved word")
        .sees("100000");
}

#[test]
fn restoring_wakes_nothing() {
    let rig = Rig::<Pocketenv>::new();
    let sandbox = rig.create("sleeper", &[]);
    rig.open(&sandbox).quit();
    rig.home.stop_server();
    rig.home.ok(&["stop", &sandbox, "--yes"]);
    let before = rig.backend.wakeups();
    let terminal = rig.home.terminal(&[]);
    terminal.sees("the sandbox is stopped").sees("enter start it");
    assert_eq!(rig.backend.wakeups(), before);
    terminal.keys("\r").sees("this is a new one").sees_prompt();
}

#[test]
fn damaged_and_newer_state_is_reported_and_left_alone() {
    for (content, words) in
        [("{\"version\": 1, \"tabs\": [", "is damaged"), ("{\"version\": 99}", "newer sandbar")]
    {
        let home = home_with(&["sound", "unsound"]);
        let id = home.find("local/unsound").unwrap()["id"].as_str().unwrap().to_owned();
        let files = [
            home.data().join("state/workspace.json"),
            home.data().join("state/sessions.json"),
            home.data().join(format!("sandboxes/{id}/sandbox.json")),
        ];
        std::fs::create_dir_all(home.data().join("state")).unwrap();
        for file in &files {
            std::fs::write(file, content).unwrap();
        }
        assert!(home.fails(&["ls"], words).stdout.contains("sound"));
        let terminal = home.terminal(&[]);
        terminal.sees("workspace.json").sees_row(&["sound", "running"]).keys("\r").sees_prompt();
        terminal.quit();
        home.stop_server();
        home.terminal(&[]).sees("1 sound");
        for file in &files {
            assert_eq!(std::fs::read_to_string(file).unwrap(), content);
        }
    }
}

#[test]
fn kills_at_random_moments_lose_no_files_and_damage_no_state() {
    let (home, mut random) = (home_with(&["keeper"]), fastrand::Rng::with_seed(7));
    home.ok(&["exec", "keeper", "--", "sh", "-c", "echo precious >file"]);
    for round in 0..24 {
        let mut terminal = home.terminal(&["open", "keeper"]);
        terminal
            .sees("keeper")
            .prefixed("c")
            .prefixed(",")
            .keys(format!("round{round}\r"))
            .prefixed("|")
            .prefixed("x");
        let name = format!("local/extra{}", round / 2);
        let verb: &[_] = if round % 2 == 0 { &["create", &name] } else { &["rm", &name, "--yes"] };
        let mut change = home
            .command(verb)
            .stdout(std::process::Stdio::null())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        // This chooses the moment, and waits for nothing.
        std::thread::sleep(Duration::from_millis(random.u64(..150)));
        if random.bool() {
            kill_daemon(&home);
        }
        terminal.signal(Signal::KILL);
        terminal.exit();
        change.wait().unwrap();

        assert!(!terminal.written().contains("untouched"), "{}", terminal.text());
        wait_until("it starts again", || home.run(&["start", "keeper"]).status == 0);
        assert_eq!(home.ok(&["exec", "keeper", "--", "cat", "file"]), "precious");
        home.list();
    }
}

#[test]
fn a_pane_follows_its_sandbox_from_stopped_to_deleted() {
    let (home, terminal) = one_pane();
    home.ok(&["stop", "box"]);
    terminal.sees("the sandbox is stopped");
    home.ok(&["rm", "box", "--yes"]);
    terminal.sees("the sandbox no longer exists");
}
