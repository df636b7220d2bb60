//! Three shells count while links are cut, clients stall and die, the server is killed and the disk fills up.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use rustix::process::{Resource, Rlimit, Signal, kill_process, prlimit};
use tokio::io::Interest;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use crate::behaviour::links::history;
use crate::dashboard::home_with;
use crate::support::{Home, Terminal, eventually, runtime, wait_until};

/// `make bench` sets this to 1000.
const COUNT_VARIABLE: &str = "SANDBAR_FAULTS";
const USUAL_COUNT: usize = 100;
const SHELLS: usize = 3;
const COUNTER: &str = "clear; i=0; while sleep 0.03; do i=$((i+1)); echo $$-$i.; done\r";

/// Takes the daemon's place. Aborting the tasks cuts every connection.
fn relay_daemon(home: &Home) -> Arc<Mutex<JoinSet<()>>> {
    let socket = home.data().join("run/daemon.sock");
    let moved = socket.with_extension("moved");
    std::fs::rename(&socket, &moved).unwrap();
    let _inside = runtime().enter();
    let listener = UnixListener::bind(socket).unwrap();
    let links = Arc::new(Mutex::new(JoinSet::new()));
    let all = links.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await
            && let Ok(daemon) = UnixStream::connect(&moved).await
        {
            all.lock().spawn(async move {
                _ = tokio::try_join!(pass_on(&client, &daemon), pass_on(&daemon, &client))
            });
        }
    });
    links
}

/// Descriptors too, so that shells are lent as they are without a relay. The end is an error.
async fn pass_on(from: &UnixStream, to: &UnixStream) -> io::Result<()> {
    let mut bytes = vec![0; 16 << 10];
    loop {
        let mut descriptors = Vec::new();
        let receive = || {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut ancillary = RecvAncillaryBuffer::new(&mut space);
            let received =
                recvmsg(from, &mut [IoSliceMut::new(&mut bytes)], &mut ancillary, RecvFlags::empty())?;
            for message in ancillary.drain() {
                if let RecvAncillaryMessage::ScmRights(passed) = message {
                    descriptors.extend(passed);
                }
            }
            Ok(received.bytes)
        };
        let length = from.async_io(Interest::READABLE, receive).await?;
        // A process that another test starts meanwhile must not keep the pipe open.
        for descriptor in &descriptors {
            rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::CLOEXEC)?;
        }
        if length == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut rest = &bytes[..length];
        while !rest.is_empty() {
            let send = || {
                let attached: Vec<_> = descriptors.iter().map(AsFd::as_fd).collect();
                let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
                let mut ancillary = SendAncillaryBuffer::new(&mut space);
                ancillary.push(SendAncillaryMessage::ScmRights(&attached));
                Ok(sendmsg(to, &[IoSlice::new(rest)], &mut ancillary, SendFlags::empty())?)
            };
            rest = &rest[to.async_io(Interest::WRITABLE, send).await?..];
            descriptors.clear();
        }
    }
}

struct Shell {
    pid: String,
    /// The oldest line that this server has, once that has been read.
    first: Option<u32>,
    last: u32,
}

impl Shell {
    fn numbers(&self, text: &str) -> Vec<u32> {
        let prefix = format!("{}-", self.pid);
        text.lines()
            .filter_map(|line| line.trim().strip_prefix(&prefix)?.strip_suffix('.')?.parse().ok())
            .collect()
    }

    /// It is the same shell, it still counts, and its history has each line once.
    fn check(&mut self, terminal: &Terminal, tab: usize, context: &str) {
        terminal.prefixed(&tab.to_string()).sees_active_tab(tab);
        terminal.wait(&format!("more lines {context}"), |screen| {
            let text = screen.contents();
            (self.numbers(&text).last() > Some(&self.last) && !text.contains("connecting")).then_some(())
        });
        let numbers = self.numbers(&history(terminal));
        let first = *self.first.get_or_insert(numbers[0]);
        self.last = numbers[numbers.len() - 1];
        assert!(
            numbers.iter().copied().eq(first..=self.last),
            "a line is lost or doubled {context}: {numbers:?}"
        );
    }
}

#[test]
fn seeded_faults_lose_no_shell_and_no_line() {
    let count = std::env::var(COUNT_VARIABLE).map_or(USUAL_COUNT, |count| count.parse().unwrap());
    let home = home_with(&["box"]);
    home.configure("[terminal]\nscrollback = 100000");
    let links = relay_daemon(&home);
    let mut terminal = home.terminal(&["open", "box"]);
    let mut shells = Vec::new();
    for tab in 1..=SHELLS {
        let pid = if tab == 1 { terminal.sees_prompt() } else { terminal.new_tab(tab) }.ask("echo $$");
        terminal.keys(COUNTER);
        shells.push(Shell { pid, first: Some(1), last: 0 });
    }
    // Otherwise a kill could bring the shells back in another order.
    wait_until("the tabs are saved", || home.has_saved(&format!("\"id\": {SHELLS}")));
    let mut random = fastrand::Rng::with_seed(15);
    for number in 0..count {
        let fault = random
            .choice(["cut", "stall", "freeze client", "kill client", "kill server", "full disk"])
            .unwrap();
        let context = format!("after fault {number}, {fault}");
        let tab = random.usize(1..=SHELLS);
        match fault {
            "cut" => {
                let connections = || home.logs_and_state().matches("link=Live").count();
                let before = connections();
                links.lock().abort_all();
                wait_until("a shell is back", || connections() != before);
            }
            "stall" | "freeze client" => {
                let stall = (fault == "stall").then(|| terminal.stall());
                terminal.signal(if stall.is_some() { Signal::WINCH } else { Signal::STOP });
                shells[tab - 1].check(home.terminal(&[]).sees("sandboxes"), tab, &context);
                drop(stall);
                terminal.signal(Signal::CONT);
            }
            "kill client" => terminal = home.terminal(&[]),
            "kill server" => {
                let server = home.server_pid();
                if random.bool() {
                    terminal.signal(Signal::KILL);
                    kill_process(server, Signal::KILL).unwrap();
                    terminal = home.terminal(&[]);
                } else {
                    kill_process(server, Signal::KILL).unwrap();
                }
                eventually("another server has the dashboard", || {
                    let status = home.run(&["server", "status"]).stdout;
                    let is_new =
                        status.contains("1 dashboard") && !status.contains(&format!("pid {server},"));
                    if is_new { Ok(()) } else { Err(status) }
                });
                for shell in &mut shells {
                    shell.first = None;
                }
            }
            _ => {
                let server = Some(home.server_pid());
                let limit =
                    |current| prlimit(server, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
                let name = format!("n{number}x");
                // A write that was still due would fail first, and the keys would then clear its message.
                terminal.prefixed(",").keys(format!("\x15{name}-before\r"));
                wait_until("all is saved", || home.has_saved(&format!("{name}-before")));
                let name = format!("{name}-after");
                limit(Some(0));
                terminal.prefixed(",").keys(format!("\x15{name}\r")).sees(&name).sees("cannot save the tabs");
                limit(None);
                wait_until("the name is saved", || home.has_saved(&name));
            }
        }
        home.server_says(&format!("1 dashboard, {SHELLS} panes, {SHELLS} connected"));
        shells[tab - 1].check(terminal.sees("sandboxes"), tab, &context);
    }
    for (shell, tab) in shells.iter_mut().zip(1..) {
        shell.check(&terminal, tab, "at the end");
    }
    assert!(home.ok(&["daemon", "status"]).contains(&format!("{SHELLS} shells")));
    assert!(!home.logs_and_state().contains("a bug"));
}
