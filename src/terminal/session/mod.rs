//! The task behind one pane: it connects, feeds the emulator, sends input, and reconnects.
//!
//! Terminal bytes stay in here. The rest of the program hears only that something changed.

mod relay;

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};

use super::input_queue::Queue;
use super::link::{Down, Link, LinkProperties, Report};
use super::replay_cursor::{CatchUp, ReplayCursor};
use super::{Appearance, Screen};
use crate::fleet::{Account, Fleet};
use crate::model::{Error, Reattach, Sandbox, State, Unavailable};
use crate::net::{Backoff, with_jitter};
use crate::provider::{Attached, Connection, End, Input, SessionRequest};

/// Input that a program is not reading waits here, up to two pastes of the largest size.
const MAX_QUEUED_BYTES: usize = 2 * super::input::MAX_PASTE_BYTES;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const SLOWEST_RETRY: Duration = Duration::from_secs(15);
/// A link that lasted this long was not part of the last outage.
const STABLE_LINK: Duration = Duration::from_secs(10);
const CAUSE_TIMEOUT: Duration = Duration::from_secs(2);

/// What a new shell is to run before anything else.
pub struct FirstLine {
    pub text: String,
    /// Whether it starts the preset's program.
    pub is_launch: bool,
    /// Never called if the link or the shell ends first.
    pub on_echo: Box<dyn FnOnce() + Send + Sync>,
}

pub type OnNewShell = Box<dyn FnMut(&Sandbox) -> Option<FirstLine> + Send + Sync>;

pub struct Session<R> {
    pub account: Arc<Account>,
    /// Each attempt takes the account from here, so that a new key is used.
    pub fleet: watch::Receiver<Arc<Fleet>>,
    /// Whether a shell that is known to be gone is replaced with a new one.
    pub replaces_shells: watch::Receiver<bool>,
    pub sandbox_id: String,
    pub id: String,
    /// Whether its shell should exist already.
    pub resumes: bool,
    /// When a link last kept the sandbox awake. `None` means that the user asked for it, asleep or not.
    pub awake_at: Option<Timestamp>,
    pub screen: Arc<Screen>,
    /// `None` until the outer terminal has answered, or has had its chance to.
    pub appearance: watch::Receiver<Option<Appearance>>,
    pub input: mpsc::UnboundedReceiver<Input>,
    pub on_new_shell: OnNewShell,
    pub report: R,
}

/// Why connecting or relaying stopped.
enum Stop {
    /// The pane dropped its end of `input`.
    Closed,
    Lost(String),
    Down(Down),
}

impl<R: Fn(Report)> Session<R> {
    /// Returns the connection if the pane was closed while it was live.
    pub async fn run(&mut self) -> Option<Connection> {
        let kept = std::mem::take(&mut *self.screen.replay_cursor.lock());
        let mut cursor = if self.resumes { kept } else { ReplayCursor::default() };
        let live = self.stay_connected(&mut cursor).await;
        *self.screen.replay_cursor.lock() = cursor;
        live
    }

    async fn stay_connected(&mut self, cursor: &mut ReplayCursor) -> Option<Connection> {
        // Input waits here until the first connection, however many attempts that takes.
        let mut queue = Some(std::mem::take(&mut *self.screen.unsent.lock()));
        let mut backoff = Backoff::new(FIRST_RETRY, SLOWEST_RETRY);
        let mut delay = Duration::ZERO;
        loop {
            let stop = match self.connect(delay, &mut queue, cursor).await {
                Ok((mut connection, sandbox)) => {
                    let began = Instant::now();
                    let is_new = !self.resumes || connection.attached == Attached::New;
                    let first_line = if is_new { (self.on_new_shell)(&sandbox) } else { None };
                    let sleeps_after = sandbox.capabilities.shells.and_then(|shells| shells.sleeps_after);
                    (self.report)(Report::Properties(LinkProperties::of(&sandbox, &connection)));
                    self.catch_up(&mut connection, cursor).await;
                    let keys = queue.take().unwrap_or_default();
                    let stop = self.relay(&mut connection, first_line, keys, cursor, sleeps_after).await;
                    self.screen.withdraw_prediction();
                    if matches!(stop, Stop::Closed) {
                        return Some(connection);
                    }
                    if began.elapsed() > STABLE_LINK {
                        backoff.reset();
                    }
                    stop
                }
                Err(stop) => stop,
            };
            match stop {
                Stop::Closed => return None,
                Stop::Lost(reason) => (self.report)(Report::Link(Link::Reconnecting(reason))),
                Stop::Down(down) => {
                    if let Some(queue) = queue.filter(|_| !self.resumes) {
                        *self.screen.unsent.lock() = queue;
                    }
                    let down = self.find_cause(down).await;
                    (self.report)(Report::Link(Link::Down(down)));
                    return None;
                }
            }
            delay = with_jitter(backoff.next_delay());
        }
    }

    /// A shell that goes down with its sandbox may be reported as having exited, by a signal or without a status.
    /// And a sandbox may stop between the reading of its state and the connection.
    async fn find_cause(&mut self, down: Down) -> Down {
        if !matches!(down, Down::Exited(None | Some(129..)) | Down::Killed(_) | Down::Failed(_)) {
            return down;
        }
        match timeout(CAUSE_TIMEOUT, self.account.provider.get(&self.sandbox_id)).await {
            Ok(Err(Error::NotFound)) => Down::Gone,
            Ok(Ok(found)) if found.check_usable(true).is_err() => Down::NotRunning(found.cleaned().state),
            _ => down,
        }
    }

    /// Input that arrives meanwhile goes to `queue` if there is one.
    async fn connect(
        &mut self,
        delay: Duration,
        queue: &mut Option<Queue>,
        cursor: &ReplayCursor,
    ) -> Result<(Connection, Sandbox), Stop> {
        let connecting = async {
            if !delay.is_zero() {
                sleep(delay).await;
            }
            if let Ok(account) = self.fleet.borrow().account(&self.account.name) {
                self.account = account;
            }
            // Connecting would boot a sandbox that has stopped, so its state is read first, every time.
            let sandbox = self.account.provider.get(&self.sandbox_id).await?.cleaned();
            sandbox.check_usable(sandbox.capabilities.shells.is_some())?;
            let sleeps_after = sandbox.capabilities.shells.and_then(|shells| shells.sleeps_after);
            let may_be_asleep = |at| sandbox.state != State::Running || may_have_slept(at, sleeps_after);
            if self.awake_at.is_some_and(may_be_asleep) {
                return Err(Stop::Down(Down::MayBeAsleep));
            }
            let disturbs = sandbox.capabilities.shells.is_some_and(|it| it.reattach == Reattach::Disturbs);
            if disturbs && self.resumes && self.awake_at.is_some() {
                return Err(Stop::Down(Down::WouldDisturb));
            }
            let held = sandbox.held_shells.as_ref();
            let is_gone = held.is_some_and(|shells| shells.iter().all(|shell| shell.session != self.id));
            if is_gone && self.resumes && self.awake_at.is_some() && !*self.replaces_shells.borrow() {
                return Err(Stop::Down(Down::ShellGone));
            }
            let id = self.id.clone();
            let size = self.screen.lock().size();
            let request = SessionRequest {
                id,
                size,
                resumes: self.resumes,
                offset: cursor.offset,
                lasting: true,
                bookmark: cursor.bookmark.clone(),
            };
            let connection = self.account.provider.connect(&sandbox, &request).await?;
            let _ = self.appearance.wait_for(Option::is_some).await;
            Ok((connection, sandbox))
        };
        tokio::pin!(connecting);
        loop {
            tokio::select! {
                connected = &mut connecting => return connected,
                input = self.input.recv() => match (input, queue.as_mut()) {
                    (None, _) => return Err(Stop::Closed),
                    (Some(Input::Bytes(bytes)), Some(queue)) => {
                        let fits = queue.push(bytes, MAX_QUEUED_BYTES);
                        if !fits {
                            (self.report)(Report::InputRefused);
                        }
                    }
                    _ => {}
                },
            }
        }
    }

    /// Old queries and bells must not be acted on again: an answer would be typed into the shell.
    async fn catch_up(&mut self, connection: &mut Connection, cursor: &mut ReplayCursor) {
        if let Some(id) = connection.renamed.take() {
            self.id.clone_from(&id);
            (self.report)(Report::Renamed(id));
        }
        let attached = std::mem::take(&mut connection.attached);
        let mut rest = match cursor.catch_up(&attached, connection.offset) {
            CatchUp::NewShell => {
                self.screen.lock().start_afresh();
                if self.resumes {
                    self.screen.lock().insert_mark("the old shell is gone, and this is a new one");
                    (self.report)(Report::NewShell);
                }
                self.screen.lock().expect_opening_clear();
                &[]
            }
            CatchUp::Continue(bytes) => bytes,
            CatchUp::MarkGap(bytes) => {
                self.screen.lock().insert_mark("output may be missing here");
                self.screen.lock().status().forget_reports();
                (self.report)(Report::Gap);
                // The replay may be that of a replacement, which an attempt that failed had started.
                if !bytes.is_empty() {
                    self.screen.lock().expect_opening_clear();
                }
                bytes
            }
            // A new shell that printed before it was attached. What the pane shows is an earlier shell's.
            CatchUp::Replace(bytes) if !self.resumes => {
                self.screen.lock().start_afresh();
                self.screen.lock().expect_opening_clear();
                bytes
            }
            CatchUp::Replace(bytes) => {
                self.screen.lock().clear();
                bytes
            }
        };
        while !rest.is_empty() {
            rest = self.screen.lock().feed(rest);
            tokio::task::yield_now().await;
        }
        let mut emulator = self.screen.lock();
        emulator.take_replies();
        emulator.take_signals();
        if self.screen.note_unexamined() {
            (self.report)(Report::Unexamined);
        }
    }
}

fn may_have_slept(awake_at: Timestamp, sleeps_after: Option<SignedDuration>) -> bool {
    sleeps_after.is_some_and(|limit| Timestamp::now().duration_since(awake_at) >= limit)
}

impl From<End> for Stop {
    fn from(end: End) -> Self {
        match end {
            End::Exited(status) => Self::Down(Down::Exited(status)),
            End::Killed { reason, .. } => Self::Down(Down::Killed(reason)),
            End::TakenOver => Self::Down(Down::TakenOver),
            End::Lost(reason) => Self::Lost(reason),
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        match error {
            Error::NotFound => Self::Down(Down::Gone),
            error if error.is_temporary() => Self::Lost(error.to_string()),
            error => Self::Down(Down::Failed(error.to_string())),
        }
    }
}

impl From<Unavailable> for Stop {
    fn from(reason: Unavailable) -> Self {
        Self::Down(match reason {
            Unavailable::WrongState(state) => Down::NotRunning(state),
            _ => Down::Failed("sandbar cannot open a shell in this kind of sandbox".into()),
        })
    }
}
