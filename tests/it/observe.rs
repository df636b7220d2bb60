//! What a local sandbox uses, its log, and where it starts.

use serde_json::Value;

use crate::support::{Home, eventually};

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
