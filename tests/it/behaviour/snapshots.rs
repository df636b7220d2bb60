//! Taking, listing, using and deleting snapshots.

use serde_json::Value;

use super::{Backend, Rig};
use crate::support::skip;

pub fn a_snapshot_holds_files_and_says_what_it_costs<B: Backend>(rig: Rig<B>) {
    let (sandbox, other) = (rig.create("original", &[]), rig.create("other", &[]));
    if !rig.can(&sandbox, "snapshot") {
        rig.home.fails(&["snapshot", "take", &sandbox, "--yes"], "does not support");
        return assert_eq!(rig.listed(&sandbox)["state"], "running");
    }
    let has_exec = rig.can(&sandbox, "exec") && rig.backend.runs_commands_inside();
    if !has_exec {
        skip("no command can show what a snapshot holds");
    }
    let write = |text: &str| {
        has_exec.then(|| rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", "echo $0 >note", text]));
    };
    let holds = |reference: &str, text: &str| {
        assert!(!has_exec || rig.home.ok(&["exec", reference, "--", "cat", "note"]) == text, "not `{text}`");
    };
    let is_listed = |id: &str| {
        let listed = rig.home.ok(&["snapshot", "ls", &sandbox, "--json"]);
        serde_json::from_str::<Vec<Value>>(&listed).unwrap().iter().any(|it| it["id"] == id)
    };

    write("before");
    let id = take(&rig, &sandbox);
    assert!(is_listed(&id) && rig.home.ok(&["snapshot", "ls", &sandbox]).contains(&id));
    write("after");
    rig.home.fails(&["snapshot", "rm", &sandbox, "nonesuch", "--yes"], "no snapshot `nonesuch`");
    assert_eq!(rig.home.fails(&["snapshot", "take", &other, "--name", "../x"], "not a valid name").status, 2);

    if rig.can(&sandbox, "restore") {
        rig.home.fails(&["snapshot", "restore", &sandbox, &id], "its files are replaced");
        holds(&sandbox, "after");
        rig.home.ok(&["snapshot", "restore", &sandbox, &id, "--yes"]);
        holds(&sandbox, "before");
    } else {
        rig.home.fails(&["snapshot", "restore", &sandbox, &id, "--yes"], "create --snapshot");
        holds(&sandbox, "after");
    }

    let copied = rig.home.run(&["create", B::ACCOUNT, "--snapshot", &id]);
    if copied.stderr.contains("cannot honour --snapshot") {
        assert!(rig.can(&sandbox, "restore"), "nothing can use its snapshots");
    } else {
        assert_eq!(copied.status, 0, "{copied:?}");
        holds(copied.stdout.trim(), "before");
        // A snapshot that is in use may be kept from deletion.
        rig.home.ok(&["rm", copied.stdout.trim(), "--yes"]);
    }

    rig.home.fails(&["snapshot", "rm", &sandbox, &id], "--yes");
    assert!(is_listed(&id));
    let deleted = rig.home.run(&["snapshot", "rm", &sandbox, &id, "--yes"]);
    if ["no way to delete", "expires by itself"].iter().any(|words| deleted.stderr.contains(words)) {
        assert!(deleted.status == 1 && is_listed(&id), "{deleted:?}");
        return skip("its snapshots cannot be deleted");
    }
    assert!(deleted.status == 0 && !is_listed(&id), "{deleted:?}");
}

/// Returns the id, with the sandbox running. One that was not asked about must not have been stopped.
fn take<B: Backend>(rig: &Rig<B>, sandbox: &str) -> String {
    let unconfirmed = rig.home.run(&["snapshot", "take", sandbox]);
    assert!(unconfirmed.stderr.contains(&format!("a snapshot of {sandbox} ")), "{unconfirmed:?}");
    assert_eq!(rig.listed(sandbox)["state"], "running");
    if unconfirmed.status == 0 {
        return unconfirmed.stdout.trim().to_owned();
    }
    assert!(unconfirmed.stderr.contains("--yes"), "{unconfirmed:?}");
    let id = rig.home.ok(&["snapshot", "take", sandbox, "--yes"]);
    if rig.listed(sandbox)["state"] != "running" {
        rig.home.ok(&["start", sandbox]);
    }
    id
}
