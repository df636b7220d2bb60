//! Reading and writing this machine's files. No link inside a folder is followed.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::archive::{self, BLOCK_BYTES, Item, Visitor};
use super::{CHUNK_BYTES, Meter, Selection, holes};
use crate::provider::support::files::Part;

pub fn walk(root: &Path, selection: &Selection, meter: &Meter, visitor: &mut dyn Visitor) -> io::Result<()> {
    let mut pending = vec![PathBuf::new()];
    let mut first_names = HashMap::<(u64, u64), PathBuf>::new();
    while let Some(path) = pending.pop() {
        // The root ends in a slash, so it is followed if it is a link.
        let full = root.join(&path);
        let metadata = full.symlink_metadata().map_err(at(&full))?;
        let identity = (metadata.dev(), metadata.ino());
        let mut visit =
            |item: Item<'_>| visitor.visit(&path, archive::kept_mode(metadata.mode(), &item), item);
        if metadata.is_dir() {
            visit(Item::Folder)?;
            for entry in full.read_dir().map_err(at(&full))? {
                let name = entry?.file_name();
                if !archive::is_temporary(&name) && selection.has(&path.join(&name)) {
                    pending.push(path.join(name));
                }
            }
        } else if let Some(original) = first_names.get(&identity) {
            visit(Item::HardLink(original))?;
        } else if metadata.is_file() {
            let content = &mut File::open(&full).map_err(at(&full))?;
            visit(Item::File { size: metadata.len(), is_sparse: holes::is_sparse(&metadata), content })?;
            if metadata.nlink() > 1 {
                first_names.insert(identity, path);
            }
        } else if metadata.is_symlink() {
            visit(Item::Link(&full.read_link()?))?;
        } else {
            meter.remark(archive::left_out(&path));
        }
    }
    Ok(())
}

/// Near enough for a progress bar.
pub fn archive_size(root: &Path, folder: &Path, selection: &Selection) -> u64 {
    let size = |entry: fs::DirEntry| {
        let path = folder.join(entry.file_name());
        match entry.metadata() {
            Ok(metadata) if selection.has(&path) && metadata.is_dir() => archive_size(root, &path, selection),
            Ok(metadata) if selection.has(&path) => {
                BLOCK_BYTES + holes::data_bytes(&metadata).next_multiple_of(BLOCK_BYTES)
            }
            _ => 0,
        }
    };
    BLOCK_BYTES + root.join(folder).read_dir().into_iter().flatten().flatten().map(size).sum::<u64>()
}

pub fn store_file(content: &mut dyn Read, part: &Part) -> io::Result<()> {
    create(part)?;
    holes::write(content, &File::create_new(part.root())?, &mut vec![0; CHUNK_BYTES]).map(drop)
}

pub fn store_folder(archive: &mut dyn Read, part: &Part, meter: &Meter) -> io::Result<()> {
    create(part)?;
    let mut unpacker = Unpacker { root: part.root(), buffer: vec![0; CHUNK_BYTES] };
    archive::read(archive, &HashSet::new(), meter, &mut unpacker)
}

fn create(part: &Part) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(part.folder()).map_err(at(part.folder()))
}

struct Unpacker {
    root: PathBuf,
    buffer: Vec<u8>,
}

/// Everything is created anew, which also fails where a file system takes two spellings for one name.
impl Visitor for Unpacker {
    fn visit(&mut self, path: &Path, mode: u32, item: Item<'_>) -> io::Result<()> {
        let full = self.root.join(path);
        let permissions = Permissions::from_mode(mode);
        match item {
            Item::Folder => {
                fs::create_dir(&full).and_then(|()| fs::set_permissions(&full, permissions)).map_err(at(path))
            }
            Item::File { size, content, .. } => {
                let file = File::create_new(&full).map_err(at(path))?;
                let written = holes::write(content, &file, &mut self.buffer).map_err(at(path))?;
                archive::check_length(path, size, written)?;
                file.set_permissions(permissions)
            }
            Item::Link(target) => symlink(target, &full).map_err(at(path)),
            Item::HardLink(original) => fs::hard_link(self.root.join(original), &full).map_err(at(path)),
        }
    }
}

fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::other(format!("{}: {error}", path.display()))
}
