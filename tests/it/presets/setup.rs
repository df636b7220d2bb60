//! A set-up shows, keeps and admits what it did.

use axum::http::Method;
use rustix::process::Signal;

use super::{CREATE, home_with_preset};
use crate::behaviour::{Backend, Rig};
use crate::providers::pocketenv::Pocketenv;
use crate::providers::sprites;
use crate::support::{Fault, Home, wait_until};

/// Goes on once the sandbox has a file named `go`.
const WAITING: &str = "setup = 'echo $$ >pid; echo step $((0 + 1)); until [ -e go ]; do sleep 0.05; done; echo step two'\n\
    launch = 'echo launched-$((6 * 7))'";
const UNFINISHED: &str = "the set-up did not finish; `sandbar setup local/box` runs it again";

fn let_it_go_on(home: &Home) {
    home.ok(&["exec", "box", "--", "touch", "go"]);
}

#[test]
fn a_failure_ends_with_the_last_lines_and_the_log_has_them_all() {
    let script = r"seq 5000; printf '\033[31mit broke\033[m\n' >&2; echo; exit 3";
    let home = home_with_preset(&format!("setup = '''{script}'''"));
    let failed = home.fails(&CREATE, "local/box exists, but its set-up failed: status 3");
    assert_eq!((failed.status, failed.stdout.as_str()), (1, ""));
    assert!(failed.stderr.ends_with("  4999\n  5000\n  it broke\n"), "{}", failed.stderr);
    assert_eq!(failed.stderr.lines().count(), 13);

    home.ok(&["stop", "box"]);
    let log = home.ok(&["logs", "box"]);
    let numbers: String = (1..=5000).map(|number| format!("{number}\n")).collect();
    assert!(log.contains(&format!("the set-up of mine began\n{numbers}it broke\n")), "{log}");
    assert!(log.contains("the set-up failed: status 3") && log.ends_with("stopped"), "{log}");

    home.ok(&["rm", "box", "--yes"]);
    assert_eq!(home.data().join("state").read_dir().unwrap().count(), 0);
}

#[test]
fn a_failed_set_up_runs_again_as_the_config_now_has_it_and_then_no_more() {
    let home = home_with_preset("setup = 'echo first try; false'");
    home.fails(&CREATE, "`sandbar setup local/box` runs it again");
    assert!(home.run(&["shell", "box"]).stderr.contains(UNFINISHED));
    home.fails(&["--read-only", "setup", "box"], "--read-only");

    home.configure("[presets.mine]\nsetup = 'echo ran >>runs'\nlaunch = 'echo launched-$((6 * 7))'");
    home.ok(&["setup", "box"]);
    let again = home.run(&["setup", "box"]);
    assert!(again.status == 0 && again.stderr.contains("no unfinished set-up"), "{again:?}");
    assert_eq!(home.run(&["shell", "box"]).stderr, "");
    home.ok(&["setup", "box", "--preset", "mine"]);
    assert_eq!(home.ok(&["exec", "box", "--", "cat", "runs"]), "ran\nran");
    assert!(home.ok(&["logs", "box"]).contains("first try"));
    home.terminal(&["open", "box"]).sees("launched-42");
}

#[test]
fn or_resume_finishes_an_unfinished_set_up_and_repeats_no_finished_one() {
    let home = home_with_preset("setup = 'echo ran >>runs; test -e go'");
    let create = [&CREATE[..], &["--or-resume"]].concat();
    home.fails(&create, "its set-up failed");
    let_it_go_on(&home);
    home.ok(&["stop", "box"]);
    for _ in 0..2 {
        assert_eq!(home.ok(&create), "local/box");
        assert_eq!(home.ok(&["exec", "box", "--", "cat", "runs"]), "ran\nran");
    }
}

#[test]
fn ctrl_c_ends_the_set_up_and_says_so() {
    let home = home_with_preset(WAITING);
    let mut creating = home.terminal(&CREATE);
    creating.sees("setting up mine: step 1").keys("\x03").sees("its set-up was interrupted");
    assert_eq!(creating.exit().code(), Some(1));
    assert_ne!(home.run(&["exec", "box", "--", "sh", "-c", "kill -0 $(cat pid)"]).status, 0);
    let terminal = home.terminal(&["open", "box"]);
    terminal.sees(UNFINISHED).sees_prompt();
    assert!(!terminal.text().contains("launched"));
}

#[test]
fn a_set_up_whose_client_is_killed_stays_unfinished() {
    let home = home_with_preset(WAITING);
    let mut creating = home.terminal(&CREATE);
    creating.sees("step 1").signal(Signal::KILL);
    creating.exit();
    assert!(home.run(&["shell", "box"]).stderr.contains(UNFINISHED));
    let_it_go_on(&home);
    home.ok(&["setup", "box"]);
    assert!(home.ok(&["logs", "box"]).contains("step two"));
}

#[test]
fn one_that_is_under_way_is_followed_and_waited_for_but_not_run_twice() {
    let home = home_with_preset(WAITING);
    let mut creating = home.terminal(&CREATE);
    creating.sees("step 1");
    assert!(home.run(&["shell", "box"]).stderr.contains("local/box is still being set up"));
    let following = home.terminal(&["logs", "box", "--follow"]);
    let mut second = home.terminal(&["setup", "box"]);
    following.sees("step 1");
    second.sees("waiting for the set-up that is under way");
    let_it_go_on(&home);
    following.sees("step two").sees("the set-up finished");
    assert!(creating.exit().success() && second.exit().success());
    assert_eq!(home.ok(&["logs", "box"]).matches("step 1").count(), 1);
}

#[test]
fn the_form_shows_progress_and_what_ctrl_c_left() {
    let home = home_with_preset(WAITING);
    let terminal = home.terminal(&[]);
    terminal.sees("No sandboxes yet").keys("n\x1b[C").sees("mine").keys("box\r");
    terminal
        .sees("setting up mine: step 1")
        .keys("\x03")
        .sees("local/box exists, but its set-up was interrupted");
    assert!(home.run(&["shell", "box"]).stderr.contains(UNFINISHED));
}

#[test]
fn the_form_ends_a_failure_with_its_last_line() {
    let home = home_with_preset("setup = 'seq 50; echo broke-$((6 * 7)); false'");
    let terminal = home.terminal(&[]);
    terminal.sees("No sandboxes yet").keys("n\x1b[C").sees("mine").keys("box\r");
    terminal.sees("its set-up failed").sees("broke-42");
}

#[test]
fn a_provider_without_a_log_of_its_own_has_that_of_the_set_up() {
    let rig = Rig::<Pocketenv>::new();
    let preset = "[presets.mine]\nsetup = 'echo all done'";
    rig.home.configure(&format!("{preset}\n[accounts.work]\n{}", rig.backend.account()));
    let sandbox = rig.create("box", &["--preset", "mine"]);
    assert!(rig.home.ok(&["logs", &sandbox]).contains("\nall done\n"));
}

#[test]
fn ctrl_c_before_the_provider_has_answered_leaves_the_set_up_to_be_run() {
    let rig = Rig::<sprites::Double>::new();
    let preset = "[presets.mine]\nsetup = 'touch ready'";
    rig.home.configure(&format!("{preset}\n[accounts.work]\n{}", rig.backend.account()));
    rig.backend.server.fail(|request| request.method() == Method::POST, 1, Fault::Hang);
    let mut creating = rig.home.terminal(&["create", "work/box", "--preset", "mine"]);
    wait_until("it is asked for", || rig.home.has_saved("mine"));
    creating.keys("\x03").sees("set-up has not run");
    creating.exit();
    rig.backend.seed(&["box".into()]);
    rig.home.ok(&["setup", "work/box"]);
    rig.home.ok(&["exec", "work/box", "--", "test", "-e", "ready"]);
}

#[test]
fn wait_limits_the_set_up_too() {
    let home = home_with_preset(WAITING);
    let outcome =
        home.fails(&[&CREATE[..], &["--wait", "10s"]].concat(), "`sandbar setup local/box` runs it again");
    assert_eq!((outcome.status, outcome.stdout.as_str()), (124, ""), "{outcome:?}");
}

#[test]
fn a_stopped_sandbox_is_not_set_up() {
    let home = home_with_preset("setup = 'false'");
    home.fails(&CREATE, "runs it again");
    home.ok(&["stop", "box"]);
    let outcome = home.fails(&["setup", "box"], "cannot set up local/box: it is stopped");
    assert!(!outcome.stderr.contains("again"), "{outcome:?}");
}
