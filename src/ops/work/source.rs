//! The user's side of a copy: finding the repository, making sure that it can be trusted, and taking its snapshot.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::record::{BRANCHES, Recipe, Repository, State, ref_prefix};
use super::store::Locked;
use super::{MAX_NAMED_FILES, Work, WorkStore};
use crate::config::OsText;
use crate::git::patch::Totals;
use crate::git::{Git, Worktree};
use crate::local::Store;
use crate::model::{Error, Result, SandboxKey, clean};
use crate::ops::runner::Context;

/// What a new sandbox gets a copy of.
#[derive(Clone)]
pub struct CopySource {
    /// In the user's repository. Shells start at the same place in the copy.
    pub folder: PathBuf,
    /// Whether the ignored files that `.worktreeinclude` names go too.
    pub sends_included: bool,
    /// For a fork, which gets this in place of the folder's own state.
    pub(super) work: Option<Box<Work>>,
}

impl CopySource {
    pub fn new(folder: PathBuf, sends_included: bool) -> Self {
        Self { folder, sends_included, work: None }
    }
}

/// What is worth knowing of a repository before a copy is made.
#[derive(Default)]
pub struct Origin {
    /// The ignored files that `.worktreeinclude` names.
    pub included: Vec<PathBuf>,
    /// A sandbox with one of these names would get another's branch, or be mistaken for it.
    pub taken_names: Vec<String>,
}

impl Origin {
    /// For a question.
    pub fn name_included(&self) -> String {
        let named = self.included.iter().take(MAX_NAMED_FILES).map(|path| clean(&path.to_string_lossy()));
        let rest =
            self.included.len().checked_sub(MAX_NAMED_FILES + 1).map(|it| format!("and {} more", it + 1));
        named.chain(rest).collect::<Vec<_>>().join(", ")
    }
}

pub async fn survey(folder: &Path, context: &Context) -> Result<Origin> {
    let (worktree, _) = open(folder, context).await?;
    let (included, branches) = tokio::join!(worktree.included_files(), worktree.git.branches_below(BRANCHES));
    let (records, _) = WorkStore::new(&context.fleet.folders.state()).all();
    let taken_names = branches?.into_iter().chain(records.into_iter().map(|work| work.name)).collect();
    Ok(Origin { included: included?, taken_names })
}

/// Also returns the folder, without links.
pub async fn open(folder: &Path, context: &Context) -> Result<(Worktree, PathBuf)> {
    let resolved = context.environment.resolve(folder).and_then(std::fs::canonicalize);
    let folder = resolved.map_err(|error| Error::Invalid(format!("{}: {error}", folder.display())))?;
    check_not_shared(&folder, context)?;
    let worktree = Worktree::find(&folder, &context.environment).await?;
    check_not_shared(&worktree.git_dir, context)?;
    Ok((worktree, folder))
}

/// A repository's config can name commands, and git on this machine would run them.
pub(super) fn check_not_shared(path: &Path, context: &Context) -> Result<()> {
    let folders = &context.fleet.folders;
    let holds = |folder: &Path| folder.canonicalize().is_ok_and(|folder| path.starts_with(folder));
    let refusal = format!("git is not run in {}, because", path.display());
    if [folders.sandboxes(), folders.volumes(), folders.installs()].iter().any(|own| holds(own)) {
        return Err(Error::Invalid(format!("{refusal} that is among a sandbox's own files")));
    }
    let (sandboxes, _) = Store::new(folders).all()?;
    // An unconfined sandbox needs no help from git.
    let mut confined = sandboxes.iter().filter(|it| !it.protect_git && !it.unconfined);
    match confined.find(|it| it.mount.as_deref().is_some_and(holds)) {
        Some(sharer) => Err(Error::Invalid(format!(
            "{refusal} the sandbox {} has it mounted without --protect-git; delete that one first",
            sharer.name
        ))),
        None => Ok(()),
    }
}

/// A repository that has been moved is found again if the caller is in it.
pub(super) async fn check_repository(locked: &mut Locked, context: &Context) -> Result<()> {
    let base = format!("{}base", ref_prefix(&locked.id));
    for repository in &locked.repositories {
        check_not_shared(repository.git_dir(), context)?;
    }
    let git = locked.repositories[0].git(context);
    if git.commit(&base).await.is_some() {
        return Ok(());
    }
    git.check_installed().await?;
    if let Ok((worktree, _)) = open(".".as_ref(), context).await
        && worktree.git.commit(&base).await.is_some()
    {
        for repository in &mut locked.repositories {
            let (found, _) = open(&worktree.top.join(&repository.prefix), context).await?;
            repository.git_dir = OsText::new(found.git_dir);
        }
        locked.worktree = OsText::new(worktree.top);
        return locked.save();
    }
    Err(Error::Invalid(format!(
        "its repository is no longer at {}; if you have moved that, run `sandbar diff {}` inside it",
        locked.worktree().display(),
        locked.reference()
    )))
}

/// A record that lacks only what the sandbox has yet to say.
pub(super) async fn prepare(folder: &Path, context: &Context) -> Result<Work> {
    let (worktree, folder) = open(folder, context).await?;
    let subfolder = folder.strip_prefix(&worktree.top).ok().and_then(plain_text).filter(|it| !it.is_empty());
    let subfolder = subfolder.map(|it| format!("/{it}")).unwrap_or_default();
    let top = OsText::new(&worktree.top);
    let mut found = vec![(String::new(), worktree)];
    let mut next = 0;
    while let Some((prefix, parent)) = found.get(next) {
        let mut submodules = Vec::new();
        for path in parent.submodules().await? {
            if let Some(name) = plain_text(&path) {
                submodules
                    .push((format!("{prefix}{name}/"), open(&parent.top.join(&path), context).await?.0));
            }
        }
        // A `.git` that is not valid makes git find the parent.
        submodules.retain(|(_, submodule)| submodule.top != parent.top);
        found.extend(submodules);
        next += 1;
    }
    let mut repositories = Vec::new();
    let mut skipped = Vec::new();
    for (prefix, worktree) in found.into_iter().rev() {
        let submodules = Work::submodule_tips(&repositories, &prefix);
        let (snapshot, branch) =
            tokio::join!(worktree.git.snapshot(&submodules, &mut skipped), worktree.branch());
        let snapshot = snapshot?;
        let git = Git::open(&worktree.git_dir, &context.environment);
        let boundary = match &snapshot.head {
            Some(head) => git.boundary(head, context.fleet.work_limits.history).await?,
            None => Vec::new(),
        };
        let repository = Repository {
            prefix,
            git_dir: OsText::new(worktree.git_dir),
            boundary,
            base: snapshot.tip.clone(),
            pushed: Vec::new(),
            merged: None,
            state: State {
                branch,
                head: snapshot.head,
                tip: snapshot.tip,
                others: Vec::new(),
                merged: Vec::new(),
            },
            pulled: None,
            branches: Default::default(),
            applied: None,
            is_removed: false,
        };
        repositories.insert(0, repository);
    }
    for text in skipped {
        context.warn(format!("the copy lacks {text}"));
    }
    Ok(Work {
        id: String::new(),
        sandbox: SandboxKey { account: String::new(), id: String::new() },
        name: String::new(),
        created_at: Timestamp::now(),
        gone_at: None,
        has_deadline: false,
        worktree: top,
        subfolder,
        folder: String::new(),
        start_folder: None,
        recipe: Recipe::default(),
        repositories,
        fetched_at: Timestamp::now(),
        has_had_work: false,
        totals: Totals::default(),
        skipped: Vec::new(),
    })
}

/// Other paths could not be typed into a shell, or passed to every provider.
fn plain_text(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| !text.contains(char::is_control))
}
