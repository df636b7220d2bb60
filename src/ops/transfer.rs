//! Copies, with their progress.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::copy::{Meter, Selection, copy};
use super::runner::Context;
use super::{Outcome, Target, Update};
use crate::model::{Error, Result, clean};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(125);

#[derive(Clone)]
pub enum Location {
    /// A leading `~` is the caller's home folder, and a relative path starts in their current one.
    Local(PathBuf),
    Remote(Box<Target>, String),
}

/// What to download from a sandbox.
#[derive(Clone, PartialEq)]
pub enum Wanted {
    /// With the name that its copy should have if that is free.
    Path { path: String, name: String },
    /// Where shells start, even if that is a mount.
    StartFolder,
    /// What would go with the sandbox: its home and where shells start, unless they are mounts.
    OwnFolders,
}

impl Location {
    pub(super) fn target(&self) -> Option<&Target> {
        if let Self::Remote(target, _) = self { Some(target) } else { None }
    }
}

pub(super) async fn copy_one(
    from: &Location,
    to: &Location,
    skips_ignored: bool,
    context: &Context,
) -> Result<Outcome> {
    let selection = if skips_ignored { Selection::NotIgnored } else { Selection::All };
    let mut copies = Copies { context, paths: Vec::new(), remarks: Vec::new() };
    if let Err(error) = copies.copy(from, to, selection).await {
        for remark in copies.remarks {
            context.send(Update::Warning(remark)).await;
        }
        return Err(error);
    }
    Ok(Outcome::Copied { paths: copies.paths, remarks: copies.remarks })
}

/// One that fails does not keep the others from being saved.
pub(super) async fn download(items: &[(Target, Wanted)], into: &Path, context: &Context) -> Result<Outcome> {
    let folder: PathBuf = context.environment.resolve(into)?.components().collect();
    let created = tokio::fs::create_dir_all(&folder).await;
    created.map_err(|error| Error::Failed(format!("{}: {error}", folder.display())))?;
    let mut copies = Copies { context, paths: Vec::new(), remarks: Vec::new() };
    let mut failures = Vec::new();
    for (target, wanted) in items {
        let mut fail = |error| failures.push(format!("{}: {error}", target.reference()));
        for (path, name) in copies.sources(target, wanted).await.map_err(&mut fail).unwrap_or_default() {
            let from = Location::Remote(target.clone().into(), path);
            if let Err(error) =
                copies.copy(&from, &Location::Local(free_path(&folder, &name)), Selection::All).await
            {
                fail(error);
            }
        }
    }
    let Copies { paths, remarks, .. } = copies;
    if failures.is_empty() {
        return Ok(Outcome::Copied { paths, remarks });
    }
    failures.extend((!paths.is_empty()).then(|| format!("saved only {}", paths.join(", "))));
    Err(Error::Failed(failures.join("; ")))
}

/// Where the copies made so far are, and what was left out of them.
struct Copies<'a> {
    context: &'a Context,
    paths: Vec<String>,
    remarks: Vec<String>,
}

impl Copies<'_> {
    /// Paths in the sandbox, each with the name that its copy should have.
    async fn sources(&mut self, target: &Target, wanted: &Wanted) -> Result<Vec<(String, String)>> {
        let reference = target.reference();
        let own = match wanted {
            Wanted::Path { path, name } => return Ok(vec![(path.clone(), name.clone())]),
            Wanted::StartFolder => return Ok(vec![(String::new(), reference)]),
            Wanted::OwnFolders => self.context.find(target)?.own_folders(&self.context.cancel).await?,
        };
        if own.starts_at_root {
            self.remarks.push(format!("shells in {reference} start in /, and only its home was saved"));
        }
        let home = own.home.map(|path| (path, format!("{reference}-home")));
        Ok(own.start.map(|path| (path, reference)).into_iter().chain(home).collect())
    }

    async fn copy(&mut self, from: &Location, to: &Location, selection: Selection) -> Result<()> {
        let meter = Arc::<Meter>::default();
        let mut copying = std::pin::pin!(copy(from, to, selection, &meter, self.context));
        loop {
            if let Ok(copied) = tokio::time::timeout(PROGRESS_INTERVAL, &mut copying).await {
                self.remarks.extend(meter.remarks());
                return copied.map(|path| self.paths.push(path));
            }
            let (done, total) = meter.read();
            self.context.try_send(Update::Transferred(done, total));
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
    let mut path = folder.join(&name);
    let mut number = 1;
    while path.symlink_metadata().is_ok() {
        number += 1;
        path = folder.join(format!("{stem}-{number}{extension}"));
    }
    path
}
