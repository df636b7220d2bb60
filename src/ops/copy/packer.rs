//! Making the tar archive that a sandbox unpacks.

use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tar::{Builder, EntryType, Header};

use super::archive::{BLOCK_BYTES, Item, Visitor, check_length};
use super::bridge::Writer;
use super::holes;
use crate::provider::support::files::{PIECES, ROOT};

const LINK_FIELD_BYTES: usize = 100;
const PRIVATE_FILE: u32 = 0o600;

pub struct Packer<'a> {
    builder: Builder<&'a mut Writer>,
    sparse_files: usize,
}

impl<'a> Packer<'a> {
    pub fn pack(writer: &'a mut Writer, fill: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<()> {
        let mut packer = Self { builder: Builder::new(writer), sparse_files: 0 };
        fill(&mut packer)?;
        packer.builder.finish()
    }

    /// Returns how much content there was.
    fn add_file(&mut self, name: &Path, mode: u32, size: u64, content: impl Read) -> io::Result<u64> {
        let mut header = header(EntryType::Regular, mode);
        header.set_size(size);
        // The builder would copy the content in small steps, and not notice a short one.
        self.builder.append_data(&mut header, name, io::empty())?;
        let writer = self.builder.get_mut();
        let length = writer.pass(content.take(size))?;
        let padding = size.next_multiple_of(BLOCK_BYTES) - size;
        writer.write_all(&[0; BLOCK_BYTES as usize][..padding as usize])?;
        Ok(length)
    }

    /// As an empty file and pieces of data, which the sandbox puts together.
    fn add_sparse_file(&mut self, name: &Path, mode: u32, size: u64, content: impl Read) -> io::Result<u64> {
        self.sparse_files += 1;
        let pieces = Path::new(PIECES).join(self.sparse_files.to_string());
        let about = [format!("{size} {mode:o}\n").as_bytes(), name.as_os_str().as_bytes()].concat();
        self.add_file(name, PRIVATE_FILE, 0, io::empty())?;
        self.add_file(&pieces.join("about"), PRIVATE_FILE, about.len() as u64, &about[..])?;
        holes::split(&mut content.take(size), |block, data| {
            self.add_file(&pieces.join(block.to_string()), PRIVATE_FILE, data.len() as u64, data).map(drop)
        })
    }
}

impl Visitor for Packer<'_> {
    fn visit(&mut self, path: &Path, mode: u32, item: Item<'_>) -> io::Result<()> {
        let name = name_of(path);
        match item {
            Item::Folder => {
                self.builder.append_data(&mut header(EntryType::Directory, mode), name, io::empty())
            }
            Item::File { size, is_sparse: true, content } => {
                check_length(path, size, self.add_sparse_file(&name, mode, size, content)?)
            }
            Item::File { size, content, .. } => {
                check_length(path, size, self.add_file(&name, mode, size, content)?)
            }
            // The builder would tidy the target's spelling.
            Item::Link(target) if target.as_os_str().len() < LINK_FIELD_BYTES => {
                let mut header = header(EntryType::Symlink, mode);
                header.set_link_name_literal(target.as_os_str().as_bytes())?;
                self.builder.append_data(&mut header, name, io::empty())
            }
            Item::Link(target) => {
                self.builder.append_link(&mut header(EntryType::Symlink, mode), name, target)
            }
            Item::HardLink(original) => {
                self.builder.append_link(&mut header(EntryType::Link, mode), name, name_of(original))
            }
        }
    }
}

/// Joining the empty path would add a slash, which makes a folder of a file.
fn name_of(path: &Path) -> PathBuf {
    Path::new(ROOT).iter().chain(path).collect()
}

fn header(kind: EntryType, mode: u32) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(0);
    header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
    header
}
