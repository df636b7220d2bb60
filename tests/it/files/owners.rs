//! Owners, groups and the modes of folders.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use serde_json::{Value, json};

use super::{Desk, at};
use crate::support::{Home, skip};

fn owners(home: &Home, place: &str) -> Value {
    let entry: Value = serde_json::from_str(&home.ok(&["fs", "stat", place, "--json"])).unwrap();
    json!([entry["owner"], entry["group"], entry["uid"], entry["gid"]])
}

#[test]
fn an_owner_that_cannot_be_had_changes_nothing() {
    for desk in Desk::with_each_toolset() {
        let home = &desk.home;
        desk.put("file", "old");
        assert_eq!(owners(home, &at("file")), json!(["sandbar", "sandbar", 1000, 1000]));
        for name in ["nobody", "$(touch pwned)", "--reference=file"] {
            let flag = format!("--owner={name}");
            home.fails(&["fs", "write", &at("file"), &flag], "chown");
            home.fails(&["fs", "mkdir", &at("folder"), &flag], "chown");
            home.fails(&["fs", "chown", "--", name, &at("file")], "chown");
        }
        assert_eq!(home.fails(&["fs", "chown", "", &at("file")], "USER:GROUP").status, 2);
        assert_eq!(home.fails(&["fs", "mkdir", &at("folder"), "--owner", "a:b"], "one name").status, 2);
        assert_eq!(desk.get("file"), "old");
        assert!(!desk.inside.join("folder").exists() && !desk.inside.join("pwned").exists());
    }
}

#[test]
fn a_name_may_have_spaces() {
    let desk = Desk::new();
    desk.put("file", "");
    desk.replace_program("stat", "echo '81a4 0 1 7 8 ann lee:domain users ./file/'");
    assert_eq!(owners(&desk.home, &at("file")), json!(["ann lee", "domain users", 7, 8]));
}

#[test]
fn root_gives_files_and_folders_to_others() {
    if !rustix::process::getuid().is_root() {
        return skip("only root can give a file away");
    }
    let home = Home::new();
    let inside = home.write("inside/bystander", "").with_file_name("");
    home.ok(&["create", "local/free", "--unconfined", "--mount", "inside"]);
    let facts = |name: &str| {
        let metadata = fs::metadata(inside.join(name)).unwrap();
        (metadata.uid(), metadata.gid(), metadata.mode() & 0o7777)
    };
    home.ok(&["fs", "mkdir", "free:a/b", "--mode", "2750", "--owner", "61001", "--group", "61002"]);
    home.ok(&["fs", "write", "free:a/b/file", "--mode", "4700", "--owner", "61003"]);
    assert_eq!([facts("a/b"), facts("a/b/file")], [(61001, 61002, 0o2750), (61003, 61002, 0o4700)]);
    assert_eq!(facts("a").0, 0);
    home.ok(&["fs", "write", "free:a/b/file", "--group", "root"]);
    assert_eq!(owners(&home, "free:a/b/file"), json!([null, "root", 61003, 0]));

    symlink("../bystander", inside.join("a/link")).unwrap();
    home.ok(&["fs", "chown", "-R", "61004:61005", "free:a"]);
    assert_eq!(owners(&home, "free:a/b/file"), json!([null, null, 61004, 61005]));
    assert_eq!(facts("bystander").0, 0);
}
