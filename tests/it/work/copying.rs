//! What a copy has, whatever the repository is like.

use super::{one_copy, project};
use crate::behaviour::Rig;
use crate::providers::e2b;
use crate::support::Home;

const STATE: &str =
    "git rev-parse -q --verify HEAD || true; git branch --show-current; git status --porcelain";

#[test]
fn a_copy_has_the_history_and_the_loose_work_and_nothing_private() {
    let home = project();
    home.configure("[work]\nhistory = 3");
    home.on_host("
        for n in 3 4 5; do git commit -q --allow-empty -m $n; done
        git tag v1; git branch private; git remote add origin https://ada:hunter2@example.com/p.git
        printf '#!/bin/sh\ntouch hooked' > .git/hooks/post-checkout; chmod +x .git/hooks/post-checkout
        for hook in reference-transaction post-index-change; do cp .git/hooks/post-checkout .git/hooks/$hook; done
        git config user.name 'Ada L'; echo two >> README; rm src/lib; echo new > notes; echo key > .env
        mkdir build; echo x > build/kept; git add -f build/kept; echo y > build/out; rm -f hooked
        touch .git/index.lock");
    let before = home.own_state();
    home.ok(&["create", "local/box", "--from", "."]);
    assert_eq!(home.own_state(), before);
    assert_eq!(home.inside("box", "git log --format=%s; git fsck --no-dangling"), "5\n4\n3");
    assert_eq!(
        home.inside("box", "git status --porcelain --ignored"),
        "M README\nA  build/kept\n D src/lib\n?? notes"
    );
    assert_eq!(
        home.inside("box", "git config user.name; git tag; git branch --format='%(refname:short)'"),
        "Ada L\nmain"
    );
    assert_eq!(home.inside("box", "grep -rl -e hunter2 -e hooked . || true"), "");
    assert_eq!(home.run(&["diff", "box"]).stderr, "local/box has changed nothing\n");
    assert_eq!(home.ok(&["pull", "box"]), "");
}

#[test]
fn every_kind_of_checkout_goes_in_and_comes_back() {
    let kinds = [
        ("shallow", "git clone -q --depth 1 file://$PWD ../shallow"),
        (
            "partial",
            "git config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD ../partial",
        ),
        ("linked", "git worktree add -q -b side ../linked"),
        ("detached", "git clone -q . ../detached; git -C ../detached checkout -q HEAD^"),
        ("unborn", "git init -q -b trunk ../unborn"),
        (
            "sha256",
            "git init -q --object-format=sha256 ../sha256; git -C ../sha256 commit -q --allow-empty -m x",
        ),
    ];
    let mut home = project();
    for (kind, script) in kinds {
        home.folder = "project".into();
        home.on_host(script);
        home.folder = kind.into();
        home.on_host("echo loose > loose");
        home.ok(&["create", &format!("local/{kind}"), "--from", "."]);
        assert_eq!(home.inside(kind, STATE), home.on_host(STATE), "{kind}");
        home.inside(kind, "git fsck; echo work > work; git add work; git commit -qm Work");
        assert_eq!(home.ok(&["diff", kind, "--stat"]), "work  +1 −0\n+1 −0 in 1 file", "{kind}");
        home.ok(&["pull", kind]);
        assert_eq!(
            home.on_host(&format!("git fsck >&2; git show sandbar/{kind}:work sandbar/{kind}:loose")),
            "work\nloose"
        );
    }
}

#[test]
fn shells_commands_and_files_start_where_the_user_was() {
    let home = project();
    home.ok(&["create", "local/box", "--from", "src"]);
    assert_eq!(home.inside("box", "pwd"), "/home/sandbar/project/src");
    assert_eq!(home.ok(&["exec", "box", "--cwd", "..", "--", "cat", "README"]), "one");
    assert_eq!(home.ok(&["fs", "cat", "box:lib"]), "broken");
    assert!(home.run_with_input(&["shell", "box"], b"cat lib\n").stdout.contains("broken"));
    assert!(home.ok(&["exec", "box", "--tty", "--", "cat", "lib"]).contains("broken"));
    let pane = home.ok(&["spawn", "box"]);
    home.ok(&["send", &pane, "cat lib", "--wait"]);
    assert!(home.ok(&["screen", &pane]).contains("broken"));

    home.ok(&["create", "local/placed", "--from", ".", "--workdir", "/app"]);
    assert_eq!(home.inside("placed", "pwd; cat README"), "/app\none");
    home.inside("box", "cd; rm -rf project");
    let without = home.run(&["exec", "box", "--", "pwd"]);
    assert!(without.stdout == "/home/sandbar\n" && without.stderr.contains("no longer at"), "{without:?}");
}

#[test]
fn included_files_go_along_and_leave_the_machine_only_after_a_yes() {
    let mut rig = Rig::<e2b::E2b>::new();
    rig.home.enter_project();
    let home = &rig.home;
    home.on_host(
        r"printf '.env\r\n*.local\r\nnotes\r\n' > .worktreeinclude; echo '*.local' > .git/info/exclude
        echo key > .env; echo x > 'src/a [1].local'; echo n > notes; mkdir build; echo y > build/out",
    );
    let ignored = |sandbox| home.inside(sandbox, "git ls-files -o -i --exclude-standard");
    home.ok(&["create", "local/here", "--from", "."]);
    assert_eq!(ignored("here"), ".env\nsrc/a [1].local");
    assert_eq!(home.ok(&["diff", "here"]), "");

    let unasked = home.run(&["create", "work/unasked", "--from", "."]);
    assert!(unasked.stderr.contains("not sent to work: .env, src/a [1].local"), "{unasked:?}");
    assert_eq!(ignored("unasked"), "");
    let mut terminal = home.terminal(&["create", "work/asked", "--from", "."]);
    terminal.sees(".env").sees("Send them to work?").keys("y\r");
    assert!(terminal.exit().success());
    home.ok(&["create", "work/flag", "--from", ".", "--send-included"]);
    assert_eq!([ignored("asked"), ignored("flag")], [ignored("here"), ignored("here")]);
}

#[test]
fn a_copy_that_cannot_be_made_leaves_nothing() {
    let mut home = project();
    home.fails(&["create", "local/a", "--from", ".."], "is not in a git repository");
    home.fails(&["create", "local/a", "--from", "missing"], "missing: No such file");
    assert_eq!(home.run(&["create", "local/a", "--from", ".", "--mount", "."]).status, 2);
    home.on_host("mkdir ../bin; ln -s /bin/sh /bin/grep /bin/rm ../bin");
    let without_git = home.path().join("bin").display().to_string();
    let flags = ["--from", ".", "--unconfined", "--env", &format!("PATH={without_git}")];
    home.fails(&[&["create", "local/a"], &flags[..]].concat(), "the sandbox has no git");
    home.on_host("echo '* filter=broken' > .gitattributes");
    let breaking = "GIT_CONFIG_PARAMETERS='filter.broken.smudge=false' 'filter.broken.required=true'";
    home.fails(&["create", "local/a", "--from", ".", "--env", breaking], "was deleted again");
    assert_eq!((home.list().len(), home.on_host("git for-each-ref refs/sandbar")), (0, String::new()));
    assert_eq!(home.ok(&["work", "--json"]), "[]");

    home.ok(&["create", "local/plain"]);
    home.fails(&["create", "local/plain", "--or-resume", "--from", "."], "was created without --from");
    home.fails(&["diff", "plain"], "has no copy of a repository");
    home.set("PATH", without_git);
    home.fails(&["create", "local/a", "--from", "."], "git is not installed on this machine");
}

#[test]
fn a_repository_that_has_moved_is_named_and_found_again() {
    let mut home = one_copy();
    home.inside("box", "echo work > work");
    home.on_host("mv ../project ../moved");
    home.folder = "".into();
    home.fails(&["pull", "box"], "is no longer at");
    home.folder = "moved/src".into();
    home.ok(&["diff", "box"]);
    home.folder = "".into();
    home.ok(&["pull", "box"]);
    assert_eq!(home.on_host("git -C moved show sandbar/box:work"), "work");
}

#[test]
fn cp_can_skip_what_git_ignores_in_both_directions() {
    let files = "find . -name .git -prune -o -type f -print | LC_ALL=C sort";
    let expected = "./.gitignore\n./README\n./o1\n./src/build\n./src/lib";
    let litter = "mkdir build; touch build/out .env src/.env src/build o1 'o*' 'o[1]'; printf 'o\\\\*\\no\\\\[1]' > .git/info/exclude";
    let home = one_copy();
    home.on_host(litter);
    home.ok(&["cp", "--skip-ignored", ".", "box:~/in"]);
    assert_eq!(home.inside("box", &format!("cd ~/in; {files}")), expected);
    home.inside("box", litter);
    home.ok(&["cp", "--skip-ignored", "box:.", "../out"]);
    assert_eq!(home.on_host(&format!("cd ../out; {files}")), expected);

    home.write("plain/file", "");
    home.fails(&["cp", "--skip-ignored", "../plain", "box:"], "not in a git repository");
    home.fails(&["cp", "--skip-ignored", "box:~", "../home"], "not a git repository");
}

#[test]
fn a_user_without_a_git_identity_can_still_send_and_pull() {
    let mut home = Home::new();
    home.enter_project();
    home.on_host("printf '[user]\nuseConfigOnly = true' > ../.gitconfig; echo mine > mine");
    home.ok(&["create", "local/box", "--from", "."]);
    home.inside("box", "echo work > work");
    home.ok(&["pull", "box"]);
    assert_eq!(home.on_host("git show sandbar/box:work"), "work");
}
