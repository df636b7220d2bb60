//! The table, its verbs, and accounts.

use std::os::unix::fs::PermissionsExt;

use super::home_with;
use crate::behaviour::{Backend, Rig};
use crate::providers::pocketenv::Pocketenv;
use crate::support::{Fault, Home, wait_until};

#[test]
fn a_confirmation_stays_with_its_sandbox_while_rows_move() {
    let home = home_with(&["middle", "zebra"]);
    let terminal = home.terminal(&[]);
    terminal.sees("2 sandboxes").keys("d").sees("local/middle");
    home.ok(&["create", "local/aardvark"]);
    terminal.sees("3 sandboxes").keys("\r").keys("y").sees("deleted middle");
    assert_eq!(home.list().iter().map(|it| it["name"].clone()).collect::<Vec<_>>(), ["aardvark", "zebra"]);
}

#[test]
fn marked_sandboxes_are_changed_together() {
    let home = home_with(&["api", "app", "docs"]);
    let terminal = home.terminal(&[]);
    terminal.sees("3 running").keys("/ap\r*").sees("2 marked").keys("p").sees("Pause 2 sandboxes?").keys("y");
    terminal.sees("1 running").escape().keys("/state:paused\r").sees("2 match").escape();
    terminal
        .keys("/state:sleepy")
        .sees("unknown state")
        .escape()
        .keys("/age:>1d")
        .sees("Nothing matches")
        .escape();
    terminal.keys("g:resume\r").sees("resumed api").sees("2 running");
}

#[test]
fn a_preset_goes_from_the_list_to_a_running_program() {
    let mut home = Home::new();
    home.set("AGENT_KEY", "hush");
    home.configure("[presets.mine]\nsetup = 'echo ready >state'\nlaunch = 'echo $(cat state)-$AGENT_KEY'\nenv = ['AGENT_KEY', 'UNSET']");
    let terminal = home.terminal(&[]);
    terminal.sees("No sandboxes yet").keys("n\x1b[C").sees("mine").keys("\r").sees("ready-hush").new_tab(2);
    assert!(!terminal.text().contains("ready-hush"));
    terminal.quit();

    home.ok(&["create", "local/later", "--preset", "mine"]);
    home.terminal(&["open", "later"]).sees("3 later").sees("ready-hush");
    assert!(!home.logs_and_state().contains("hush"));
    assert_eq!(
        home.fails(&["create", "local", "--preset", "claude"], "did you mean `claude-code`").status,
        2
    );
}

#[test]
fn a_launch_that_never_ran_is_deleted_with_its_sandbox() {
    let home = Home::new();
    home.configure("[presets.mine]\nlaunch = 'echo never-ran'");
    home.ok(&["create", "local/unopened", "--preset", "mine"]);
    assert!(home.logs_and_state().contains("never-ran"));
    home.ok(&["rm", "unopened", "--yes"]);
    assert!(!home.logs_and_state().contains("never-ran"));
}

#[test]
fn read_only_changes_nothing() {
    let home = home_with(&["box"]);
    let terminal = home.terminal(&["open", "box"]);
    terminal.sees_prompt().ask("echo before");
    terminal.quit();

    let terminal = home.terminal(&["--read-only"]);
    terminal
        .sees("<before>")
        .keys("touch typed\r")
        .sees("this dashboard is read-only")
        .prefixed("x")
        .prefixed("c");
    terminal.prefixed("0").sees("1 running").keys("nxpdy").keys(":").sees("Commands");
    assert!(
        ["delete", "stop", "new sandbox"]
            .iter()
            .all(|verb| !terminal.text().contains(&format!("  {verb}  ")))
    );
    terminal.quit();
    for command in [
        &["rm", "box", "--yes"][..],
        &["create", "local"],
        &["exec", "box", "--", "true"],
        &["daemon", "stop"],
    ] {
        home.fails(&[&["--read-only"], command].concat(), "--read-only");
    }
    assert!(
        home.ok(&["--read-only", "ls"]).contains("running")
            && home.ok(&["daemon", "status"]).contains("1 shell")
    );
    assert_eq!(home.ok(&["exec", "box", "--", "ls"]), "");
}

#[test]
fn the_last_list_is_drawn_before_any_answer_and_takes_no_verb() {
    let rig = Rig::<Pocketenv>::new();
    rig.backend.seed(&["remembered".into()]);
    let terminal = rig.home.terminal(&[]);
    terminal.sees("remembered");
    wait_until("the list is saved", || rig.home.has_saved("remembered"));
    terminal.quit();

    rig.backend.server.fail_all(Fault::Hang);
    let terminal = rig.home.terminal(&[]);
    terminal.sees_row(&["remembered", "stale"]).keys("d").sees("work has not confirmed it yet");
    rig.backend.server.recover();
    terminal.keys("r").sees_no("stale").keys("d").sees("Delete 1 sandbox?");
}

#[test]
fn totals_and_costs_come_from_the_users_rates() {
    let rig = Rig::<Pocketenv>::new();
    rig.backend.seed(&["one".into(), "two".into()]);
    assert_eq!(rig.home.list()[0]["estimated_cost_per_hour"], serde_json::Value::Null);
    rig.home.configure(&format!("[accounts.work]\ncost_per_hour = 0.25\n{}", rig.backend.account()));
    rig.home.terminal(&[]).sees("work 2/2 running, estimate 0.50/h");
    assert!(rig.home.ok(&["ls", "--totals"]).contains("2/2 running, estimate 0.50/h"));
}

#[test]
fn the_account_form_saves_only_a_key_that_works() {
    let (home, double) = (Home::new(), Pocketenv::start());
    home.write_config("# mine\ndiscover = false\n");
    double.seed(&["found-it".into()]);
    let (terminal, file) = (home.terminal(&[]), home.data().join("config.toml"));
    terminal
        .sees("No sandboxes yet")
        .keys("Ap")
        .sees("‹ pocketenv ›")
        .keys(format!("\tjob\t{}\twrong\r", double.server.url));
    terminal.sees("rejected");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "# mine\ndiscover = false\n");

    let token = double.token().unwrap();
    terminal.keys("\x15").paste(&token).keys("\r").sees_row(&["found-it", "job", "running"]);
    assert!(!terminal.written().contains(&token[..20]));
    assert!(std::fs::read_to_string(&file).unwrap().starts_with("# mine\n"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
