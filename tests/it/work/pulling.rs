//! `diff`, `pull` and `push`.

use serde_json::json;

use super::{one_copy, project};

#[test]
fn a_diff_is_a_patch_of_the_sandboxs_own_changes() {
    let home = project();
    home.on_host("seq 100 > list; git add list; git commit -qm List; echo mine >> README");
    home.ok(&["create", "local/box", "--from", "."]);
    home.inside(
        "box",
        r"git mv list numbers; git commit -qm 'Rename it'; rm src/lib; printf '\0\1' > blob
        chmod +x README; seq 1500000 > huge; printf 'a\r\n' > dos",
    );
    let described = home.json(&["diff", "box", "--json"]);
    let file = |path, old_path, status, added, removed| json!({ "path": path, "old_path": old_path, "status": status, "added": added, "removed": removed });
    let files = [
        file("README", None, "modified", Some(0), Some(0)),
        file("blob", None, "added", None, None),
        file("dos", None, "added", Some(1), Some(0)),
        file("huge", None, "added", None, None),
        file("numbers", Some("list"), "renamed", Some(0), Some(0)),
        file("src/lib", None, "deleted", Some(0), Some(1)),
    ];
    assert_eq!(described["files"], json!(files));
    assert_eq!(
        (&described["commits"][0]["subject"], &described["commits"][1]),
        (&json!("Rename it"), &json!(null))
    );
    assert_eq!(home.find("local/box").unwrap()["work"]["unpulled"], true);

    home.write("patch", home.run(&["diff", "box"]).stdout_bytes);
    let state = "cksum README blob dos huge numbers; ls; test -x README";
    assert_eq!(
        home.on_host(&format!("git apply ../patch; {state}")),
        home.inside("box", &format!("rmdir src; {state}"))
    );
}

#[test]
fn a_terminal_gets_colours_through_a_pager() {
    let mut home = one_copy();
    home.inside("box", "echo fixed > src/lib; seq 100000 > wide");
    home.set("PAGER", "sed 's/^/paged:/; 20q'");
    let mut terminal = home.terminal(&["diff", "box"]);
    terminal.sees("paged:+fixed");
    assert!(
        terminal.exit().success() && terminal.written().contains("\x1b[32m+fixed"),
        "{}",
        terminal.written()
    );
}

#[test]
fn a_pull_updates_its_own_branch_and_no_other() {
    let home = one_copy();
    home.on_host("git tag v1; echo stashed >> README; git stash -q; echo mine > mine; git add mine");
    let before = home.own_state();
    home.inside("box", "echo 1 > work; git tag v2");
    assert_eq!(home.ok(&["pull", "box"]), "sandbar/box");
    assert_eq!(home.json(&["work", "--json"])[0]["unpulled"], false);
    let first = home.on_host("git rev-parse sandbar/box");
    home.ok(&["pull", "box"]);
    assert_eq!(home.on_host("git rev-parse sandbar/box"), first);
    home.inside("box", "echo 2 > work");
    home.ok(&["pull", "box"]);
    assert_eq!(home.on_host("git show sandbar/box:work; git rev-list --count main..sandbar/box"), "2\n1");
    home.fails(&["pull", "box", "--branch", "main"], "main exists, and was not made of");
    home.fails(&["pull", "box", "--branch=-f"], "not a valid branch name");
    assert_eq!(home.own_state(), before);

    home.on_host("git worktree add -q ../review sandbar/box");
    home.inside("box", "echo 3 > work");
    home.fails(&["pull", "box"], "is checked out");
    let own = home.on_host("git -C ../review commit -q --allow-empty -m Mine; git worktree remove ../review; git rev-parse sandbar/box");
    home.fails(&["pull", "box"], "has changed since it was pulled");
    assert_eq!(home.on_host("git rev-parse sandbar/box"), own);
    assert_eq!(home.json(&["work", "--json"])[0]["unpulled"], true);
    assert_eq!(home.ok(&["pull", "box", "--branch", "second"]), "second");

    home.ok(&["push", "box", "--branch", "sandbar/box"]);
    home.inside("box", "git add -A; git commit -qm Three; git merge -q --no-edit -X ours host/sandbar/box");
    home.ok(&["pull", "box"]);
    assert_eq!(
        home.on_host(&format!("git merge-base --is-ancestor {own} sandbar/box; git show sandbar/box:work")),
        "3"
    );
}

#[test]
fn other_branches_worktrees_and_stashes_come_too() {
    let home = one_copy();
    home.inside("box", "
        git branch unused; git checkout -qb try/it; echo a > a; git add a; git commit -qm A; git checkout -q main
        git worktree add -q -b side .agent/side; echo b > .agent/side/b
        git worktree add -q --detach ../far; echo c > ../far/c
        echo d >> README; git stash -q");
    home.ok(&["pull", "box"]);
    let changed = "for b in $(git branch --list 'sandbar/*'); do echo ${b%%stash-*} $(git diff --name-only main $b); done";
    let expected = "sandbar/box\nsandbar/box--side b\nsandbar/box-- README\nsandbar/box--try-it a\nsandbar/box--worktree-far c";
    assert_eq!(home.on_host(changed), expected);
    home.ok(&["diff", "box"]);
    assert_eq!(home.json(&["work", "--json"])[0]["unpulled"], false);
}

#[test]
fn apply_changes_all_files_or_none_and_never_the_index() {
    let home = project();
    home.on_host("echo mine >> README");
    home.ok(&["create", "local/box", "--from", "."]);
    home.inside("box", "echo theirs >> README; echo fixed > src/lib; echo new > new");
    home.on_host("echo other > src/lib");
    let before = home.own_state();
    home.fails(&["pull", "box", "--apply"], "your files were not changed");
    assert_eq!(home.own_state(), before);

    let index = home.on_host("git checkout -q src/lib; cksum .git/index");
    home.ok(&["pull", "box", "--apply"]);
    assert_eq!(
        home.on_host("cat README src/lib new; cksum .git/index"),
        format!("one\nmine\ntheirs\nfixed\nnew\n{index}")
    );
    assert!(home.run(&["pull", "box", "--apply"]).stderr.contains("have all of it already"));
    home.inside("box", "echo more >> new");
    home.ok(&["pull", "box", "--apply"]);
    assert_eq!(home.on_host("cat new"), "new\nmore");
    home.on_host("rm new; git checkout -q .; echo mine >> README");
    home.ok(&["pull", "box", "--apply"]);
    assert_eq!(home.on_host("cat src/lib new"), "fixed\nnew\nmore");
}

#[test]
fn pushed_commits_can_be_merged_and_are_no_part_of_the_work() {
    let home = project();
    home.configure("[work]\nhistory = 1");
    home.on_host(
        "git checkout -qb old HEAD^; echo old > old; git add old; git commit -qm Old; git checkout -q main
        git commit -q --allow-empty -m Third; echo loose > loose",
    );
    home.ok(&["create", "local/box", "--from", "."]);
    home.inside("box", "echo fixed > src/lib; git commit -qam Fix");
    home.on_host("git merge -q --no-edit old");
    assert!(home.run(&["push", "box"]).stderr.contains("host/main has 2 new commits"));
    assert_eq!(home.inside("box", "git branch --show-current; test ! -e old"), "main");
    home.inside("box", "git merge -q --no-edit host/main; git fsck; test -e old");
    assert_eq!(home.ok(&["diff", "box", "--stat"]), "src/lib  +1 −1\n+1 −1 in 1 file");
    home.fails(&["push", "box", "--branch", "missing"], "there is no branch missing");
    home.fails(&["push", "box", "--read-only"], "--read-only");
}

#[test]
fn an_apply_that_fails_while_writing_puts_every_file_back() {
    let cases = [
        ("mkdir out; echo new > out/file", "echo mine > out"),
        ("rm -r src; echo file > src", "echo secret > src/.env"),
        (
            "git mv src/lib moved; ln -s /tmp link; mkdir -p new/deep z; echo 1 > new/deep/a; echo 1 > z/a",
            "echo 1 > z",
        ),
    ];
    for (theirs, mine) in cases {
        let home = project();
        home.on_host("seq 30 > long; git add long; git commit -qm Long");
        home.ok(&["create", "local/box", "--from", "."]);
        home.inside("box", &format!("echo agent >> long; {theirs}"));
        home.on_host(&format!("(echo edit; seq 2 30) > long; {mine}"));
        let state = || home.own_state() + &home.on_host("find . -name .git -prune -o -print | sort");
        let before = state();
        home.fails(&["pull", "box", "--apply"], "your files were not changed (unable to write");
        assert_eq!(state(), before, "{theirs}");
    }
}

#[test]
fn an_autostash_and_a_commit_that_only_a_tag_holds_become_branches() {
    let home = one_copy();
    home.inside(
        "box",
        "git checkout -q --detach; echo tagged > tagged; git add -A; git commit -qm Tagged; git tag -am One v1
        git checkout -qb side main; echo side > README; git commit -qam Side; git tag on-a-branch
        git checkout -q main; echo main > README; git commit -qam Main
        git checkout -q side; echo stashed > src/lib; ! git rebase --autostash main",
    );
    home.ok(&["pull", "box"]);
    assert_eq!(home.on_host("git show sandbar/box--tag-v1:tagged"), "tagged");
    assert_eq!(home.on_host("git branch --list '*on-a-branch'"), "");
    let stash = "git show $(git branch --format='%(refname)' --list 'sandbar/box--stash-*'):src/lib";
    assert_eq!(home.on_host(stash), "stashed");
    assert!(home.json(&["work", "--json"]).to_string().contains("unfinished rebase"));
}

#[test]
fn a_pull_warns_of_an_ignored_file_that_a_merge_would_overwrite() {
    let home = one_copy();
    home.on_host("echo mine > .env");
    home.inside("box", "echo theirs > .env; git add -f .env; git update-index --skip-worktree README");
    assert!(home.run(&["pull", "box"]).stderr.contains("the work has .env, so a merge would overwrite"));
    assert!(home.json(&["work", "--json"]).to_string().contains("any edits to README"));
    home.fails(&["pull", "box", "--branch", "refs/heads/main"], "not a valid branch name");
}
