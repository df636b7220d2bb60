//! The requests that are about a path, as scripts.

use jiff::Timestamp;
use russh_sftp::protocol::{File, FileAttributes, FileMode};

use crate::model::{Result, clean};
use crate::provider::support::files::{Entry, FileKind, Remote};

pub const REMOVE: &str = r#"need; [ ! -d "$p" ] || [ -L "$p" ] || fail "it is a folder"; rm -f "$p""#;
pub const REMOVE_FOLDER: &str = r#"need; rmdir "$p""#;
pub const MAKE_FOLDER: &str = r#"umask "$(printf %o $(($(umask) | $2)))"; mkdir "$p""#;
pub const READ_LINK: &str = r#"need; readlink -n "$p""#;
pub const MAKE_LINK: &str = r#"! exists "$p" || fail "it exists"; ln -s -- "$2" "$p""#;

/// With a third argument, it replaces a file.
pub const RENAME: &str = r#"
need; from=$p; anchor "$2"
[ ! -d "$p" ] && { [ -n "$3" ] || ! exists "$p"; } || fail "the new name is taken"
mv -f "$from" "$p"
"#;

/// The last part need not exist.
pub const REAL_PATH: &str = r#"
if [ -d "$p" ]; then cd -P "$p" && printf %s "$PWD"; exit; fi
p=${p%/}
cd -P "${p%/*}/" 2>/dev/null || fail "no such file or folder"
printf %s "${PWD%/}/${p##*/}"
"#;

const SET_ATTRIBUTES: &str = r#"
need
[ -z "$2" ] || said=$(dd if=/dev/null of="$p" bs=1 seek="$2" 2>&1) || fail "$said"
[ -z "$3" ] || chown "$3" "$p" || exit
[ -z "$4" ] || chmod "$4" "$p" || exit
[ -z "$5" ] || TZ=UTC0 touch -c -a -t "$5" "$p" || exit
[ -z "$6" ] || TZ=UTC0 touch -c -m -t "$6" "$p"
"#;

/// A relative path starts in the home folder.
pub fn anchored(path: &str) -> String {
    if path.starts_with('/') || path == "~" || path.starts_with("~/") {
        path.to_owned()
    } else {
        format!("~/{path}")
    }
}

pub async fn set_attributes(remote: &Remote, path: &str, attributes: &FileAttributes) -> Result<()> {
    let time = |seconds: u32| {
        Some(Timestamp::from_second(seconds.into()).ok()?.strftime("%Y%m%d%H%M.%S").to_string())
    };
    let [size, owners, mode, accessed, modified] = [
        attributes.size.map(|size| size.to_string()),
        attributes.uid.zip(attributes.gid).map(|(user, group)| format!("{user}:{group}")),
        attributes.permissions.map(|mode| format!("{:o}", mode & 0o7777)),
        attributes.atime.and_then(time),
        attributes.mtime.and_then(time),
    ]
    .map(Option::unwrap_or_default);
    remote.script(SET_ATTRIBUTES, &[path, &size, &owners, &mode, &accessed, &modified], None).await.map(drop)
}

pub fn attributes_of(entry: &Entry) -> FileAttributes {
    let kind = match entry.kind {
        FileKind::Folder => FileMode::DIR,
        FileKind::File => FileMode::REG,
        FileKind::Link => FileMode::LNK,
        FileKind::Special => FileMode::FIFO,
    };
    let modified = entry.modified.and_then(|time| u32::try_from(time.as_second()).ok());
    FileAttributes {
        size: Some(entry.size),
        uid: Some(entry.owner.id),
        user: entry.owner.name.clone(),
        gid: Some(entry.group.id),
        group: entry.group.name.clone(),
        permissions: Some(kind.bits() | entry.mode),
        atime: modified,
        mtime: modified,
    }
}

pub fn listed(entry: &Entry) -> File {
    let mut file = File::new(entry.name(), attributes_of(entry));
    if entry.kind == FileKind::Link {
        file.longname.replace_range(..1, "l");
    }
    file.longname = clean(&file.longname);
    file
}
