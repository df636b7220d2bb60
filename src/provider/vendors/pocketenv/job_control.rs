//! Giving a shell on cloudflare a controlling terminal, without which Ctrl-C and resizes reach no program.
//!
//! Pocketenv lets no client choose the shell, so the fix has to be typed. It is typed only into a new shell
//! that has itself said that it lacks job control, and before any of the user's keys.

use std::time::Duration;

use bytes::Bytes;
use memchr::memmem;
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::net::until;
use crate::provider::{Connection, Input, Output};

const NO_JOB_CONTROL: &[u8] = b"no job control in this shell";
/// The space keeps it out of the shell's history, and the `printf` takes it off the screen.
const FIX: &[u8] =
    b" printf '\\033[H\\033[J'; (: </dev/tty) 2>/dev/null || ! setsid -wc true || exec setsid -wc bash\r";
const FIX_STARTED: &[u8] = b"\x1b[H\x1b[J";
/// Bash complains before it prints anything else, and before it reads its start-up files.
const MAX_STARTUP_BYTES: usize = 4096;
/// How long keys wait for a new shell that says nothing.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(2);
/// How long they wait for the fix while the shell is silent, and at most.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(4);
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// A line editor asks all its questions at once.
const PAUSE_AFTER_ANSWERS: Duration = Duration::from_millis(200);
const MAX_HELD_PIECES: usize = 1024;

struct Startup {
    shell: Connection,
    from_user: mpsc::Receiver<Input>,
    to_user: mpsc::Sender<Output>,
    printed: Vec<u8>,
    held: Vec<Bytes>,
    began: Instant,
}

enum Event {
    Printed,
    Keys(Bytes),
    Resized,
    Timeout,
}

/// `printed` is what the shell printed before it was attached.
pub fn ensure(mut shell: Connection, printed: Vec<u8>) -> Connection {
    let (connection, from_user, to_user) = Connection::pair(std::mem::take(&mut shell.attached));
    let mut startup = Startup { shell, from_user, to_user, printed, held: Vec::new(), began: Instant::now() };
    tokio::spawn(async move {
        if startup.lacks_job_control().await == Some(true) {
            startup.type_fix().await;
        }
        let Startup { shell, from_user, to_user, held, .. } = startup;
        for keys in held {
            let _ = shell.input.send(Input::Bytes(keys)).await;
        }
        shell.splice(from_user, to_user).await;
    });
    connection
}

/// Each step gives `None` if either side has gone.
impl Startup {
    async fn lacks_job_control(&mut self) -> Option<bool> {
        let give_up = self.began + STARTUP_TIMEOUT;
        while memmem::find(&self.printed, NO_JOB_CONTROL).is_none() {
            let keys_wait = !self.held.is_empty();
            if self.printed.len() > MAX_STARTUP_BYTES || (keys_wait && !is_before_prompt(&self.printed)) {
                return Some(false);
            }
            match self.next(keys_wait.then_some(give_up)).await? {
                Event::Keys(keys) => self.held.push(keys),
                Event::Timeout => return Some(false),
                Event::Printed | Event::Resized => {}
            }
        }
        Some(true)
    }

    /// Pocketenv's images load ble.sh, which queries the terminal as it starts, and takes Enter for part of a
    /// paste if anything follows it closely. So nothing follows the fix, and the keys follow the answers.
    async fn type_fix(&mut self) -> Option<()> {
        self.shell.input.send(Input::Bytes(Bytes::from_static(FIX))).await.ok()?;
        self.printed.clear();
        self.began = Instant::now();
        let mut asks_questions = false;
        let mut give_up = Instant::now() + SILENCE_TIMEOUT;
        while memmem::find(&self.printed, FIX_STARTED).is_none() {
            self.printed.drain(..self.printed.len().saturating_sub(FIX_STARTED.len()));
            match self.next(Some(give_up)).await? {
                // The shell that asked is being replaced.
                Event::Keys(keys) if is_answer(&keys) => asks_questions = true,
                Event::Keys(keys) => self.held.push(keys),
                Event::Printed => give_up = self.after(SILENCE_TIMEOUT),
                Event::Resized => {}
                Event::Timeout => return Some(()),
            }
        }
        give_up = self.after(SILENCE_TIMEOUT);
        while asks_questions {
            match self.next(Some(give_up)).await? {
                Event::Keys(keys) if is_answer(&keys) => {
                    self.shell.input.send(Input::Bytes(keys)).await.ok()?;
                    give_up = self.after(PAUSE_AFTER_ANSWERS);
                }
                Event::Keys(keys) => self.held.push(keys),
                Event::Printed | Event::Resized => self.printed.clear(),
                Event::Timeout => asks_questions = false,
            }
        }
        Some(())
    }

    fn after(&self, wait: Duration) -> Instant {
        (Instant::now() + wait).min(self.began + LONGEST_WAIT)
    }

    /// Passes output and sizes on.
    async fn next(&mut self, give_up: Option<Instant>) -> Option<Event> {
        tokio::select! {
            output = self.shell.output.next() => {
                let is_last = matches!(output, Output::End(_));
                if let Output::Bytes(bytes) = &output {
                    self.printed.extend_from_slice(bytes);
                }
                self.to_user.send(output).await.ok()?;
                (!is_last).then_some(Event::Printed)
            }
            input = self.from_user.recv(), if self.held.len() < MAX_HELD_PIECES => match input? {
                Input::Bytes(keys) => Some(Event::Keys(keys)),
                resize => self.shell.input.send(resize).await.ok().map(|()| Event::Resized),
            },
            () = until(give_up) => Some(Event::Timeout),
        }
    }
}

/// Whether it is the terminal's answer to a query, such as the cursor's position, rather than a key.
fn is_answer(input: &[u8]) -> bool {
    match input {
        [0x1b, b'[', b'0'..=b'9' | b'>' | b'?', .., last] => b"Rcnty\\".contains(last),
        [0x1b, b']' | b'P', .., b'\\' | 0x07] => true,
        _ => false,
    }
}

/// Whether all output so far is messages of bash's own, and so no prompt yet.
fn is_before_prompt(printed: &[u8]) -> bool {
    let prefix = b"bash: ";
    printed.split(|&byte| byte == b'\n').all(|line| line.starts_with(prefix) || prefix.starts_with(line))
}
