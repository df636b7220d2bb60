//! Checking a tar archive that a sandbox made.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use tar::{Archive, EntryType};

use super::{KEPT_MODE_BITS, Meter};
use crate::provider::support::files::TEMPORARY_PREFIX;

pub const BLOCK_BYTES: u64 = 512;
/// Long names and attributes are read into memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;
const MAX_PATH_BYTES: usize = 4096;
const MAX_ENTRIES: usize = 5_000_000;

pub enum Item<'a> {
    Folder,
    File {
        size: u64,
        is_sparse: bool,
        content: &'a mut dyn Read,
    },
    Link(&'a Path),
    /// Another name for a file that came earlier.
    HardLink(&'a Path),
}

/// What an earlier entry was, which decides what may lie in it or be another name for it.
#[derive(Clone, PartialEq)]
enum EntryKind {
    Folder,
    File,
    Link(PathBuf),
    Special,
}

/// Gets a tree, each folder before what it holds. Paths are relative, and the first is empty.
pub trait Visitor {
    fn visit(&mut self, path: &Path, mode: u32, item: Item<'_>) -> io::Result<()>;
}

/// A folder stays open to its owner, or it could be neither filled, moved nor cleaned up.
pub fn kept_mode(mode: u32, item: &Item<'_>) -> u32 {
    mode & KEPT_MODE_BITS | if matches!(item, Item::Folder) { 0o700 } else { 0 }
}

/// Passes on only what is new and lies in a folder that the archive itself made, so never beyond a link.
pub fn read(
    reader: impl Read,
    sparse_sizes: &HashSet<u64>,
    meter: &Meter,
    visitor: &mut dyn Visitor,
) -> io::Result<()> {
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let mut archive = Archive::new(LimitedReader { reader, allowance: &allowance });
    let mut seen = HashMap::<PathBuf, EntryKind>::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let named = entry.path()?.into_owned();
        let kind = entry.header().entry_type();
        let refuse = |why: &str| io::Error::other(format!("refused the archive: {} {why}", named.display()));
        let path = confined(&named).ok_or_else(|| refuse("lies outside the folder"))?;
        let is_in_folder = match path.parent() {
            Some(parent) => seen.get(parent) == Some(&EntryKind::Folder),
            None => kind == EntryType::Directory,
        };
        if !is_in_folder {
            return Err(refuse("is not in one of its folders"));
        }
        if seen.contains_key(&path) {
            return Err(refuse("comes twice"));
        }
        if seen.len() == MAX_ENTRIES {
            return Err(refuse(&format!("comes after {MAX_ENTRIES} others")));
        }
        let mode = entry.header().mode()?;
        let size = entry.size();
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        if target.as_os_str().len() > MAX_PATH_BYTES {
            return Err(refuse("is a link that is too long"));
        }
        let original = confined(&target).unwrap_or_default();
        let found = match kind {
            EntryType::Directory => EntryKind::Folder,
            EntryType::Regular => EntryKind::File,
            EntryType::Symlink => EntryKind::Link(target),
            EntryType::Link => match seen.get(&original) {
                None | Some(EntryKind::Folder) => return Err(refuse("is a hard link to none of its files")),
                Some(earlier) => earlier.clone(),
            },
            EntryType::Fifo | EntryType::Char | EntryType::Block => EntryKind::Special,
            _ => return Err(refuse("is of an unknown kind")),
        };
        let item = match &found {
            EntryKind::Folder => Some(Item::Folder),
            EntryKind::File if kind == EntryType::Link => Some(Item::HardLink(&original)),
            EntryKind::File => {
                allowance.set(size);
                Some(Item::File { size, is_sparse: sparse_sizes.contains(&size), content: &mut entry })
            }
            // A second name becomes a link of its own, since some systems follow a link to make a hard one.
            EntryKind::Link(target) => Some(Item::Link(target)),
            EntryKind::Special => None,
        };
        match item {
            // A folder that is copied into itself would otherwise grow as it is read.
            _ if path.iter().any(is_temporary) => _ = io::copy(&mut entry, &mut io::sink())?,
            Some(item) => visitor.visit(&path, kept_mode(mode, &item), item)?,
            None => meter.remark(left_out(&path)),
        }
        seen.insert(path, found);
        allowance.set(MAX_HEADER_BYTES);
    }
    // Whether the sandbox's tar succeeded is known only at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    if seen.is_empty() { Err(io::Error::other("the sandbox sent no archive")) } else { Ok(()) }
}

pub fn is_temporary(name: &OsStr) -> bool {
    name.as_bytes().starts_with(TEMPORARY_PREFIX.as_bytes())
}

pub fn left_out(path: &Path) -> String {
    format!("left out {}, which is a device, a pipe or a socket", path.display())
}

pub fn check_length(path: &Path, expected: u64, found: u64) -> io::Result<()> {
    if found != expected {
        return Err(io::Error::other(format!("{} was cut short", path.display())));
    }
    Ok(())
}

fn confined(path: &Path) -> Option<PathBuf> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    let names = parts.map(|part| matches!(part, Component::Normal(_)).then_some(part));
    names.collect::<Option<PathBuf>>().filter(|path| path.as_os_str().len() <= MAX_PATH_BYTES)
}

struct LimitedReader<'a, R> {
    reader: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance
            .set(left.ok_or_else(|| io::Error::other("refused the archive: a header is too long"))?);
        Ok(length)
    }
}
