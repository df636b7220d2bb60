//! Any tree goes in, is replaced there by any other, and comes back.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::project;
use crate::behaviour::files::tree;

const SEEDS: std::ops::Range<u64> = 0..12;
/// Few, so that one tree's file is often another's folder or link.
const NAMES: [&[u8]; 14] = [
    b"a",
    b"A",
    b"a b ",
    b"-rf",
    b":(top)*",
    b"\"q\"\\",
    b"new\nline",
    b"tab\t",
    b"\xff\xfe",
    b"$(x)`y`",
    "名前é".as_bytes(),
    b".hidden",
    b"\x1b[2J",
    b"HEAD",
];

fn content(random: &mut Rng) -> Vec<u8> {
    match random.u8(..6) {
        0 => Vec::new(),
        1 => (0..random.usize(..70_000)).map(|_| random.u8(..)).collect(),
        2 => b"crlf\r\nno end \t".to_vec(),
        3 => b"--- a/x\ndiff --git a/y b/y\nGIT binary patch\n\x1b[31m\xe9\n".to_vec(),
        _ => (0..random.u32(..80)).flat_map(|line| format!("line {line}\n").into_bytes()).collect(),
    }
}

fn fill(folder: &Path, depth: u8, random: &mut Rng) {
    for _ in 0..random.u8(1..7) {
        let name = |random: &mut Rng| OsString::from_vec(random.choice(NAMES).unwrap().to_vec());
        let path = folder.join(name(random));
        match random.u8(..6) {
            _ if path.symlink_metadata().is_ok() => {}
            0 | 1 if depth > 0 => {
                fs::create_dir(&path).unwrap();
                fill(&path, depth - 1, random);
            }
            2 => symlink(Path::new(["", "..", "/nowhere"][random.usize(..3)]).join(name(random)), path)
                .unwrap(),
            kind => {
                fs::write(&path, content(random)).unwrap();
                fs::set_permissions(path, Permissions::from_mode(if kind == 3 { 0o755 } else { 0o644 }))
                    .unwrap();
            }
        }
    }
}

fn replace_files(top: &Path, random: &mut Rng) {
    for entry in top.read_dir().unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git") {
        fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())).unwrap();
    }
    fill(top, 2, random);
}

/// What git records: each file's kind, whether it can be run, and a hash of its content.
fn files(top: &Path) -> BTreeMap<PathBuf, (u32, u64)> {
    let hash = |content| BuildHasherDefault::<DefaultHasher>::new().hash_one(content);
    let recorded = tree(top)
        .into_iter()
        .filter(|(path, (mode, _))| !path.starts_with(".git") && mode & libc::S_IFMT != libc::S_IFDIR);
    recorded.map(|(path, (mode, content))| (path, (mode & (libc::S_IFMT | 0o100), hash(content)))).collect()
}

#[test]
fn random_trees_survive_the_round_trip() {
    let home = project();
    let here = home.current_folder();
    for seed in SEEDS {
        let random = &mut Rng::with_seed(seed);
        replace_files(&here, random);
        home.on_host("git add -A; git commit -qm Random");
        if random.bool() {
            replace_files(&here, random);
        }
        let name = format!("local/seed-{seed}");
        home.ok(&["create", &name, "--from", "."]);
        let id = home.find(&name).unwrap()["id"].as_str().unwrap().to_owned();
        let there = home.data().join(format!("sandboxes/{id}/home/project"));
        assert_eq!(files(&there), files(&here), "seed {seed}");

        replace_files(&there, random);
        if random.bool() {
            home.inside(&name, "git add -A; git commit -qm Other");
            fill(&there, 1, random);
        }
        let patch = home.run(&["diff", &name]);
        assert_eq!(patch.status, 0, "{}", patch.stderr);
        home.write("patch", patch.stdout_bytes);
        home.on_host("rm -rf ../patched ../branch; cp -a . ../patched; cd ../patched; git apply --whitespace=nowarn ../patch");
        let branch = home.ok(&["pull", &name, "--apply"]);
        home.on_host(&format!("git clone -q -b {branch} . ../branch"));
        for way in ["project", "patched", "branch"] {
            assert_eq!(files(&home.path().join(way)), files(&there), "seed {seed}: {way}");
        }
    }
}
