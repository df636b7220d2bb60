//! A user of sandbar, with a home folder of their own and nothing from the environment of the tests.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::{PATIENCE, Terminal};

/// An id that needs no entry in `/etc/passwd`.
const ORDINARY_USER: u32 = 61_234;

pub struct Home {
    root: TempDir,
    pub binary: PathBuf,
    pub variables: BTreeMap<String, String>,
    /// Who runs sandbar, if not the user who runs the tests.
    pub user: Option<u32>,
    /// Where commands run, below `$HOME`.
    pub folder: PathBuf,
}

#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub stdout_bytes: Vec<u8>,
}

impl Home {
    /// Discovery is off until a config says otherwise: it would find this machine's container engine.
    pub fn new() -> Self {
        super::stop_ignoring_signals();
        // Short, because a socket's path is limited.
        let root = tempfile::Builder::new().prefix("sandbar-").tempdir_in("/tmp").unwrap();
        let below = |name: &str| {
            std::fs::create_dir(root.path().join(name)).unwrap();
            root.path().join(name).display().to_string()
        };
        let variables = [
            ("HOME", below("home")),
            ("SANDBAR_HOME", below("sandbar")),
            ("TMPDIR", below("tmp")),
            ("DOCKER_HOST", format!("unix://{}/no-engine.sock", root.path().display())),
            ("SANDBAR_SYSTEM_SOCKETS", String::new()),
            ("PATH", "/usr/local/bin:/usr/bin:/bin".into()),
            ("SHELL", "/bin/bash".into()),
            ("TERM", "xterm-256color".into()),
            ("LANG", "C.UTF-8".into()),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value)).into();
        let home = Self {
            root,
            binary: env!("CARGO_BIN_EXE_sandbar").into(),
            variables,
            user: None,
            folder: PathBuf::new(),
        };
        home.configure("");
        home
    }

    /// Drops root's rights where the tests have them.
    pub fn of_ordinary_user() -> Self {
        let mut home = Self::new();
        if rustix::process::getuid().is_root() {
            // The build folder may be closed to others.
            let copy = home.root.path().join("sandbar-binary");
            let owner = format!("{ORDINARY_USER}:{ORDINARY_USER}");
            assert!(Command::new("cp").args([&home.binary, &copy]).status().unwrap().success());
            assert!(
                Command::new("chown").args(["-R", &owner]).arg(home.root.path()).status().unwrap().success()
            );
            (home.binary, home.user) = (copy, Some(ORDINARY_USER));
        }
        home
    }

    /// `$HOME`.
    pub fn path(&self) -> PathBuf {
        self.root.path().join("home")
    }

    pub fn current_folder(&self) -> PathBuf {
        self.path().join(&self.folder).components().collect()
    }

    /// `$SANDBAR_HOME`.
    pub fn data(&self) -> PathBuf {
        self.root.path().join("sandbar")
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.insert(name.to_owned(), value.to_string());
    }

    /// Replaces the config, with discovery off.
    pub fn configure(&self, toml: &str) {
        self.write_config(format!("discover = false\n{toml}"));
    }

    pub fn write_config(&self, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.data().join("config.toml"), bytes).unwrap();
    }

    /// Writes a file below `$HOME`.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(arguments).env_clear().envs(&self.variables).current_dir(self.current_folder());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.run_with_input(arguments, b"")
    }

    pub fn run_with_input(&self, arguments: &[&str], input: &[u8]) -> Outcome {
        let mut command = self.command(arguments);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input, pid) = (child.stdin.take().unwrap(), input.to_vec(), Pid::from_child(&child));
        let (done, finished) = mpsc::channel();
        std::thread::spawn(move || stdin.write_all(&input));
        std::thread::spawn(move || done.send(child.wait_with_output().unwrap()));
        let Ok(output) = finished.recv_timeout(PATIENCE) else {
            let _ = kill_process(pid, Signal::KILL);
            panic!("sandbar {arguments:?} did not finish");
        };
        Outcome {
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            stdout_bytes: output.stdout,
        }
    }

    /// Returns stdout, trimmed.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        let outcome = self.run(arguments);
        assert_eq!(outcome.status, 0, "sandbar {arguments:?}: {}{}", outcome.stdout, outcome.stderr);
        outcome.stdout.trim().to_owned()
    }

    /// Expects failure, with `words` in the message, and returns the outcome.
    #[track_caller]
    pub fn fails(&self, arguments: &[&str], words: &str) -> Outcome {
        let outcome = self.run(arguments);
        let (status, stderr) = (outcome.status, &outcome.stderr);
        assert!(
            status != 0 && stderr.contains(words),
            "sandbar {arguments:?} gave {status}, not `{words}`: {stderr}"
        );
        outcome
    }

    /// Runs a script outside, as the user.
    pub fn try_on_host(&self, script: &str) -> Output {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).env_clear().envs(&self.variables).current_dir(self.current_folder());
        command.output().unwrap()
    }

    #[track_caller]
    pub fn on_host(&self, script: &str) -> String {
        let output = self.try_on_host(script);
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    #[track_caller]
    pub fn inside(&self, sandbox: &str, script: &str) -> String {
        self.ok(&["exec", sandbox, "--", "sh", "-ec", script])
    }

    #[track_caller]
    pub fn list(&self) -> Vec<Value> {
        serde_json::from_str(&self.ok(&["ls", "--json"])).unwrap()
    }

    /// The entry of `ls --json` for `ACCOUNT/NAME` or `ACCOUNT/ID`.
    #[track_caller]
    pub fn find(&self, reference: &str) -> Option<Value> {
        let (account, name) = reference.split_once('/').unwrap();
        self.list()
            .into_iter()
            .find(|it| it["account"] == account && (it["name"] == name || it["id"] == name))
    }

    /// Runs sandbar in a terminal of 100 by 30.
    pub fn terminal(&self, arguments: &[&str]) -> Terminal {
        Terminal::start(self, arguments, 100, 30)
    }

    /// The next dashboard then has only what is saved, and what the providers replay.
    #[track_caller]
    pub fn stop_server(&self) {
        self.ok(&["server", "stop", "--yes"]);
    }

    #[track_caller]
    pub fn server_pid(&self) -> Pid {
        let status = self.ok(&["server", "status"]);
        let pid = status.split_once("pid ").and_then(|(_, rest)| rest.split(',').next()?.parse().ok());
        Pid::from_raw(pid.unwrap_or_else(|| panic!("{status}"))).unwrap()
    }

    /// Waits until `server status` says `text`.
    #[track_caller]
    pub fn server_says(&self, text: &str) {
        super::eventually(text, || {
            Some(self.run(&["server", "status"]).stdout).filter(|it| !it.contains(text)).map_or(Ok(()), Err)
        });
    }

    /// A file that is still being written has another name, and would not survive a kill.
    pub fn has_saved(&self, text: &str) -> bool {
        let mut grep = Command::new("grep");
        grep.args(["-rqsF", "--include=*.json", text, "state"])
            .current_dir(self.data())
            .status()
            .unwrap()
            .success()
    }

    /// Everything that sandbar has written, apart from the config and sandboxes' own files.
    pub fn logs_and_state(&self) -> String {
        let mut grep = Command::new("grep");
        let output = grep.args(["-rah", "", "logs", "state"]).current_dir(self.data()).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        if self.data().join("run").exists() {
            let _ = self.command(&["server", "stop", "--yes"]).output();
            let _ = self.command(&["daemon", "stop"]).output();
        }
    }
}
