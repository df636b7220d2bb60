//! How the engine carries stdout and stderr on one stream when there is no terminal.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::Decoder;

/// The stream's number, three zeros, and a length in 32 bits, big-endian.
const HEADER_BYTES: usize = 8;
const MAX_FRAME_BYTES: usize = 16 << 20;

pub enum Frame {
    Stdout(Bytes),
    Stderr(Bytes),
}

/// A stream that ends inside a frame is an error.
pub struct FrameDecoder;

impl Decoder for FrameDecoder {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        let Some(&[stream, _, _, _, length @ ..]) = buffer.first_chunk::<HEADER_BYTES>() else {
            return Ok(None);
        };
        let length = u32::from_be_bytes(length) as usize;
        if stream > 3 || length > MAX_FRAME_BYTES {
            return Err(io::Error::other("the engine's output is not framed as expected"));
        }
        if buffer.len() < HEADER_BYTES + length {
            buffer.reserve(HEADER_BYTES + length - buffer.len());
            return Ok(None);
        }
        buffer.advance(HEADER_BYTES);
        let bytes = buffer.split_to(length).freeze();
        // The third stream carries the engine's own errors.
        Ok(Some(if stream < 2 { Frame::Stdout(bytes) } else { Frame::Stderr(bytes) }))
    }
}
