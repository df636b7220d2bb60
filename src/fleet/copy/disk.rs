//! This machine's side of a copy. Only a link that the user named is ever followed.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::archive::{self, BLOCK_BYTES, Item, Visitor};
use super::{CHUNK_BYTES, Meter};
use crate::provider::files::TEMPORARY_PREFIX;

pub fn walk(root: &Path, meter: &Meter, visitor: &mut dyn Visitor) -> io::Result<()> {
    let mut pending = vec![PathBuf::new()];
    while let Some(path) = pending.pop() {
        // The root ends in a slash, so it is followed if it is a link.
        let full = root.join(&path);
        let metadata = full.symlink_metadata().map_err(at(&full))?;
        let mut visit =
            |item: Item<'_>| visitor.visit(&path, archive::kept_mode(metadata.mode(), &item), item);
        if metadata.is_dir() {
            visit(Item::Folder)?;
            for entry in full.read_dir().map_err(at(&full))? {
                let name = entry?.file_name();
                if !archive::is_temporary(&name) {
                    pending.push(path.join(name));
                }
            }
        } else if metadata.is_file() {
            visit(Item::File { size: metadata.len(), content: &mut File::open(&full).map_err(at(&full))? })?;
        } else if metadata.is_symlink() {
            visit(Item::Link(&full.read_link()?))?;
        } else {
            meter.remark(archive::left_out(&path));
        }
    }
    Ok(())
}

/// Near enough for a progress bar.
pub fn archive_size(folder: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => archive_size(&entry.path()),
        Ok(metadata) => BLOCK_BYTES + metadata.len().next_multiple_of(BLOCK_BYTES),
        Err(_) => 0,
    };
    BLOCK_BYTES + folder.read_dir().into_iter().flatten().flatten().map(size).sum::<u64>()
}

pub fn store_file(
    content: &mut impl BufRead,
    to: &Path,
    name: Option<&OsStr>,
    mode: u32,
) -> io::Result<PathBuf> {
    let target = target_of(to, name);
    match target.metadata() {
        Ok(old) if !old.is_file() => return Err(in_the_way(&target)),
        Err(_) if target.as_os_str().as_bytes().ends_with(b"/") => return Err(no_folder(&target)),
        _ => {}
    }
    let folder = folder_of(&target)?;
    let mut twin = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempfile_in(folder)?;
    while let bytes @ [_, ..] = content.fill_buf()? {
        let length = twin.as_file_mut().write(bytes)?;
        content.consume(length);
    }
    twin.as_file().set_permissions(Permissions::from_mode(mode))?;
    twin.persist(&target).map_err(|failure| at(&target)(failure.error))?;
    Ok(target)
}

pub fn store_folder(
    archive: &mut impl BufRead,
    to: &Path,
    name: Option<&OsStr>,
    meter: &Meter,
) -> io::Result<PathBuf> {
    let target = target_of(to, name);
    let merges = if name.is_some() { is_folder(&target) } else { target.is_dir() };
    if !merges && target.symlink_metadata().is_ok() {
        return Err(in_the_way(&target));
    }
    // The target may be a mount point, and a move cannot leave its file system.
    let beside = if merges { &target } else { folder_of(&target)? };
    let twin = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(beside)?;
    let mut unpacker = Unpacker { root: twin.path().join(archive::ROOT), buffer: vec![0; CHUNK_BYTES] };
    archive::read(archive, meter, &mut unpacker)?;
    let mut moves = Vec::new();
    if merges {
        plan_merge(&unpacker.root, &target, &mut moves)?;
    } else {
        moves.push((unpacker.root, target.clone()));
    }
    moves.iter().try_for_each(|(from, to)| fs::rename(from, to).map_err(at(to)))?;
    Ok(target)
}

/// Nothing moves until it is known that nothing is in the way.
fn plan_merge(from: &Path, to: &Path, moves: &mut Vec<(PathBuf, PathBuf)>) -> io::Result<()> {
    for entry in from.read_dir()? {
        let entry = entry?;
        let there = to.join(entry.file_name());
        match (entry.file_type()?.is_dir(), there.symlink_metadata().map(|old| old.is_dir())) {
            (true, Ok(true)) => plan_merge(&entry.path(), &there, moves)?,
            (false, Ok(false)) | (_, Err(_)) => moves.push((entry.path(), there)),
            _ => return Err(in_the_way(&there)),
        }
    }
    Ok(())
}

struct Unpacker {
    root: PathBuf,
    buffer: Vec<u8>,
}

/// Everything is created anew, which also fails where a file system takes two spellings for one name.
impl Visitor for Unpacker {
    fn visit(&mut self, path: &Path, mode: u32, item: Item<'_>) -> io::Result<()> {
        let (full, permissions) = (self.root.join(path), Permissions::from_mode(mode));
        match item {
            Item::Folder => {
                fs::create_dir(&full).and_then(|()| fs::set_permissions(&full, permissions)).map_err(at(path))
            }
            Item::File { size, content } => {
                let (mut file, mut written) = (File::create_new(&full).map_err(at(path))?, 0);
                while let length @ 1.. = content.read(&mut self.buffer)? {
                    file.write_all(&self.buffer[..length]).map_err(at(path))?;
                    written += length as u64;
                }
                archive::check_length(path, size, written)?;
                file.set_permissions(permissions)
            }
            Item::Link(target) => symlink(target, &full).map_err(at(path)),
            Item::HardLink(original) => fs::hard_link(self.root.join(original), &full).map_err(at(path)),
        }
    }
}

fn target_of(to: &Path, name: Option<&OsStr>) -> PathBuf {
    name.filter(|_| to.is_dir()).map_or_else(|| to.to_owned(), |name| to.join(name))
}

fn folder_of(target: &Path) -> io::Result<&Path> {
    let folder = target.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    if folder.is_dir() { Ok(folder) } else { Err(no_folder(folder)) }
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

fn no_folder(path: &Path) -> io::Error {
    io::Error::other(format!("there is no folder {}", path.display()))
}

fn in_the_way(path: &Path) -> io::Error {
    io::Error::other(format!("{} is in the way, and of another kind", path.display()))
}

fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::other(format!("{}: {error}", path.display()))
}
