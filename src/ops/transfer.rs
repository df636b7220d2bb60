//! Copies, with their progress.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::copy::{Meter, Place, copy};
use super::runner::Context;
use super::{Outcome, Target, Update};
use crate::config::expand_home;
use crate::fleet::Resolved;
use crate::model::{Error, Result, SandboxKey, clean};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(125);

#[derive(Clone)]
pub enum Location {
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
    pub(super) fn key(&self) -> Option<SandboxKey> {
        if let Self::Remote(target, _) = self { Some(target.key()) } else { None }
    }

    fn place(self, context: &Context) -> Result<Place> {
        Ok(match self {
            Self::Local(path) => Place::Local(path),
            Self::Remote(target, path) => Place::Remote(context.find(*target)?.into(), path),
        })
    }
}

pub(super) async fn copy_one(from: Location, to: Location, context: &Context) -> Result<Outcome> {
    let mut remarks = Vec::new();
    match copy_with_progress(&from.place(context)?, &to.place(context)?, &mut remarks, context).await {
        Ok(path) => Ok(Outcome::Copied { paths: vec![path], remarks }),
        Err(error) => {
            for remark in remarks {
                context.send(Update::Warning(remark)).await;
            }
            Err(error)
        }
    }
}

/// One that fails does not keep the others from being saved.
pub(super) async fn download(
    items: Vec<(Target, Wanted)>,
    folder: &Path,
    context: &Context,
) -> Result<Outcome> {
    let folder = std::path::absolute(expand_home(folder))?;
    let created = tokio::fs::create_dir_all(&folder).await;
    created.map_err(|error| Error::Failed(format!("{}: {error}", folder.display())))?;
    let mut paths = Vec::new();
    let mut remarks = Vec::new();
    let mut failures = Vec::new();
    for (target, wanted) in items {
        let found = context.find(target)?;
        let sources = sources(&found, wanted, &mut remarks, context).await.unwrap_or_else(|error| {
            failures.push(format!("{}: {error}", found.reference()));
            Vec::new()
        });
        for (path, name) in sources {
            let from = Place::Remote(found.clone().into(), path);
            let to = Place::Local(free_path(&folder, &name));
            match copy_with_progress(&from, &to, &mut remarks, context).await {
                Ok(path) => paths.push(path),
                Err(error) => failures.push(format!("{}: {error}", found.reference())),
            }
        }
    }
    if failures.is_empty() {
        return Ok(Outcome::Copied { paths, remarks });
    }
    failures.extend((!paths.is_empty()).then(|| format!("saved only {}", paths.join(", "))));
    Err(Error::Failed(failures.join("; ")))
}

/// Paths in the sandbox, each with the name that its copy should have.
async fn sources(
    found: &Resolved,
    wanted: Wanted,
    remarks: &mut Vec<String>,
    context: &Context,
) -> Result<Vec<(String, String)>> {
    let reference = found.reference();
    match wanted {
        Wanted::Path { path, name } => Ok(vec![(path, name)]),
        Wanted::StartFolder => Ok(vec![(String::new(), reference)]),
        Wanted::OwnFolders => {
            let own = found.own_folders(&context.cancel).await?;
            if own.starts_at_root {
                remarks.push(format!("shells in {reference} start in /, and only its home was saved"));
            }
            let home = own.home.map(|path| (path, format!("{reference}-home")));
            Ok(own.start.map(|path| (path, reference)).into_iter().chain(home).collect())
        }
    }
}

async fn copy_with_progress(
    from: &Place,
    to: &Place,
    remarks: &mut Vec<String>,
    context: &Context,
) -> Result<String> {
    let meter = Arc::<Meter>::default();
    let mut copying = std::pin::pin!(copy(from, to, context.is_read_only, &meter, &context.cancel));
    loop {
        if let Ok(copied) = tokio::time::timeout(PROGRESS_INTERVAL, &mut copying).await {
            remarks.extend(meter.remarks());
            return copied;
        }
        let (done, total) = meter.read();
        context.try_send(Update::Copied { done, total });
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
