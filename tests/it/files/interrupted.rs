//! A copy is whole or not at all, whatever fails or is killed, and the next one cleans up after it.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{BOX, Desk, at};
use crate::behaviour::Rig;
use crate::behaviour::files::{AWKWARD, tree};
use crate::providers::pocketenv::Pocketenv;
use crate::support::{Home, skip, wait_until};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    In,
    Out,
    Across,
}

const WAYS: [Way; 3] = [Way::In, Way::Out, Way::Across];

/// A folder that is about to be copied over an older version of itself.
struct Merge {
    desk: Desk,
    way: Way,
    source: PathBuf,
    target: PathBuf,
    before: BTreeMap<PathBuf, (u32, Vec<u8>)>,
}

impl Merge {
    fn new(desk: Desk, way: Way) -> Self {
        let outside = desk.home.path().join("outside");
        let (source, target) = match way {
            Way::Out => (desk.inside.join("app"), outside.join("app")),
            Way::In | Way::Across => (outside.join("app"), desk.inside.join("app")),
        };
        for (root, version) in [(&source, "new"), (&target, "old")] {
            for folder in ["a", "b", "c"] {
                desk.home.write(root.join(folder).join(AWKWARD), version);
                symlink(version, root.join(folder).join("link")).unwrap();
            }
        }
        desk.home.write(source.join("a/added"), "new");
        desk.home.write(source.join("a/fresh/file"), "new");
        if let Some(user) = desk.home.user {
            let chown = Command::new("chown").args(["-R", &user.to_string()]).arg(desk.home.path()).status();
            assert!(chown.unwrap().success());
        }
        if way == Way::Across {
            desk.home.ok(&["create", "local/other", "--mount", "outside"]);
        }
        Self { before: tree(&target), desk, way, source, target }
    }

    fn arguments(&self) -> [&'static str; 3] {
        match self.way {
            Way::In => ["cp", "outside/app", "box:"],
            Way::Out => ["cp", "box:app", "outside"],
            Way::Across => ["cp", "other:app", "box:"],
        }
    }

    /// The merge runs `script` instead of moving the files of `b`, when those of `a` have moved.
    fn halfway(&mut self, script: &str) {
        let hook = format!(r#"cd "${{0%/*}}/.." && mkdir halfway 2>/dev/null && {{ {script}; }}"#);
        let mv =
            format!("case $PWD in */tree/b) ({hook}) || [ ! -e \"${{0%/*}}/../fail\" ] || exit 1;; esac");
        self.desk.replace_program("mv", &format!("{mv}\nexec /bin/mv \"$@\""));
        if self.way == Way::Out {
            self.desk.home.set("PATH", format!("{}/.bin:/usr/bin:/bin", self.desk.inside.display()));
        }
    }

    /// Returns the client once the merge is halfway, where it waits for [`Self::go_on`].
    fn start(&mut self) -> Child {
        self.halfway("echo $PPID > pid; mkdir waiting; until [ -e go ]; do sleep 0.05; done");
        let mut command = self.desk.home.command(&self.arguments());
        let client = command.process_group(0).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the merge is halfway", || self.desk.inside.join("waiting").exists());
        assert_eq!((self.version("a"), self.version("c")), ("new".into(), "old".into()));
        client
    }

    fn go_on(&self) {
        self.desk.put("go", "");
    }

    /// Kills the client, and then the merge.
    fn kill(&mut self) {
        let mut client = self.start();
        client.kill().unwrap();
        client.wait().unwrap();
        if self.way == Way::Out {
            let merge = Pid::from_raw(self.desk.get("pid").trim().parse().unwrap()).unwrap();
            kill_process(merge, Signal::KILL).unwrap();
            self.desk.put("fail", "");
            self.desk.put("go", "");
        } else {
            self.desk.home.ok(&["stop", BOX]);
            self.desk.home.ok(&["start", BOX]);
        }
    }

    fn version(&self, folder: &str) -> String {
        fs::read_to_string(self.target.join(folder).join(AWKWARD)).unwrap()
    }

    #[track_caller]
    fn assert_unchanged(&self) {
        assert_eq!(tree(&self.target), self.before, "{:?}", self.way);
    }

    #[track_caller]
    fn assert_ends_whole(&self) {
        wait_until("the merge has ended", || temporaries(&self.target).is_empty());
        assert_eq!(tree(&self.target), tree(&self.source), "{:?}", self.way);
    }

    /// One that has nothing to do with the merged folder.
    fn copy_something_else(&self) {
        self.desk.put("unrelated", "");
        self.desk.home.ok(&["cp", &at("unrelated"), "."]);
    }
}

fn temporaries(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(Result::unwrap);
    let temporary = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(".sandbar-part-"));
    temporary.map(|entry| entry.path()).collect()
}

#[test]
fn an_unwritable_folder_fails_the_whole_copy() {
    for way in WAYS {
        let mut merge = Merge::new(Desk::of(Home::of_ordinary_user()), way);
        fs::set_permissions(merge.target.join("c"), Permissions::from_mode(0o555)).unwrap();
        merge.before = tree(&merge.target);
        merge.desk.home.fails(&merge.arguments(), "permission denied in");
        merge.assert_unchanged();
        fs::set_permissions(merge.target.join("c"), Permissions::from_mode(0o755)).unwrap();
    }
}

#[test]
fn a_move_that_fails_undoes_those_before_it() {
    for way in WAYS {
        for has_hard_links in [true, false] {
            let mut merge = Merge::new(Desk::new(), way);
            if !has_hard_links {
                merge.desk.replace_program("ln", "exit 1");
            }
            merge.halfway("echo Device or resource busy >&2; touch fail; false");
            merge.desk.home.fails(&merge.arguments(), "resource busy");
            merge.assert_unchanged();
        }
    }
}

#[test]
fn a_read_only_file_in_a_mount_fails_the_whole_copy() {
    let home = Home::new();
    home.write("app/.git/config", "old");
    home.write("app/.a/file", "old");
    home.ok(&["create", BOX, "--mount", "app"]);
    let before = tree(&home.path().join("app"));
    for name in [".a/file", ".a/added", ".git/HEAD", ".git/config"] {
        home.write(format!("newer/{name}"), "new");
    }
    home.fails(&["cp", "newer/.", &at("")], "config");
    assert_eq!(tree(&home.path().join("app")), before);
}

#[test]
fn a_merge_outlives_its_killed_client() {
    for way in WAYS {
        let mut merge = Merge::new(Desk::new(), way);
        let mut client = merge.start();
        kill_process_group(Pid::from_child(&client), Signal::KILL).unwrap();
        client.wait().unwrap();
        // Once this has run, the daemon has seen the client go.
        merge.desk.home.ok(&["exec", BOX, "--", "true"]);
        merge.go_on();
        merge.assert_ends_whole();
    }
}

#[test]
fn a_merge_outlives_a_second_interrupt() {
    for way in [Way::In, Way::Out] {
        let mut merge = Merge::new(Desk::new(), way);
        let mut client = merge.start();
        wait_until("the client has left", || {
            kill_process_group(Pid::from_child(&client), Signal::INT).unwrap();
            client.try_wait().unwrap().is_some()
        });
        assert_eq!(client.wait().unwrap().code(), Some(130));
        merge.go_on();
        merge.assert_ends_whole();
    }
}

#[test]
fn the_next_copy_waits_for_a_merge_that_has_lost_its_client() {
    for grep in ["/bin/grep", "/bin/busybox"] {
        if !Path::new(grep).exists() {
            return skip(&format!("the half with {grep}, which is missing"));
        }
        let mut merge = Merge::new(Desk::new(), Way::In);
        let mut client = merge.start();
        client.kill().unwrap();
        client.wait().unwrap();
        symlink(grep, merge.desk.inside.join(".bin/grep")).unwrap();
        // The merge goes on only once the next copy is seen to wait for it.
        merge
            .desk
            .replace_program("sleep", r#"[ "$1" != 0.1 ] || touch /workspace/go; exec /bin/sleep "$1""#);
        merge.desk.home.ok(&["cp", &at("app"), "back"]);
        assert_eq!(tree(&merge.desk.home.path().join("back")), tree(&merge.source));
    }
}

#[test]
fn the_next_copy_undoes_a_merge_that_was_killed() {
    for way in WAYS {
        let mut merge = Merge::new(Desk::new(), way);
        merge.kill();
        merge.copy_something_else();
        merge.assert_unchanged();
        // The other sandbox's record waits for a copy that involves it.
        let records = merge.desk.home.data().join("state/copies").read_dir().unwrap();
        assert_eq!(records.count(), usize::from(way == Way::Across));
    }
}

#[test]
fn undoing_spares_what_has_changed_since() {
    for has_busybox in [false, true] {
        let mut merge = Merge::new(Desk::new(), Way::In);
        merge.kill();
        if has_busybox && !merge.desk.install_busybox() {
            return;
        }
        merge.desk.home.ok(&["--read-only", "cp", &at("app/a/added"), "."]);
        assert_eq!(merge.version("a"), "new");

        let edited = [format!("a/{AWKWARD}"), "a/fresh/file".into()];
        for name in &edited {
            let file = File::open(merge.desk.home.write(merge.target.join(name), "edited")).unwrap();
            file.set_modified(SystemTime::now() + Duration::from_secs(5)).unwrap();
        }
        merge.copy_something_else();
        assert_eq!(edited.map(|name| fs::read_to_string(merge.target.join(name)).unwrap()), ["edited"; 2]);
        assert_eq!(merge.target.join("a/link").read_link().unwrap(), Path::new("old"));
        assert!(!merge.target.join("a/added").exists() && temporaries(&merge.target).is_empty());
    }
}

#[test]
fn a_merge_from_another_machine_is_undone_by_a_copy_to_its_folder() {
    for has_busybox in [false, true] {
        let mut merge = Merge::new(Desk::new(), Way::In);
        merge.kill();
        if has_busybox && !merge.desk.install_busybox() {
            return;
        }
        fs::remove_dir_all(merge.desk.home.data().join("state/copies")).unwrap();
        fs::create_dir(merge.desk.home.path().join("empty")).unwrap();
        merge.desk.home.ok(&["cp", "empty/.", &at("app")]);
        merge.assert_unchanged();
    }
}

#[test]
fn what_a_killed_copy_left_is_swept_and_a_running_copy_is_spared() {
    let desk = Desk::new();
    let start = |name: &str, count: usize| {
        let mut writer =
            desk.home.command(&["fs", "write", &at(name)]).stdin(Stdio::piped()).spawn().unwrap();
        writer.stdin.as_mut().unwrap().write_all(b"content").unwrap();
        let has_content = |part: &&PathBuf| fs::read(part.join("tree")).is_ok_and(|it| it == b"content");
        wait_until("it has arrived", || {
            temporaries(&desk.inside).iter().filter(has_content).count() == count
        });
        writer
    };
    let mut running = start("slow", 1);
    let mut killed = start("killed", 2);
    killed.kill().unwrap();
    killed.wait().unwrap();
    desk.put(".sandbar-part-ancient-1", "");
    let mut age = Command::new("find");
    age.arg(&desk.inside).args(["-exec", "touch", "-d", "3 days ago", "{}", "+"]);
    assert!(age.status().unwrap().success());
    let recent = desk.put(".sandbar-part-recent-1", "");

    desk.home.write("file", "");
    desk.home.ok(&["cp", "file", &at("")]);
    drop(running.stdin.take());
    assert!(running.wait().unwrap().success());
    assert_eq!(desk.get("slow"), "content");
    assert_eq!(temporaries(&desk.inside), [recent]);
}

#[test]
fn what_a_killed_download_left_is_swept() {
    let desk = Desk::new();
    desk.put("file", "content");
    desk.replace_program("cat", "head -c 3; sleep 600");
    let mut killed = desk.home.command(&["cp", &at("file"), "."]).spawn().unwrap();
    wait_until("it has begun", || !temporaries(&desk.home.path()).is_empty());
    killed.kill().unwrap();
    killed.wait().unwrap();
    fs::remove_file(desk.inside.join(".bin/cat")).unwrap();
    desk.home.ok(&["cp", &at("file"), "."]);
    assert!(temporaries(&desk.home.path()).is_empty());
}

#[test]
fn input_that_a_killed_copy_sent_ahead_is_swept() {
    let rig = Rig::<Pocketenv>::new();
    let sandbox = rig.create("staged", &[]);
    let count = r#"ls -A . "${TMPDIR:-/tmp}" | grep -c sandbar-part"#;
    let leftovers = || rig.home.run(&["exec", &sandbox, "--", "sh", "-c", count]).stdout;
    let file = format!("{sandbox}:file");
    let mut killed = rig.home.command(&["fs", "write", &file]).stdin(Stdio::piped()).spawn().unwrap();
    killed.stdin.as_mut().unwrap().write_all(b"content").unwrap();
    wait_until("it has begun", || leftovers() == "1\n");
    killed.kill().unwrap();
    killed.wait().unwrap();
    rig.home.ok(&["fs", "write", &file]);
    assert_eq!(leftovers(), "0\n");
}
