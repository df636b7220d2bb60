//! Work that outlives its sandbox unasked.

use std::os::unix::process::CommandExt;

use super::{copy_with_own_programs, one_copy, project, wrap_git};
use crate::behaviour::{Backend, Rig};
use crate::providers::{daytona, e2b, sprites};
use crate::support::wait_until;

#[test]
fn a_stop_or_a_pause_fetches_first_and_a_pull_then_wakes_nothing() {
    let home = one_copy();
    for (verb, back, state) in [("stop", "start", "stopped"), ("pause", "resume", "paused")] {
        home.inside("box", &format!("echo {verb} > work"));
        home.ok(&[verb, "box"]);
        let pulled = home.run(&["pull", "box"]);
        assert!(
            pulled.stderr.contains(&format!("local/box is {state}, so this is its work as of")),
            "{pulled:?}"
        );
        assert_eq!(home.on_host("git show sandbar/box:work"), verb);
        assert_eq!(home.find("local/box").unwrap()["state"], state);
        home.ok(&[back, "box"]);
    }
}

#[test]
fn the_server_stays_up_for_a_deadline_and_fetches_in_its_last_seconds() {
    let home = project();
    home.ok(&["create", "local/box", "--from", ".", "--ttl", "12s"]);
    home.server_says("to be rescued before its deadline: the work in local/box");
    home.fails(&["server", "stop"], "would not be rescued before its deadline");
    home.ok(&["server", "restart"]);
    home.ok(&[
        "exec",
        "box",
        "--background",
        "--",
        "sh",
        "-c",
        "while sleep 0.2; do date +%s > .t; mv .t time; done",
    ]);
    let deadline: jiff::Timestamp =
        home.find("local/box").unwrap()["expires_at"].as_str().unwrap().parse().unwrap();
    home.server_says("not running");
    assert_eq!(home.find("local/box").unwrap()["state"], "stopped");
    assert!(home.rescued("time").unwrap().parse::<i64>().unwrap() >= deadline.as_second() - 6);

    home.ok(&["start", "box"]);
    home.server_says("to be rescued");
    home.ok(&["rm", "box", "--yes"]);
    home.server_says("not running");
}

#[test]
fn work_is_pulled_after_its_sandbox_has_expired_in_the_cloud() {
    let mut rig = Rig::<e2b::E2b>::new();
    rig.home.enter_project();
    rig.create("box", &["--from", ".", "--ttl", "15s", "--option", "on-timeout=delete"]);
    let home = &rig.home;
    home.inside("box", "echo late > work");
    wait_until("it is gone", || home.find("work/box").is_none());
    assert!(home.run(&["pull", "box"]).stderr.contains("work/box is gone"));
    assert_eq!(home.on_host("git show sandbar/box:work"), "late");
}

#[test]
fn an_idle_link_is_dropped_with_a_last_fetch_and_nothing_follows() {
    let mut rig = Rig::<sprites::Double>::new();
    rig.home.enter_project();
    rig.home.configure(&format!("[agents]\ndetach_after = '4s'\n[accounts.work]\n{}", rig.backend.account()));
    rig.create("box", &["--from", "."]);
    rig.home.ok(&["spawn", "box", "--", "sleep", "600"]);
    rig.home.inside("box", "echo quiet > work");
    wait_until("its work is here", || rig.home.rescued("work").is_some());
    rig.home.server_says("0 connected");
    let wakeups = rig.backend.wakeups();
    let terminal = rig.home.terminal(&[]);
    terminal.sees_row(&["box", "+1 −0 ↓"]);
    rig.home.ok(&["work"]);
    terminal.quit();
    rig.home.server_says("not running");
    assert_eq!(rig.backend.wakeups(), wakeups);
}

#[test]
fn a_deadline_is_never_put_off_by_a_rescue() {
    let mut rig = Rig::<daytona::v2::Double>::new();
    rig.home.enter_project();
    rig.create("box", &["--from", ".", "--ttl", "1m"]);
    let wakeups = rig.backend.wakeups();
    let terminal = rig.home.terminal(&[]);
    terminal.sees_row(&["box", "+0 −0"]).sees("55s");
    assert_eq!(rig.backend.wakeups(), wakeups);
}

#[test]
fn a_delete_says_what_is_kept_and_a_new_sandbox_of_that_name_inherits_nothing() {
    let home = one_copy();
    home.inside("box", "echo first > work");
    let mut terminal = home.terminal(&["rm", "box"]);
    terminal.sees("never pulled: +1 −0 in 1 file").sees("refs/sandbar/box-").sees("Go ahead?").keys("y\r");
    assert!(terminal.exit().success());
    assert!(home.ok(&["work"]).contains("gone, kept 29d"));
    let old = home.json(&["work", "--json"])[0]["id"].as_str().unwrap().to_owned();

    home.ok(&["create", "local/box", "--from", "."]);
    assert_eq!(home.ok(&["diff", "box"]), "");
    home.ok(&["pull", &old]);
    assert_eq!(home.on_host("git show sandbar/box:work"), "first");
    assert_eq!(home.run(&["rm", "box", "--yes"]).stderr, "deleted local/box\n");
    assert_eq!(home.json(&["work", "--json"]).as_array().unwrap().len(), 1);

    home.on_host(r#"sed -i 's/"gone_at": "[0-9]*/"gone_at": "2001/' "$SANDBAR_HOME"/state/work/*.json"#);
    assert_eq!(home.ok(&["work", "--json"]), "[]");
    assert_eq!(
        home.on_host(r#"git for-each-ref --format='%(refname)'; ls "$SANDBAR_HOME/state/work""#),
        "refs/heads/main\nrefs/heads/sandbar/box"
    );
}

#[test]
fn a_failed_rescue_is_told_before_a_delete_and_yes_still_deletes() {
    let home = copy_with_own_programs();
    home.inside("box", "echo early > work");
    home.ok(&["diff", "box"]);
    wrap_git(&home, "echo 'git is broken' >&2; exit 128");
    home.fails(&["pull", "box"], "--rescued uses its work as of");
    home.ok(&["pull", "box", "--rescued"]);
    let mut terminal = home.terminal(&["rm", "box"]);
    terminal.sees("cannot be rescued").sees("Go ahead?").keys("n\r");
    assert!(!terminal.exit().success());

    let terminal = home.terminal(&[]);
    terminal.sees_row(&["box", "✗"]).keys("dy").sees("Delete 1 sandbox?").sees("cannot be rescued, and");
    assert!(home.find("local/box").is_some());
    let deleted = home.run(&["rm", "box", "--yes"]);
    assert!(deleted.status == 0 && deleted.stderr.contains("git is broken"), "{deleted:?}");
    assert_eq!(home.rescued("work").as_deref(), Some("early"));
}

#[test]
fn a_sandbox_that_hangs_cannot_put_off_its_deletion() {
    let home = copy_with_own_programs();
    wrap_git(&home, "sleep 600");
    let deleted = home.run(&["rm", "box", "--yes", "--wait", "3s"]);
    assert!(deleted.status == 0 && deleted.stderr.contains("it took more than 3s"), "{deleted:?}");
}

#[test]
fn work_that_the_sandbox_throws_away_stays_in_the_log_of_its_ref() {
    let home = one_copy();
    home.inside("box", "echo precious > work");
    let git_ref = home.json(&["diff", "box", "--json"])["git_ref"].as_str().unwrap().to_owned();
    home.inside("box", "rm work");
    home.ok(&["diff", "box"]);
    home.inside("box", "rm -rf .git");
    assert!(home.run(&["diff", "box"]).stderr.contains("no longer has its copy"));
    home.ok(&["rm", "box", "--yes"]);
    assert_eq!(home.on_host(&format!("git gc -q --prune=now; git show '{git_ref}@{{1}}:work'")), "precious");
}

#[test]
#[allow(unsafe_code)]
fn a_full_disk_fails_a_pull_and_leaves_nothing_half_made() {
    let home = one_copy();
    home.inside("box", "head -c 3000000 /dev/urandom > blob");
    let objects = "find .git/objects .git/refs | sort";
    let before = home.on_host(objects);
    let mut pull = home.command(&["pull", "box"]);
    let limit = || {
        let size = rustix::process::Rlimit { current: Some(1 << 20), maximum: None };
        // SAFETY: ignoring a signal runs none of our code.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        Ok(rustix::process::setrlimit(rustix::process::Resource::Fsize, size)?)
    };
    // SAFETY: both calls are safe between fork and exec.
    let output = unsafe { pull.pre_exec(limit) }.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("File too large"), "{output:?}");
    assert_eq!(home.on_host(objects), before);
    home.ok(&["pull", "box"]);
}
