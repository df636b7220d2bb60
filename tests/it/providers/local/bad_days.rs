//! Full disks, damaged records, killed clients and a frozen daemon.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Home, wait_until};

fn daemon_pid(home: &Home) -> Pid {
    let status = home.ok(&["daemon", "status"]);
    let digits = status.split("pid ").nth(1).unwrap().split(',').next().unwrap();
    Pid::from_raw(digits.parse().unwrap()).unwrap()
}

/// Returns once the command runs.
fn sleep_in(home: &Home, sandbox: &str, input: Stdio) -> Child {
    let mut command = home.command(&["exec", sandbox, "--", "sh", "-c", "echo began; exec sleep 600"]);
    let mut client = command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(client.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "began\n");
    client
}

#[test]
fn a_stop_keeps_the_workdir_wherever_it_is() {
    let home = Home::new();
    for workdir in ["/tmp", "/tmp/deep/job", "/dev/shm/job", "/srv/job", "/home/sandbar/job"] {
        let sandbox = home.ok(&["create", "local", "--workdir", workdir]);
        home.ok(&["exec", &sandbox, "--", "touch", "kept"]);
        assert!(home.run(&["stop", &sandbox]).stderr.contains("files are kept"));
        home.ok(&["start", &sandbox]);
        assert_eq!(home.ok(&["exec", &sandbox, "--", "sh", "-c", "pwd; ls"]), format!("{workdir}\nkept"));
    }
}

#[test]
fn a_sandbox_is_deleted_when_no_byte_can_be_written() {
    let home = Home::new();
    home.ok(&["create", "local/box"]);
    home.ok(&["daemon", "stop"]);
    let on_a_full_disk = |arguments: &[&str]| {
        let mut command = Command::new("sh");
        command
            .args(["-c", "trap '' XFSZ; ulimit -f 0; exec \"$@\"", "sh"])
            .arg(&home.binary)
            .args(arguments);
        let output = command.env_clear().envs(&home.variables).output().unwrap();
        String::from_utf8_lossy(&output.stderr).into_owned()
    };
    assert!(on_a_full_disk(&["start", "box"]).contains("File too large"));
    assert!(on_a_full_disk(&["create", "local/other"]).contains("cannot create"));
    assert_eq!(on_a_full_disk(&["rm", "box", "--yes"]), "deleted local/box\n");
    assert_eq!(std::fs::read_dir(home.data().join("sandboxes")).unwrap().count(), 0);
}

#[test]
fn a_sandbox_with_a_damaged_record_is_stopped_and_deleted_by_its_id() {
    let home = Home::new();
    home.ok(&["create", "local/box"]);
    let id = home.list()[0]["id"].as_str().unwrap().to_owned();
    let reference = format!("local/{id}");
    std::fs::write(home.data().join("sandboxes").join(&id).join("sandbox.json"), "{\"vers").unwrap();
    assert!(home.fails(&["ls"], "is damaged").stdout.contains(&id));
    home.ok(&["stop", &reference]);
    assert!(home.ok(&["daemon", "status"]).contains("0 sandboxes"));
    home.fails(&["start", &reference], "cannot start");
    home.ok(&["rm", &reference, "--yes"]);
    assert!(home.list().is_empty());
}

#[test]
fn a_killed_client_ends_a_command_that_leaves_its_input_unread() {
    let home = Home::new();
    home.ok(&["create", "local/box"]);
    let mut client = sleep_in(&home, "box", File::open("/dev/zero").unwrap().into());
    let is_running =
        || home.run(&["exec", "box", "--", "sh", "-c", "grep -x sleep /proc/*/comm"]).status == 0;
    wait_until("the command sleeps", is_running);
    client.kill().unwrap();
    client.wait().unwrap();
    wait_until("the command has ended", || !is_running());
}

#[test]
fn any_signal_gives_128_and_its_number() {
    let home = Home::new();
    home.ok(&["create", "local/box"]);
    for signal in [1, 9, 10, 13, 15, 34, 64] {
        let script = format!("kill -{signal} $$");
        assert_eq!(home.run(&["exec", "box", "--", "sh", "-c", &script]).status, 128 + signal);
    }
}

#[test]
fn a_command_whose_sandbox_ends_says_how() {
    let home = Home::new();
    let ends_with = |flags: &[&str], end: &dyn Fn(&str), cause: &str| {
        let sandbox = home.ok(&[&["create", "local"], flags].concat());
        let client = sleep_in(&home, &sandbox, Stdio::null());
        end(&sandbox);
        let output = client.wait_with_output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(125) && message.contains(cause), "{message}");
    };
    ends_with(&[], &|sandbox| _ = home.ok(&["stop", sandbox]), "the sandbox was stopped, so");
    ends_with(&[], &|sandbox| _ = home.ok(&["rm", sandbox, "--yes"]), "the sandbox was deleted");
    ends_with(&["--ttl", "5s"], &|_| {}, "stopped at its deadline");
    ends_with(&[], &|_| _ = home.ok(&["daemon", "stop"]), "stopped with the daemon");
    ends_with(&[], &|_| kill_process(daemon_pid(&home), Signal::KILL).unwrap(), "its daemon has ended");
}

#[test]
fn a_frozen_daemon_is_named_with_its_pid_and_a_remedy() {
    let home = Home::new();
    home.ok(&["create", "local/box"]);
    let pid = daemon_pid(&home);
    kill_process(pid, Signal::STOP).unwrap();
    let listing = home.run(&["ls"]);
    kill_process(pid, Signal::CONT).unwrap();
    assert!(listing.stderr.contains(&format!("`kill -CONT {}`", pid.as_raw_pid())), "{listing:?}");
    assert_eq!(home.list()[0]["state"], "running");
}

#[test]
fn doctor_notices_a_home_that_cannot_be_written() {
    let home = Home::of_ordinary_user();
    assert!(!home.ok(&["doctor"]).contains("run by root"));
    std::fs::set_permissions(home.data(), PermissionsExt::from_mode(0o500)).unwrap();
    let doctor = home.run(&["doctor"]);
    std::fs::set_permissions(home.data(), PermissionsExt::from_mode(0o700)).unwrap();
    assert!(doctor.status == 1 && doctor.stdout.contains("is read-only"), "{doctor:?}");
}

#[test]
fn doctor_notices_a_noexec_home_and_programs_that_sandboxes_lack() {
    let home = Home::new();
    let doctor_after = |change: &str| {
        let script = format!("{change}; exec \"$0\" doctor");
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-ec", &script]).arg(&home.binary);
        String::from_utf8(command.env_clear().envs(&home.variables).output().unwrap().stdout).unwrap()
    };
    let report = doctor_after(
        "mount -t tmpfs -o noexec none $SANDBAR_HOME; echo discover=false >$SANDBAR_HOME/config.toml",
    );
    assert!(report.contains("mounted noexec") && report.contains("run by root"), "{report}");
    assert!(!report.contains("have no git"), "{report}");
    let report = doctor_after("mount -t tmpfs none /usr/local/bin; mount -t tmpfs none /usr/bin");
    assert!(report.contains("have no git") && report.contains("have no npm"), "{report}");
}

#[test]
fn doctor_notices_that_git_has_no_identity() {
    let home = Home::new();
    home.write(".gitconfig", "[user]\nuseConfigOnly = true\n");
    assert!(home.ok(&["doctor"]).contains("git has no identity"));
    home.write(".gitconfig", "[user]\nname = Zoe\nemail = zoe@example.com\n");
    assert!(!home.ok(&["doctor"]).contains("git has no identity"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_that_writes_its_output_in_packets_is_read_to_the_end() {
    let home = Home::new();
    home.ok(&["create", "local/box"]);
    let output =
        home.inside("box", "yes x | tr -d '\\n' | dd bs=100 count=1000 iflag=fullblock oflag=direct");
    assert_eq!(output.len(), 100_000);
}
