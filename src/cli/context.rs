//! What a command works with: the config, the accounts, and a way to run operations.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};
use indicatif::MultiProgress;
use jiff::SignedDuration;
use tokio_util::sync::CancellationToken;

use super::output::{show_error, spinner};
use crate::client::Panes;
use crate::config::{Config, Environment, Folders};
use crate::fleet::{Fleet, Resolved};
use crate::model;
use crate::ops::{Access, Caller, Op, Outcome, Runner, SandboxOp, Target, Update};

pub struct Cli {
    pub config: Config,
    pub fleet: Arc<Fleet>,
    pub is_read_only: bool,
    /// Several operations may show their progress at once.
    pub spinners: MultiProgress,
}

impl Cli {
    pub fn open(is_read_only: bool, wait_limit: Option<SignedDuration>) -> Result<Self> {
        Self::open_in(Environment::of_this_process(), is_read_only, wait_limit)
    }

    pub fn open_in(
        environment: Environment,
        is_read_only: bool,
        wait_limit: Option<SignedDuration>,
    ) -> Result<Self> {
        let folders = Folders::locate()?;
        let environment = Arc::new(environment);
        let config = Config::load(&folders.config_file, &environment)?;
        let fleet = Arc::new(Fleet::open(&config, &folders, &environment, wait_limit));
        Ok(Self { config, fleet, is_read_only, spinners: MultiProgress::new() })
    }

    pub fn panes(&self) -> Panes {
        let Fleet { folders, environment, .. } = &*self.fleet;
        Panes { folders: folders.clone(), environment: environment.clone(), is_read_only: self.is_read_only }
    }

    /// `access` is that of what comes next, so that a refusal comes before any question.
    pub async fn resolve(&self, references: &[String], access: Access) -> Result<Vec<Resolved>> {
        access.permit(self.is_read_only)?;
        let (found, problems) = self.fleet.resolve(references, access).await;
        for problem in problems {
            show_error(problem);
        }
        Ok(found?)
    }

    pub async fn find(&self, reference: &str, access: Access) -> Result<Target> {
        Ok(self.resolve(&[reference.to_owned()], access).await?.remove(0).into())
    }

    /// `doing` comes between `cannot` and the sandbox in the message of a failure.
    pub async fn perform_on<T: TryFrom<Outcome>>(
        &self,
        reference: &str,
        op: SandboxOp,
        doing: &str,
    ) -> Result<(Target, T)> {
        let target = self.find(reference, op.access()).await?;
        let outcome = self.perform(&target, op).await;
        outcome.with_context(|| format!("cannot {doing} {}", target.reference())).map(|it| (target, it))
    }

    /// For an operation that only has an outcome.
    pub async fn perform<T: TryFrom<Outcome>>(&self, target: &Target, op: SandboxOp) -> model::Result<T> {
        self.follow(target.op(op), &CancellationToken::new(), async |_| Ok(())).await??.take()
    }

    /// Shows its progress on a terminal, beginning with `title`.
    pub async fn perform_slow(&self, op: Op, title: String, cancel: &CancellationToken) -> Result<Outcome> {
        let spinner = spinner(title, &self.spinners);
        let show = async |update| {
            match update {
                Update::Progress(line) => spinner.set_message(line),
                Update::Warning(message) => spinner.suspend(|| show_error(message)),
                _ => {}
            }
            Ok(())
        };
        Ok(self.follow(op, cancel, show).await??)
    }

    /// Gives `show` each update but the last. If that fails, the operation is cancelled.
    pub async fn follow(
        &self,
        op: Op,
        cancel: &CancellationToken,
        mut show: impl AsyncFnMut(Update) -> io::Result<()>,
    ) -> io::Result<model::Result<Outcome>> {
        let caller = Caller { environment: self.fleet.environment.clone(), is_read_only: self.is_read_only };
        let mut runner = Runner::new(cancel);
        runner.start(0, op, &self.fleet, &caller);
        loop {
            let shown = match runner.next().await.1 {
                Update::Done(result) => return Ok(result),
                update => show(update).await,
            };
            if let Err(error) = shown {
                runner.shut_down().await;
                return Err(error);
            }
        }
    }
}
