//! Making, moving, deleting and finding names.

use super::script::garbled;
use super::{Attributes, Remote};
use crate::model::{Error, Result};

/// A new folder is private until it has its owner, and goes again if it cannot have that one.
const MAKE_FOLDER: &str = r#"
[ -d "$p" ] && is_new= || is_new=yes
mkdir -p ${2:+-m 700} "$p" || exit
[ -z "$3" ] || chown -- "$3" "$p/" || { [ -z "$is_new" ] || rmdir "$p"; exit 1; }
[ -z "$2" ] || chmod "$2" "$p"
"#;

/// With a slash, a link that is named stands for its folder, as it does for `chmod`.
const CHANGE_OWNER: &str = r#"
need
if [ -d "$p" ]; then chown ${3:+-R} -- "$2" "$p/"; else chown -- "$2" "$p"; fi
"#;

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

const START_AND_HOME: &str = r#"
cd -P . && printf '%s\0' "$PWD" || exit
if [ -n "$HOME" ] && cd -P "$HOME"; then printf %s "$PWD"; fi
"#;

pub struct Matches {
    /// Relative to the folder that was searched.
    pub paths: Vec<String>,
    pub is_complete: bool,
}

impl Remote {
    /// With its parents. Only the folder itself gets `attributes`, also if it exists.
    pub async fn make_folder(&self, path: &str, attributes: &Attributes) -> Result<()> {
        let mode = attributes.octal_mode();
        self.script(MAKE_FOLDER, &[non_empty(path)?, &mode, &attributes.owners()], None).await.map(drop)
    }

    pub async fn rename(&self, from: &str, to: &str, replaces: bool) -> Result<()> {
        self.script(MOVE, &[non_empty(from)?, to, flag(replaces)], None).await.map(drop)
    }

    pub async fn delete(&self, path: &str, is_recursive: bool) -> Result<()> {
        // With a slash at its end, a link would stand for the folder that it leads to.
        let trimmed = Some(path.trim_end_matches('/')).filter(|path| !path.is_empty()).unwrap_or(path);
        self.script(DELETE, &[non_empty(trimmed)?, flag(is_recursive)], None).await.map(drop)
    }

    /// `mode` is as for `chmod`.
    pub async fn change_mode(&self, path: &str, mode: &str, is_recursive: bool) -> Result<()> {
        let script = r#"need; chmod ${3:+-R} -- "$2" "$p""#;
        self.script(script, &[non_empty(path)?, mode, flag(is_recursive)], None).await.map(drop)
    }

    /// `owners` is as for `chown`. No link inside a folder is followed.
    pub async fn change_owner(&self, path: &str, owners: &str, is_recursive: bool) -> Result<()> {
        self.script(CHANGE_OWNER, &[non_empty(path)?, owners, flag(is_recursive)], None).await.map(drop)
    }

    /// The real paths of the folder where shells start, and of the home folder if there is one.
    pub async fn start_and_home(&self) -> Result<(String, Option<String>)> {
        let printed = self.script(START_AND_HOME, &[""], None).await?;
        let printed = String::from_utf8(printed).map_err(|_| garbled())?;
        let (start, home) = printed.split_once('\0').ok_or_else(garbled)?;
        Ok((start.to_owned(), (!home.is_empty()).then(|| home.to_owned())))
    }

    pub async fn find(&self, path: &str, pattern: &str) -> Result<Matches> {
        let printed = self.script(FIND, &[path, pattern], None).await?;
        let printed = String::from_utf8_lossy(&printed);
        let (found, end) = printed.rsplit_once('\0').unwrap_or(("", &printed));
        let mut paths: Vec<_> =
            found.split('\0').filter_map(|path| Some(path.strip_prefix("./")?.to_owned())).collect();
        paths.sort();
        Ok(Matches { paths, is_complete: end.is_empty() })
    }
}

/// An empty path means the starting folder, which an unset variable must not get changed.
fn non_empty(path: &str) -> Result<&str> {
    if path.is_empty() { Err(Error::Invalid("the path is empty".into())) } else { Ok(path) }
}

fn flag(is_set: bool) -> &'static str {
    if is_set { "yes" } else { "" }
}
