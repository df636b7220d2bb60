//! Keeping the holes of a sparse file, which reads as zeros but takes no room for them.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt};

use crate::provider::support::files::PIECE_BLOCK_BYTES;

/// The smallest hole that most file systems can keep.
const PAGE_BYTES: usize = 4096;
const MAX_PIECE_BYTES: usize = 4 << 20;
static ZEROS: [u8; PIECE_BLOCK_BYTES] = [0; PIECE_BLOCK_BYTES];

pub fn is_sparse(metadata: &Metadata) -> bool {
    metadata.blocks() * 512 + PIECE_BLOCK_BYTES as u64 <= metadata.len()
}

/// About how much of a file has to be sent.
pub fn data_bytes(metadata: &Metadata) -> u64 {
    if is_sparse(metadata) { metadata.blocks() * 512 } else { metadata.len() }
}

/// Fills an empty file, leaving a hole for every page of zeros. Returns its length.
pub fn write(content: &mut dyn Read, file: &File, buffer: &mut [u8]) -> io::Result<u64> {
    let mut length = 0;
    let mut written = 0;
    loop {
        let filled = fill(content, buffer)?;
        let mut rest = &buffer[..filled];
        while !rest.is_empty() {
            let is_hole = is_zero(&rest[..rest.len().min(PAGE_BYTES)]);
            let alike = rest.chunks(PAGE_BYTES).take_while(|page| is_zero(page) == is_hole);
            let (run, after) = rest.split_at(alike.map(<[u8]>::len).sum());
            if !is_hole {
                file.write_all_at(run, length)?;
                written = length + run.len() as u64;
            }
            length += run.len() as u64;
            rest = after;
        }
        if filled < buffer.len() {
            break;
        }
    }
    if written < length {
        file.set_len(length)?;
    }
    Ok(length)
}

/// Gives `piece` each stretch of data, with the number of the block where it begins. Returns the length.
pub fn split(content: &mut dyn Read, mut piece: impl FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<u64> {
    let mut block = vec![0; PIECE_BLOCK_BYTES];
    let mut data = Vec::new();
    let mut length = 0;
    loop {
        let filled = fill(content, &mut block)?;
        let is_hole = is_zero(&block[..filled]);
        if !data.is_empty() && (is_hole || data.len() == MAX_PIECE_BYTES) {
            piece((length - data.len() as u64) / PIECE_BLOCK_BYTES as u64, &data)?;
            data.clear();
        }
        if filled == 0 {
            return Ok(length);
        }
        if !is_hole {
            data.extend_from_slice(&block[..filled]);
        }
        length += filled as u64;
    }
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes == &ZEROS[..bytes.len()]
}

/// Stops short only at the end of the content.
fn fill(content: &mut dyn Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match content.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(length) => filled += length,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
