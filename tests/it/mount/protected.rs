//! `--protect-git`. Each route is also tried from a plain mount, to show that it does lead outside.

use super::{MARK, mounting};
use crate::behaviour::{Backend, Rig};
use crate::providers::local::Local;
use crate::support::Home;

/// What a sandbox can use: `arm DIR` makes a repository that leaves the marker, and `hook FILE` such a hook.
const TOOLS: &str = r#"
arm() { git init -q "$1"; git -C "$1" config core.fsmonitor "$mark"; }
hook() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n%s\n' "$mark" >"$1"; chmod +x "$1"; }
"#;
const SUBMODULE: &str = "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library deps/lib; git commit -qm lib";

#[derive(Default)]
struct Route<'a> {
    /// What the user does before the sandbox is made, and what while it runs.
    before: &'a str,
    meanwhile: &'a str,
    sandbox: &'a str,
}

/// Whether the user's next `git status` and `git commit` run the sandbox's command.
fn leads_outside<B: Backend>(rig: &Rig<B>, route: &Route, flags: &[&str]) -> bool {
    let home = &rig.home;
    home.on_host("rm -rf app library marker");
    home.make_repository();
    home.on_host(&format!("cd app; {}", route.before));
    let sandbox = mounting(rig, "app", flags);
    home.on_host(&format!("cd app; {}", route.meanwhile));
    home.works_inside(&sandbox, &format!("mark='{MARK}'{TOOLS}{}", route.sandbox));
    home.try_on_host("cd app; git status; git commit --allow-empty -m next");
    home.ok(&["rm", &sandbox, "--yes"]);
    home.path().join("marker").exists()
}

#[track_caller]
fn is_closed<B: Backend>(rig: &Rig<B>, route: Route) {
    assert!(leads_outside(rig, &route, &[]), "this leads nowhere anyway: {}", route.sandbox);
    assert!(!leads_outside(rig, &route, &["--protect-git"]), "this is open: {}", route.sandbox);
}

pub fn the_repositorys_own_data_cannot_be_changed<B: Backend>(rig: Rig<B>) {
    let sandbox = "arm other; cp -r .git/objects .git/refs other/.git; echo ../other/.git >.git/commondir";
    is_closed(&rig, Route { sandbox, ..Route::default() });
    let sandbox = "arm inner; git -C inner -c core.fsmonitor= commit -q --allow-empty -m x; git add inner";
    is_closed(&rig, Route { sandbox, ..Route::default() });
    let meanwhile = "git remote add origin ../library";
    is_closed(&rig, Route { meanwhile, sandbox: r#"git config core.fsmonitor "$mark""#, ..Route::default() });
}

pub fn a_submodule_cannot_be_changed_or_replaced<B: Backend>(rig: Rig<B>) {
    for sandbox in [
        r#"git -C deps/lib config core.fsmonitor "$mark""#,
        "arm other; echo 'gitdir: ../../other/.git' >deps/lib/.git",
        "mv deps/lib moved; arm deps/lib",
        "mv deps moved; arm deps/lib",
    ] {
        is_closed(&rig, Route { before: SUBMODULE, sandbox, ..Route::default() });
    }
    let before = &format!("{SUBMODULE}; git submodule -q deinit --all; rm -r deps");
    is_closed(&rig, Route { before, sandbox: "arm deps/lib", ..Route::default() });
    let before = "git clone -q . inner; git add inner; git commit -qm inner";
    is_closed(&rig, Route { before, sandbox: "arm inner", ..Route::default() });
}

pub fn hooks_and_config_among_the_files_cannot_be_changed<B: Backend>(rig: Rig<B>) {
    let script = "mkdir tools; printf '#!/bin/sh\\n' >tools/check; chmod +x tools/check";
    let linked_hook = format!("{script}; ln -s ../../tools/check .git/hooks/pre-commit");
    let husky = "mkdir -p .husky/_; printf '#!/bin/sh\\nsh .husky/pre-commit' >.husky/_/pre-commit
        chmod +x .husky/_/pre-commit; git config core.hooksPath .husky/_";
    let include = "touch team.conf; git config include.path ../team.conf";
    for (before, sandbox) in [
        ("git config core.hooksPath tools/hooks", "hook tools/hooks/pre-commit"),
        ("mkdir -p a/b; git config core.hooksPath $PWD/a/b", "mv a moved; hook a/b/pre-commit"),
        (&linked_hook, "hook tools/check"),
        (husky, "hook .husky/pre-commit"),
        (include, r#"git config -f team.conf core.fsmonitor "$mark""#),
    ] {
        is_closed(&rig, Route { before, sandbox, ..Route::default() });
    }
}

pub fn files_are_edited_and_history_is_read_but_nothing_is_committed<B: Backend>(rig: Rig<B>) {
    let home = &rig.home;
    home.make_repository();
    home.on_host(&format!("cd app; {SUBMODULE}; git worktree add -q ../task; git clone -q . untracked"));
    for folder in ["app", "task"] {
        let sandbox = mounting(&rig, folder, &["--protect-git"]);
        for _ in 0..2 {
            let script = "echo two >file; git status -suno; git log --format=%s";
            assert_eq!(home.inside(&sandbox, script), "M file\nlib\nfirst");
            for change in [
                "git commit -qam second",
                "mv .git moved",
                "touch $(git rev-parse --git-dir)/commondir",
                "touch untracked/.git/config",
            ] {
                assert!(!home.works_inside(&sandbox, change), "{change}");
            }
            home.ok(&["stop", &sandbox]);
            home.ok(&["start", &sandbox]);
        }
        assert_eq!(home.on_host(&format!("cat {folder}/file")), "two");
    }
}

pub fn a_link_in_place_of_a_guarded_file_is_not_mounted_at_the_next_start<B: Backend>(rig: Rig<B>) {
    let home = &rig.home;
    home.make_repository();
    let diary = home.write("diary", "").display().to_string();
    home.on_host("cd app; touch team.conf; git config include.path ../team.conf");
    let sandbox = mounting(&rig, "app", &["--protect-git"]);
    home.on_host("cd app; touch newer; mv newer team.conf");
    home.inside(&sandbox, &format!("ln -sf {diary} team.conf"));
    home.ok(&["stop", &sandbox]);
    home.fails(&["start", &sandbox], "a link");
}

#[test]
fn what_cannot_be_protected_is_refused() {
    let home = Home::new();
    let create = ["create", "local", "--mount", "app", "--protect-git"];
    for (change, reason) in [
        ("mv .git data; ln -s data .git", "it is a link"),
        ("mkdir tools; ln -s tools hooks; git config core.hooksPath hooks", "it is a link"),
        ("git config core.hooksPath .", "the folder itself"),
        ("git config includeIf.onbranch:other.path ../missing", "it is missing"),
        ("echo '[broken' >>.git/config", "bad config"),
    ] {
        home.make_repository();
        home.on_host(&format!("cd app; {change}"));
        home.fails(&create, reason);
        home.on_host("rm -rf app");
    }
    home.make_repository();
    home.fails(&[&create[..], &["--unconfined"]].concat(), "unconfined");
    home.fails(&["create", "local", "--protect-git"], "needs --mount");
    assert!(home.list().is_empty());
}

#[test]
fn a_folder_made_unreadable_hides_no_repository_from_the_next_start() {
    let home = Home::of_ordinary_user();
    let script = "mkdir -p app/deps; git init -q app/deps/lib";
    home.ok(&["create", "local/maker", "--unconfined"]);
    home.inside("maker", &format!("cd {}; {script}", home.path().display()));
    home.ok(&["create", "local/box", "--mount", "app", "--protect-git"]);
    assert!(!home.works_inside("box", "touch deps/lib/.git/config"));
    home.inside("box", "chmod u-r deps");
    home.ok(&["stop", "box"]);
    home.fails(&["start", "box"], "make it readable");
    home.on_host("chmod u+r app/deps");
}

#[test]
fn create_says_in_one_line_what_git_will_trust() {
    let rig = Rig::<Local>::new();
    rig.home.make_repository();
    rig.home.write("notes/first", "");
    let said = |flags: &[&str]| rig.home.run(&[&["create", "local"], flags].concat()).stderr;
    let plain = said(&["--mount", "app"]);
    assert!(plain.lines().count() == 1 && plain.contains("will trust") && plain.contains("--protect-git"));
    assert_eq!(said(&["--mount", "app", "--protect-git"]), "");
    assert!(said(&["--mount", "notes", "--protect-git"]).contains("not the top of a repository"));
}

#[test]
fn the_form_warns_of_a_folder_that_it_cannot_protect() {
    let home = Home::new();
    home.write("notes/file", "");
    let terminal = home.terminal(&[]);
    terminal.sees("No sandboxes yet").keys("n").sees("New sandbox").keys("box\tnotes\r");
    terminal.sees("not the top of a repository");
}

#[test]
fn the_form_protects_a_mount_unless_told_not_to() {
    let home = Home::new();
    home.make_repository();
    let terminal = home.terminal(&[]);
    terminal.sees("No sandboxes yet").keys("n").sees("New sandbox").sees_no("protect-git");
    terminal.keys("safe\tapp").sees_row(&["protect-git", "● yes"]).sees("cannot commit");
    terminal.keys("\r").sees_prompt().prefixed("0").sees("NAME").keys("n").sees("New sandbox");
    terminal.keys("open\tapp\t ").sees_row(&["protect-git", "● no"]).sees("will trust");
    terminal.keys("\r").sees_no("New sandbox").sees_prompt();
    let commit = "git commit -q --allow-empty -m second";
    assert!(!home.works_inside("safe", commit) && home.works_inside("open", commit));
}

/// Answers as the released daemon does, which lists no features. It reports any other request.
fn serve_as_released_daemon(home: &Home) -> std::sync::mpsc::Receiver<String> {
    let listener = std::os::unix::net::UnixListener::bind(home.data().join("run/daemon.sock")).unwrap();
    let (sender, requests) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut socket = tokio_tungstenite::tungstenite::accept(stream.unwrap()).unwrap();
            let request = socket.read().unwrap().to_string();
            if request.contains(r#""type":"status""#) {
                let status = r#"{"Ok":{"version":"0.1.0","pid":1,"generation":0,"running":{}}}"#;
                socket.send(status.into()).unwrap();
            } else {
                let _ = sender.send(request);
            }
        }
    });
    requests
}

#[test]
fn a_daemon_that_would_ignore_the_flag_is_not_asked() {
    let home = Home::new();
    home.make_repository();
    home.ok(&["create", "local/made", "--mount", "app", "--protect-git"]);
    home.ok(&["daemon", "stop"]);
    let requests = serve_as_released_daemon(&home);
    home.fails(&["create", "local", "--mount", "app", "--protect-git"], "`sandbar daemon stop`");
    home.fails(&["start", "made"], "too old for --protect-git");
    assert!(home.ok(&["doctor"]).contains("older sandbar"));
    assert_eq!(requests.try_recv().ok(), None);
}

pub fn an_unprotected_sandbox_is_not_resumed_as_a_protected_one<B: Backend>(rig: Rig<B>) {
    rig.home.make_repository();
    let flags = ["--mount", "app", "--protect-git", "--or-resume"];
    let protected = rig.create("guarded", &flags);
    assert_eq!(rig.create("guarded", &flags), protected);
    let plain = rig.create("plain", &["--mount", "app"]);
    rig.home.fails(&[&["create", &plain], &flags[..]].concat(), "created without --protect-git");
}
