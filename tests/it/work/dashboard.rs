//! The whole loop, by keyboard.

use super::one_copy;
use super::tasks::{AGENT, project_with_agent};
use crate::behaviour::{Backend, Rig};
use crate::providers::e2b;
use crate::support::wait_until;

#[test]
fn a_task_is_started_reviewed_pulled_deleted_and_found_again() {
    let home = project_with_agent();
    let terminal = home.terminal(&[]);
    terminal.sees("give an agent a task").keys("n").sees("New task in project");
    terminal.keys("\r").sees("the prompt is empty").keys("Fix it ").paste("in\ntwo lines").keys("\r");
    terminal.sees_row(&["▸", "fix-two-lines", "done", "+2 −0 ↓"]).sees("c changes");
    terminal
        .keys("c")
        .sees_row(&["A answer", "+2 −0"])
        .sees("+two lines")
        .keys("P")
        .sees("as sandbar/fix-two-lines");
    terminal.sees_no("not pulled").keys("q").sees_row(&["fix-two-lines", "+2 −0"]).sees_no("↓");

    home.inside("fix-two-lines", "echo late > late");
    terminal.keys("d").sees("never pulled: +3 −0 in 2 files").keys("y").sees("w lists it");
    terminal
        .keys("w")
        .sees_row(&["local/fix-two-lines", "never pulled"])
        .keys("\r")
        .sees("is gone")
        .sees("+late");
    terminal.keys("P").sees("pulled local/fix-two-lines");
    assert_eq!(home.on_host("git show sandbar/fix-two-lines:late"), "late");
    terminal.keys("qN").sees("New sandbox");
}

#[test]
fn the_changes_are_searched_and_cope_with_any_file() {
    let home = one_copy();
    home.inside(
        "box",
        r"seq 9000 > a-long; printf '\0' > b-binary; git mv README c-renamed; git commit -qm 'Rename it'
        seq 2000000 > d-huge; echo needle > e-last; head -c 100000 /dev/zero | tr '\0' x > f-wide",
    );
    let terminal = home.terminal(&[]);
    terminal.sees("↓").keys("c").sees("Rename it").sees_row(&["b-binary", "bin"]).sees("+12");
    terminal.keys("\t\t").sees("README → c-renamed").sees("only renamed").sees("too large to compare");
    terminal.keys("k").keys("k").sees("4001 more lines");
    terminal
        .keys("g/+4321\r")
        .sees("+4322")
        .keys("/NEEDLE")
        .sees("no match")
        .escape()
        .keys("/needle\r")
        .sees("+needle");
    for (columns, rows) in [(1, 1), (40, 5), (100, 30)] {
        terminal.resize(columns, rows);
    }
    home.inside("box", "echo again >> e-last");
    terminal.keys("r").sees("+again");
}

#[test]
fn the_form_remembers_its_account_and_asks_before_a_secret_leaves() {
    let mut rig = Rig::<e2b::E2b>::new();
    rig.home.enter_project();
    let home = &rig.home;
    home.configure(&format!("{AGENT}\n[accounts.work]\n{}", rig.backend.account()));
    home.on_host("echo .env > .worktreeinclude; echo key > .env");
    let terminal = home.terminal(&[]);
    terminal
        .sees("No sandboxes")
        .keys("nFirst\t ")
        .sees("● work")
        .keys("\r")
        .sees("Send these to work?")
        .sees(".env");
    terminal.keys("n").sees_row(&["first", "done"]);
    assert_eq!(home.inside("work/first", "test -e .env || echo absent"), "absent");
    terminal.quit();
    home.stop_server();

    let terminal = home.terminal(&[]);
    terminal.sees("first").keys("n").sees("● work").keys("Second\r").sees("Send these").keys("y");
    terminal.sees_row(&["second", "done"]);
    assert_eq!(home.inside("work/second", "cat .env"), "key");
}

#[test]
fn a_task_starts_though_the_dashboard_quits_at_once() {
    let home = project_with_agent();
    home.configure(&format!("{AGENT}setup = 'until [ -e ~/go ]; do sleep 0.05; done'"));
    let terminal = home.terminal(&[]);
    terminal.sees("No sandboxes").keys("nWalk away\r").sees("setting up");
    terminal.quit();
    home.inside("walk-away", "touch ~/go");
    wait_until("its work is here", || home.rescued("answer").is_some());
}

#[test]
fn keys_push_fork_and_move() {
    let home = one_copy();
    home.inside("box", "echo work > work; mkdir build; touch build/out");
    home.on_host("git commit -q --allow-empty -m Newer");
    let terminal = home.terminal(&[]);
    terminal.sees("+1 −0 ↓").keys("U").sees("host/main has 1 new commit");
    terminal.keys("K").sees("Fork local/box").keys("\r").sees_row(&["▸", "box-2", "+1 −0 ↓"]);
    terminal.keys("kM").sees("Move local/box").keys("\tmoved\r").sees("git ignores: build/").keys("y");
    terminal.sees("moved local/box to local/moved");
    assert!(home.find("local/box").is_none());
    assert_eq!(home.inside("moved", "cat work; git log -1 --format=%s host/main"), "work\nNewer");
}
