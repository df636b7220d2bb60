//! A launch runs once, in the first shell that comes up.

use super::{CREATE, home_with_preset};
use crate::support::{Home, wait_until};

const COUNTING: &str = "launch = 'echo ran >>runs; echo launched-$((6 * 7))'";

fn launch_file(home: &Home) -> std::path::PathBuf {
    let id = home.find("local/box").unwrap()["id"].as_str().unwrap().to_owned();
    home.data().join(format!("state/launch-local-{id}.json"))
}

#[test]
fn it_outlasts_attempts_that_gave_no_shell_and_runs_once() {
    let home = home_with_preset(COUNTING);
    home.ok(&CREATE);
    home.ok(&["stop", "box"]);
    let terminal = home.terminal(&["open", "box"]);
    terminal.sees("stopped");
    terminal.quit();

    home.ok(&["start", "box"]);
    let terminal = home.terminal(&[]);
    terminal.sees("launched-42").new_tab(2);
    assert_eq!(terminal.ask("cat runs"), "ran");
    assert!(!launch_file(&home).exists());
}

#[test]
fn of_two_dashboards_at_once_only_one_runs_it() {
    let home = home_with_preset(COUNTING);
    home.ok(&CREATE);
    let terminals = [home.terminal(&["open", "box"]), home.terminal(&["open", "box"])];
    for terminal in &terminals {
        terminal.sees_prompt().prefixed("c");
    }
    home.server_says("3 connected");
    for terminal in &terminals {
        terminal.ask("true");
    }
    assert_eq!(home.ok(&["exec", "box", "--", "cat", "runs"]), "ran");
}

#[test]
fn one_in_the_first_format_runs_and_a_damaged_one_is_reported() {
    let home = Home::new();
    home.ok(&["create", "local/box"]);
    let file = launch_file(&home);
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(&file, "{").unwrap();
    let terminal = home.terminal(&["open", "box"]);
    terminal.sees("is damaged").sees_prompt();
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "{");

    std::fs::write(&file, r#"{"version": 1, "command": "echo launched-$((6 * 7))"}"#).unwrap();
    terminal.prefixed("c").sees("launched-42");
    wait_until("it is used up", || !file.exists());
}

#[test]
fn a_read_only_dashboard_leaves_it_waiting() {
    let home = home_with_preset("");
    home.ok(&CREATE);
    let terminal = home.terminal(&["open", "box"]);
    terminal.sees_prompt();
    terminal.quit();
    home.configure("[presets.mine]\nlaunch = 'echo launched-$((6 * 7))'");
    for command in [&["stop", "box"][..], &["start", "box"], &["setup", "box", "--preset", "mine"]] {
        home.ok(command);
    }
    let terminal = home.terminal(&["--read-only"]);
    terminal.sees("read-only").sees("local/box");
    terminal.quit();
    assert!(launch_file(&home).exists());
    home.terminal(&[]).sees("launched-42");
}
