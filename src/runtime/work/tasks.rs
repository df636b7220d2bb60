//! What each kind of job does.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_util::sync::CancellationToken;

use crate::app::Event;
use crate::app::work::{Answer, Draft, JobId, Target, Task, Wanted};
use crate::config::expand_home;
use crate::fleet::{Fleet, Found, Job, Meter, Outcome, Place, copy};
use crate::model::{Error, Result, clean};
use crate::provider::Command;
use crate::provider::files::{Channel, Fidelity, Range, Remote};
use crate::runtime::Events;

/// Holding a key down must not run a command for every file that it passes.
const SELECTION_SETTLES: Duration = Duration::from_millis(120);
const REPORT_INTERVAL: Duration = Duration::from_millis(150);
const PREVIEW_BYTES: u64 = 64 << 10;
const KEPT_OUTPUT_BYTES: usize = 64 << 10;

pub struct Worker {
    pub fleet: Arc<Fleet>,
    pub events: Events,
    pub job: JobId,
    pub cancel: CancellationToken,
}

impl Worker {
    pub async fn perform(&self, task: Task) -> Answer {
        match task {
            Task::List(target, path) => Answer::Listed(
                self.with_files(&target, |remote| async move { remote.list(&path).await }).await,
            ),
            Task::Preview(target, path) => {
                self.cancel.run_until_cancelled(sleep(SELECTION_SETTLES)).await;
                let start = Range { offset: 0, length: Some(PREVIEW_BYTES) };
                Answer::Previewed(self.read(&target, &path, start).await)
            }
            Task::Fetch(target, path) => match self.read(&target, &path, Range::default()).await {
                Ok(original) => Answer::Fetched(Draft { target, path, original }.into()),
                Err(error) => Answer::Copied(Err(error)),
            },
            Task::Download { items, folder, is_read_only } => {
                Answer::Copied(self.download(items, &folder, is_read_only).await)
            }
            Task::Upload { target, from, to } => Answer::Copied(self.upload(&target, &from, to).await),
            Task::Run(target, line) => {
                Answer::Ran(self.run(&target, &line).await.unwrap_or_else(Outcome::Failed))
            }
        }
    }

    fn found(&self, Target { account, sandbox }: &Target) -> Result<Found> {
        Ok(Found { account: self.fleet.account(account)?.clone(), sandbox: sandbox.clone() })
    }

    fn report(&self, answer: Answer) {
        let _ = self.events.send(Event::Worked(self.job, answer));
    }

    pub async fn with_files<T, F: Future<Output = Result<T>>>(
        &self,
        target: &Target,
        work: impl FnOnce(Remote) -> F,
    ) -> Result<T> {
        self.found(target)?.with_files(&self.cancel, work).await
    }

    async fn read(&self, target: &Target, path: &str, range: Range) -> Result<Vec<u8>> {
        self.with_files(target, |remote| async move { remote.read_to_end(path, range).await }).await
    }

    /// One that fails does not keep the others from being saved.
    async fn download(
        &self,
        items: Vec<(Target, Wanted)>,
        folder: &Path,
        is_read_only: bool,
    ) -> Result<(Vec<String>, Vec<String>)> {
        let folder = std::path::absolute(expand_home(folder))?;
        let created = tokio::fs::create_dir_all(&folder).await;
        created.map_err(|error| Error::Failed(format!("{}: {error}", folder.display())))?;
        let (mut paths, mut remarks, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for (target, wanted) in items {
            let found = self.found(&target)?;
            let sources = self.sources(&found, wanted, &mut remarks).await.unwrap_or_else(|error| {
                failures.push(format!("{}: {error}", target.reference()));
                Vec::new()
            });
            for (path, name) in sources {
                let from = Place::Remote(found.clone().into(), path);
                match self.copy(&from, &Place::Local(free_path(&folder, &name)), is_read_only).await {
                    Ok((path, own_remarks)) => {
                        paths.push(path);
                        remarks.extend(own_remarks);
                    }
                    Err(error) => failures.push(format!("{}: {error}", target.reference())),
                }
            }
        }
        if failures.is_empty() {
            return Ok((paths, remarks));
        }
        failures.extend((!paths.is_empty()).then(|| format!("saved only {}", paths.join(", "))));
        Err(Error::Failed(failures.join("; ")))
    }

    /// Paths in the sandbox, each with the name that its copy should have.
    async fn sources(
        &self,
        found: &Found,
        wanted: Wanted,
        remarks: &mut Vec<String>,
    ) -> Result<Vec<(String, String)>> {
        let reference = found.reference();
        match wanted {
            Wanted::Path { path, name } => Ok(vec![(path, name)]),
            Wanted::StartFolder => Ok(vec![(String::new(), reference)]),
            Wanted::OwnFolders => {
                let own = found.own_folders(&self.cancel).await?;
                if own.starts_at_root {
                    remarks.push(format!("shells in {reference} start in /, and only its home was saved"));
                }
                let home = own.home.map(|path| (path, format!("{reference}-home")));
                Ok(own.start.map(|path| (path, reference)).into_iter().chain(home).collect())
            }
        }
    }

    async fn upload(&self, target: &Target, from: &Path, to: String) -> Result<(Vec<String>, Vec<String>)> {
        let (from, to) = (Place::Local(expand_home(from)), Place::Remote(self.found(target)?.into(), to));
        self.copy(&from, &to, false).await.map(|(path, remarks)| (vec![path], remarks))
    }

    async fn copy(&self, from: &Place, to: &Place, is_read_only: bool) -> Result<(String, Vec<String>)> {
        let meter = Arc::<Meter>::default();
        let mut copying = std::pin::pin!(copy(from, to, is_read_only, &meter, &self.cancel));
        loop {
            tokio::select! {
                path = &mut copying => return Ok((path?, meter.remarks())),
                () = sleep(REPORT_INTERVAL) => self.report(Answer::Progress(meter.read())),
            }
        }
    }

    async fn run(&self, target: &Target, line: &str) -> Result<Outcome> {
        let command = Command::script(line, &[]);
        let job = Job { command, timeout: None, is_background: false, fidelity: Fidelity::Prompt };
        let (found, (printer, printed)) = (self.found(target)?, mpsc::channel(2));
        Ok(tokio::join!(found.run(&job, None, printer, &self.cancel), self.report_output(printed)).0)
    }

    /// At a steady pace, so that a flood cannot fill the event queue.
    async fn report_output(&self, mut printed: mpsc::Receiver<(Channel, Bytes)>) {
        let (mut tail, mut is_news, mut pace) = (Vec::new(), false, interval(REPORT_INTERVAL));
        pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                next = printed.recv() => {
                    let Some((_, bytes)) = next else { return self.report(Answer::Printed(tail)) };
                    tail.extend_from_slice(&bytes);
                    tail.drain(..tail.len().saturating_sub(KEPT_OUTPUT_BYTES));
                    is_news = true;
                }
                _ = pace.tick(), if is_news => {
                    self.report(Answer::Printed(tail.clone()));
                    is_news = false;
                }
            }
        }
    }
}

/// One plain name, whatever a sandbox calls the thing.
pub fn local_name(name: &str) -> String {
    let name = clean(name).replace('/', "-");
    if name.trim_matches('.').is_empty() { "file".into() } else { name }
}

/// A sandbox chose the name, so nothing here is replaced.
fn free_path(folder: &Path, name: &str) -> PathBuf {
    let name = local_name(name);
    let (stem, extension) = name.split_at(name.rfind('.').filter(|dot| *dot > 0).unwrap_or(name.len()));
    let (mut path, mut number) = (folder.join(&name), 1);
    while path.symlink_metadata().is_ok() {
        number += 1;
        path = folder.join(format!("{stem}-{number}{extension}"));
    }
    path
}
