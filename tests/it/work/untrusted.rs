//! A sandbox's git data is untrusted.

use super::{copy_with_own_programs, one_copy, project, wrap_git};
use crate::support::Home;

const OBJECTS_AND_REFS: &str = "find .git/objects -type f | sort; ls .git/objects; git for-each-ref";

/// `script` leaves `box` in a state that must be refused.
#[track_caller]
fn is_refused(home: &Home, script: &str, words: &str) {
    let before = home.on_host(OBJECTS_AND_REFS);
    home.inside("box", script);
    home.fails(&["pull", "box", "--apply"], words);
    assert_eq!(home.on_host(OBJECTS_AND_REFS), before);
    home.inside("box", "/usr/bin/git branch -D bad 2>/dev/null || true; /usr/bin/git clean -fdq");
}

#[test]
fn objects_are_checked_and_capped() {
    let home = one_copy();
    home.configure("[work]\nmax_mib = 1");
    let with_entry = |name: &str| {
        format!(
            r"tree=$(printf '040000 tree %s\t{name}' $(git rev-parse HEAD:src) | git mktree)
            git branch bad $(git commit-tree -m x $tree)"
        )
    };
    is_refused(&home, &with_entry(".git"), "hasDotgit");
    is_refused(&home, &with_entry(".GIT"), "hasDotgit");
    is_refused(&home, &with_entry(".."), "hasDotdot");
    is_refused(
        &home,
        &format!("for n in $(seq 150); do echo $n > f$n; done; {}", with_entry(".git")),
        "hasDotgit",
    );
    is_refused(&home, "head -c 2000000 /dev/urandom > blob", "larger than 1");
    let bomb = r#"entry='100644 blob '$(git rev-parse HEAD:README)
        for depth in $(seq 9); do tree=$(for n in $(seq 10); do printf '%s\t%s\n' "$entry" $n; done | git mktree); entry="040000 tree $tree"; done
        git branch bad $(git commit-tree -m x $tree)"#;
    is_refused(&home, bomb, "more than a million files");
}

#[test]
fn a_report_with_anything_but_ids_or_a_cut_pack_is_refused() {
    let home = copy_with_own_programs();
    let blob = home.on_host("git rev-parse HEAD:README");
    for (answer, words) in [
        ("--output=pwned", "where the id of a git object belongs"),
        ("refs/heads/main", "where the id of a git object belongs"),
        (&"1".repeat(40), "did not send"),
        (&blob, "did not send"),
    ] {
        wrap_git(
            &home,
            &format!(
                "case $* in *commit-tree*) echo {answer}; exit;; *pack-objects*|*rev-list*|*for-each-ref*) exit;; esac"
            ),
        );
        is_refused(&home, "echo work > work", words);
    }
    wrap_git(&home, r#"case $* in *pack-objects*) /usr/bin/git "$@" | head -c 50000; exit;; esac"#);
    is_refused(&home, "head -c 100000 /dev/urandom > work", "early EOF");
    wrap_git(&home, "case $* in *symbolic-ref*) yes refs/heads/x | head -n 200000; exit;; esac");
    is_refused(&home, "true", "makes no sense");
}

#[test]
fn an_lfs_file_must_match_its_id() {
    let home = one_copy();
    home.inside("box", "git lfs install --local; git lfs track '*.bin'; seq 1000 > a.bin; git add -A; git commit -qm A
        touch -d 2020-01-01 a.bin; git status; for file in .git/lfs/objects/*/*/*; do chmod u+w $file; seq 1000 | tr 1 2 > $file; done");
    home.fails(&["pull", "box"], "has other content than its id says");
    assert_eq!(home.on_host("find .git/lfs -type f"), "");
}

#[test]
fn control_characters_never_reach_a_terminal_and_the_patch_still_applies() {
    let mut home = one_copy();
    home.set("PAGER", "cat");
    home.inside(
        "box",
        r#"evil=$(printf 'a\033]0;pwned\007\302\233b'); echo "$evil" > "$evil"; echo "$evil" >> README
        printf 'x\342\200\256y\rz\n' > bidi; ln -s "$evil" link; git add -A; git commit -qm "$evil"
        git branch "$(printf 'c\302\233')" $(git commit-tree -m x HEAD^{tree})"#,
    );
    for flags in [&[][..], &["--stat"], &["--json"]] {
        let printed = home.run(&[&["diff", "box"], flags].concat());
        let text = printed.stdout + &printed.stderr;
        assert!(
            printed.status == 0 && !text.contains(|it: char| it.is_control() && !"\n\t".contains(it)),
            "{text:?}"
        );
    }
    let mut pager = home.terminal(&["diff", "box"]);
    pager.sees("+a^[]0;pwned^G<U+009B>b").sees("+x<U+202E>y^Mz").sees("other branches");
    assert!(pager.exit().success());
    let dashboard = home.terminal(&[]);
    dashboard.sees("↓").keys("c").sees("+a^[]0;pwned^G");
    for written in [pager.written(), dashboard.written()] {
        assert!(!written.contains("\x1b]0;pwned") && !written.contains(['\u{9b}', '\u{202e}']));
    }
    home.write("patch", home.run(&["diff", "box"]).stdout_bytes);
    assert_eq!(
        home.on_host("git apply --index ../patch; git write-tree"),
        home.inside("box", "git rev-parse HEAD^{tree}")
    );
}

#[test]
fn git_is_never_run_where_a_sandbox_could_have_written() {
    let home = project();
    home.ok(&["create", "local/safe", "--mount", ".", "--protect-git"]);
    home.ok(&["create", "local/box", "--from", "."]);
    home.ok(&["create", "local/sharer", "--mount", "."]);
    home.fails(&["create", "local/second", "--from", "src"], "the sandbox sharer has it mounted");
    home.fails(&["pull", "box", "--apply"], "the sandbox sharer has it mounted");
    let own_files = home.on_host(r#"echo "$SANDBAR_HOME"/sandboxes/*/home/project"#);
    home.fails(&["create", "local/second", "--from", &own_files], "among a sandbox's own files");
    home.ok(&["rm", "sharer", "--yes"]);
    home.ok(&["diff", "box"]);
}
