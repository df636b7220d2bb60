//! Volumes, snapshots and limits of local sandboxes.

use crate::support::{Home, skip};

#[test]
fn a_volume_is_shared_and_outlives_its_sandboxes() {
    let home = Home::of_ordinary_user();
    home.ok(&["create", "local/first", "--volume", "login:/home/sandbar/.agent"]);
    home.inside("first", "echo signed in > .agent/login");
    home.ok(&["rm", "first", "--yes"]);
    home.ok(&["create", "local/second", "--volume", "login:/data:ro"]);
    assert_eq!(home.inside("second", "cat /data/login"), "signed in");
    home.fails(&["exec", "second", "--", "touch", "/data/new"], "Read-only");
    for (volume, words) in [
        ("v:/usr/bin", "overlaps /usr"),
        ("v:/home", "overlaps /home/sandbar"),
        ("v:/a/../etc", "must not contain"),
        ("/etc:/host", "cannot honour a host path"),
    ] {
        home.fails(&["create", "local/bad", "--volume", volume], words);
    }
}

#[test]
fn a_snapshot_copies_links_as_links_and_starts_other_sandboxes() {
    let home = Home::of_ordinary_user();
    let outside = home.write("private", "hush").display().to_string();
    home.ok(&["create", "local/box", "--workdir", "/srv/app"]);
    home.inside(
        "box",
        &format!(
            "echo work > file; cd; echo login > file; ln -s {outside} link; mkdir closed; chmod 500 closed"
        ),
    );
    home.ok(&["snapshot", "take", "box", "--name", "ready"]);
    home.fails(&["snapshot", "take", "box", "--name", "ready"], "of that name already");
    home.inside("box", "echo changed > file; touch ~/later");
    home.ok(&["create", "local/twin", "--snapshot", "ready"]);
    home.ok(&["snapshot", "restore", "box", "ready", "--yes"]);
    for sandbox in ["box", "twin"] {
        assert_eq!(
            home.inside(sandbox, "cat file ~/file; ls ~; test ! -e ~/link"),
            "work\nlogin\nclosed\nfile\nlink"
        );
    }
    home.inside("box", "touch unreadable; chmod 0 unreadable");
    home.fails(&["snapshot", "take", "box"], "unreadable");
    assert_eq!(home.json(&["snapshot", "ls", "box", "--json"]).as_array().unwrap().len(), 1);
    home.ok(&["rm", "box", "--yes"]);
    home.fails(&["create", "local/late", "--snapshot", "ready"], "no local sandbox has a snapshot");
}

/// `tests/interop/limits` has what the limits do.
#[test]
fn limits_are_refused_where_no_cgroup_is_delegated() {
    let home = Home::of_ordinary_user();
    if home.user.is_none() {
        return skip("this user may have been delegated a cgroup");
    }
    for flags in [["--cpu", "1"], ["--memory", "1g"]] {
        home.fails(&["create", "local/box", flags[0], flags[1]], "no cgroup v2 is delegated to you");
    }
    assert!(home.list().is_empty());
}

#[test]
#[ignore = "needs tests/interop/limits/install"]
fn limits_hold_in_a_guest_with_cgroup_v2() {
    let mut guest =
        std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/limits/run"));
    let output = guest
        .arg(env!("CARGO_BIN_EXE_sandbar"))
        .arg(crate::support::interop_folder("limits"))
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("every limit held"), "{printed}{}", String::from_utf8_lossy(&output.stderr));
}
