//! One task for each connected pane.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;

use super::{Event, Events};
use crate::fleet::{Account, Fleet};
use crate::model::{Error, Sandbox, SandboxKey};
use crate::ops::{Launch, catch_panic};
use crate::provider::{Connection, Input};
use crate::session::{Level, Opening, PaneId, SessionPlan};
use crate::terminal::Appearance;
use crate::terminal::link::{Down, Link, Report};
use crate::terminal::session::{FirstLine, Session};

/// Tells a pane's present task from an earlier one, whose reports may still be queued.
pub type LinkId = u64;

struct Handle {
    id: LinkId,
    input: mpsc::UnboundedSender<Input>,
    /// Dropping it leaves the shell running.
    end_shell: oneshot::Sender<()>,
}

pub struct Links {
    events: Events,
    handles: HashMap<PaneId, Handle>,
    last_id: LinkId,
    pub tasks: JoinSet<()>,
    pub fleet: watch::Sender<Arc<Fleet>>,
    pub appearance: watch::Sender<Option<Appearance>>,
    pub replaces_shells: watch::Sender<bool>,
}

impl Links {
    pub fn new(fleet: Arc<Fleet>, events: Events) -> Self {
        Self {
            events,
            handles: HashMap::new(),
            last_id: 0,
            tasks: JoinSet::new(),
            fleet: watch::Sender::new(fleet),
            appearance: watch::Sender::new(None),
            replaces_shells: watch::Sender::new(false),
        }
    }

    pub fn is_current(&self, pane: PaneId, id: LinkId) -> bool {
        self.handles.get(&pane).is_some_and(|handle| handle.id == id)
    }

    pub fn connect(&mut self, pane: PaneId, plan: SessionPlan) {
        let SessionPlan { key, session: id, resumes, awake_at, screen, mut opening } = plan;
        let (sender, input) = mpsc::unbounded_channel();
        let (end_shell, mut ending) = oneshot::channel();
        self.last_id += 1;
        let link_id = self.last_id;
        self.handles.insert(pane, Handle { id: link_id, input: sender, end_shell });
        let events = self.events.clone();
        let sandbox = format!("{}/{}", key.account, key.id);
        let report = move |report| {
            if let Report::Link(link) = &report {
                tracing::info!(pane, sandbox, ?link, "connection changed");
            }
            let _ = events.send(Event::Link(pane, link_id, report));
        };
        let failure = |error: Error| Report::Link(Link::Down(Down::Failed(error.to_string())));
        let account = match self.fleet.borrow().account(&key.account) {
            Ok(account) => account,
            Err(error) => return report(failure(error)),
        };
        let events = self.events.clone();
        let mut session = Session {
            account: account.clone(),
            fleet: self.fleet.subscribe(),
            replaces_shells: self.replaces_shells.subscribe(),
            sandbox_id: key.id,
            id,
            resumes,
            awake_at,
            screen,
            appearance: self.appearance.subscribe(),
            input,
            on_new_shell: Box::new(move |sandbox| {
                let line = first_line(&opening, &account, sandbox, &events)?;
                // Any later shell of this link replaces one that was lost.
                opening = if line.is_launch { Opening::Resume } else { Opening::Launch };
                Some(line)
            }),
            report,
        };
        let events = self.events.clone();
        self.tasks.spawn(async move {
            let live = catch_panic(session.run()).await.map_err(|error| (session.report)(failure(error)));
            let live = live.ok().flatten();
            if ending.try_recv().is_ok() {
                end_session(&session.account, &session.sandbox_id, &session.id, live, &events).await;
            } else if let Some(live) = live {
                live.detach().await;
            }
        });
    }

    pub fn send(&self, pane: PaneId, input: Input) {
        if let Some(handle) = self.handles.get(&pane) {
            let _ = handle.input.send(input);
        }
    }

    pub fn disconnect(&mut self, pane: PaneId) {
        self.handles.remove(&pane);
    }

    /// Through the pane's connection, if it has one.
    pub fn end_shell(&mut self, pane: PaneId, key: SandboxKey, session: String) {
        let is_passed_on = self.handles.remove(&pane).is_some_and(|handle| handle.end_shell.send(()).is_ok());
        if let Some(account) = self.fleet.borrow().account(&key.account).ok().filter(|_| !is_passed_on) {
            let events = self.events.clone();
            self.tasks.spawn(async move { end_session(&account, &key.id, &session, None, &events).await });
        }
    }

    /// Returns when the last keys have left, and the shells of closed panes have been ended.
    pub async fn detach_all(&mut self) {
        self.handles.clear();
        while self.tasks.join_next().await.is_some() {}
    }
}

async fn end_session(
    account: &Account,
    sandbox: &str,
    session: &str,
    live: Option<Connection>,
    events: &Events,
) {
    let ended = account.provider.end_session(sandbox, session, live).await;
    if let Some(error) = ended.err().filter(|error| *error != Error::NotFound) {
        let _ = events.send(Event::Notice(Level::Error, format!("the shell may still be running: {error}")));
    }
}

/// It begins by entering the sandbox's copy of a repository, if there is one.
fn first_line(opening: &Opening, account: &Account, sandbox: &Sandbox, events: &Events) -> Option<FirstLine> {
    let report = |problem| events.send(Event::Notice(Level::Error, problem)).ok();
    let command = first_command(opening, account, sandbox).map_err(report).ok().flatten();
    match (account.entering_line(&sandbox.id), command) {
        (None, command) => command,
        (Some(entering), None) => Some(plain_line(entering, false)),
        (Some(entering), Some(command)) if command.text == entering => Some(command),
        (Some(entering), Some(command)) => {
            Some(FirstLine { text: format!("{entering}; {}", command.text.trim_start()), ..command })
        }
    }
}

fn plain_line(text: String, is_launch: bool) -> FirstLine {
    FirstLine { text, is_launch, on_echo: Box::new(|| {}) }
}

fn first_command(
    opening: &Opening,
    account: &Account,
    sandbox: &Sandbox,
) -> Result<Option<FirstLine>, String> {
    let launching =
        |text, launch: Launch| FirstLine { text, is_launch: true, on_echo: Box::new(|| launch.use_up()) };
    if let Opening::Line { text, is_launch } = opening {
        // It takes the place of the launch that waits for the first shell.
        let waiting = if *is_launch { account.claim_launch(&sandbox.id).ok().flatten() } else { None };
        return Ok(Some(
            waiting.map_or(plain_line(text.clone(), *is_launch), |launch| launching(text.clone(), launch)),
        ));
    }
    if let Some(warning) = account.setup_warning(sandbox) {
        return Err(warning);
    }
    // A launch that never reached its shell is still there, and has nothing to resume.
    if let Some(launch) = account.claim_launch(&sandbox.id)? {
        return Ok(Some(launching(launch.command.clone(), launch)));
    }
    match opening {
        Opening::Resume => {
            Ok(account.preset_commands(&sandbox.id)?.resume.map(|text| plain_line(text, true)))
        }
        _ => Ok(None),
    }
}
