//! Logging in and out, and accounts that are broken, slow or down.

use std::io::Write;
use std::process::Stdio;

use axum::extract::Request;
use serde_json::json;

use crate::behaviour::{Backend, Rig};
use crate::dashboard::home_with;
use crate::providers::pocketenv::Pocketenv;
use crate::support::{Fault, Home};

fn config(home: &Home) -> String {
    std::fs::read_to_string(home.data().join("config.toml")).unwrap()
}

fn log_in(rig: &Rig<Pocketenv>, account: &str) {
    let arguments = ["login", account, "--provider", "pocketenv", "--url", &rig.backend.server.url];
    let outcome = rig.home.run_with_input(&arguments, rig.backend.token().unwrap().as_bytes());
    assert_eq!(outcome.status, 0, "{outcome:?}");
}

fn is_listing(request: &Request) -> bool {
    request.uri().path().ends_with("getActorSandboxes")
}

fn unavailable() -> Fault {
    Fault::Answer(503, Vec::new(), String::new())
}

#[test]
fn logins_at_once_are_all_kept() {
    let rig = Rig::<Pocketenv>::new();
    let names: Vec<_> = (0..8).map(|number| format!("account{number}")).collect();
    let mut logins = Vec::new();
    for name in &names {
        let mut login =
            rig.home.command(&["login", name, "--provider", "pocketenv", "--url", &rig.backend.server.url]);
        logins.push(login.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    }
    for login in &mut logins {
        login.stdin.take().unwrap().write_all(rig.backend.token().unwrap().as_bytes()).unwrap();
    }
    for login in &mut logins {
        assert!(login.wait().unwrap().success());
    }
    let saved = config(&rig.home);
    assert!(names.iter().all(|name| saved.contains(&format!("[accounts.{name}]"))), "{saved}");
}

#[test]
fn logout_undoes_a_login_and_both_keep_the_files_line_ends() {
    let rig = Rig::<Pocketenv>::new();
    let original = "\u{feff}# mine\r\ndiscover = false\r\n\r\n[terminal]\r\nmouse = false # really\r\n";
    rig.home.write_config(original);
    log_in(&rig, "extra");
    let saved = config(&rig.home);
    assert!(saved.starts_with(original) && !saved.replace("\r\n", "").contains('\n'), "{saved:?}");

    assert!(rig.home.run(&["logout", "extra"]).stderr.contains("removed extra"));
    assert_eq!(config(&rig.home), original);
    rig.home.fails(&["logout", "extra"], "there is no account `extra`");
}

#[test]
fn logout_takes_only_what_login_saved() {
    let home = Home::new();
    let accounts = "# The team's\n[accounts.a]\nprovider = 'e2b'\ntoken = 'hush'\n\
        [accounts.b]\nprovider = 'e2b'\ntoken = 'hush'\ncost_per_hour = 1\n\
        [accounts.c]\nprovider = 'e2b'\ntoken_env = 'C_KEY'\n";
    home.configure(accounts);
    home.fails(&["logout", "c"], "sandbar has saved no key for c; its login comes from C_KEY");
    home.fails(&["logout", "local"], "saved no key");
    home.fails(&["--read-only", "logout", "a"], "--read-only");
    home.ok(&["logout", "a"]);
    home.ok(&["logout", "b"]);
    assert_eq!(config(&home), format!("discover = false\n{}", accounts.replace("token = 'hush'\n", "")));
}

#[test]
fn a_bad_variable_or_account_fails_only_that_account() {
    let mut home = home_with(&["box"]);
    home.set("SPRITES_API_URL", "no-scheme");
    home.configure("[accounts.fly]\nprovider = 'sprites'\ntoken = 'k'\n[accounts.typo]\nprovider = 'e2c'");
    assert_eq!(home.ok(&["exec", "local/box", "--", "echo", "works"]), "works");
    let listed = home.fails(&["ls"], "fly: SPRITES_API_URL must start with");
    assert!(listed.stdout.contains("box") && listed.stderr.contains("did you mean `e2b`"), "{listed:?}");
    home.fails(&["create", "fly/new"], "SPRITES_API_URL must start with");
    home.fails(&["login", "fly"], "SPRITES_API_URL must start with");
    assert!(home.run(&["doctor"]).stdout.contains("failed: SPRITES_API_URL"));
    home.terminal(&[]).sees("✗ fly: SPRITES_API_URL").sees_row(&["box", "running"]);
}

#[test]
fn a_bare_name_is_not_changed_while_an_account_cannot_be_listed() {
    let rig = Rig::<Pocketenv>::new();
    rig.backend.seed(&["twin".into()]);
    rig.home.ok(&["create", "local/twin"]);
    rig.home.write("note", "text");
    rig.backend.server.fail_all(unavailable());
    let changes: [&[&str]; 7] = [
        &["rm", "twin", "--yes"],
        &["stop", "twin"],
        &["extend", "twin", "1h"],
        &["exec", "twin", "--", "true"],
        &["shell", "twin"],
        &["cp", "note", "twin:"],
        &["fs", "rm", "twin:.bashrc"],
    ];
    for change in changes {
        rig.home.fails(change, "work could not be listed, and may have a `twin` too; write local/twin");
    }
    let looked = rig.home.run(&["fs", "ls", "twin:"]);
    assert!(looked.status == 0 && looked.stderr.contains("work: HTTP 503"), "{looked:?}");
    rig.home.ok(&["rm", "local/twin", "--yes"]);
}

#[test]
fn unreadable_rows_give_one_line_and_count_towards_the_limit() {
    let rig = Rig::<Pocketenv>::new();
    let unreadable = |rows: usize, total: usize| {
        Fault::json(200, json!({ "total": total, "sandboxes": vec![json!({ "id": 1 }); rows] }))
    };
    rig.backend.server.fail(is_listing, 3, unreadable(100, 300));
    let complaint = rig.home.fails(&["ls"], "is unreadable (and 299 other problems)").stderr;
    assert_eq!(complaint.lines().count(), 1);
    rig.backend.server.fail(is_listing, usize::MAX, unreadable(60_000, 10_000_000));
    rig.home.fails(&["ls"], "stopped after 120000 sandboxes");
}

#[test]
fn a_busy_server_is_left_alone_for_as_long_as_it_asks() {
    let rig = Rig::<Pocketenv>::new();
    let busy = Fault::Answer(503, vec![("retry-after", "120".into())], String::new());
    rig.backend.server.fail_all(busy);
    rig.home.fails(&["ls"], "try again in 120s");
    assert_eq!(rig.backend.server.exchanges().len(), 1);
}

#[test]
fn resuming_by_name_creates_nothing_while_it_may_exist() {
    let rig = Rig::<Pocketenv>::new();
    rig.backend.seed(&["there".into()]);
    rig.backend.server.fail(is_listing, usize::MAX, unavailable());
    rig.home.fails(&["create", "work/there", "--or-resume"], "503");
    rig.backend.server.recover();
    assert_eq!(rig.home.list().len(), 1);
    assert_eq!(rig.home.fails(&["create", "work", "--or-resume"], "needs a name").status, 2);
}

#[test]
fn several_who_resume_one_name_at_once_get_one_sandbox() {
    let home = Home::new();
    let create = || home.ok(&["create", "local/shared", "--or-resume"]);
    std::thread::scope(|scope| {
        for racer in [(); 4].map(|()| scope.spawn(create)) {
            assert_eq!(racer.join().unwrap(), "local/shared");
        }
    });
    assert_eq!(home.list().len(), 1);
}

#[test]
fn a_wait_ends_at_the_users_limit_and_says_what_may_have_happened() {
    let rig = Rig::<Pocketenv>::new();
    rig.backend.seed(&["there".into()]);
    rig.backend.server.fail(|request| request.method() == "POST", usize::MAX, Fault::Hang);
    let created = rig.home.fails(&["create", "work/slow", "--wait", "1s"], "may have been created");
    let stopped = rig.home.fails(&["stop", "work/there", "--yes", "--wait", "1s"], "timed out after 1s");
    assert_eq!((created.status, stopped.status), (124, 124));
}
