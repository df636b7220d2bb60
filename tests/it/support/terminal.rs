//! The terminal that a user would run sandbar in.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::os::fd::OwnedFd;
use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use pty_process::blocking::{Command, Pty};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{Action, tcflow};

use super::{Home, PATIENCE, eventually};

/// Ctrl and backslash.
const PREFIX: &str = "\x1c";
const QUESTIONS: [(&str, &str); 3] = [
    ("\x1b]10;?", "\x1b]10;rgb:1111/2222/3333\x1b\\"),
    ("\x1b]11;?", "\x1b]11;rgb:fafa/fbfb/fcfc\x1b\\"),
    ("\x1b[c", "\x1b[?62c"),
];

pub struct Terminal {
    pty: Arc<Pty>,
    child: Child,
    shown: Arc<(Mutex<Shown>, Condvar)>,
}

struct Shown {
    parser: vt100::Parser,
    bytes: Vec<u8>,
}

pub struct Stall(OwnedFd);

impl Drop for Stall {
    fn drop(&mut self) {
        let _ = tcflow(&self.0, Action::OOn);
    }
}

fn cells(count: u16) -> NonZeroU16 {
    count.try_into().unwrap()
}

impl Terminal {
    pub fn start(home: &Home, arguments: &[&str], columns: u16, rows: u16) -> Self {
        let (pty, pts) = pty_process::blocking::open().unwrap();
        pty.resize(pty_process::Size::new(rows, columns)).unwrap();
        let mut command = Command::new(&home.binary).args(arguments).env_clear().envs(&home.variables);
        if let Some(user) = home.user {
            command = command.uid(user).gid(user);
        }
        let child = command.current_dir(home.current_folder()).spawn(pts).unwrap();
        let shown = Shown { parser: vt100::Parser::new(cells(rows), cells(columns), 0), bytes: Vec::new() };
        let terminal =
            Self { pty: Arc::new(pty), child, shown: Arc::new((Mutex::new(shown), Condvar::new())) };
        let (pty, shown) = (terminal.pty.clone(), terminal.shown.clone());
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = (&*pty).read(&mut buffer) {
                let bytes = &buffer[..length];
                for (_, answer) in
                    QUESTIONS.iter().filter(|it| memchr::memmem::find(bytes, it.0.as_bytes()).is_some())
                {
                    let _ = (&*pty).write_all(answer.as_bytes());
                }
                let mut guard = shown.0.lock();
                guard.parser.process(bytes);
                guard.bytes.extend_from_slice(bytes);
                shown.1.notify_all();
            }
        });
        terminal
    }

    pub fn keys(&self, keys: impl AsRef<[u8]>) -> &Self {
        (&*self.pty).write_all(keys.as_ref()).unwrap();
        self
    }

    pub fn prefixed(&self, keys: &str) -> &Self {
        self.keys(format!("{PREFIX}{keys}"))
    }

    /// In the encoding that cannot be mistaken for the start of another key.
    pub fn escape(&self) -> &Self {
        self.keys("\x1b[27u")
    }

    pub fn paste(&self, text: &str) -> &Self {
        self.keys(format!("\x1b[200~{text}\x1b[201~"))
    }

    /// Types a command into the focused shell, and returns the one line that it prints.
    #[track_caller]
    pub fn ask(&self, command: &str) -> String {
        let tag = fastrand::u32(1000..10_000);
        self.keys(format!("printf '%s<%s>%s\\n' {tag} \"$({command})\" {tag}\r"));
        self.wait(&format!("the answer to `{command}`"), |screen| {
            let text = screen.contents();
            Some(text.split_once(&format!("{tag}<"))?.1.split_once(&format!(">{tag}"))?.0.to_owned())
        })
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.shown.0.lock().parser.set_size(cells(rows), cells(columns));
        self.pty.resize(pty_process::Size::new(rows, columns)).unwrap();
    }

    pub fn text(&self) -> String {
        self.shown.0.lock().parser.screen().contents()
    }

    /// All that sandbar has written to its terminal.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.shown.0.lock().bytes).into_owned()
    }

    #[track_caller]
    pub fn wait<T>(&self, what: &str, mut find: impl FnMut(&vt100::Screen) -> Option<T>) -> T {
        let (mut shown, give_up) = (self.shown.0.lock(), Instant::now() + PATIENCE);
        loop {
            if let Some(found) = find(shown.parser.screen()) {
                return found;
            }
            if self.shown.1.wait_until(&mut shown, give_up).timed_out() {
                panic!("gave up waiting for {what}; the screen is:\n{}", shown.parser.screen().contents());
            }
        }
    }

    #[track_caller]
    pub fn sees(&self, text: &str) -> &Self {
        self.wait(&format!("`{text}`"), |screen| screen.contents().contains(text).then_some(self))
    }

    #[track_caller]
    pub fn sees_no(&self, text: &str) -> &Self {
        self.wait(&format!("`{text}` to go"), |screen| (!screen.contents().contains(text)).then_some(self))
    }

    /// Waits for one row that has all of `parts`.
    #[track_caller]
    pub fn sees_row(&self, parts: &[&str]) -> &Self {
        self.wait(&format!("a row with {parts:?}"), |screen| {
            screen.rows(0, u16::MAX).any(|row| parts.iter().all(|part| row.contains(part))).then_some(self)
        })
    }

    /// Whether the terminal edits lines and echoes, as it did before sandbar took it over.
    pub fn is_cooked(&self) -> bool {
        use rustix::termios::{LocalModes, tcgetattr};
        tcgetattr(&*self.pty).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO)
    }

    /// Takes no output until the result is dropped, as over a dead SSH link.
    pub fn stall(&self) -> Stall {
        let name = rustix::pty::ptsname(&*self.pty, Vec::new()).unwrap();
        let end =
            rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        tcflow(&end, Action::OOff).unwrap();
        Stall(end)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn exit(&mut self) -> ExitStatus {
        eventually("sandbar exits", || self.child.try_wait().unwrap().ok_or_else(|| self.text()))
    }

    #[track_caller]
    pub fn quit(mut self) {
        self.prefixed("d");
        assert!(self.exit().success(), "{}", self.text());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
