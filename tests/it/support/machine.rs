//! The inside of a double's sandbox: a folder, with real shells and commands that start in it.
//!
//! It isolates nothing. An absolute path is this machine's, so tests use paths below [`Machine::home`].

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;

use super::runtime;

pub struct Machine {
    root: TempDir,
    variables: Mutex<BTreeMap<String, String>>,
}

impl Machine {
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("machine-").tempdir_in("/tmp").unwrap();
        let below = |name: &str| {
            std::fs::create_dir(root.path().join(name)).unwrap();
            root.path().join(name).display().to_string()
        };
        let (home, temporary) = (below("home"), below("tmp"));
        std::fs::write(root.path().join("home/.bash_profile"), "PS1='$ '\n").unwrap();
        std::fs::write(root.path().join("home/.bashrc"), "PS1='$ '\n").unwrap();
        let variables = [
            ("MACHINE", home.clone()),
            ("HOME", home),
            ("TMUX_TMPDIR", temporary.clone()),
            ("TMPDIR", temporary),
            ("PATH", "/usr/local/bin:/usr/bin:/bin".into()),
            ("SHELL", "/bin/bash".into()),
            ("TERM", "xterm-256color".into()),
            ("LANG", "C.UTF-8".into()),
        ];
        Self { root, variables: Mutex::new(variables.map(|(name, value)| (name.to_owned(), value)).into()) }
    }

    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    /// For every process that starts from now on.
    pub fn set(&self, name: &str, value: &str) {
        self.variables.lock().insert(name.to_owned(), value.to_owned());
    }

    /// With all three streams piped, in a process group of its own.
    pub fn command(&self, argv: &[impl AsRef<str>]) -> tokio::process::Command {
        let mut command = tokio::process::Command::new(argv[0].as_ref());
        command.args(argv[1..].iter().map(AsRef::as_ref)).env_clear().envs(&*self.variables.lock());
        command.current_dir(self.home()).process_group(0).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn shell(&self, columns: u16, rows: u16) -> Arc<Shell> {
        self.on_terminal(&["bash"], &[], columns, rows)
    }

    pub fn on_terminal(
        &self,
        argv: &[impl AsRef<str>],
        variables: &[(String, String)],
        columns: u16,
        rows: u16,
    ) -> Arc<Shell> {
        let command = pty_process::Command::new(argv[0].as_ref()).args(argv[1..].iter().map(AsRef::as_ref));
        let command = command.env_clear().envs(&*self.variables.lock()).envs(variables.iter().cloned());
        Shell::start(command.current_dir(self.home()), columns, rows)
    }

    /// The processes that it started, and theirs, known by a variable that only it sets.
    pub fn processes(&self) -> Vec<Pid> {
        let mark = format!("MACHINE={}", self.home().display());
        let has_mark = |pid: &Pid| {
            let environment =
                std::fs::read(format!("/proc/{}/environ", pid.as_raw_nonzero())).unwrap_or_default();
            environment.split(|&byte| byte == 0).any(|entry| entry == mark.as_bytes())
        };
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries
            .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
            .filter(has_mark)
            .collect()
    }

    /// `KILL` stops it, and `STOP` and `CONT` pause and resume it.
    pub fn signal(&self, signal: Signal) {
        for pid in self.processes() {
            let _ = kill_process(pid, signal);
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// A process on a real PTY, and all that it has printed.
pub struct Shell {
    pub pid: u32,
    orders: mpsc::UnboundedSender<Order>,
    state: Mutex<Printed>,
}

enum Order {
    Write(Vec<u8>),
    Resize(pty_process::Size),
}

#[derive(Default)]
struct Printed {
    bytes: Vec<u8>,
    status: Option<i32>,
    listeners: Vec<mpsc::UnboundedSender<ShellEvent>>,
}

#[derive(Clone)]
pub enum ShellEvent {
    Output(Bytes),
    Exit(i32),
}

impl Shell {
    fn start(command: pty_process::Command, columns: u16, rows: u16) -> Arc<Self> {
        let _inside = runtime().enter();
        let (pty, pts) = pty_process::open().unwrap();
        pty.resize(pty_process::Size::new(rows, columns)).unwrap();
        let mut child = command.spawn(pts).unwrap();
        let ((mut reader, mut writer), (orders, mut ordered)) = (pty.into_split(), mpsc::unbounded_channel());
        let shell = Arc::new(Self { pid: child.id().unwrap(), orders, state: Mutex::default() });
        tokio::spawn(async move {
            while let Some(order) = ordered.recv().await {
                match order {
                    Order::Write(bytes) => _ = writer.write_all(&bytes).await,
                    Order::Resize(size) => _ = writer.resize(size),
                }
            }
        });
        let printing = shell.clone();
        tokio::spawn(async move {
            let mut buffer = vec![0; 16 << 10];
            while let Ok(length @ 1..) = reader.read(&mut buffer).await {
                printing.announce(ShellEvent::Output(Bytes::copy_from_slice(&buffer[..length])));
            }
            printing.announce(ShellEvent::Exit(child.wait().await.unwrap().code().unwrap_or(137)));
        });
        shell
    }

    fn announce(&self, event: ShellEvent) {
        let mut state = self.state.lock();
        match &event {
            ShellEvent::Output(bytes) => state.bytes.extend_from_slice(bytes),
            ShellEvent::Exit(status) => state.status = Some(*status),
        }
        state.listeners.retain(|listener| listener.send(event.clone()).is_ok());
    }

    /// All output so far, and what follows it, which ends with the exit even if that is past.
    pub fn attach(&self) -> (Vec<u8>, mpsc::UnboundedReceiver<ShellEvent>) {
        let (mut state, (listener, events)) = (self.state.lock(), mpsc::unbounded_channel());
        if let Some(status) = state.status {
            let _ = listener.send(ShellEvent::Exit(status));
        }
        state.listeners.push(listener);
        (state.bytes.clone(), events)
    }

    pub fn write(&self, bytes: &[u8]) {
        let _ = self.orders.send(Order::Write(bytes.to_vec()));
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        let _ = self.orders.send(Order::Resize(pty_process::Size::new(rows, columns)));
    }

    pub fn status(&self) -> Option<i32> {
        self.state.lock().status
    }

    pub fn signal(&self, signal: Signal) {
        if self.status().is_none() {
            let _ = kill_process(Pid::from_raw(self.pid as i32).unwrap(), signal);
        }
    }
}
