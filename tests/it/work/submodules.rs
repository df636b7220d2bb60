//! Repositories inside the repository, and LFS.

use super::{one_copy, project};
use crate::support::Home;

#[test]
fn submodules_go_in_with_their_loose_work_and_come_back_as_branches() {
    let home = project();
    home.on_host("
        git clone -q . ../inner; git clone -q . ../library
        git -C ../library submodule -q add ~/inner deep; git -C ../library commit -qm Deep
        git submodule -q add ~/library 'vendor/my lib'; git submodule -q update --init --recursive; git commit -qm Library
        echo mine >> 'vendor/my lib/deep/README'");
    home.ok(&["create", "local/box", "--from", "."]);
    let state =
        "git status --porcelain; git submodule status --recursive | cut -c 1-41; cat vendor/*/deep/README";
    assert_eq!(home.inside("box", state), home.on_host(state));
    let untouched = home.run(&["diff", "box"]);
    assert_eq!([untouched.stdout, untouched.stderr], ["", "local/box has changed nothing\n"]);

    home.inside("box", "cd vendor/*; git mv README READ; git commit -qm Rename; echo loose > deep/new");
    let stat =
        "vendor/my lib/README → vendor/my lib/READ  +0 −0\nvendor/my lib/deep/new                     +1 −0";
    assert_eq!(home.ok(&["diff", "box", "--stat"]), format!("{stat}\n+1 −0 in 2 files"));
    home.ok(&["fork", "box", "local/twin"]);
    assert_eq!(home.inside("twin", state), home.inside("box", state));
    home.ok(&["pull", "box", "--apply"]);
    let follow = "tip=$(git rev-parse 'sandbar/box:vendor/my lib'); cd vendor/*; test $tip = $(git rev-parse sandbar/box)
        git -C deep show $(git rev-parse $tip:deep):new; cat deep/new READ";
    assert_eq!(home.on_host(follow), "loose\nloose\none");
}

#[test]
fn the_files_of_a_repository_that_the_agent_started_are_kept() {
    let home = one_copy();
    home.inside(
        "box",
        "git init -q app; echo a > app/a; git init -q app/in; echo b > app/in/b
        git update-index --assume-unchanged README; echo hidden >> README",
    );
    let pulled = home.run(&["pull", "box"]);
    assert!(pulled.stderr.contains("leaves out the history of app/"), "{pulled:?}");
    assert!(pulled.stderr.contains("leaves out any edits to README"), "{pulled:?}");
    assert_eq!(home.on_host("git diff --name-only main sandbar/box"), "app/a\napp/in/b");
}

/// `sandbox` is `ACCOUNT/NAME`.
pub fn lfs_files_travel_both_ways(home: &Home, sandbox: &str, flags: &[&str]) {
    home.on_host("git lfs install --local; git lfs track '*.bin'; seq 50000 > old.bin; git add -A; git commit -qm Large
        seq 60000 > loose.bin");
    home.ok(&[&["create", sandbox, "--from", "."], flags].concat());
    let state = "md5sum *.bin; git status --porcelain";
    assert_eq!(home.inside(sandbox, state), home.on_host(state));
    assert_eq!(home.ok(&["diff", sandbox]), "");
    let sums = home.inside(
        sandbox,
        "seq 70000 > new.bin; git add new.bin; git commit -qm New; seq 9 >> old.bin; md5sum *.bin",
    );
    let branch = home.ok(&["pull", sandbox, "--apply"]);
    assert!(home.on_host(&format!("git show {branch}:new.bin")).starts_with("version https://git-lfs"));
    assert_eq!(home.on_host("md5sum *.bin"), sums);

    home.on_host("seq 80000 > later.bin; git add later.bin; git commit -qm Later");
    home.ok(&["push", sandbox]);
    assert_eq!(
        home.inside(sandbox, "git merge -q --no-edit host/main; md5sum later.bin"),
        home.on_host("md5sum later.bin")
    );
}

#[test]
fn lfs_files_have_their_content_on_both_sides() {
    lfs_files_travel_both_ways(&project(), "local/box", &[]);
}
