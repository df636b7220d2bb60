//! Does the dashboard's work inside sandboxes. Each job is a task that can be cancelled, and then cleans up.

mod editor;
mod tasks;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::tasks::Worker;
use super::Events;
use crate::app::Event;
use crate::app::work::{Answer, Draft, JobId, Request};
use crate::config::expand_home;
use crate::fleet::Fleet;

const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Jobs {
    fleet: Arc<Fleet>,
    events: Events,
    /// A job cancels its own token as it ends.
    tokens: HashMap<JobId, CancellationToken>,
    /// Each job holds a receiver.
    alive: watch::Sender<()>,
    /// Waits for the event loop to give the terminal up.
    draft: Option<(JobId, Box<Draft>)>,
}

impl Jobs {
    pub fn new(fleet: Arc<Fleet>, events: Events) -> Self {
        Self { fleet, events, tokens: HashMap::new(), alive: watch::Sender::new(()), draft: None }
    }

    /// Returns an event that has to come before any other.
    pub fn perform(&mut self, request: Request, tasks: &mut JoinSet<()>) -> Option<Event> {
        match request {
            Request::Start(job, task) => {
                self.spawn(job, tasks, |worker| async move { worker.perform(*task).await })
            }
            Request::Cancel(job) => self.tokens.remove(&job).iter().for_each(CancellationToken::cancel),
            Request::Edit(job, draft) => self.draft = Some((job, draft)),
            Request::LookForImage { pane, pasted, file } => {
                let file = expand_home(&file);
                let size = file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
                return Some(Event::Worked(
                    0,
                    Answer::Image { pane, pasted, file: size.map(|it| (file, it)) },
                ));
            }
        }
        None
    }

    fn spawn<F>(&mut self, job: JobId, tasks: &mut JoinSet<()>, work: impl FnOnce(Worker) -> F)
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        let (cancel, events, alive) = (CancellationToken::new(), self.events.clone(), self.alive.subscribe());
        self.tokens.retain(|_, token| !token.is_cancelled());
        self.tokens.insert(job, cancel.clone());
        let working =
            work(Worker { fleet: self.fleet.clone(), events: events.clone(), job, cancel: cancel.clone() });
        tasks.spawn(async move {
            let _held = (alive, cancel.drop_guard());
            let _ = events.send(Event::Worked(job, working.await));
        });
    }

    /// Cancels every job, and gives each a moment to remove what it has half done.
    pub async fn end_all(&self) {
        self.tokens.values().for_each(CancellationToken::cancel);
        let _ = tokio::time::timeout(CLEANUP_TIMEOUT, self.alive.closed()).await;
    }
}
