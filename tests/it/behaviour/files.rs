//! `sandbar fs` and `sandbar cp`.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Backend, Rig};
use crate::support::Home;

pub const AWKWARD: &str = "-rf 'a' \"b\" $(touch pwned) `c` \\d *\n; 名前 عربى";

pub fn random_bytes(length: usize) -> Vec<u8> {
    std::iter::repeat_with(|| fastrand::u8(..)).take(length).collect()
}

/// Each path below `root`, with its kind and mode, and its content or the target of its link.
pub fn tree(root: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        let metadata = path.symlink_metadata().unwrap();
        let content = if metadata.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            Vec::new()
        } else if metadata.is_symlink() {
            path.read_link().unwrap().into_os_string().into_encoded_bytes()
        } else {
            fs::read(&path).unwrap()
        };
        found.insert(path.strip_prefix(root).unwrap().to_owned(), (metadata.mode(), content));
    }
    found
}

#[track_caller]
pub fn assert_same_tree(left: &Path, right: &Path) {
    let (left, right) = (tree(left), tree(right));
    let outline = |tree: &BTreeMap<PathBuf, (u32, Vec<u8>)>| {
        tree.iter()
            .map(|(path, (mode, bytes))| format!("{path:?} {mode:o} {}", bytes.len()))
            .collect::<Vec<_>>()
    };
    assert_eq!(outline(&left), outline(&right));
    assert!(left == right, "the contents differ");
}

pub fn files_are_listed_read_and_changed<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("files", &[]);
    if rig.can(&sandbox, "exec") {
        use_every_file_command(&rig.home, &sandbox);
    }
}

pub fn folders_are_copied_in_across_and_out<B: Backend>(rig: Rig<B>) {
    let (first, second) = (rig.create("first", &[]), rig.create("second", &[]));
    if rig.can(&first, "exec") {
        copy_in_across_and_out(&rig.home, &first, &second);
    }
}

pub fn use_every_file_command(home: &Home, sandbox: &str) {
    let at = |path: &str| format!("{sandbox}:{path}");
    let json = |arguments: &[&str]| serde_json::from_str::<Value>(&home.ok(arguments)).unwrap();
    let (folder, file) = (at(AWKWARD), at(&format!("{AWKWARD}/{AWKWARD}")));
    let content = [b"a.c abc a.c".to_vec(), vec![0, 0xff, b'\r', b'\n'], (0..=255).collect()].concat();
    let id = |flag: &str| home.ok(&["exec", sandbox, "--", "id", flag]);
    let (user, group) = (id("-u"), id("-g"));
    let inner = at(&format!("{AWKWARD}/.inner"));
    home.ok(&["fs", "mkdir", &inner, "--mode", "750", "--owner", &user, "--group", &group]);
    let written = home.run_with_input(&["fs", "write", &file, "--mode", "640", "--owner", &user], &content);
    assert_eq!(written.status, 0, "{written:?}");
    let range = home.run(&["fs", "cat", &file, "--offset", "10", "--length", "5"]);
    assert_eq!(range.stdout_bytes, content[10..15]);

    home.ok(&["fs", "replace", &file, "a.c", "$&\\1'"]);
    assert_eq!(home.run(&["fs", "cat", &file]).stdout_bytes, [b"$&\\1' abc $&\\1'", &content[11..]].concat());
    let listed = json(&["fs", "ls", &folder, "--json"]);
    let facts = |entry: &Value| ["name", "kind"].map(|key| entry[key].as_str().unwrap().to_owned());
    let listed = listed.as_array().unwrap();
    assert_eq!(listed.iter().map(facts).collect::<Vec<_>>(), [[".inner", "folder"], [AWKWARD, "file"]]);
    assert_eq!((&listed[1]["mode"], &listed[1]["size"]), (&"640".into(), &(content.len() + 4).into()));
    assert_eq!(listed[0]["mode"], "750");
    assert_eq!((listed[0]["uid"].to_string(), listed[0]["gid"].to_string()), (user, group.clone()));

    home.ok(&["fs", "chown", "-R", &format!(":{group}"), &folder]);
    home.ok(&["fs", "chmod", "u+x", &file]);
    home.ok(&["fs", "mv", &file, &inner]);
    let moved = format!("{AWKWARD}/.inner/{AWKWARD}");
    assert_eq!(json(&["fs", "find", &folder, "*名前*", "--json"]), Value::from([&*moved]));
    assert_eq!(json(&["fs", "stat", &at(&moved), "--json"])["mode"], "740");

    assert_eq!(home.fails(&["fs", "cat", &file], "no such file").stdout, "");
    home.ok(&["fs", "rm", "-r", &folder]);
    let left = home.ok(&["fs", "ls", sandbox]);
    assert!(!left.contains("pwned") && !left.contains(".sandbar-part"), "{left}");
}

pub fn copy_in_across_and_out(home: &Home, first: &str, second: &str) {
    let (source, blob) = (home.path().join("source"), format!("source/{AWKWARD}/{AWKWARD}"));
    home.write(&blob, random_bytes(210_000));
    home.write(format!("source/{}/.empty", "long".repeat(40)), "");
    fs::set_permissions(home.write("source/run", "#!/bin/sh\n"), Permissions::from_mode(0o751)).unwrap();
    fs::create_dir(source.join("vacant")).unwrap();
    fs::set_permissions(source.join("vacant"), Permissions::from_mode(0o710)).unwrap();
    symlink("../no//where", source.join("link")).unwrap();

    home.ok(&["cp", "source", &format!("{first}:")]);
    home.ok(&["cp", &format!("{first}:source"), &format!("{second}:{AWKWARD}")]);
    home.ok(&["cp", &format!("{second}:{AWKWARD}"), "back"]);
    assert_same_tree(&source, &home.path().join("back"));

    home.ok(&["cp", &format!("{first}:{blob}"), "."]);
    assert_same_tree(&home.path().join(blob), &home.path().join(AWKWARD));
    home.fails(&["cp", &format!("{first}:missing"), "source/run"], "no such file");
    assert_same_tree(&source, &home.path().join("back"));

    let leftovers = r#"ls -A . "${TMPDIR:-/tmp}" | grep -c sandbar-part"#;
    assert_eq!(home.run(&["exec", first, "--", "sh", "-c", leftovers]).stdout, "0\n");
}
