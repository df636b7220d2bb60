//! No sandbox expires by surprise.

use jiff::{SignedDuration, Timestamp};

use crate::support::{Home, wait_until};

fn deadline(home: &Home, name: &str) -> Timestamp {
    home.find(&format!("local/{name}")).unwrap()["expires_at"].as_str().unwrap().parse().unwrap()
}

#[test]
fn a_warning_names_the_key_that_extends() {
    let home = Home::new();
    home.ok(&["create", "local/brief", "--ttl", "9m"]);
    home.ok(&["create", "local/focused", "--ttl", "1h"]);
    let (before, other) = (deadline(&home, "brief"), deadline(&home, "focused"));
    let terminal = home.terminal(&["open", "focused"]);
    terminal.sees("◔ 1 expiring").sees_row(&["brief expires in", "then stop", "ctrl-\\ e extends"]);
    terminal.prefixed("e").sees("extended brief").sees_no("expiring");
    assert_eq!(
        (deadline(&home, "brief").duration_since(before).as_mins(), deadline(&home, "focused")),
        (30, other)
    );
}

#[test]
fn the_second_warning_comes_at_two_minutes() {
    let home = Home::new();
    let terminal = home.terminal(&[]);
    terminal.sees("No sandboxes yet");
    home.ok(&["create", "local/brief", "--ttl", "2m12s"]);
    terminal.sees("brief expires in 2m").keys("j").sees_no("brief expires in 2m");
    terminal.sees("brief expires in ");
}

#[test]
fn at_its_deadline_a_sandbox_stops_and_keeps_its_files() {
    let home = Home::new();
    home.ok(&["create", "local/brief", "--ttl", "8s"]);
    home.ok(&["exec", "brief", "--", "touch", "kept"]);
    let terminal = home.terminal(&["open", "brief"]);
    terminal.sees("the sandbox is stopped").sees("start it").keys("\r").sees("this is a new one");
    assert_eq!(home.ok(&["exec", "brief", "--", "ls"]), "kept");
}

#[test]
fn only_a_working_agent_is_extended_and_only_up_to_the_cap() {
    let home = Home::new();
    home.configure("[agents]\nextend_while_working = '3m'");
    for name in ["agent", "server"].iter() {
        home.ok(&["create", &format!("local/{name}"), "--ttl", "4m"]);
    }
    let before = [deadline(&home, "agent"), deadline(&home, "server")];
    let terminal = home.terminal(&["open", "server", "agent"]);
    terminal
        .sees_prompt()
        .keys("while sleep 0.1; do echo log; done\r")
        .prefixed("2")
        .sees("server●")
        .sees_prompt();
    terminal.keys("echo esc to interrupt; read\r");
    wait_until("the agent has more time", || deadline(&home, "agent") > before[0]);
    assert_eq!(
        [deadline(&home, "agent"), deadline(&home, "server")],
        [before[0] + SignedDuration::from_mins(3), before[1]]
    );
}
