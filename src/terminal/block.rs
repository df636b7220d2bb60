//! Some lines of history, one after another, and compressed once their pane has time for that.

use std::io::Read;
use std::ops::Range;

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};

/// Higher levels save little more on terminal output.
const LEVEL: Compression = Compression::new(3);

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
        self.recoded(DeflateEncoder::new(&self.bytes[..], LEVEL), Some(self.bytes.len()))
    }

    pub fn unpacked(&self) -> Self {
        self.recoded(DeflateDecoder::new(&self.bytes[..]), None)
    }

    fn recoded(&self, mut coder: impl Read, unpacked_length: Option<usize>) -> Self {
        let mut bytes = Vec::new();
        // Memory cannot fail to be read, and only our own output is decoded.
        let _ = coder.read_to_end(&mut bytes);
        bytes.shrink_to_fit();
        Self { bytes, starts: self.starts.clone(), unpacked_length }
    }
}
