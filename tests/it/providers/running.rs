//! A command that is under way while a test does something to its sandbox or its network.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Stdio};

use crate::support::{Fault, Home, Machine, Server, wait_until};

pub struct Running {
    sandbar: Child,
    stdout: BufReader<ChildStdout>,
}

/// Once the file `go` exists, it prints `after`, makes the file `ended` and exits with 3.
const WAITING: &str =
    "trap '' PIPE; echo began; until [ -e go ]; do sleep 0.05; done; echo after; touch ended; exit 3";

/// Lets the command of [`Running::waiting`] run to its end, whatever sandbar knows of it.
pub fn release(machine: &Machine) {
    std::fs::write(machine.home().join("go"), "").unwrap();
    wait_until("the command ends", || machine.home().join("ended").exists());
}

impl Running {
    pub fn waiting(home: &Home, sandbox: &str) -> Self {
        Self::start(home, sandbox, WAITING)
    }

    /// Returns once the script has printed the line `began`.
    pub fn start(home: &Home, sandbox: &str, script: &str) -> Self {
        let mut command = home.command(&["exec", sandbox, "--timeout", "80s", "--", "sh", "-c", script]);
        let mut sandbar =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(sandbar.stdout.take().unwrap());
        assert!(
            stdout.by_ref().lines().any(|line| line.unwrap() == "began"),
            "{:?}",
            sandbar.wait_with_output()
        );
        Self { sandbar, stdout }
    }

    pub fn kill(&mut self) {
        self.sandbar.kill().unwrap();
        self.sandbar.wait().unwrap();
    }

    /// The status, the rest of stdout, and stderr.
    pub fn finish(mut self) -> (Option<i32>, String, String) {
        let mut rest = String::new();
        self.stdout.read_to_string(&mut rest).unwrap();
        let output = self.sandbar.wait_with_output().unwrap();
        (output.status.code(), rest, String::from_utf8_lossy(&output.stderr).into_owned())
    }

    #[track_caller]
    pub fn succeeds_with(self, rest: &str) {
        let (status, stdout, stderr) = self.finish();
        assert_eq!((status, &*stdout, &*stderr), (Some(0), rest, ""));
    }

    #[track_caller]
    pub fn fails_with(self, words: &str) {
        let (status, _, stderr) = self.finish();
        assert!(status == Some(125) && stderr.contains(words), "{status:?}: {stderr}");
    }
}

pub fn check_signals(home: &Home, sandbox: &str) {
    for (signal, status) in [("INT", 130), ("BUS", 135), ("USR2", 140), ("TERM", 143), ("XCPU", 152)] {
        let outcome =
            home.run(&["exec", sandbox, "--", "sh", "-c", &format!("ulimit -c 0; kill -{signal} $$")]);
        assert_eq!((outcome.status, &*outcome.stderr), (status, ""), "{signal}");
    }
}

/// A command prints on while the network is down, and then while the server gives only errors.
pub fn check_outages(home: &Home, sandbox: &str, server: &Server, machine: &Machine) {
    let script = "seq 30000; echo began
        for step in 1 2 3; do until [ -e go$step ]; do sleep 0.05; done; echo $step; touch done$step; done";
    let take_step = |step: u8| {
        std::fs::write(machine.home().join(format!("go{step}")), "").unwrap();
        wait_until("the command prints", || machine.home().join(format!("done{step}")).exists());
    };
    let errors = || server.exchanges().iter().filter(|it| it.status == 500).count();
    let running = Running::start(home, sandbox, script);
    server.relay.go_down();
    take_step(1);
    let errors_before = errors();
    server.fail_all(Fault::Answer(500, Vec::new(), String::new()));
    server.relay.heal();
    wait_until("it has met errors", || errors() >= errors_before + 3);
    take_step(2);
    let answered = server.exchanges().len();
    server.recover();
    wait_until("it is back", || {
        server.exchanges()[answered..].iter().filter(|it| it.status != 500).count() >= 2
    });
    take_step(3);
    running.succeeds_with("1\n2\n3\n");
}
