//! What an earlier release has stored, or has left running, is found whole by this one.

use crate::support::{Home, interop_folder};

/// These files are as the first release wrote them. Add others for a new format, and never change these.
#[test]
fn what_the_first_release_stored_still_opens() {
    let home = Home::new();
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/format-1/.");
    assert!(
        std::process::Command::new("cp").args(["-R", stored]).arg(home.data()).status().unwrap().success()
    );
    let terminal = home.terminal(&[]);
    terminal.sees("1 my tab").sees("┬").sees("start it").keys("\r").sees("this is a new one");
    assert_eq!(home.ok(&["exec", "old", "--", "sh", "-c", "cat note; echo $GREETING"]), "kept\nhello");
    assert_eq!(home.find("local/old").unwrap()["labels"]["team"], "core");
}

#[test]
fn the_server_the_daemon_and_their_shells_outlive_the_program_that_started_them() {
    let mut home = Home::new();
    let (newer, older) = (home.binary.clone(), home.path().join("older-sandbar"));
    assert!(std::process::Command::new("cp").args([&newer, &older]).status().unwrap().success());
    home.binary = older.clone();
    home.ok(&["create", "local/box"]);
    let terminal = home.terminal(&["open", "box"]);
    let shell = terminal.sees_prompt().keys("KEPT=$$\r").ask("echo $$");
    terminal.quit();

    std::fs::remove_file(older).unwrap();
    home.binary = newer;
    let server = home.server_pid();
    let terminal = home.terminal(&[]);
    assert_eq!(
        terminal.sees("another build; `sandbar server restart`").sees_prompt().ask("echo $KEPT"),
        shell
    );
    home.ok(&["server", "restart"]);
    home.server_says("1 dashboard, 1 pane, 1 connected");
    assert!(home.server_pid() != server && home.run(&["server", "status"]).stderr.is_empty());
    assert_eq!(terminal.ask("echo $KEPT"), shell);
    home.ok(&["create", "local/another"]);
}

#[test]
#[ignore = "needs a build of the first release; run by make test-interop"]
fn the_first_releases_running_shells_tabs_and_files_are_found() {
    let mut home = Home::new();
    let current = std::mem::replace(&mut home.binary, interop_folder("release").join("sandbar"));
    home.fails(&["logout", "nobody"], "unrecognized subcommand");
    home.ok(&["create", "local/box", "--env", "GREETING=hello", "--label", "team=core", "--ttl", "2h"]);
    home.ok(&["exec", "box", "--", "sh", "-c", "echo kept > note"]);
    let terminal = home.terminal(&["open", "box"]);
    let left = terminal.sees_prompt().keys("KEPT=$$\r").ask("echo $$");
    let right = terminal.prefixed("|").sees("┬").ask("echo $$");
    terminal.prefixed(",").keys("my tab\r").sees("1 my tab");
    let second = home.terminal(&["open", "box"]);
    let other = second.sees_prompt().ask("echo $$");
    terminal.quit();
    let daemon = home.ok(&["daemon", "status"]);
    let workspace = std::fs::read(home.data().join("state/workspace.json")).unwrap();

    // The workspace of an old dashboard that is still open is left to it.
    home.binary = current;
    home.terminal(&[]).sees("1 my tab");
    home.server_says("2 panes, 2 connected");
    assert_eq!(second.ask("echo $$"), other);
    second.quit();
    let terminal = home.terminal(&[]);
    assert_eq!(terminal.sees("2 box").prefixed("2").sees(&format!("<{other}>")).ask("echo $$"), other);
    assert_eq!(std::fs::read(home.data().join("state/workspace.json")).unwrap(), workspace);
    terminal.prefixed("1");
    assert_eq!(terminal.sees("1 my tab").sees(&format!("<{right}>")).ask("echo $$"), right);
    assert_eq!(terminal.prefixed("o").ask("echo $KEPT"), left);
    let files_and_variables = ["exec", "box", "--", "sh", "-c", "cat note; echo $GREETING"];
    assert_eq!(home.ok(&files_and_variables), "kept\nhello");
    assert_eq!(home.find("local/box").unwrap()["labels"]["team"], "core");
    assert_eq!(home.ok(&["daemon", "status"]), daemon);

    // The old daemon takes this release's requests, and is not given a restriction that it would ignore.
    for request in ["create local/another", "pause another", "resume another", "extend box 5m", "metrics box"]
    {
        home.ok(&request.split(' ').collect::<Vec<_>>());
    }
    home.write("project/file", "");
    home.fails(&["create", "local/guarded", "--mount", "project", "--protect-git"], "daemon");

    terminal.quit();
    home.ok(&["daemon", "stop"]);
    home.ok(&["start", "box"]);
    assert_eq!(home.ok(&files_and_variables), "kept\nhello");
}
