//! A first day, from an empty dashboard to a deleted sandbox.

use crate::behaviour::{Backend, Rig};
use crate::providers::pocketenv::Pocketenv;
use crate::support::{Home, Terminal};

/// `form` leads from an open form to the name field of the account under test.
fn journey(home: &Home, form: impl Fn(&Terminal), stop_loses_files: bool, others: usize) {
    let create = |terminal: &Terminal, name: &str, tab| {
        form(terminal.keys("n").sees("New sandbox"));
        terminal.keys(format!("{name}\r")).sees_active_tab(tab).sees_prompt();
    };
    let terminal = home.terminal(&[]);
    terminal.sees(&if others == 0 { "No sandboxes yet".into() } else { format!("{others} sandboxes") });
    create(&terminal, "first", 1);
    let shell = terminal.ask("echo $$");

    terminal.keys("nano note.txt\r").sees("GNU nano").keys("written in a pane\x0f").sees("Write").keys("\r");
    terminal.sees("Wrote 1 line").keys("\x18").sees_no("GNU nano").sees_prompt();
    assert_eq!(terminal.ask("cat note.txt"), "written in a pane");

    terminal.prefixed("0").sees("NAME");
    create(&terminal, "second", 2);
    assert_eq!(terminal.ask("cat note.txt 2>/dev/null || echo none"), "none");
    terminal.resize(120, 40);
    terminal
        .hears("stty size", "38 120")
        .prefixed("1")
        .sees("<written in a pane>")
        .hears("stty size", "38 120");

    terminal.keys("sh -c 'echo $((6*7))nap; exec sleep 600'\r").sees("42nap").keys("\x03").sees_prompt();
    assert_eq!(terminal.ask("echo $?"), "130");
    terminal.quit();

    let terminal = home.terminal(&[]);
    assert_eq!(terminal.sees_active_tab(1).sees("2 second").sees_prompt().ask("echo $$"), shell);

    terminal.prefixed("0").sees(&format!("{} sandboxes", others + 2)).sees_no("stale");
    terminal.keys("/first\r").sees("1 match").keys("x");
    if stop_loses_files {
        terminal.sees("Stop 1 sandbox?").sees("files and processes are lost").keys("y");
    }
    terminal.sees_row(&["first", "stopped"]).keys("d").sees("Delete 1 sandbox?").sees("/first").keys("y");
    terminal.sees("deleted first").sees_no("1 first").quit_from_list();
    let listed: Vec<serde_json::Value> = serde_json::from_str(&home.run(&["ls", "--json"]).stdout).unwrap();
    let names: Vec<_> = listed.iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect();
    assert!(names.len() == others + 1 && names.contains(&"second".into()), "{names:?}");
}

impl Terminal {
    fn quit_from_list(&self) {
        self.keys("q").wait("the ordinary screen", |screen| (!screen.alternate_screen()).then_some(()));
    }
}

#[test]
fn on_this_machine_with_no_config() {
    let home = Home::of_ordinary_user();
    std::fs::remove_file(home.data().join("config.toml")).unwrap();
    journey(&home, |_| {}, false, 0);
}

#[test]
fn on_pocketenv_among_250_sandboxes() {
    let rig = Rig::<Pocketenv>::new();
    rig.backend.seed(&(0..250).map(|number| format!("other-{number:03}")).collect::<Vec<_>>());
    journey(&rig.home, |form| _ = form.sees("● work"), true, 250);
}
