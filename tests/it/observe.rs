//! What a local sandbox uses, its log, and where it starts.

use serde_json::Value;

use crate::behaviour::ports::start_site;
use crate::support::{Home, Terminal, eventually, skip};

#[test]
fn metrics_count_the_sandboxs_own_processes() {
    const BUSY: &str = "held = b'x' * (64 << 20); print('busy', flush=True)\nwhile True: pass";
    let home = Home::new();
    let (busy, idle) = (home.ok(&["create", "local/busy"]), home.ok(&["create", "local/idle"]));
    let measure = |sandbox| {
        let metrics: Value = serde_json::from_str(&home.ok(&["metrics", sandbox, "--json"])).unwrap();
        assert_eq!(metrics["of_host"], false);
        (metrics["cpu_percent"].as_f64().unwrap(), metrics["memory_bytes"].as_u64().unwrap() >> 20)
    };
    let worker = home.terminal(&["exec", &busy, "--", "python3", "-c", BUSY]);
    worker.sees("busy");
    let (cpu, mebibytes) =
        eventually("it is busy", || Some(measure(&busy)).filter(|it| it.0 > 0.0).ok_or(()));
    assert!(cpu < 150.0 && (64..100).contains(&mebibytes), "{cpu}% and {mebibytes} MiB");
    assert_eq!(measure(&idle), (0.0, 0));
}

#[test]
fn a_log_is_followed_until_its_sandbox_is_deleted() {
    let home = Home::new();
    let sandbox = home.ok(&["create", "local/storied"]);
    let mut follower = home.terminal(&["logs", &sandbox, "-f"]);
    follower.sees("Z started");
    home.ok(&["pause", &sandbox]);
    follower.sees("Z paused");
    home.ok(&["daemon", "stop"]);
    follower.sees("stopped with the daemon");
    assert_eq!(home.ok(&["logs", &sandbox]).lines().count(), 3);
    assert_eq!(home.ok(&["daemon", "status"]), "not running");
    home.ok(&["rm", &sandbox, "--yes"]);
    assert!(follower.exit().success());
}

#[test]
fn a_workdir_and_labels_last() {
    let home = Home::new();
    for workdir in ["/srv/my app", "/home/sandbar/a/b"] {
        let sandbox = home.ok(&["create", "local", "--workdir", workdir, "--label", "team=a=b"]);
        home.ok(&["exec", &sandbox, "--", "touch", "kept"]);
        home.ok(&["stop", &sandbox]);
        home.ok(&["start", &sandbox]);
        assert_eq!(home.ok(&["exec", &sandbox, "--", "sh", "-c", "pwd; ls"]), format!("{workdir}\nkept"));
        assert_eq!(home.find(&sandbox).unwrap()["labels"]["team"], "a=b");
    }
    home.fails(&["create", "local", "--workdir", "/usr/nonesuch"], "cannot enter the workdir");
    home.fails(&["create", "local", "--workdir", "/srv/../usr"], "`..`");
    assert_eq!(home.list().len(), 2);
}

#[test]
fn the_dashboard_shows_usage_and_ports_as_they_change() {
    let home = Home::new();
    let sandbox = home.ok(&["create", "local/watched"]);
    let terminal = Terminal::start(&home, &[], 140, 40);
    terminal.sees_row(&["memory", "▁ 0 B"]).sees_row(&["listening", "nothing"]);
    assert!(start_site(&home, &sandbox, "127.0.0.1", 8000));
    terminal.sees_row(&["memory", "█", "MiB"]).sees_row(&["listening", "8000 python3"]);
    terminal.keys("x").sees("stopped").sees_no("8000 python3");
}

#[test]
fn the_dashboard_follows_and_searches_a_log() {
    let home = Home::new();
    let sandbox = home.ok(&["create", "local/storied"]);
    let terminal = home.terminal(&[]);
    terminal.sees("storied").keys("l").sees("Log of local/storied · following").sees("Z started");
    home.ok(&["pause", &sandbox]);
    terminal.sees("Z paused").keys("/").paste("nonesuch").sees("no match");
    terminal.keys("\x15paus\r").sees("line 2 of 2").keys("q").sees_no("Log of");
}

#[test]
fn ports_are_listed_with_busybox_tools() {
    let home = Home::new();
    let sandbox = home.ok(&["create", "local/slim"]);
    // This folder comes first in the sandbox's PATH.
    let install = "mkdir -p .local/bin && busybox --install -s .local/bin";
    if home.run(&["exec", &sandbox, "--", "sh", "-c", install]).status != 0 {
        return skip("busybox is not installed");
    }
    assert!(start_site(&home, &sandbox, "0.0.0.0", 8000));
    assert_eq!(home.ok(&["ports", &sandbox]), "PORT  ADDRESS  PROGRAM\n8000  0.0.0.0  python3");
}
