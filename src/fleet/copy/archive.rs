//! Tar archives: checking one that a sandbox made, and making one.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use tar::{Archive, Builder, EntryType, Header};

use super::bridge::Writer;
use super::{KEPT_MODE_BITS, Meter};
use crate::provider::files::TEMPORARY_PREFIX;

/// The one folder at the top of the archives that we make.
pub const ROOT: &str = "tree";
pub const BLOCK_BYTES: u64 = 512;
/// Long names and attributes are read into memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;
const MAX_PATH_BYTES: usize = 4096;
const MAX_ENTRIES: usize = 5_000_000;
const LINK_FIELD_BYTES: usize = 100;

pub enum Item<'a> {
    Folder,
    File {
        size: u64,
        content: &'a mut dyn Read,
    },
    Link(&'a Path),
    /// Another name for a file that came earlier.
    HardLink(&'a Path),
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
pub fn read(reader: impl Read, meter: &Meter, visitor: &mut dyn Visitor) -> io::Result<()> {
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let mut archive = Archive::new(Rationed { reader, allowance: &allowance });
    let mut seen = HashMap::<PathBuf, EntryType>::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (named, kind) = (entry.path()?.into_owned(), entry.header().entry_type());
        let refusal = |why: &str| io::Error::other(format!("refused the archive: {} {why}", named.display()));
        let path = confined(&named).ok_or_else(|| refusal("lies outside the folder"))?;
        let is_in_folder = match path.parent() {
            Some(parent) => seen.get(parent) == Some(&EntryType::Directory),
            None => kind == EntryType::Directory,
        };
        if !is_in_folder {
            return Err(refusal("is not in one of its folders"));
        }
        if seen.contains_key(&path) {
            return Err(refusal("comes twice"));
        }
        if seen.len() == MAX_ENTRIES {
            return Err(refusal(&format!("comes after {MAX_ENTRIES} others")));
        }
        let (mode, size) = (entry.header().mode()?, entry.size());
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        let original = confined(&target).filter(|original| seen.get(original) == Some(&EntryType::Regular));
        let item = match (kind, &original) {
            (EntryType::Directory, _) => Some(Item::Folder),
            (EntryType::Regular, _) => {
                allowance.set(size);
                Some(Item::File { size, content: &mut entry })
            }
            (EntryType::Symlink, _) => Some(Item::Link(&target)),
            (EntryType::Link, Some(original)) => Some(Item::HardLink(original)),
            (EntryType::Link, None) => return Err(refusal("is a hard link to none of its files")),
            (EntryType::Fifo | EntryType::Char | EntryType::Block, _) => None,
            _ => return Err(refusal("is of an unknown kind")),
        };
        match item {
            // A folder that is copied into itself would otherwise grow as it is read.
            _ if path.iter().any(is_temporary) => _ = io::copy(&mut entry, &mut io::sink())?,
            Some(item) => visitor.visit(&path, kept_mode(mode, &item), item)?,
            None => meter.remark(left_out(&path)),
        }
        seen.insert(path, kind);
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
    if found == expected {
        Ok(())
    } else {
        Err(io::Error::other(format!("{} was cut short", path.display())))
    }
}

fn confined(path: &Path) -> Option<PathBuf> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    let names = parts.map(|part| matches!(part, Component::Normal(_)).then_some(part));
    names.collect::<Option<PathBuf>>().filter(|path| path.as_os_str().len() <= MAX_PATH_BYTES)
}

struct Rationed<'a, R> {
    reader: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance
            .set(left.ok_or_else(|| io::Error::other("refused the archive: a header is too long"))?);
        Ok(length)
    }
}

pub struct Packer<'a>(Builder<&'a mut Writer>);

impl<'a> Packer<'a> {
    pub fn pack(writer: &'a mut Writer, fill: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<()> {
        let mut packer = Self(Builder::new(writer));
        fill(&mut packer)?;
        packer.0.finish()
    }
}

impl Visitor for Packer<'_> {
    fn visit(&mut self, path: &Path, mode: u32, item: Item<'_>) -> io::Result<()> {
        let (mut header, name) = (Header::new_gnu(), Path::new(ROOT).join(path));
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(0);
        header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
        header.set_entry_type(match item {
            Item::Folder => EntryType::Directory,
            Item::File { .. } => EntryType::Regular,
            Item::Link(_) => EntryType::Symlink,
            Item::HardLink(_) => EntryType::Link,
        });
        match item {
            Item::Folder => self.0.append_data(&mut header, name, io::empty()),
            Item::File { size, content } => {
                header.set_size(size);
                // The builder would copy the content in small steps, and not notice a short one.
                self.0.append_data(&mut header, name, io::empty())?;
                let writer = self.0.get_mut();
                check_length(path, size, writer.pass(content.take(size))?)?;
                let padding = size.next_multiple_of(BLOCK_BYTES) - size;
                writer.write_all(&[0; BLOCK_BYTES as usize][..padding as usize])
            }
            // The builder would tidy the target's spelling.
            Item::Link(target) if target.as_os_str().len() < LINK_FIELD_BYTES => {
                header.set_link_name_literal(target.as_os_str().as_bytes())?;
                self.0.append_data(&mut header, name, io::empty())
            }
            Item::Link(target) => self.0.append_link(&mut header, name, target),
            Item::HardLink(original) => self.0.append_link(&mut header, name, Path::new(ROOT).join(original)),
        }
    }
}
