//! Compresses terminal output that is kept in memory.

use std::io::Read;
use std::time::Duration;

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};

/// Output is compressed only after this much silence, so that a flood pays nothing for it.
pub const SILENCE_BEFORE_PACKING: Duration = Duration::from_millis(150);
/// Higher levels save little more on terminal output.
const LEVEL: Compression = Compression::new(3);

pub fn pack(bytes: &[u8]) -> Vec<u8> {
    read_all(DeflateEncoder::new(bytes, LEVEL))
}

pub fn unpack(packed: &[u8]) -> Vec<u8> {
    read_all(DeflateDecoder::new(packed))
}

fn read_all(mut coder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Memory cannot fail to be read, and only our own output is decoded.
    let _ = coder.read_to_end(&mut bytes);
    bytes.shrink_to_fit();
    bytes
}
