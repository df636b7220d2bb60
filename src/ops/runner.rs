//! Runs each operation as a task, and hands over its updates in order.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Access, Op, Outcome, Target, Update};
use crate::config::Environment;
use crate::fleet::{Fleet, Resolved};
use crate::model::{Error, Result, clean};

/// Beyond this, output waits and progress is skipped.
const MAX_WAITING_UPDATES: usize = 32;
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);

/// The caller chooses it, so that the dashboard's state can name an operation before it is started.
pub type OpId = u64;

pub struct Runner {
    is_paced: bool,
    cancel: CancellationToken,
    sender: mpsc::Sender<(OpId, Update)>,
    updates: mpsc::Receiver<(OpId, Update)>,
    running: BTreeMap<OpId, Running>,
    tasks: JoinSet<()>,
}

struct Running {
    name: String,
    access: Access,
    cancel: CancellationToken,
}

/// Whom an operation is done for. One runner can serve several.
#[derive(Clone)]
pub struct Caller {
    pub environment: Arc<Environment>,
    pub is_read_only: bool,
}

/// What an operation works with.
#[derive(Clone)]
pub struct Context {
    pub fleet: Arc<Fleet>,
    /// The caller's, for local paths and a preset's variables. The fleet's may be another caller's.
    pub environment: Arc<Environment>,
    pub is_read_only: bool,
    /// Whether output comes in a few batches a second, for a screen. A command's flood then loses all but its end.
    pub is_paced: bool,
    pub cancel: CancellationToken,
    id: OpId,
    updates: mpsc::Sender<(OpId, Update)>,
}

impl Runner {
    /// `cancel` cancels every operation.
    pub fn new(cancel: &CancellationToken) -> Self {
        let (sender, updates) = mpsc::channel(MAX_WAITING_UPDATES);
        let cancel = cancel.child_token();
        Self { is_paced: false, cancel, sender, updates, running: BTreeMap::new(), tasks: JoinSet::new() }
    }

    /// Sets [`Context::is_paced`] for every operation.
    pub fn paced(mut self) -> Self {
        self.is_paced = true;
        self
    }

    /// It ends with exactly one `Done`.
    pub fn start(&mut self, id: OpId, op: Op, fleet: &Arc<Fleet>, caller: &Caller) {
        let context = Context {
            fleet: fleet.clone(),
            environment: caller.environment.clone(),
            is_read_only: caller.is_read_only,
            is_paced: self.is_paced,
            cancel: self.cancel.child_token(),
            id,
            updates: self.sender.clone(),
        };
        let access = op.access();
        let name = op.describe();
        self.running.insert(id, Running { name: name.clone(), access, cancel: context.cancel.clone() });
        self.tasks.spawn(async move {
            // Looking happens at every move of the selection, so only its failures are logged.
            if access != Access::Looks {
                tracing::info!(id, "started: {name}");
            }
            let result = match access.permit(context.is_read_only) {
                Ok(()) => catch_panic(op.run(&context)).await.flatten(),
                Err(refusal) => Err(refusal),
            };
            match &result {
                Err(error) if !context.cancel.is_cancelled() => tracing::warn!(id, %error, "failed: {name}"),
                _ if access == Access::Looks => {}
                _ if context.cancel.is_cancelled() => tracing::info!(id, "cancelled: {name}"),
                Ok(Outcome::SetupFailed(it)) => tracing::warn!(id, error = it.message, "failed: {name}"),
                Ok(Outcome::Ran(outcome)) => tracing::info!(id, %outcome, "ended: {name}"),
                _ => tracing::info!(id, "ended: {name}"),
            }
            context.send(Update::Done(result)).await;
        });
    }

    /// It may still clean up, and its `Done` comes after that.
    pub fn cancel(&mut self, id: OpId) {
        if let Some(running) = self.running.get(&id) {
            running.cancel.cancel();
        }
    }

    /// The names of the operations that shutting down would cut short.
    pub fn under_way(&self) -> impl Iterator<Item = &str> {
        self.running.values().filter(|it| it.access != Access::Looks).map(|it| it.name.as_str())
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> (OpId, Update) {
        loop {
            tokio::select! {
                Some((id, update)) = self.updates.recv() => {
                    if let Update::Done(_) = update {
                        self.running.remove(&id);
                    }
                    return (id, update);
                }
                Some(_) = self.tasks.join_next() => {}
            }
        }
    }

    /// Cancels every operation, and gives each a moment to remove what it has half done.
    pub async fn shut_down(mut self) {
        self.cancel.cancel();
        self.updates.close();
        let ending = async { while self.tasks.join_next().await.is_some() {} };
        let _ = tokio::time::timeout(CLEANUP_TIMEOUT, ending).await;
    }
}

impl Context {
    pub fn find(&self, target: &Target) -> Result<Resolved> {
        Ok(Resolved { account: self.fleet.account(&target.account)?, sandbox: target.sandbox.clone() })
    }

    /// Waits while the caller is behind.
    pub async fn send(&self, update: Update) {
        let _ = self.updates.send((self.id, update)).await;
    }

    /// For what the next update replaces. Returns whether the caller had room for it.
    pub fn try_send(&self, update: Update) -> bool {
        self.updates.try_send((self.id, update)).is_ok()
    }

    /// A short line about a long wait, which replaces the last one.
    pub fn progress(&self, line: &str) {
        // Half of the room is left for warnings, which nothing replaces.
        if self.updates.capacity() > MAX_WAITING_UPDATES / 2 {
            self.try_send(Update::Progress(clean(line)));
        }
    }

    /// For code that cannot wait. The warning is lost if the caller is far behind.
    pub fn warn(&self, message: impl Into<String>) {
        self.try_send(Update::Warning(message.into()));
    }
}

/// A task that died would otherwise leave an operation, a pane or an account frozen without a word.
/// The panic's own message has been logged or printed by then.
pub async fn catch_panic<T>(work: impl Future<Output = T>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|_| Error::Failed("a bug in sandbar ended it".into()))
}
