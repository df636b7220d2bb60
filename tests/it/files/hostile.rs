//! A sandbox whose own `tar` and `stat` lie.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tar::{EntryType, Header};

use super::{BOX, Desk, at};
use crate::behaviour::files::tree;

/// Written by hand, since the builder refuses such names.
fn entry(kind: EntryType, name: &str, link: &str, content: &[u8]) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_link_name_literal(link).unwrap();
    header.set_entry_type(kind);
    header.set_mode(0o6755);
    header.set_size(content.len() as u64);
    header.set_cksum();
    [header.as_bytes(), content, &vec![0; content.len().next_multiple_of(512) - content.len()]].concat()
}

fn file(name: &str) -> Vec<u8> {
    entry(EntryType::Regular, name, "", b"planted")
}

fn archive(entries: &[Vec<u8>]) -> Vec<u8> {
    [entry(EntryType::Directory, "./", "", b""), entries.concat(), vec![0; 1024]].concat()
}

#[test]
fn an_archive_cannot_write_outside_its_target() {
    let desk = Desk::new();
    let home = &desk.home;
    let private = home.write("guarded/private/key", "secret").parent().unwrap().display().to_string();
    home.write("guarded/out/old", "old");
    home.ok(&["create", "local/other", "--mount", "guarded"]);
    desk.replace_program("tar", "cat /workspace/archive");
    let link = |kind, target: &str| entry(kind, "link", target, b"");
    let cases = [
        (archive(&[file("../../../private/key")]), "lies outside"),
        (archive(&[file(&format!("{private}/key"))]), "lies outside"),
        (archive(&[link(EntryType::Symlink, &private), file("link/key")]), "not in one of its folders"),
        (archive(&[link(EntryType::Symlink, &format!("{private}/key")), file("link")]), "comes twice"),
        (archive(&[link(EntryType::Link, &format!("{private}/key"))]), "hard link"),
        (archive(&[link(EntryType::Link, "../../../private/key")]), "hard link"),
        (entry(EntryType::Symlink, ".", &private, b""), "not in one of its folders"),
        (archive(&[entry(EntryType::GNULongName, "long", "", &vec![b'a'; 2 << 20]), file("a")]), "too long"),
        (archive(&[file("old")])[..1027].to_vec(), "cut short"),
        (Vec::new(), "no archive"),
    ];
    let before = tree(&home.path().join("guarded"));
    for (bytes, refusal) in cases {
        desk.put("archive", bytes);
        home.fails(&["cp", &at("."), "guarded/out"], refusal);
        home.fails(&["cp", &at("."), "other:out"], refusal);
        assert!(tree(&home.path().join("guarded")) == before, "{refusal}");
    }

    desk.put("archive", archive(&[file("old")]));
    desk.replace_program("tar", "cat /workspace/archive; echo broke >&2; exit 1");
    home.fails(&["cp", &at("."), "guarded/out"], "broke");
    home.fails(&["cp", &at("."), "other:out"], "broke");
    assert!(tree(&home.path().join("guarded")) == before);

    desk.replace_program("tar", "cat /workspace/archive");
    home.ok(&["cp", &at("."), "guarded/out"]);
    assert_eq!(fs::metadata(home.path().join("guarded/out/old")).unwrap().permissions().mode(), 0o100_755);
}

#[test]
fn a_merge_that_a_sandbox_forges_in_its_mount_moves_nothing_here() {
    let desk = Desk::new();
    let kept = desk.home.write("private/key", "secret");
    let host = std::process::Command::new("uname").arg("-n").output().unwrap().stdout;
    desk.put(".sandbar-part-forged/owner", [b"0 ", &host[..]].concat());
    desk.put(".sandbar-part-forged/merging", kept.parent().unwrap().display().to_string());
    desk.put(".sandbar-part-forged/old/key", "planted");
    desk.put("file", "content");
    desk.home.ok(&["cp", &at("file"), "inside/copy"]);
    assert_eq!(fs::read_to_string(kept).unwrap(), "secret");
}

#[test]
fn a_listing_holds_only_names_and_none_controls_the_terminal() {
    let desk = Desk::new();
    desk.put("\x1b]0;title\x07\u{9b}2J\nline", "\x1b[2Jtext\n");
    for command in [&["fs", "ls", BOX][..], &["fs", "ls", BOX, "--json"], &["fs", "find", BOX, "*line"]] {
        let printed = desk.home.ok(command);
        assert!(printed.contains("2J\\nline") && !printed.contains(['\x1b', '\x07', '\u{9b}']), "{printed}");
    }
    let terminal = desk.home.terminal(&["fs", "cat", &at("\x1b]0;title\x07\u{9b}2J\nline")]);
    terminal.sees("[2Jtext");

    for name in ["./../", "./../../key/", "/etc/key/", ".//", "./a"] {
        desk.replace_program("stat", &format!("echo '81a4 1 1 0 0 root:root {name}'"));
        desk.home.fails(&["fs", "ls", BOX], "makes no sense");
    }
}
