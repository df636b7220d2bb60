//! The key map decides what every key does, in dialogs too.

use super::home_with;

#[test]
fn a_dialogs_keys_can_be_changed_and_its_hints_and_the_help_follow() {
    let home = home_with(&["box"]);
    home.configure("[keys.confirm]\nyes = 'j'");
    let terminal = home.terminal(&[]);
    terminal.sees_row(&["box", "running"]).keys("?G").sees("In a confirmation").escape();
    terminal.sees_no("In a confirmation").keys("d").sees("j delete").keys("yn").sees_no("j delete");
    assert_eq!(home.list().len(), 1);
    terminal.keys("d").sees("j delete").keys("j").sees("No sandboxes yet");
}

#[test]
fn a_default_that_the_first_release_lacked_gives_way_to_the_users_key() {
    let home = home_with(&["box"]);
    home.configure("[keys.confirm]\nyes = 'n'");
    home.terminal(&[])
        .sees_row(&["box", "running"])
        .keys("d")
        .sees("n delete")
        .keys("n")
        .sees("No sandboxes yet");
}

#[test]
fn closing_a_dialog_returns_to_the_one_beneath() {
    let home = home_with(&["box"]);
    let terminal = home.terminal(&[]);
    terminal
        .sees_row(&["box", "running"])
        .keys("d")
        .sees("y delete")
        .keys("s")
        .sees("Save the files")
        .escape();
    terminal.sees_no("Save the files").sees("y delete").keys("y").sees("No sandboxes yet");
}
