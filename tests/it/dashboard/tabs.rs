//! Tabs, splits and the user's own keys.

use rustix::process::Signal;

use super::{home_with, one_pane, one_pane_with};

#[test]
fn splits_have_their_sizes_at_once_and_after_every_change() {
    let (_home, terminal) = one_pane();
    terminal.prefixed("|").sees("┬");
    assert_eq!(terminal.ask("stty size"), "27 50");
    terminal.prefixed("-").sees("├");
    assert_eq!(terminal.ask("stty size"), "13 50");
    terminal.prefixed("z").sees("ZOOM").hears("stty size", "28 100").prefixed("z").sees_no("ZOOM");
    terminal.prefixed("\x1b[D").hears("stty size", "27 49").prefixed("L");
    terminal.hears("stty size", "27 51");

    terminal.keys("trap 'stty size >size' WINCH\r").new_tab(2).resize(80, 24);
    terminal.hears("stty size", "22 80").prefixed("1").sees("┬").hears("cat size", "21 41");
}

#[test]
fn a_split_can_hold_two_sandboxes_and_type_into_both() {
    let home = home_with(&["left", "right"]);
    let terminal = home.terminal(&["open", "left"]);
    terminal.sees_prompt().prefixed("0").sees("2 sandboxes").prefixed("1").prefixed("v").keys("right\r");
    terminal.sees("right:~").prefixed("b").sees("TYPING INTO ALL 2 PANES").keys("echo is-$(uname -n)\r");
    terminal.sees("is-left").sees("is-right").prefixed("b").sees_no("TYPING");
    terminal.keys("\x1b[<0;5;10M\x1b[<0;5;10m");
    assert_eq!(terminal.ask("uname -n"), "left");
}

#[test]
fn twenty_tabs_are_reached_by_name_and_by_click() {
    let (_home, terminal) = one_pane();
    for number in 2..=22 {
        let _ = terminal.new_tab(number);
    }
    terminal
        .sees("‹")
        .prefixed(",")
        .keys("needle\r")
        .sees("22 needle")
        .prefixed("1")
        .sees_active_tab(1)
        .sees("›");
    terminal.prefixed("w").keys("ndl\r").sees_active_tab(22);
    terminal.keys("\x1b[<0;5;1M\x1b[<0;5;1m").sees("NAME");
}

#[test]
fn the_users_keys_and_theme_apply_to_hints_and_help_too() {
    let config = "[keys]\nprefix = \"ctrl-b\"\n[keys.dashboard]\nnew = \"c\"\n[theme]\nkey = \"#ff8800\"";
    let (_home, terminal) = one_pane_with(config);
    terminal.sees("ctrl-b 0 list").keys("\x020").sees("c new").keys("?").sees_row(&["c ", "new task"]);
    assert!(terminal.written().contains("38;2;255;136;0"));
    terminal.escape().keys("c").sees("New sandbox");
}

#[test]
fn the_prefix_works_in_every_encoding_and_twice_sends_it_on() {
    let (_home, terminal) = one_pane();
    for prefix in ["\x1c", "\x1b[92;5u", "\x1b[27;5;92~", "\x1b[52;5u"] {
        terminal.keys(format!("{prefix}0")).sees("NAME").keys(format!("{prefix}1")).sees_no("NAME");
    }
    terminal.keys("stty -isig; echo $((6*7))go; head -n1 | od -An -tx1\r").sees("42go");
    terminal.keys("\x1c\x1c\r").sees("1c 0a");
}

#[test]
fn the_terminal_is_restored_however_it_ends() {
    let home = home_with(&["box"]);
    for signal in [None, Some(Signal::TERM), Some(Signal::HUP)] {
        let mut terminal = home.terminal(&["open", "box"]);
        terminal.sees_prompt();
        assert!(!terminal.is_cooked());
        signal.map_or_else(|| _ = terminal.prefixed("d"), |signal| terminal.signal(signal));
        terminal.exit();
        terminal.wait("the ordinary screen", |screen| {
            let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
            (!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste() && !has_mouse)
                .then_some(())
        });
        assert!(terminal.is_cooked());
    }
    assert!(home.ok(&["daemon", "status"]).contains("1 shell"));
}

#[test]
fn it_survives_a_window_of_one_cell() {
    let (_home, terminal) = one_pane();
    terminal.prefixed("|").sees("┬").sees_prompt();
    for (columns, rows) in [(1, 1), (2, 3), (100, 1), (1, 30)] {
        terminal.resize(columns, rows);
        terminal.prefixed("?").escape().prefixed("0").keys("n").escape().prefixed("1");
    }
    terminal.resize(100, 30);
    terminal.sees("┬").hears("stty size", "27 50");
}
