//! Commands, files and copies, beyond what the behaviour suite asks of every provider.

mod copying;
mod dashboard;
mod exec;
mod hostile;
mod interrupted;
mod links;
mod owners;

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::behaviour::files::{copy_in_across_and_out, use_every_file_command};
use crate::support::{Home, skip};

const BOX: &str = "local/box";

/// A user with the sandbox [`BOX`], whose starting folder can be seen from here.
struct Desk {
    home: Home,
    inside: PathBuf,
}

impl Desk {
    /// Programs in the sandbox's `.bin` come before the system's.
    fn new() -> Self {
        Self::of(Home::new())
    }

    fn of(home: Home) -> Self {
        let inside = home.path().join("inside");
        fs::create_dir(&inside).unwrap();
        chown(&inside, home.user, home.user).unwrap();
        home.ok(&["create", BOX, "--mount", "inside", "--env", "PATH=/workspace/.bin:/usr/bin:/bin"]);
        Self { home, inside }
    }

    /// One whose sandbox has the system's programs, and one where it has BusyBox's.
    fn with_each_toolset() -> Vec<Self> {
        let with_busybox = Self::new();
        if with_busybox.install_busybox() { vec![Self::new(), with_busybox] } else { vec![Self::new()] }
    }

    /// Returns whether there is one.
    fn install_busybox(&self) -> bool {
        if !Path::new("/bin/busybox").exists() {
            skip("the half with BusyBox, since there is no /bin/busybox");
            return false;
        }
        let programs = self.inside.join(".bin");
        let _ = fs::remove_dir_all(&programs);
        fs::create_dir(&programs).unwrap();
        let install = Command::new("/bin/busybox").args(["--install", "-s"]).arg(programs).status();
        assert!(install.unwrap().success());
        true
    }

    fn put(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        self.home.write(self.inside.join(path), content)
    }

    fn get(&self, path: &str) -> String {
        fs::read_to_string(self.inside.join(path)).unwrap()
    }

    fn replace_program(&self, name: &str, script: &str) {
        // Writing through a link to BusyBox would replace the machine's own.
        let _ = fs::remove_file(self.inside.join(".bin").join(name));
        let program = self.put(&format!(".bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(program, Permissions::from_mode(0o755)).unwrap();
    }
}

fn at(path: &str) -> String {
    format!("{BOX}:{path}")
}

#[test]
fn everything_works_with_busybox_alone() {
    let Ok(applets) = Command::new("/bin/busybox").arg("--list").output() else {
        return skip("there is no /bin/busybox");
    };
    let home = Home::new();
    for name in ["first", "second"] {
        let programs = home.path().join(name).join(".bin");
        fs::create_dir_all(&programs).unwrap();
        for applet in String::from_utf8_lossy(&applets.stdout).lines() {
            symlink("/bin/busybox", programs.join(applet)).unwrap();
        }
        home.ok(&["create", &format!("local/{name}"), "--mount", name, "--env", "PATH=/workspace/.bin"]);
    }
    assert!(home.run(&["exec", "first", "--", "tar", "--help"]).stderr.contains("BusyBox"));
    use_every_file_command(&home, "first");
    copy_in_across_and_out(&home, "first", "second");
    home.write("source/run", "merged");
    home.ok(&["cp", "source", "first:"]);
    assert_eq!(home.ok(&["fs", "cat", "first:source/run"]), "merged");
}

#[test]
fn mistakes_with_fs_are_refused_and_lose_nothing() {
    let desk = Desk::new();
    let home = &desk.home;
    desk.put("folder/a", "one");
    desk.put("b", "two");
    home.fails(&["fs", "rm", "-r", &at("")], "the path is empty");
    home.fails(&["fs", "rm", "-r", &at("/workspace/")], "where shells start");
    home.fails(&["fs", "rm", &at("folder")], "--recursive");
    home.fails(&["fs", "rm", &at("missing")], "no such file");
    home.fails(&["fs", "mv", &at("b"), "folder/a"], "--force");
    home.fails(&["fs", "mv", &at("b"), "other:a"], "sandbar cp");
    home.fails(&["fs", "replace", &at("b"), "t.o", "x"], "does not occur");
    home.fails(&["fs", "replace", &at("b"), "", "x"], "is empty");
    home.fails(&["fs", "write", &at("folder")], "in the way");
    home.fails(&["fs", "write", &at("missing/c")], "there is no folder");
    home.fails(&["fs", "cat", &at("folder")], "it is a folder");
    home.fails(&["fs", "ls", &at("b")], "not a folder");
    assert_eq!(home.fails(&["fs", "write", &at("b"), "--mode", "9"], "octal").status, 2);
    assert_eq!((desk.get("folder/a"), desk.get("b")), ("one".into(), "two".into()));

    symlink("folder", desk.inside.join("link")).unwrap();
    home.ok(&["fs", "rm", "-r", &at("link/")]);
    assert_eq!(desk.get("folder/a"), "one");
    home.ok(&["stop", BOX]);
    home.fails(&["fs", "ls", BOX], "it is stopped");
}

#[test]
fn writing_goes_through_a_named_link_and_keeps_the_mode() {
    let desk = Desk::new();
    fs::set_permissions(desk.put("real", "old"), Permissions::from_mode(0o710)).unwrap();
    symlink("real", desk.inside.join("link")).unwrap();
    assert_eq!(desk.home.run_with_input(&["fs", "write", &at("link")], b"new").status, 0);
    assert_eq!(desk.get("real"), "new");
    assert!(desk.home.ok(&["fs", "stat", &at("real")]).contains("file  710   3"));
    assert!(desk.home.ok(&["fs", "stat", &at("link")]).contains("\nlink  777"));
    // Its size is given as 0.
    assert!(desk.home.ok(&["fs", "cat", &at("/proc/self/status")]).contains("State:"));
}

#[test]
fn a_large_folder_is_listed_whole() {
    let desk = Desk::new();
    for number in 0..1001 {
        let _ = desk.put(&format!("many/{number}"), "");
    }
    assert_eq!(desk.home.ok(&["fs", "ls", &at("many")]).lines().count(), 1 + 1001);
}
