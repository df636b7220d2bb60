//! No shell is ended or orphaned unasked.

use rustix::process::Signal;

use crate::dashboard::{home_with, one_pane};
use crate::support::{Home, wait_until};

#[test]
fn a_shell_that_nothing_shows_gets_a_tab() {
    let (home, terminal) = one_pane();
    let first = terminal.ask("echo $$");
    terminal.quit();
    home.stop_server();
    std::fs::remove_file(home.data().join("state/sessions.json")).unwrap();
    let mut plain = home.terminal(&["shell", "box"]);
    let second = plain.sees_prompt().ask("echo $$");

    let terminal = home.terminal(&[]);
    terminal.sees("a shell in box had no tab").prefixed("1").sees(&format!("<{first}>"));
    home.server_says("1 pane, 1 connected");
    assert_eq!(plain.ask("echo mine"), "mine");
    plain.signal(Signal::KILL);
    plain.exit();
    assert_eq!(terminal.sees("2 box").prefixed("2").sees("<mine>").ask("echo $$"), second);

    terminal.prefixed("x").prefixed("x");
    wait_until("both have ended", || home.ok(&["daemon", "status"]).contains("0 shells"));
    home.server_says("0 panes");
}

#[test]
fn a_failed_save_is_tried_again() {
    let (home, terminal) = one_pane();
    wait_until("the tab is saved", || home.has_saved("session"));
    let state = home.data().join("state");
    let aside = home.data().join("aside");
    std::fs::rename(&state, &aside).unwrap();
    terminal.prefixed(",").keys("precious\r").sees("cannot save the tabs");
    std::fs::rename(&aside, &state).unwrap();
    terminal.sees("the tabs are saved again");
    assert!(home.has_saved("precious"));
}

fn write_workspace(home: &Home, name: &str, tabs: &[(&str, &str)]) -> String {
    let id = &home.find("local/box").unwrap()["id"];
    let tab = |(name, session): &(&str, &str)| {
        let pane = serde_json::json!({ "sandbox": { "account": "local", "id": id }, "name": "box", "session": session });
        serde_json::json!({ "name": name, "layout": { "pane": pane }, "focus": 0, "zoomed": false })
    };
    let tabs: Vec<_> = tabs.iter().map(tab).collect();
    let text =
        serde_json::json!({ "version": 1, "saved_at": "2026-01-01T00:00:00Z", "current": 1, "tabs": tabs });
    home.write(home.data().join("state").join(name), text.to_string());
    text.to_string()
}

#[test]
fn old_workspaces_are_imported_once_merged_and_left_untouched() {
    let home = home_with(&["box"]);
    let first = write_workspace(&home, "workspace.json", &[("alpha", "a"), ("beta", "b")]);
    write_workspace(&home, "workspace-2.json", &[("twice", "b"), ("gamma", "c")]);
    write_workspace(&home, "workspace-3.json", &[("held", "d")]);
    let lock = std::fs::File::create(home.data().join("state/workspace-3.lock")).unwrap();
    lock.lock().unwrap();
    let terminal = home.terminal(&[]);
    terminal.sees_row(&["1 alpha", "2 beta", "3 gamma"]).sees_active_tab(1);
    home.server_says("3 panes, 3 connected");
    terminal.prefixed("x").sees_no("alpha");
    terminal.quit();
    home.stop_server();

    lock.unlock().unwrap();
    home.terminal(&[]).sees_row(&["1 beta", "2 gamma", "3 held"]);
    home.server_says("3 panes");
    assert_eq!(std::fs::read_to_string(home.data().join("state/workspace.json")).unwrap(), first);
}
