//! The temporary folder in which a copy waits until all of it has come, here or in a sandbox.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::script::garbled;
use super::{Attributes, Journal, TEMPORARY_PREFIX, merge};
use crate::model::{Error, Result};

/// What the new file or folder is called inside its temporary folder.
pub const ROOT: &str = "tree";

/// Prints the absolute target and the place for its temporary folder, which must share a file system.
const PLACE: &str = r#"
name=$2 kind=$3
if [ -d "$p" ] && [ -n "$name" ]; then
  p=$p/$name
elif [ -L "$p" ]; then
  [ -e "$p" ] || [ "$kind$name" = file ] || fail "it is a link to nothing"
  p=$(readlink -f "$p" && echo .) || fail "it is a link to nothing"
  p=${p%??}
fi
if [ -d "$p" ] && [ ! -L "$p" ]; then
  [ $kind = folder ] || fail "a folder of that name is in the way"
  cd -P "$p" || exit; target=$PWD
else
  if [ $kind = folder ]; then
    while [ "${p%/}" != "$p" ]; do p=${p%/}; done
    ! exists "$p" || fail "a file of that name is in the way"
  elif [ -e "$p" ] && [ ! -f "$p" ]; then fail "something that is not a regular file is in the way"
  fi
  cd -P "${p%/*}/" 2>/dev/null || fail "there is no folder ${p%/*}"
  target=${PWD%/}/${p##*/}
fi
[ -w . ] || fail "permission denied in $PWD"
printf '%s\0%s' "$target" "$PWD"
"#;

/// Sees to what copies from other machines left in that place; `$4` lists the marks of this machine's.
/// It prints the merges that began in this sandbox, and removes what nothing has used for a day.
const SWEEP: &str = r#"
for part in .sandbar-part-*; do
  [ -O "$part" ] && [ ! -L "$part" ] || continue
  case " $4 " in *" ${part##*-} "*) continue;; esac
  if [ -f "$part/merging" ]; then
    [ -f "$part/owner" ] && read -r pid host < "$part/owner" && [ "$host" = "$(uname -n)" ] &&
      printf '\0%s' "$part"
  elif recent=$(find "$part" -mtime -1) && [ -z "$recent" ]; then
    printf '%s\n' "$part" | grep -qf - /proc/[0-9]*/cmdline || rm -rf "$part"
  fi
done 2>/dev/null
exit 0
"#;

/// Where a copy's scripts run.
#[async_trait]
pub trait Shell: Sync {
    /// Returns what the script prints. Its first argument is a path, which it finds in `p`.
    async fn run_script(&self, script: &str, arguments: &[&OsStr]) -> Result<Vec<u8>>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    File,
    Folder,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    folder: OsString,
    /// Empty for another machine's copy.
    target: OsString,
}

impl Part {
    /// Chooses a folder and notes it in the journal, for the caller to make.
    ///
    /// `name` is the copy's name inside `path`, if that is a folder. If it is empty, it goes to `path` itself.
    pub async fn place(
        shell: &dyn Shell,
        journal: &Journal,
        path: &OsStr,
        name: &OsStr,
        shape: Shape,
    ) -> Result<Self> {
        let kind = if shape == Shape::File { "file" } else { "folder" };
        let marks = journal.all_marks().join(" ");
        let arguments = [path, name, kind.as_ref(), marks.as_ref()];
        let printed = shell.run_script(&[PLACE, SWEEP].concat(), &arguments).await?;
        let mut fields = printed.split(|&byte| byte == 0).map(OsStr::from_bytes);
        let target = fields.next().ok_or_else(garbled)?.to_owned();
        let beside = Path::new(fields.next().ok_or_else(garbled)?);
        // A sandbox can make such a folder in a mount, and must not get this machine to move files for it.
        if journal.is_for_sandbox() {
            for foreign in fields {
                Self { folder: beside.join(foreign).into(), target: OsString::new() }.settle(shell).await?;
            }
        }
        // The mark comes last, or `Remote::clean_up` would remove the folder from under a merge.
        let name = format!("{TEMPORARY_PREFIX}{:08x}-{}", fastrand::u32(..), journal.mark());
        let part = Self { folder: beside.join(name).into(), target };
        journal.add(&part);
        Ok(part)
    }

    pub fn folder(&self) -> &Path {
        Path::new(&self.folder)
    }

    pub fn root(&self) -> PathBuf {
        self.folder().join(ROOT)
    }

    /// Absolute.
    pub fn target(&self) -> String {
        self.target.to_string_lossy().into_owned()
    }

    /// Once begun, it goes on without this process.
    pub async fn commit_file(
        &self,
        shell: &dyn Shell,
        length: Option<u64>,
        attributes: &Attributes,
    ) -> Result<()> {
        let length = length.map(|length| length.to_string()).unwrap_or_default();
        let script = merge::replace_file();
        self.detach(shell, &script, &[&length, &attributes.octal_mode(), &attributes.owners()]).await
    }

    /// Once begun, it goes on without this process.
    pub async fn commit_folder(&self, shell: &dyn Shell) -> Result<()> {
        self.detach(shell, &merge::merge_folder(), &[]).await
    }

    /// Leaves the target all old or all new, whatever became of the copy, and removes the folder.
    pub async fn settle(&self, shell: &dyn Shell) -> Result<()> {
        let settled = self.detach(shell, &merge::settle(), &[]).await;
        settled.map_err(|error| Error::Failed(format!("an earlier copy is unfinished: {error}")))
    }

    async fn detach(&self, shell: &dyn Shell, script: &str, rest: &[&str]) -> Result<()> {
        let mut arguments = vec![self.folder.as_os_str(), script.as_ref(), &self.target];
        arguments.extend(rest.iter().map(OsStr::new));
        shell.run_script(merge::DETACH, &arguments).await.map(drop)
    }
}
