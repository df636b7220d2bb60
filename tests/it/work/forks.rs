//! `fork` and `move`.

use super::{one_copy, project};
use crate::behaviour::{Backend, Rig};
use crate::providers::{e2b, sprites};

const STATE: &str = "git log --format='%H %s'; git status --porcelain; git branch --format='%(refname) %(objectname)'; cat loose";
const WORK: &str = "git checkout -qb fix; echo fixed > src/lib; git commit -qam Fix; echo loose > loose
    git branch other $(git commit-tree -p HEAD -m Other HEAD^{tree}); mkdir build; touch build/out";

#[test]
fn a_fork_keeps_commits_loose_files_the_preset_and_the_limits() {
    let home = project();
    home.configure("[presets.mine]\nsetup = 'echo set-up > ~/ran'");
    home.ok(&[
        "create",
        "local/box",
        "--from",
        ".",
        "--preset",
        "mine",
        "--network",
        "none",
        "--env",
        "KEY=hunter2 $x",
    ]);
    home.inside("box", WORK);
    home.ok(&["pull", "box"]);
    assert_eq!(home.ok(&["fork", "box", "local"]), "local/box-2");
    assert_eq!(home.inside("box-2", STATE), home.inside("box", STATE));
    assert_eq!(
        home.inside("box-2", r#"cat ~/ran; echo "$KEY$HTTPS_PROXY"; test ! -e build"#),
        "set-up\nhunter2 $x"
    );
    assert!(!home.logs_and_state().contains("hunter2"));
    assert_eq!(home.ok(&["diff", "box-2"]), home.ok(&["diff", "box"]));
    assert_eq!(home.ok(&["pull", "box-2"]), "sandbar/box-2");

    home.ok(&["rm", "box", "--yes"]);
    home.fails(&["fork", "box", "local/revived"], "give each with --env: KEY");
    home.ok(&["fork", "box", "local/revived", "--env", "KEY=new"]);
    assert_eq!(home.inside("revived", STATE), home.inside("box-2", STATE));
}

#[test]
fn a_move_goes_between_providers_and_keeps_its_branch() {
    let mut rig = Rig::<e2b::E2b>::new();
    rig.home.enter_project();
    let home = &rig.home;
    home.ok(&["create", "local/box", "--from", "."]);
    home.inside("box", WORK);
    home.ok(&["pull", "box"]);
    let state = home.inside("box", STATE);
    home.fails(&["move", "box", "work"], "the files that git ignores: build/");
    assert_eq!(home.list().len(), 1);
    assert_eq!(home.ok(&["move", "box", "work", "--yes"]), "work/box");
    assert_eq!((home.list().len(), home.inside("box", STATE)), (1, state));
    home.inside("box", "echo more >> loose");
    home.ok(&["pull", "box"]);
    assert_eq!(
        home.on_host("git show sandbar/box:loose; ls .git/refs/sandbar/*/work | wc -l"),
        "loose\nmore\n1"
    );
}

#[test]
fn a_limit_that_the_account_cannot_honour_is_refused_by_name() {
    let mut rig = Rig::<sprites::Double>::new();
    rig.home.enter_project();
    let home = &rig.home;
    home.ok(&["create", "local/box", "--from", ".", "--allow-host", "example.org"]);
    let wakeups = rig.backend.wakeups();
    home.fails(&["fork", "box", "work"], "sprites cannot honour --allow-host");
    home.fails(&["move", "box", "work", "--yes"], "sprites cannot honour --allow-host");
    assert_eq!((home.list().len(), rig.backend.wakeups()), (1, wakeups));
}

#[test]
fn a_move_deletes_nothing_unless_the_new_sandbox_has_all_of_it() {
    let home = one_copy();
    home.inside("box", "echo '* filter=odd' > .gitattributes");
    let altering = "GIT_CONFIG_PARAMETERS='filter.odd.clean=sed s/odd/even/'";
    home.fails(
        &["move", "box", "local/altered", "--yes", "--env", altering],
        "files differ from the old one's",
    );
    home.ok(&["exec", "box", "--background", "--", "sh", "-c", "while sleep 0.01; do echo >> busy; done"]);
    home.fails(&["move", "box", "local/late", "--yes"], "changed during the move");
    home.ok(&["stop", "box"]);
    home.fails(&["move", "box", "local/never", "--yes"], "it is stopped");
    assert!(home.find("local/box").is_some());
}
