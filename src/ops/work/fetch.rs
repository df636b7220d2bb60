//! Fetching a copy's state into the user's repository. Nothing that the sandbox says is trusted.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use tokio::io::{AsyncBufReadExt, AsyncReadExt};
use tokio_util::io::ReaderStream;

use super::Work;
use super::record::{Branch, Repository, State};
use super::store::Locked;
use super::transfer::{failing_after_silence, with_progress, with_remote};
use crate::fleet::Resolved;
use crate::git::patch::{self, Totals};
use crate::git::snapshot::{self, Snapshot, note_skipped};
use crate::git::{Oid, Quarantine, lfs};
use crate::model::{Error, Result, clean};
use crate::net::Chunks;
use crate::ops::runner::Context;
use crate::provider::support::files::Remote;

const MAX_REPORT_BYTES: u64 = 1 << 20;
const MAX_OTHERS: usize = 100;
const MAX_NAME_BYTES: usize = 255;

/// Prints a report, an empty line, and a pack of what the commits in `KNOWN` lack.
/// Its arguments are `FOLDER KNOWN SENT [ID,SUBMODULE]...`.
const FETCH: &str = r#"
cd "$p" 2>/dev/null && [ -e .git ] || { echo gone; echo; exit; }
present() { for id; do echo $id; done | git cat-file --batch-check | sed -n 's/ commit .*//p'; }
known=$(present $2); sent=$(present $3); shift 3
report=$scratch/report
snapshot "$known" "$@" > "$report" || exit
tip=$(sed -n 's/^snapshot .* //p' "$report")
other() { [ -n "$(git rev-list -n 1 "$1" --not $tip $sent)" ] && echo "other $1 $2"; }
current=$(git symbolic-ref -q HEAD)
{
  [ -z "$current" ] || printf 'branch %s\n' "${current#refs/heads/}"
  [ ! -d .git/worktrees ] || git worktree list --porcelain | sed -n '1d; s/^worktree //p' | while IFS= read -r folder; do (
    cd "$folder" 2>/dev/null && [ -e .git ] || exit 0
    name=$(git symbolic-ref -q HEAD || echo "worktree-${folder##*/}" | tr -c 'A-Za-z0-9\n' -)
    if snapshot "$known" > "$scratch/other"; then
      grep '^skipped' "$scratch/other"; other "$(sed -n 's/^snapshot .* //p' "$scratch/other")" "${name#refs/heads/}"
    else echo "skipped the worktree $folder, which git cannot read"; fi
  ) done
  git for-each-ref --format='%(objectname) %(refname)' refs/heads | while read -r id name; do
    [ "$name" = "$current" ] || other $id "${name#refs/heads/}" || echo "merged $id ${name#refs/heads/}"
  done
  {
    git rev-list -g refs/stash --
    for own in .git .git/worktrees/*; do cat "$own"/rebase-*/autostash "$own/MERGE_AUTOSTASH"; done
  } 2>/dev/null | while read -r id; do other $id "stash-$(echo $id | cut -c 1-7)"; done
  only_tagged=$(git rev-list --tags --not $tip $sent --branches --remotes)
  [ -z "$only_tagged" ] || git for-each-ref --format='%(refname)' refs/tags | while read -r name; do
    id=$(git rev-parse -q --verify "$name^{commit}") || continue
    case $only_tagged in *$id*) echo "other $id tag-${name#refs/tags/}";; esac
  done
} >> "$report"
wanted="$tip $(sed -n 's/^other \([^ ]*\) .*/\1/p' "$report")"
cat "$report"
lfs_ids $wanted --not $known | sed 's/^/lfs /'
echo
{ printf '%s\n' $wanted; for id in $known; do echo "^$id"; done; } |
  git pack-objects --revs --thin --shallow --non-empty --delta-base-offset --stdout -q
"#;

const READ_LFS_FILE: &str = r#"cd "$p" && cat "$(lfs_file "$2")""#;

pub fn copy_is_gone() -> Error {
    Error::Failed("its copy of the repository is gone".into())
}

/// A failure leaves the record as it was. With `patience`, so long a silence is one.
pub async fn fetch(
    locked: &mut Locked,
    found: &Resolved,
    patience: Option<Duration>,
    context: &Context,
) -> Result<()> {
    let mut work = Work::clone(locked);
    let changed = &mut work;
    with_remote(found, context, |remote| Fetcher { remote, patience, context }.fetch_all(changed)).await?;
    work.name.clone_from(&found.sandbox.name);
    work.has_deadline |= found.sandbox.deadline.is_some();
    **locked = work;
    locked.save()
}

struct Fetcher<'a> {
    remote: Remote,
    patience: Option<Duration>,
    context: &'a Context,
}

struct Report {
    /// `None` if there is no repository there.
    state: Option<State>,
    lfs_files: Vec<Oid>,
}

impl Fetcher<'_> {
    async fn fetch_all(self, work: &mut Work) -> Result<()> {
        work.fetched_at = Timestamp::now();
        work.skipped.clear();
        let mut has_changed = false;
        for index in (0..work.repositories.len()).rev() {
            let submodules = Work::submodule_tips(&work.repositories, &work.repositories[index].prefix);
            let repository = &mut work.repositories[index];
            let folder = format!("{}/{}", work.folder, repository.prefix);
            let state = self.fetch_one(repository, &folder, &submodules, &mut work.skipped).await?;
            has_changed |= std::mem::replace(&mut repository.is_removed, state.is_none()) != state.is_none();
            match state {
                None if index == 0 => return Err(copy_is_gone()),
                Some(state) if state != repository.state => {
                    repository.state = state;
                    self.note_merge(repository).await?;
                    repository.git(self.context).set_refs(&repository.refs(&work.id)).await?;
                    has_changed = true;
                }
                _ => {}
            }
        }
        if has_changed {
            work.has_had_work |= work.has_work();
            work.totals = Totals::default();
            for comparison in work.comparisons(self.context) {
                comparison.add_totals(&mut work.totals).await?;
            }
        }
        Ok(())
    }

    fn stream(&self, script: &str, arguments: &[&str]) -> Result<Chunks> {
        let chunks =
            with_progress(self.remote.stream(script, arguments, drop)?, "fetching its work", self.context);
        Ok(if let Some(limit) = self.patience { failing_after_silence(chunks, limit) } else { chunks })
    }

    async fn fetch_one(
        &self,
        repository: &Repository,
        folder: &str,
        submodules: &[String],
        skipped: &mut Vec<String>,
    ) -> Result<Option<State>> {
        let known = Oid::join(repository.known());
        let sent = Oid::join(repository.sent());
        let arguments: Vec<_> =
            [folder, &known, &sent].into_iter().chain(submodules.iter().map(String::as_str)).collect();
        let script = [snapshot::FUNCTIONS, lfs::FUNCTIONS, FETCH].concat();
        let mut reader = patch::reader(self.stream(&script, &arguments)?);
        let Report { state, lfs_files } = read_report(&mut reader, skipped).await?;
        let Some(new) = state.as_ref().filter(|new| **new != repository.state) else {
            // The script has nothing more to print, and is let end.
            reader.fill_buf().await?;
            return Ok(state);
        };
        let git = repository.git(self.context);
        let max_bytes = self.context.fleet.work_limits.max_bytes;
        let quarantine = Quarantine::new(&git)?;
        quarantine
            .receive(ReaderStream::with_capacity(reader, 64 << 10).map_err(Error::from).boxed(), max_bytes)
            .await?;
        quarantine.check(&new.commits(), &repository.known()).await?;
        let mut received = 0;
        for id in lfs_files.iter().filter(|id| !git.has_lfs_file(id)) {
            let content = self.stream(&[lfs::FUNCTIONS, READ_LFS_FILE].concat(), &[folder, id.as_str()])?;
            git.store_lfs_file(id, content, &mut received, max_bytes).await?;
        }
        quarantine.accept()?;
        Ok(state)
    }

    /// The user's own commits are no part of the work, though the sandbox has merged them.
    async fn note_merge(&self, repository: &mut Repository) -> Result<()> {
        let git = repository.git(self.context);
        let earlier = repository.merged.take();
        for Branch { tip: pushed, .. } in repository.pushed.iter().rev() {
            if !git.reaches(&[&repository.state.tip], pushed).await? {
                continue;
            }
            let start = match &earlier {
                Some((merged, start)) if merged == pushed => start.clone(),
                _ => git.merge(&repository.base, pushed).await.unwrap_or_else(|| pushed.clone()),
            };
            repository.merged = Some((pushed.clone(), start));
            break;
        }
        Ok(())
    }
}

async fn read_report(reader: &mut patch::Reader, skipped: &mut Vec<String>) -> Result<Report> {
    let garbled = || Error::Failed("the sandbox's report of its repository makes no sense".into());
    let name = |text: &str| (text.len() <= MAX_NAME_BYTES).then(|| clean(text)).ok_or_else(garbled);
    let mut limited = reader.take(MAX_REPORT_BYTES);
    let mut snapshot = None;
    let mut branch = None;
    let mut others: Vec<Branch> = Vec::new();
    let mut merged = Vec::new();
    let mut lfs_files = Vec::new();
    loop {
        let mut line = Vec::new();
        limited.read_until(b'\n', &mut line).await?;
        let line = String::from_utf8_lossy(line.strip_suffix(b"\n").ok_or_else(garbled)?);
        match line.split_once(' ').unwrap_or((&line, "")) {
            ("", _) => break,
            ("gone", _) => {
                limited.read_until(b'\n', &mut Vec::new()).await?;
                return Ok(Report { state: None, lfs_files });
            }
            ("snapshot", ids) => snapshot = Some(Snapshot::parse(ids)?),
            ("branch", text) => branch = Some(name(text)?),
            ("skipped", text) => note_skipped(skipped, text),
            ("lfs", id) => lfs_files.push(Oid::parse(id)?),
            (kind @ ("other" | "merged"), rest) => {
                let (id, text) = rest.split_once(' ').ok_or_else(garbled)?;
                let other = Branch { name: name(text)?, tip: Oid::parse(id)? };
                // A worktree comes before its branch, and has all that the branch has.
                if others.iter().any(|earlier| earlier.name == other.name) {
                    continue;
                }
                let list = if kind == "other" { &mut others } else { &mut merged };
                if list.len() < MAX_OTHERS {
                    list.push(other);
                } else {
                    note_skipped(skipped, &format!("the branch {text}, which is one of over {MAX_OTHERS}"));
                }
            }
            _ => return Err(garbled()),
        }
    }
    let Snapshot { head, tip } = snapshot.ok_or_else(garbled)?;
    Ok(Report { state: Some(State { branch, head, tip, others, merged }), lfs_files })
}
