//! Creating a sandbox with a copy in it.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use jiff::Timestamp;

use super::names::ref_word;
use super::record::{Recipe, Repository};
use super::transfer::{with_progress, with_remote};
use super::{Work, WorkStore, prune, source};
use crate::fleet::Resolved;
use crate::git::{History, Oid, Worktree, lfs};
use crate::model::{Error, Result, Spec, Verb};
use crate::mount::Identity;
use crate::ops::copy::{Selection, copy};
use crate::ops::runner::Context;
use crate::ops::{Location, NewSandbox, Target};
use crate::provider::support::files::{Remote, unless_cancelled};

const ID_DIGITS: usize = 8;

/// Prints where shells start, and the folder for the copy. That is the same folder if it is empty, and not a home.
const CHOOSE_FOLDER: &str = r#"
command -v git >/dev/null || fail "the sandbox has no git, which a copy needs; choose an image that has it"
start=$(pwd -P); home=$(cd 2>/dev/null && pwd -P)
if [ "$start" != "$home" ] && [ -O . ] && [ -w . ] && [ -z "$(ls -A)" ]; then folder=$start
else
  [ "$start" != / ] && [ -w . ] && parent=$start || parent=${home%/}
  folder=$parent/$2; number=1
  while exists "$folder"; do number=$((number + 1)); folder=$parent/$2-$number; done
fi
printf '%s\0%s' "$start" "$folder"
"#;

/// With an object format, it makes the repository first. Its input is a pack.
pub(super) const RECEIVE: &str = r#"
if [ -n "$2" ]; then
  mkdir -p "$p" && cd "$p" || exit
  [ "$2" = sha1 ] && format= || format=--object-format=$2
  git init -q --template= $format . || exit
else cd "$p" && [ -e .git ] || fail "its copy of the repository is gone"
fi
git index-pack --stdin --fix-thin >/dev/null || exit
shallow=$(git rev-parse --git-path shallow)
ids=$(for id in $3 $(cat "$shallow" 2>/dev/null); do echo $id; done | sort -u | git cat-file --batch-check |
  sed -n 's/ commit .*//p')
[ -z "$ids" ] || echo "$ids" > "$shallow"
"#;

/// Its input is patterns to ignore. After its fixed arguments come refs, each followed by its id.
///
/// Without git-lfs, a small filter stands in for it, so that large files have their content and stay in LFS.
const CHECK_OUT: &str = r#"
head=$2 tip=$3 branch=$4 name=$5 email=$6 uses_lfs=$7 subfolder=$8; shift 8
set -e; cd "$p"
mkdir -p .git/info
{ echo '.sandbar-part-*'; cat; } > .git/info/exclude
[ -z "$name" ] || { git config user.name "$name"; git config user.email "$email"; }
if [ -n "$uses_lfs" ] && git lfs version >/dev/null 2>&1; then
  git config filter.lfs.process 'git-lfs filter-process'; git config lfs.skipDownloadErrors true
elif [ -n "$uses_lfs" ]; then
  cat > .git/lfs-filter <<'END'
set -e; mkdir -p "$1/tmp"; input=$(mktemp "$1/tmp/XXXXXX"); trap 'rm -f "$input"' EXIT; cat > "$input"
id=$(head -c 200 "$input" | tr -d '\0' | sed -n '2s/^oid sha256://p')
if [ "$2" = clean ] && [ -z "$id" ] && [ -s "$input" ]; then id=$(sha256sum < "$input" | cut -c 1-64); is_new=yes; fi
folder=$1/objects/$(echo "$id" | cut -c 1-2)/$(echo "$id" | cut -c 3-4)
if [ -n "$is_new" ]; then
  size=$(($(wc -c < "$input"))); mkdir -p "$folder"; mv "$input" "$folder/$id"
  printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %s\n' "$id" "$size"
elif [ "$2" = smudge ] && [ -f "$folder/$id" ]; then cat "$folder/$id"
else cat "$input"; fi
END
  for way in clean smudge; do
    git config filter.lfs.$way 'd=$(git rev-parse --git-common-dir); sh "$d/lfs-filter" "$d/lfs" '$way
  done
fi
while [ $# -gt 0 ]; do git update-ref "$1" "$2"; shift 2; done
[ -z "$branch" ] || git symbolic-ref HEAD "refs/heads/$branch"
[ -z "$head" ] || git update-ref $([ -n "$branch" ] || echo --no-deref) HEAD "$head"
git -c checkout.workers=0 read-tree -u --reset "$tip"
if [ "$tip" != "$head" ]; then
  git ls-files -z -c -i --exclude-standard > .git/added-though-ignored
  git reset -q
  git update-index -z --add --stdin < .git/added-though-ignored
  rm .git/added-though-ignored
fi
[ ! -f .gitmodules ] || git submodule -q init 2>/dev/null || true
mkdir -p ".$subfolder"
"#;

/// If its copy cannot be made, the new sandbox is deleted again.
pub async fn create(new: &NewSandbox, context: &Context) -> Result<Target> {
    let account = context.fleet.account(&new.account)?;
    let new = &account.with_default_secrets(new, context);
    let preparing = async {
        match &new.copy {
            None => Ok(None),
            Some(_) if new.spec.mount.is_some() || new.spec.repo.is_some() => {
                Err(Error::Invalid("a sandbox with a copy of a repository takes no --mount or --repo".into()))
            }
            Some(copy) if let Some(work) = &copy.work => Ok(Some(Work::clone(work))),
            Some(copy) => source::prepare(&copy.folder, context).await.map(Some),
        }
    };
    let work = unless_cancelled(&context.cancel, preparing).await?;
    let (sandbox, is_new) = Box::pin(account.create_or_resume(new, context)).await?;
    let found = Resolved { account, sandbox };
    if is_new {
        // Where ids are names, an earlier sandbox may have had this one.
        prune::retire(&found, context).await;
    }
    match work {
        Some(_) if !is_new && found.account.work_of(&found.sandbox.id)?.is_none() => {
            return Err(Error::Invalid("it exists, but was created without --from".into()));
        }
        Some(work) if is_new => {
            if let Err(error) = Box::pin(install(work, &found, new, context)).await {
                return Err(undo(&found, error).await);
            }
            prune::remove_expired(context).await;
        }
        _ => {}
    }
    Ok(found.into())
}

async fn undo(found: &Resolved, cause: Error) -> Error {
    match found.account.change(&found.sandbox, Verb::Delete).await {
        Ok(()) => Error::Failed(format!("{cause}; the new sandbox was deleted again")),
        Err(error) => {
            Error::Failed(format!("{cause}; {} could not be deleted again: {error}", found.reference()))
        }
    }
}

async fn install(mut work: Work, found: &Resolved, new: &NewSandbox, context: &Context) -> Result<()> {
    let unique = uuid::Uuid::new_v4().simple().to_string();
    work.id = format!("{}-{}", ref_word(&found.sandbox.name), &unique[..ID_DIGITS]);
    work.sandbox = found.key();
    work.name = found.sandbox.name.clone();
    work.created_at = Timestamp::now();
    work.gone_at = None;
    work.has_deadline = found.sandbox.deadline.is_some();
    work.recipe = Recipe {
        provider: found.account.kind.into(),
        preset: new.preset.as_ref().map(|preset| preset.name.clone()),
        spec: Spec { name: None, env: Default::default(), ..new.spec.clone() },
        variables: new.spec.env.keys().cloned().collect(),
    };
    let sends_included = new.copy.as_ref().is_some_and(|copy| copy.sends_included);
    context.progress("sending the repository");
    with_remote(found, context, |remote| send(&mut work, found, remote, sends_included, context)).await?;
    let keeping = async {
        for repository in &work.repositories {
            repository.git(context).set_refs(&repository.refs(&work.id)).await?;
        }
        WorkStore::new(&found.account.state_folder).add(&work)
    };
    let kept = keeping.await;
    if kept.is_err() {
        prune::delete_refs(&work, context).await;
    }
    kept
}

async fn send(
    work: &mut Work,
    found: &Resolved,
    remote: Remote,
    sends_included: bool,
    context: &Context,
) -> Result<()> {
    let name = ref_word(&work.worktree().file_name().unwrap_or_default().to_string_lossy());
    let looking_here = async {
        let included = match source::open(work.worktree(), context).await {
            Ok((worktree, _)) if sends_included => Worktree::included_files(&worktree).await?,
            _ => Vec::new(),
        };
        Ok((included, Identity::of(work.repositories[0].git_dir(), &context.environment).await))
    };
    let ((start, folder), (included, identity)) =
        tokio::try_join!(choose_folder(&remote, &name), looking_here)?;
    work.start_folder = Some(format!("{folder}{}", work.subfolder)).filter(|it| *it != start);
    work.folder = folder;
    for repository in work.repositories.iter().filter(|it| !it.is_removed) {
        let folder = format!("{}/{}", work.folder, repository.prefix);
        let git = repository.git(context);
        let history = History { tips: repository.known(), known: Vec::new(), boundary: &repository.boundary };
        let pack = with_progress(git.pack(&history)?, "sending the repository", context);
        let shallow = Oid::join(repository.boundary.iter().chain(&git.shallow_commits()));
        remote.script(RECEIVE, &[&folder, repository.base.format(), &shallow], Some(pack)).await?;
        send_lfs_files(repository, &repository.state.commits(), found, &folder, context).await?;
        let (subfolder, ignored) =
            if repository.prefix.is_empty() { (&*work.subfolder, &*included) } else { ("", &[][..]) };
        let uses_lfs = git.lfs_folder().is_dir();
        let checkout = Checkout { repository, identity: identity.as_ref(), uses_lfs, subfolder, ignored };
        checkout.run(&remote, &folder).await?;
    }
    send_files(work.worktree(), included, found, &work.folder, context).await
}

async fn choose_folder(remote: &Remote, name: &str) -> Result<(String, String)> {
    let printed =
        String::from_utf8(remote.script(CHOOSE_FOLDER, &["", name], None).await?).unwrap_or_default();
    match printed.split_once('\0') {
        Some((start, folder)) if folder.starts_with('/') && !folder.contains(char::is_control) => {
            Ok((start.to_owned(), folder.to_owned()))
        }
        _ => Err(Error::Failed("the sandbox named no usable folder for the copy".into())),
    }
}

struct Checkout<'a> {
    repository: &'a Repository,
    identity: Option<&'a Identity>,
    uses_lfs: bool,
    subfolder: &'a str,
    /// The user may ignore these by a rule that is not sent, and they must not come back as work.
    ignored: &'a [PathBuf],
}

impl Checkout<'_> {
    async fn run(self, remote: &Remote, folder: &str) -> Result<()> {
        let Repository { state, base, pushed, .. } = self.repository;
        let mut refs = vec![("refs/sandbar/base".to_owned(), base)];
        refs.extend(pushed.iter().map(|it| (format!("refs/remotes/host/{}", it.name), &it.tip)));
        refs.extend(state.branches().map(|it| (format!("refs/heads/{}", it.name), &it.tip)));
        let mut arguments = vec![
            folder,
            state.head.as_ref().map_or("", Oid::as_str),
            state.tip.as_str(),
            state.branch.as_deref().unwrap_or_default(),
            self.identity.map_or("", |identity| &identity.name),
            self.identity.map_or("", |identity| &identity.email),
            if self.uses_lfs { "yes" } else { "" },
            self.subfolder,
        ];
        arguments.extend(refs.iter().flat_map(|(name, id)| [name.as_str(), id.as_str()]));
        let patterns: Vec<_> = self.ignored.iter().map(|path| Ok(pattern_for(path).into())).collect();
        remote.script(CHECK_OUT, &arguments, Some(stream::iter(patterns).boxed())).await.map(drop)
    }
}

/// A line of an ignore file that matches this path alone.
fn pattern_for(path: &Path) -> Vec<u8> {
    let mut pattern = vec![b'/'];
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b'\n' | b'\r' => pattern.push(b'?'),
            b'[' | b'*' | b'?' | b'\\' | b' ' => pattern.extend([b'\\', byte]),
            _ => pattern.push(byte),
        }
    }
    pattern.push(b'\n');
    pattern
}

/// `folder` is the repository's in the sandbox, and ends in a slash.
pub(super) async fn send_lfs_files(
    repository: &Repository,
    commits: &[&Oid],
    found: &Resolved,
    folder: &str,
    context: &Context,
) -> Result<()> {
    let git = repository.git(context);
    let inside = |id| Path::new("lfs/objects").join(lfs::relative_path(id));
    let ids = git.lfs_ids(commits).await?;
    send_files(
        repository.git_dir(),
        ids.iter().map(inside).collect(),
        found,
        &format!("{folder}.git"),
        context,
    )
    .await
}

async fn send_files(
    from: &Path,
    paths: Vec<PathBuf>,
    found: &Resolved,
    to: &str,
    context: &Context,
) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    context.progress("sending files that git does not hold");
    let to = Location::Remote(Box::new(found.clone().into()), to.to_owned());
    let from = Location::Local(from.join("."));
    copy(&from, &to, Selection::only(paths), &Default::default(), context).await.map(drop)
}
