//! Making, moving, deleting and finding names.

use super::Remote;
use crate::model::{Error, Result};

const MOVE: &str = r#"
need; from=${p%/}; anchor "$2"
[ ! -d "$p" ] || p=$p/${from##*/}
if exists "$p"; then
  [ ! -d "$p" ] || fail "a folder of that name is in the way"
  [ -n "$3" ] || fail "the new name is taken; --force replaces it"
fi
mv -f "$from" "$p"
"#;

const DELETE: &str = r#"
need
if [ -d "$p" ] && [ ! -L "$p" ]; then
  [ -n "$2" ] || fail "it is a folder; --recursive deletes it with all that it holds"
  inside=$(cd "$p" 2>/dev/null && pwd -P || echo "$p")
  case $(pwd -P)/ in "${inside%/}"/*) fail "it is or holds the folder where shells start";; esac
fi
rm -rf "$p"
"#;

/// `find` fails for one unreadable folder, and what it found elsewhere is still worth having.
const FIND: &str = r#"
need; [ -d "$p" ] || fail "not a folder"
command -v find >/dev/null || fail "the sandbox has no find"
cd "$p" || exit
find . ! -path . -name "$2" -print0 2>/dev/null || printf incomplete
"#;

pub struct Matches {
    /// Relative to the folder that was searched.
    pub paths: Vec<String>,
    pub is_complete: bool,
}

impl Remote {
    /// With its parents. One that exists is left as it is.
    pub async fn make_folder(&self, path: &str) -> Result<()> {
        self.script(r#"mkdir -p "$p""#, &[named(path)?], None).await.map(drop)
    }

    pub async fn rename(&self, from: &str, to: &str, replaces: bool) -> Result<()> {
        self.script(MOVE, &[named(from)?, to, flag(replaces)], None).await.map(drop)
    }

    pub async fn delete(&self, path: &str, is_recursive: bool) -> Result<()> {
        // With a slash at its end, a link would stand for the folder that it leads to.
        let trimmed = Some(path.trim_end_matches('/')).filter(|path| !path.is_empty()).unwrap_or(path);
        self.script(DELETE, &[named(trimmed)?, flag(is_recursive)], None).await.map(drop)
    }

    /// `mode` is as for `chmod`.
    pub async fn change_mode(&self, path: &str, mode: &str, is_recursive: bool) -> Result<()> {
        let script = r#"need; chmod ${3:+-R} -- "$2" "$p""#;
        self.script(script, &[named(path)?, mode, flag(is_recursive)], None).await.map(drop)
    }

    pub async fn find(&self, path: &str, pattern: &str) -> Result<Matches> {
        let printed = self.script(FIND, &[path, pattern], None).await?;
        let printed = String::from_utf8_lossy(&printed);
        let (found, end) = printed.rsplit_once('\0').unwrap_or(("", &printed));
        let mut paths =
            Vec::from_iter(found.split('\0').filter_map(|path| Some(path.strip_prefix("./")?.to_owned())));
        paths.sort();
        Ok(Matches { paths, is_complete: end.is_empty() })
    }
}

/// An empty path means the starting folder, which an unset variable must not get changed.
fn named(path: &str) -> Result<&str> {
    if path.is_empty() { Err(Error::Invalid("the path is empty".into())) } else { Ok(path) }
}

fn flag(is_set: bool) -> &'static str {
    if is_set { "yes" } else { "" }
}
