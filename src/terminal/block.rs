//! Some lines of history, one after another, and compressed once their pane has time for that.

use std::ops::Range;

use crate::net::deflate;

#[derive(Clone, Default)]
pub struct Block {
    pub bytes: Vec<u8>,
    /// Places in the bytes as they are when not packed.
    pub starts: Vec<u32>,
    unpacked_length: Option<usize>,
}

impl Block {
    pub fn with_capacity(bytes: usize, lines: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), starts: Vec::with_capacity(lines), unpacked_length: None }
    }

    pub fn is_packed(&self) -> bool {
        self.unpacked_length.is_some()
    }

    pub fn span(&self, line: usize) -> Range<usize> {
        let length = self.unpacked_length.unwrap_or(self.bytes.len());
        self.starts[line] as usize..self.starts.get(line + 1).map_or(length, |&start| start as usize)
    }

    pub fn packed(&self) -> Self {
        let unpacked_length = Some(self.bytes.len());
        Self { bytes: deflate::pack(&self.bytes), starts: self.starts.clone(), unpacked_length }
    }

    pub fn unpacked(&self) -> Self {
        Self { bytes: deflate::unpack(&self.bytes), starts: self.starts.clone(), unpacked_length: None }
    }
}
