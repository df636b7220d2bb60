//! A plain mount, in which an agent commits.

use super::{NAME, mounting};
use crate::behaviour::{Backend, Rig};
use crate::providers::local::Local;

pub fn a_commit_is_by_the_user_and_no_other_setting_comes_along<B: Backend>(rig: Rig<B>) {
    let home = &rig.home;
    home.make_repository();
    home.write("work.gitconfig", "[user]\nemail = zoe@work.example\n[github]\ntoken = swordfish\n");
    home.on_host("git config --global 'includeIf.gitdir:~/app/.path' '~/work.gitconfig'");
    let sandbox = mounting(&rig, "app", &[]);
    let config = home.inside(&sandbox, "git commit -q --allow-empty -m second; git config --list; env");
    assert!(!config.contains("swordfish"), "{config}");
    assert_eq!(
        home.on_host("git -C app log -1 --format='%s|%an|%ae|%cn'"),
        format!("second|{NAME}|zoe@work.example|{NAME}")
    );
    assert!(!home.works_inside(&sandbox, "touch .git/hooks/pre-commit"));
}

pub fn a_linked_worktree_has_its_repository<B: Backend>(rig: Rig<B>) {
    let home = &rig.home;
    home.make_repository();
    home.on_host("git -C app worktree add -q ../task; git -C app worktree add -q ../relative");
    home.write("relative/.git", "gitdir: ../app/.git/worktrees/relative\n");
    home.write("app/.git/worktrees/relative/gitdir", "../../../../relative/.git\n");
    for name in ["task", "relative"] {
        let sandbox = mounting(&rig, name, &[]);
        home.inside(
            &sandbox,
            "echo two >file; git commit -qam second; git worktree prune; git gc -q --prune=now",
        );
        assert_eq!(home.on_host(&format!("git -C {name} status -sb")), format!("## {name}"));
        assert_eq!(home.on_host(&format!("git -C app show {name}:file")), "two");
        assert!(!home.works_inside(&sandbox, "cat $(git rev-parse --git-common-dir)/../file"));
        assert!(!home.works_inside(&sandbox, "touch $(git rev-parse --git-common-dir)/hooks/pre-commit"));
    }
}

pub fn housekeeping_spares_worktrees_outside<B: Backend>(rig: Rig<B>) {
    let home = &rig.home;
    home.make_repository();
    home.on_host("mkdir projects; mv app projects");
    let before = mounting(&rig, "projects/app", &[]);
    home.on_host(
        "git -C projects/app gc -q; git -C projects/app worktree add -q --detach ../../task; cd task
        git commit -q --allow-empty -m detached; echo staged >new; git add new",
    );
    let after = mounting(&rig, "projects/app", &[]);
    let above = mounting(&rig, "projects", &["--workdir", "/workspace/app"]);
    for sandbox in [before, after, above] {
        home.inside(&sandbox, "git worktree prune; git gc -q; git gc -q --prune=now");
        assert_eq!(
            home.on_host("cd task; git fsck; git log -1 --format=%s; git show :new"),
            "detached\nstaged"
        );
    }
    assert_eq!(home.on_host("git -C task worktree list | wc -l"), "2");
}

#[test]
fn the_identity_is_looked_up_at_each_start_and_yields_to_the_sandboxs_own() {
    let mut rig = Rig::<Local>::new();
    rig.home.make_repository();
    let sandbox = mounting(&rig, "app", &[]);
    rig.home.set("GIT_AUTHOR_NAME", "Renamed");
    rig.home.ok(&["stop", &sandbox]);
    rig.home.ok(&["start", &sandbox]);
    let script = "git config user.name; git config --global user.name Agent; git config user.name";
    assert_eq!(rig.home.inside(&sandbox, script), "Renamed\nAgent");
    let unconfined = rig.create("unconfined", &["--mount", "app", "--unconfined"]);
    assert_eq!(rig.home.inside(&unconfined, "git config user.email"), "zoe@example.com");
    assert!(!rig.home.works_inside(&rig.create("bare", &[]), "git config user.email"));
}

#[test]
fn a_worktree_that_an_earlier_version_made_inside_stays_usable() {
    let rig = Rig::<Local>::new();
    rig.home.make_repository();
    rig.home.on_host("git -C app worktree add -q inner");
    rig.home.write("app/inner/.git", "gitdir: /workspace/.git/worktrees/inner\n");
    rig.home.write("app/.git/worktrees/inner/gitdir", "/workspace/inner/.git\n");
    rig.home.inside(&mounting(&rig, "app", &[]), "git -C inner commit -q --allow-empty -m second");
}
