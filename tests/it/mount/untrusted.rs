//! What a sandbox wrote in a folder gets nothing more mounted, and nothing run, when the folder is used again.

use super::{MARK, mounting};
use crate::behaviour::Rig;
use crate::providers::local::Local;

/// `app` and its worktree `task` are the user's, and are never mounted here.
fn rig() -> (Rig<Local>, String) {
    let rig = Rig::<Local>::new();
    rig.home.make_repository();
    rig.home.on_host("git -C app worktree add -q ../task; echo swordfish >app/.git/hooks/diary");
    let home = rig.home.path().display().to_string();
    (rig, home)
}

#[track_caller]
fn sees_nothing_of_app(rig: &Rig<Local>, sandbox: &str) {
    let mounts = rig.home.inside(sandbox, "cat /proc/self/mountinfo");
    assert!(mounts.contains("/workspace") && !mounts.contains("/app/"), "{mounts}");
}

#[test]
fn a_forged_pointer_or_link_shares_no_other_folder() {
    let (rig, home) = rig();
    let forgeries = [
        format!("echo 'gitdir: {home}/app/.git' >.git"),
        format!("echo 'gitdir: {home}/app/.git/worktrees/task' >.git"),
        format!("ln -s {home}/task/.git .git"),
        format!("ln -s {home}/app/.git .git"),
        format!(
            "mkdir .git; cd .git; ln -s {home}/app/.git/hooks {home}/app/.git/config {home}/app/.git/worktrees ."
        ),
        format!(
            "git init -q --bare own; mkdir -p own/worktrees/w; echo {home}/app/.git >own/worktrees/w/commondir
            echo ../../../.git >own/worktrees/w/gitdir; echo 'gitdir: own/worktrees/w' >.git"
        ),
    ];
    for (number, forgery) in forgeries.iter().enumerate() {
        let folder = format!("folder-{number}");
        rig.home.write(format!("{folder}/note"), "");
        let sandbox = mounting(&rig, &folder, &[]);
        rig.home.inside(&sandbox, forgery);
        rig.home.ok(&["stop", &sandbox]);
        rig.home.ok(&["start", &sandbox]);
        sees_nothing_of_app(&rig, &sandbox);
        sees_nothing_of_app(&rig, &mounting(&rig, &folder, &[]));
    }
    assert_eq!(rig.home.on_host("ls app/.git/worktrees"), "task");
}

#[test]
fn a_worktrees_commondir_does_not_choose_its_repository() {
    let (rig, home) = rig();
    rig.home.on_host("git clone -q app other; git -C other worktree add -q ../branch");
    let forgery = format!("echo {home}/app/.git >$(git rev-parse --git-dir)/commondir");
    rig.home.inside(&mounting(&rig, "branch", &[]), &forgery);
    sees_nothing_of_app(&rig, &mounting(&rig, "branch", &[]));
}

#[test]
fn a_folder_that_becomes_a_worktree_gains_no_repository_at_its_next_start() {
    let (rig, home) = rig();
    rig.home.on_host("rm -r task; mkdir task");
    let sandbox = mounting(&rig, "task", &[]);
    rig.home.inside(&sandbox, &format!("echo 'gitdir: {home}/app/.git/worktrees/task' >.git"));
    rig.home.ok(&["stop", &sandbox]);
    rig.home.ok(&["start", &sandbox]);
    sees_nothing_of_app(&rig, &sandbox);
}

#[test]
fn a_link_in_the_workdir_is_not_followed_to_make_a_mount_point() {
    let (rig, home) = rig();
    let sandbox = mounting(&rig, "task", &["--workdir", &home]);
    rig.home.inside(&sandbox, "mv app moved; ln -s /tmp app");
    rig.home.ok(&["stop", &sandbox]);
    rig.home.fails(&["start", &sandbox], "has become a link");
}

#[test]
fn the_git_that_sandbar_starts_runs_nothing_from_a_config() {
    let (rig, _) = rig();
    rig.home.write("folder/note", "");
    let script = format!(
        "git init -q; git add note; for key in core.fsmonitor core.pager core.editor core.sshCommand; do
        git config $key '{MARK}'; done"
    );
    rig.home.inside(&mounting(&rig, "folder", &[]), &script);
    mounting(&rig, "folder", &[]);
    mounting(&rig, "folder", &["--protect-git"]);
    assert!(!rig.home.path().join("marker").exists());
    rig.home.on_host("git -C folder status; test -e marker");
}
