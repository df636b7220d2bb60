//! Keys that are drawn before their echo.

use crate::support::{Home, Terminal};

/// A shell 600 ms away, and the home of its user.
fn far_shell(config: &str) -> (Home, Terminal) {
    let home = Home::new();
    home.configure(config);
    let script = home.write("shared/slow_link.py", include_str!("../../data/slow_link.py"));
    home.ok(&["create", "local/box", "--mount", script.parent().unwrap().to_str().unwrap()]);
    let terminal = home.terminal(&["open", "box"]);
    terminal.sees_prompt().keys("PS1=far$((6*7))- python3 slow_link.py 600 bash --norc\r").sees("far42-");
    (home, terminal)
}

fn was_drawn_early(terminal: &Terminal, character: char) -> bool {
    terminal.written().contains(&format!("\x1b[0;4m{character}"))
}

#[test]
fn a_key_is_drawn_before_its_echo_and_no_script_sees_it() {
    let (home, terminal) = far_shell("");
    terminal.keys("a").sees("far42-a");
    home.write("shared/stall", "");
    terminal.keys("Ж").sees("far42-aЖ");
    assert!(was_drawn_early(&terminal, 'Ж') && home.ok(&["screen", "box"]).ends_with("far42-a"));
    terminal.sees_no("Ж");
    std::fs::remove_file(home.path().join("shared/stall")).unwrap();
    terminal.sees("far42-aЖ");
}

#[test]
fn a_password_is_never_drawn() {
    let (_home, terminal) = far_shell("");
    terminal.keys("r").sees("far42-r").keys("ead -sp PIN$((6*7)) a; echo got${#a}\r").sees("PIN42");
    terminal.keys("rЖЖ\r").sees("got3");
    assert!(was_drawn_early(&terminal, 'e') && !terminal.written().contains('Ж'));
}

#[test]
fn it_can_be_turned_off() {
    let (_home, terminal) = far_shell("[terminal]\npredict = 'off'");
    terminal.keys("a").sees("far42-a").keys("Ж").sees("far42-aЖ");
    assert!(!was_drawn_early(&terminal, 'Ж'));
}
