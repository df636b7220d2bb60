//! One task for each pane, from its first connection to the end of its shell.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;

use super::Events;
use crate::app::Event;
use crate::app::effect::{PaneId, SessionPlan};
use crate::fleet::{Account, Fleet};
use crate::model::{Error, Sandbox};
use crate::provider::Input;
use crate::terminal::emulator::OuterColors;
use crate::terminal::session::{Down, FirstLine, Link, Report, Session};

struct Handle {
    input: mpsc::UnboundedSender<Input>,
    /// Dropping it leaves the shell running.
    end_shell: oneshot::Sender<()>,
}

pub struct Links {
    fleet: Arc<Fleet>,
    events: Events,
    is_read_only: bool,
    handles: HashMap<PaneId, Handle>,
    pub tasks: JoinSet<()>,
    pub outer_colors: watch::Sender<Option<OuterColors>>,
}

impl Links {
    pub fn new(fleet: Arc<Fleet>, events: Events, is_read_only: bool) -> Self {
        let outer_colors = watch::Sender::new(None);
        Self { fleet, events, is_read_only, handles: HashMap::new(), tasks: JoinSet::new(), outer_colors }
    }

    pub fn connect(&mut self, pane: PaneId, plan: SessionPlan) {
        let SessionPlan { key, session: id, resumes, awake_at, screen } = plan;
        let events = self.events.clone();
        let sandbox = format!("{}/{}", key.account, key.id);
        let report = move |report| {
            if let Report::Link(link) = &report {
                tracing::info!(pane, sandbox, ?link, "connection changed");
            }
            let _ = events.send(Event::Session(pane, report));
        };
        let account = match self.fleet.account(&key.account) {
            Ok(account) => account,
            Err(error) => return report(Report::Link(Link::Down(Down::Failed(error.to_string())))),
        };
        let (sender, input) = mpsc::unbounded_channel();
        let (end_shell, ending) = oneshot::channel();
        self.handles.insert(pane, Handle { input: sender, end_shell });
        let events = self.events.clone();
        let may_launch = !self.is_read_only;
        let mut session = Session {
            provider: account.provider.clone(),
            sandbox_id: key.id,
            id,
            resumes,
            awake_at,
            screen,
            outer_colors: self.outer_colors.subscribe(),
            input,
            on_new_shell: Box::new(move |sandbox| may_launch.then(|| launch(&account, sandbox, &events))?),
            report,
        };
        let events = self.events.clone();
        self.tasks.spawn(async move {
            let live = session.run().await;
            if ending.await.is_ok() {
                let ended = session.provider.end_session(&session.sandbox_id, &session.id, live).await;
                if let Some(error) = ended.err().filter(|error| *error != Error::NotFound) {
                    let _ = events.send(Event::Problem(format!("the shell may still be running: {error}")));
                }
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

    pub fn close(&mut self, pane: PaneId, ends_shell: bool) {
        if let Some(handle) = self.handles.remove(&pane).filter(|_| ends_shell) {
            let _ = handle.end_shell.send(());
        }
    }

    /// Returns when the last keys have left, and the shells of closed panes have been ended.
    pub async fn detach_all(mut self) {
        self.handles.clear();
        while self.tasks.join_next().await.is_some() {}
    }
}

/// What the sandbox's preset has left for a shell to run.
fn launch(account: &Account, sandbox: &Sandbox, events: &Events) -> Option<FirstLine> {
    let claimed = match account.setup_warning(sandbox) {
        Some(warning) => Err(warning),
        None => account.claim_launch(&sandbox.id),
    };
    let launch = claimed.inspect_err(|problem| _ = events.send(Event::Problem(problem.clone()))).ok()??;
    Some(FirstLine { text: launch.command.clone(), on_echo: Box::new(|| launch.use_up()) })
}
