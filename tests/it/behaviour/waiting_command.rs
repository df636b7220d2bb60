//! A `sandbar exec` that is under way, so that a test can break something beneath it.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use tempfile::TempDir;

use crate::support::{Home, Outcome, eventually, wait_until};

const SCRIPT: &str =
    "trap '' PIPE; echo before; until [ -e go ]; do sleep 0.1; done; echo after; touch ended; exit 3";

/// It prints `before`, waits to be released, prints `after` and exits with 3.
pub struct WaitingCommand {
    child: Child,
    /// The folder that it runs in, as this machine sees it.
    inside: PathBuf,
    printed: TempDir,
}

impl WaitingCommand {
    /// Returns once `before` has arrived.
    pub fn start(home: &Home, sandbox: &str, inside: PathBuf) -> Self {
        let printed = TempDir::new().unwrap();
        let file = |name: &str| File::create(printed.path().join(name)).unwrap();
        let mut command = home.command(&["exec", sandbox, "--", "sh", "-c", SCRIPT]);
        let child = command.stdin(Stdio::null()).stdout(file("out")).stderr(file("err")).spawn().unwrap();
        let started = Self { child, inside, printed };
        wait_until("the command runs", || started.read("out") == "before\n");
        started
    }

    pub fn release(&self) {
        std::fs::write(self.inside.join("go"), "").unwrap();
    }

    /// Of the command in the sandbox, whatever sandbar knows of it.
    pub fn await_end(&self) {
        wait_until("the command ends", || self.inside.join("ended").exists());
    }

    pub fn finish(mut self) -> Outcome {
        let status = eventually("sandbar exits", || self.child.try_wait().unwrap().ok_or(()));
        let stdout = self.read("out");
        let stdout_bytes = stdout.clone().into_bytes();
        Outcome { status: status.code().unwrap(), stdout, stderr: self.read("err"), stdout_bytes }
    }

    /// Expects sandbar to give up, with `words` in its message.
    #[track_caller]
    pub fn fails(self, words: &str) {
        let outcome = self.finish();
        assert!(outcome.status == 125 && outcome.stderr.contains(words), "not `{words}`: {outcome:?}");
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.printed.path().join(name)).unwrap()
    }
}

impl Drop for WaitingCommand {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
