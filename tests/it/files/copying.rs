//! Where a copy lands, and what a failed one leaves.

use std::fs;
use std::os::unix::fs::symlink;

use super::{BOX, Desk, at};
use crate::behaviour::files::{assert_same_tree, random_bytes, tree};
use crate::behaviour::{Backend, Rig};
use crate::providers::pocketenv::Pocketenv;
use crate::support::wait_until;

#[test]
fn a_copy_lands_where_cp_would_put_it() {
    let desk = Desk::new();
    let home = &desk.home;
    home.write("project/src/new", "new");
    home.write("project/src/both", "from here");
    home.write("a:b", "colon");
    desk.put("project/src/both", "from there");
    desk.put("project/src/old", "old");
    home.ok(&["cp", "-r", "project/", &at("")]);
    let merged = ["new", "both", "old"].map(|name| desk.get(&format!("project/src/{name}")));
    assert_eq!(merged, ["new", "from here", "old"]);
    home.ok(&["cp", "project/src/.", "./a:b", &at("project")]);
    assert_eq!((desk.get("project/both"), desk.get("project/a:b")), ("from here".into(), "colon".into()));

    fs::hard_link(desk.inside.join("project/both"), desk.inside.join("project/twin")).unwrap();
    home.ok(&["cp", &at("project"), "."]);
    assert_same_tree(&desk.inside.join("project"), &home.path().join("project"));
    home.ok(&["cp", &at("project"), &at("project/src")]);
    assert_eq!(desk.get("project/src/project/twin"), "from here");
    assert!(!desk.inside.join("project/src/project/src/project").exists());
}

#[test]
fn mistakes_with_cp_are_refused_and_change_nothing() {
    let desk = Desk::new();
    let home = &desk.home;
    home.write("tree/a", "here");
    home.write("tree/clash", "a file");
    desk.put("tree/a", "there");
    desk.put("tree/clash/file", "in a folder");
    let before = tree(&home.path());
    home.fails(&["cp", "tree", &at("")], "in the way");
    home.fails(&["cp", &at("tree"), "."], "in the way");
    home.fails(&["cp", "tree", &at("tree/a")], "in the way");
    home.fails(&["cp", "missing", &at("tree/a")], "No such file");
    home.fails(&["cp", "tree/a", &at("missing/")], "there is no folder");
    home.fails(&["cp", &at("tree/a"), "missing/"], "there is no folder");
    home.fails(&["cp", "tree/a", "tree/clash", &at("one-file")], "there is no folder");
    assert_eq!(home.fails(&["cp", "tree", "box"], "REF:PATH").status, 2);
    assert!(tree(&home.path()) == before);
}

#[test]
fn what_cannot_be_copied_is_named() {
    let desk = Desk::new();
    desk.put("odd/plain", "kept");
    desk.home.ok(&["exec", BOX, "--", "mkfifo", "odd/pipe"]);
    for (from, to) in [(at("odd"), "out".to_owned()), ("inside/odd".to_owned(), at("in"))] {
        let outcome = desk.home.run(&["cp", &from, &to]);
        assert!(outcome.status == 0 && outcome.stderr.contains("left out pipe"), "{outcome:?}");
    }
    assert_same_tree(&desk.home.path().join("out"), &desk.inside.join("in"));
    desk.home.fails(&["cp", &at("odd/pipe"), "."], "neither a file nor a folder");
    desk.home.fails(&["cp", &at("odd/plain"), "inside/odd/pipe"], "in the way");
    desk.home.fails(&["cp", "out/plain", &at("odd/pipe")], "not a regular file");
}

#[test]
fn a_link_in_the_target_is_not_followed() {
    let desk = Desk::new();
    let home = &desk.home;
    home.write("private/key", "secret");
    desk.put("drop/key", "overwritten");
    desk.put("drop/folder/key", "overwritten");
    fs::create_dir(home.path().join("out")).unwrap();
    symlink("../private", home.path().join("out/folder")).unwrap();
    symlink("../private/key", home.path().join("out/key")).unwrap();
    home.fails(&["cp", &at("drop/."), "out"], "in the way");
    home.fails(&["cp", &at("drop/folder"), "out"], "in the way");
    home.ok(&["cp", &at("drop/key"), "out"]);
    assert_eq!(fs::read_to_string(home.path().join("private/key")).unwrap(), "secret");
}

#[test]
fn a_copy_that_fails_or_is_cancelled_leaves_the_old_file_and_no_other() {
    let desk = Desk::new();
    let home = &desk.home;
    home.write("here/file", random_bytes(3 << 20));
    desk.put("there/file", random_bytes(3 << 20));
    let state = || [tree(&home.path().join("here")), tree(&desk.inside.join("there"))];
    let before = state();
    let copies =
        [["cp", "here/file", &at("there")].map(String::from), ["cp".into(), at("there/file"), "here".into()]];
    for copy in &copies {
        let copy = copy.each_ref().map(String::as_str);
        desk.replace_program("cat", "head -c 1000; echo No space left >&2; exit 1");
        home.fails(&copy, "No space left");
        assert!(state() == before);

        desk.replace_program("cat", "head -c 1000; sleep 600");
        let mut terminal = home.terminal(&copy);
        wait_until("a part has arrived", || state() != before);
        terminal.sees("of 3.00 MiB").keys("\x03").sees("cancelled");
        assert_eq!(terminal.exit().code(), Some(130));
        assert!(state() == before);
    }
    desk.replace_program("cat", "head -c 1000");
    home.fails(&["cp", "here/file", &at("there")], "cannot copy");
    assert!(state() == before);
}

#[test]
fn a_token_is_asked_for_once() {
    let rig = Rig::<Pocketenv>::new();
    let (first, second) = (rig.create("first", &[]), rig.create("second", &[]));
    let command = format!("echo >> asked; echo {}", rig.backend.token().unwrap());
    let account = format!("provider = 'pocketenv'\nurl = '{}'", rig.backend.server.url);
    rig.home.configure(&format!("[accounts.work]\n{account}\ntoken_command = ['sh', '-c', '{command}']"));
    let sources = [format!("{first}:a"), format!("{first}:b"), format!("{second}:c")];
    rig.home.fails(&["cp", &sources[0], &sources[1], &sources[2], "."], "no such file");
    assert_eq!(fs::read(rig.home.path().join("asked")).unwrap(), b"\n");
}
