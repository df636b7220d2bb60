//! Making a commit of a worktree as it is, by the same script on this machine and in a sandbox.

use super::process::{collect, run};
use super::{Git, Oid};
use crate::model::{Error, Result, abridge};

/// Defines `snapshot KNOWN [ID,SUBMODULE]...`, which prints `skipped TEXT` lines and then `snapshot HEAD TIP`.
///
/// It works on a copy of the index, and so disturbs nothing, and works while the index is locked or in conflict.
/// If one of the commits in `KNOWN` is what it would make, that is the tip, so that an unchanged tree keeps its id.
/// git adds a repository inside the worktree as a bare id, unless the index has an entry below its folder.
pub const FUNCTIONS: &str = r#"
export LC_ALL=C
git() {
  command git -c core.fsmonitor= -c core.hooksPath=/dev/null -c core.splitIndex=false -c core.safecrlf=false "$@"
}
lines() { tr '\0\n' '\n?'; }
scratch=$(mktemp -d "${TMPDIR:-/tmp}/sandbar-git-XXXXXX") || exit
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM PIPE
open_inner_repositories() {
  for depth in 1 2 3 4; do
    git ls-files -z -o --exclude-standard | lines | grep '/$' > "$scratch/inner"
    has_opened=
    while IFS= read -r inner; do
      [ -d "$inner.git" ] || continue
      git update-index --add --cacheinfo "100644,$(git hash-object --stdin < /dev/null),$inner.sandbar-part-" || exit
      printf 'skipped the history of %s, a repository of its own whose files are included\n' "$inner"
      has_opened=yes
    done < "$scratch/inner"
    [ -n "$has_opened" ] || break
  done
}
name_hidden_files() {
  git ls-files -z -v -s | lines | grep -e '^[a-zS]' -e '^. 160000' | while read -r flag mode id stage name; do
    if [ "$mode" != 160000 ]; then
      [ ! -e "$name" ] || printf 'skipped any edits to %s, which is marked assume-unchanged or skip-worktree\n' "$name"
    elif [ -e "$name/.git" ]; then
      for link; do [ "${link#*,}" != "$name" ] || continue 2; done
      printf 'skipped the files of %s, a repository of its own\n' "$name"
    fi
  done
}
name_unfinished_command() {
  own=$(git rev-parse --git-dir)
  for sign in rebase-merge:rebase rebase-apply:rebase MERGE_HEAD:merge CHERRY_PICK_HEAD:cherry-pick REVERT_HEAD:revert; do
    [ ! -e "$own/${sign%:*}" ] || { echo "skipped the state of an unfinished ${sign#*:}, whose files are included as they are"; break; }
  done
}
snapshot() (
  known=$1; shift
  head=$(git rev-parse -q --verify 'HEAD^{commit}')
  index=$(git rev-parse --git-path index) || exit
  export GIT_INDEX_FILE="$scratch/index"
  rm -f "$GIT_INDEX_FILE"
  [ ! -f "$index" ] || cp -p "$index" "$GIT_INDEX_FILE" || exit
  open_inner_repositories
  git add -A --ignore-errors 2> "$scratch/errors" || {
    [ $? = 1 ] && ! grep -q -e 'No space left' -e 'quota' -e 'unable to write' -e 'temporary file' "$scratch/errors" ||
      { cat "$scratch/errors" >&2; exit 1; }
    sed -n "s/^error: unable to index file \(.*\)/skipped \1, which cannot be read/p" "$scratch/errors"
  }
  while IFS= read -r inner; do git update-index --force-remove -- "${inner%/}"; done < "$scratch/inner"
  for link; do git update-index --cacheinfo "160000,$link" 2> /dev/null; done
  name_hidden_files "$@"
  name_unfinished_command
  tree=$(git write-tree) || exit
  tip=
  if [ -n "$head" ] && [ "$tree" = "$(git rev-parse "$head^{tree}")" ]; then tip=$head
  elif [ -n "$known" ]; then
    tip=$(git rev-list --no-walk --format='%T,%P,%H' $known | sed -n "s/^$tree,$head,//p" | head -n 1)
  fi
  commit() { git "$@" commit-tree --no-gpg-sign ${head:+-p $head} -m 'Uncommitted changes' "$tree"; }
  [ -n "$tip" ] || tip=$(commit 2> /dev/null || commit -c user.name=sandbar -c user.email=sandbar@localhost) || exit
  echo "snapshot ${head:--} $tip"
)
"#;

const TAKE: &str = r#"snapshot "" "$@""#;
const MAX_SKIPPED: usize = 20;

pub struct Snapshot {
    /// `None` before the first commit.
    pub head: Option<Oid>,
    /// The head itself, or a commit on top of it with all that is not committed.
    pub tip: Oid,
}

impl Snapshot {
    /// What follows the first word of the script's last line.
    pub fn parse(ids: &str) -> Result<Self> {
        let (head, tip) = ids.split_once(' ').unwrap_or((ids, ""));
        Ok(Self { head: (head != "-").then(|| Oid::parse(head)).transpose()?, tip: Oid::parse(tip)? })
    }
}

pub fn note_skipped(skipped: &mut Vec<String>, text: &str) {
    match skipped.len() {
        ..MAX_SKIPPED => skipped.push(abridge(text)),
        MAX_SKIPPED => skipped.push("more".into()),
        _ => {}
    }
}

impl Git {
    /// Each of `submodules` is `ID,PATH`, and is recorded at that commit.
    pub async fn snapshot(&self, submodules: &[String], skipped: &mut Vec<String>) -> Result<Snapshot> {
        let arguments: Vec<_> = submodules.iter().map(String::as_str).collect();
        let printed = collect(run(self.script(&[FUNCTIONS, TAKE].concat(), &arguments), None)?).await?;
        for line in String::from_utf8_lossy(&printed).lines() {
            match line.split_once(' ') {
                Some(("skipped", text)) => note_skipped(skipped, text),
                Some(("snapshot", ids)) => return Snapshot::parse(ids),
                _ => {}
            }
        }
        Err(Error::Failed("git made no snapshot".into()))
    }
}
