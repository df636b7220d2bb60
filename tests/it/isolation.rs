//! The walls of a local sandbox. Each is also tried without isolation, to show that the probe can succeed.

use std::net::TcpListener;

use crate::support::{Home, skip};

fn walls_hold(mut home: Home) {
    home.set("LAUNCHER_SECRET", "swordfish");
    let (secret, server) = (home.write("diary", "private"), TcpListener::bind("127.0.0.1:0").unwrap());
    home.ok(&["create", "local/walled"]);
    home.ok(&["create", "local/open", "--unconfined"]);
    home.ok(&["create", "local/hosted", "--network", "host"]);
    let works = |sandbox, script: &str| home.run(&["exec", sandbox, "--", "bash", "-c", script]).status == 0;
    let connect = format!("exec 3<>/dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
    let probes = [
        format!("cat {}", secret.display()),
        format!("find {}/run -type s | grep .", home.data().display()),
        format!("cat {}/config.toml", home.data().display()),
        "grep -a 'sandbar.__daemon' /proc/[0-9]*/cmdline | grep -av grep".into(),
        connect.clone(),
    ];
    for probe in &probes {
        assert_eq!((works("open", probe), works("walled", probe)), (true, false), "{probe}");
    }
    assert!(works("hosted", &connect) && !works("hosted", &probes[0]) && !works("hosted", &probes[1]));
    assert!(!works("walled", "find / -type s -not -path '/proc/*' 2>/dev/null | grep ."));
    assert!(!works("walled", "touch /usr/planted || touch /planted || touch /etc/planted"));
    assert!(!works("walled", "test -w /proc/sys/kernel/core_pattern || test -w /proc/sysrq-trigger"));
    assert!(works("walled", "grep -qx walled /proc/sys/kernel/hostname"));
    assert!(works("walled", "grep -q '^CapEff:.0*$' /proc/self/status && touch ~/own /tmp/own"));

    let everything = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; true";
    let seen = home.ok(&["exec", "walled", "--", "sh", "-c", everything]);
    assert!(seen.contains("PATH=") && !seen.contains("swordfish"), "{seen}");
    assert_eq!(home.terminal(&["open", "walled"]).sees_prompt().ask("echo [$LAUNCHER_SECRET]"), "[]");
    let listed = home.ok(&["ls"]);
    assert!(listed.contains("unconfined") && listed.contains("host network"), "{listed}");
}

#[test]
fn as_root() {
    if !rustix::process::getuid().is_root() {
        return skip("the tests are not run by root");
    }
    walls_hold(Home::new());
}

#[test]
fn as_an_ordinary_user() {
    walls_hold(Home::of_ordinary_user());
}

#[test]
fn a_mount_is_shared_but_never_the_home_or_its_git_hooks() {
    let home = Home::new();
    let project = home.write("project/.git/hooks/sample", "").ancestors().nth(3).unwrap().to_owned();
    home.write("project/.git/config", "");
    home.ok(&["create", "local/shared", "--mount", "project", "--env", "COLOUR=teal"]);
    assert_eq!(home.ok(&["exec", "shared", "--", "sh", "-c", "pwd; echo $COLOUR >made"]), "/workspace");
    assert_ne!(home.run(&["exec", "shared", "--", "touch", ".git/hooks/pre-commit"]).status, 0);
    home.ok(&["rm", "shared", "--yes"]);
    assert_eq!(std::fs::read_to_string(project.join("made")).unwrap(), "teal\n");
    for folder in [home.path(), "/".into(), home.data()] {
        home.fails(&["create", "local", "--mount", folder.to_str().unwrap()], "cannot");
    }
}

#[test]
fn without_bubblewrap_nothing_runs_unless_the_user_says_so() {
    let mut home = Home::new();
    home.set("PATH", home.path().display());
    assert!(
        home.fails(&["create", "local/box"], "bubblewrap is not installed").stderr.contains("--unconfined")
    );
    assert!(home.list().is_empty());
    let doctor = home.run(&["doctor"]);
    assert!(doctor.status == 1 && doctor.stdout.contains("bubblewrap is not installed"), "{doctor:?}");
    assert!(home.run(&["create", "local/box", "--unconfined"]).stderr.contains("less isolated"));
    home.terminal(&["open", "box"]).sees("1 box (unconfined)");
}

#[test]
fn sandboxes_and_their_files_outlive_the_daemon() {
    let home = Home::new();
    assert!(home.list().is_empty() && home.ok(&["daemon", "status"]) == "not running");
    home.ok(&["create", "local/box"]);
    home.ok(&["exec", "box", "--", "touch", "kept"]);
    home.ok(&["daemon", "stop"]);
    assert_eq!(home.list()[0]["state"], "stopped");
    home.ok(&["start", "box"]);
    assert_eq!(home.ok(&["exec", "box", "--", "ls"]), "kept");
}
