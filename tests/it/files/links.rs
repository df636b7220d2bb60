//! Links, hard links and holes.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};

use super::{BOX, Desk, at};
use crate::behaviour::files::{AWKWARD, assert_same_tree, random_bytes};

#[test]
fn a_link_that_is_named_as_the_target_is_followed() {
    let desk = Desk::new();
    let home = &desk.home;
    for root in [home.path(), desk.inside.clone()] {
        home.write(root.join("new/file"), "new");
    }
    let there = [(home.path(), at("new"), ""), (desk.inside.clone(), "new".into(), "box:")];
    for (root, source, side) in there {
        home.write(root.join("real"), "old");
        fs::create_dir(root.join("folder")).unwrap();
        for (link, target) in [("to-file", "real"), ("to-folder", "folder"), ("to-nothing", "nothing")] {
            symlink(target, root.join(link)).unwrap();
        }
        home.ok(&["cp", &format!("{source}/file"), &format!("{side}to-file")]);
        home.ok(&["cp", &format!("{source}/."), &format!("{side}to-folder")]);
        home.fails(&["cp", &format!("{source}/file"), &format!("{side}to-nothing")], "a link to nothing");
        assert_eq!(["real", "folder/file"].map(|name| fs::read(root.join(name)).unwrap()), [b"new"; 2]);
        assert!(["to-file", "to-folder", "to-nothing"].iter().all(|name| root.join(name).is_symlink()));
    }
}

#[test]
fn a_file_with_two_names_gets_new_content_under_both_or_neither() {
    for desk in Desk::with_each_toolset() {
        let home = &desk.home;
        let other = desk.inside.join("other");
        fs::hard_link(desk.put("one", "old"), &other).unwrap();
        home.write("new", "sent in");
        home.ok(&["cp", "new", &at("one")]);
        assert_eq!(desk.get("other"), "sent in");
        desk.put("new", "sent out");
        home.ok(&["cp", &at("new"), "inside/one"]);
        assert_eq!(desk.get("other"), "sent out");
    }
    let desk = Desk::new();
    fs::hard_link(desk.put("one", "old"), desk.inside.join("other")).unwrap();
    let fill_disk =
        r#"[ ! /proc/self/fd/1 -ef /workspace/one ] || [ $# = 1 ] || { echo No space >&2; exit 1; }"#;
    desk.replace_program("cat", &format!("{fill_disk}; exec /bin/cat \"$@\""));
    desk.home.write("new", "new");
    desk.home.fails(&["cp", "new", &at("one")], "No space");
    assert_eq!((desk.get("one"), desk.get("other")), ("old".into(), "old".into()));
}

#[test]
fn hard_links_inside_a_folder_arrive_as_such() {
    for desk in Desk::with_each_toolset() {
        let home = &desk.home;
        let make = "mkdir -p app/one app/two; cd app/one; echo text > file; ln -s file link; mkfifo pipe
            /bin/ln file link pipe ../two";
        home.ok(&["exec", BOX, "--", "sh", "-c", make]);
        home.ok(&["cp", &at("app"), "out"]);
        home.ok(&["cp", "out", &at("in")]);
        home.ok(&["cp", &at("app"), &at("across")]);
        for copy in [home.path().join("out"), desk.inside.join("in"), desk.inside.join("across")] {
            let [one, two] = ["one/file", "two/file"].map(|name| copy.join(name).metadata().unwrap().ino());
            assert_eq!(one, two, "{copy:?}");
            assert!(copy.join("one/link").is_symlink() && copy.join("two/link").is_symlink());
            assert_eq!(fs::read(copy.join("two/link")).unwrap(), b"text\n");
        }
    }
}

#[test]
fn holes_stay_holes() {
    const MIB: u64 = 1 << 20;
    for desk in Desk::with_each_toolset() {
        let home = &desk.home;
        let layouts =
            [("empty", vec![]), (AWKWARD, vec![0, 3 * MIB + 5]), ("ends-in-data", vec![8 * MIB - 99_993])];
        for (name, offsets) in &layouts {
            let file = File::create(home.write(format!("app/{name}"), "")).unwrap();
            file.set_len(8 * MIB + 7).unwrap();
            for offset in offsets {
                file.write_all_at(&random_bytes(100_000), *offset).unwrap();
            }
            file.set_permissions(Permissions::from_mode(0o440)).unwrap();
        }
        for (source, prefix) in [("app".to_owned(), "folder"), (format!("app/{AWKWARD}"), "file")] {
            let [sent, across, back] = ["sent", "across", "back"].map(|it| format!("{prefix}-{it}"));
            home.ok(&["cp", &source, &at(&sent)]);
            home.ok(&["cp", &at(&sent), &at(&across)]);
            home.ok(&["cp", &at(&across), &back]);
            for copy in [desk.inside.join(sent), desk.inside.join(across), home.path().join(back)] {
                assert_same_tree(&home.path().join(&source), &copy);
                let files = match copy.read_dir() {
                    Ok(entries) => entries.map(|entry| entry.unwrap().path()).collect(),
                    Err(_) => vec![copy],
                };
                for file in files {
                    assert!(file.metadata().unwrap().blocks() * 512 < MIB, "{file:?}");
                }
            }
        }
    }
}
