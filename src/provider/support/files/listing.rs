//! What a folder holds, and what a path is.

use jiff::Timestamp;

use super::Remote;
use super::script::garbled;
use crate::model::Result;

/// No name holds a slash, so slashes frame the names: `81a4 12 1700000000 0 0 root:root ./NAME/`.
const DESCRIBE: &str = r#"
if stat -c %s / >/dev/null 2>&1; then describe() { stat -c '%f %s %Y %u %g %U:%G %n/' "$@"; }
else describe() { stat -f '%Xp %z %m %u %g %Su:%Sg %N/' "$@"; }; fi
"#;

/// An unmatched pattern and a file that vanishes make `stat` fail, so it is tried on the folder first.
const LIST: &str = r#"
need; [ -d "$p" ] || fail "not a folder"
[ -r "$p" ] && cd "$p" 2>/dev/null || fail "permission denied"
describe . >/dev/null || exit
printf '%s\0' "$PWD"
set --
for f in ./* ./.[!.]* ./..?*; do
  set -- "$@" "$f"
  [ $# -lt 200 ] || { describe "$@" 2>/dev/null; set --; }
done
[ $# = 0 ] || describe "$@" 2>/dev/null
exit 0
"#;

const STAT: &str = r#"
need
if [ -d "$p" ] && { [ -n "$2" ] || [ ! -L "$p" ]; } && cd "$p" 2>/dev/null; then
  printf '%s\0' "$PWD"; describe ./.
else
  [ -z "$2" ] || [ -e "$p" ] || fail "it is a link to nothing"
  while [ "${p%/}" != "$p" ]; do p=${p%/}; done
  cd "${p%/*}/" && printf '%s\0' "${PWD%/}/${p##*/}" && describe $2 "./${p##*/}"
fi
"#;

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum FileKind {
    Folder,
    File,
    Link,
    /// A device, a socket or a named pipe.
    Special,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Absolute.
    pub path: String,
    pub kind: FileKind,
    /// Permission bits.
    pub mode: u32,
    pub size: u64,
    pub modified: Option<Timestamp>,
    pub owner: Identity,
    pub group: Identity,
}

/// A user or a group.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub id: u32,
    /// Untrusted text. `None` if the sandbox has no name for the id.
    pub name: Option<String>,
}

impl FileKind {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl Entry {
    /// Untrusted text, but never with a slash.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl Remote {
    /// Returns the folder's absolute path, and its entries: folders first, and then by name.
    pub async fn list(&self, path: &str) -> Result<(String, Vec<Entry>)> {
        let printed = self.script(&[DESCRIBE, LIST].concat(), &[path], None).await?;
        parse_listing(&String::from_utf8_lossy(&printed)).ok_or_else(garbled)
    }

    /// Describes a link itself.
    pub async fn stat(&self, path: &str) -> Result<Entry> {
        self.describe(path, "").await
    }

    /// Describes what a link leads to.
    pub async fn follow(&self, path: &str) -> Result<Entry> {
        self.describe(path, "-L").await
    }

    async fn describe(&self, path: &str, option: &str) -> Result<Entry> {
        let printed = self.script(&[DESCRIBE, STAT].concat(), &[path, option], None).await?;
        let printed = String::from_utf8_lossy(&printed);
        let (path, record) = printed.split_once('\0').ok_or_else(garbled)?;
        parse_entry(record, path.to_owned()).ok_or_else(garbled)
    }
}

fn parse_listing(printed: &str) -> Option<(String, Vec<Entry>)> {
    let (folder, records) = printed.split_once('\0').filter(|(folder, _)| folder.starts_with('/'))?;
    let parts: Vec<_> = records.split('/').collect();
    let (records, [end]) = parts.as_chunks::<2>() else { return None };
    let entry = |[facts, name]: &[&str; 2]| {
        let is_name = !matches!(*name, "" | "." | "..") && !name.contains('\0');
        parse_entry(facts, format!("{}/{name}", folder.trim_end_matches('/'))).filter(|_| is_name)
    };
    let mut entries = records.iter().map(entry).collect::<Option<Vec<_>>>()?;
    entries.sort_by_cached_key(|entry| (entry.kind != FileKind::Folder, entry.name().to_lowercase()));
    end.trim().is_empty().then(|| (folder.to_owned(), entries))
}

fn parse_entry(facts: &str, path: String) -> Option<Entry> {
    // A user's or a group's name may have spaces, but no colon.
    let (facts, _) = facts.split_once('/').unwrap_or((facts, ""));
    let mut facts = facts.trim_start().strip_suffix(" .")?.splitn(6, ' ');
    let mode = u32::from_str_radix(facts.next()?, 16).ok()?;
    let kind = match mode & 0o170_000 {
        0o040_000 => FileKind::Folder,
        0o100_000 => FileKind::File,
        0o120_000 => FileKind::Link,
        _ => FileKind::Special,
    };
    let size = facts.next()?.parse().ok()?;
    let modified = Timestamp::from_second(facts.next()?.parse().ok()?).ok();
    let user_id = facts.next()?;
    let group_id = facts.next()?;
    let (user_name, group_name) = facts.next()?.split_once(':')?;
    let owner = parse_identity(user_id, user_name)?;
    let group = parse_identity(group_id, group_name)?;
    Some(Entry { path, kind, mode: mode & 0o7777, size, modified, owner, group })
}

/// For an id without a name, GNU's and BusyBox's `stat` print a word, and BSD's the id.
fn parse_identity(id: &str, name: &str) -> Option<Identity> {
    let is_known = name != "UNKNOWN" && name.trim_matches(['(', ')']) != id;
    Some(Identity { id: id.parse().ok()?, name: is_known.then(|| name.to_owned()) })
}
