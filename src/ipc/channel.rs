//! Length-prefixed JSON with file descriptors attached, over a Unix socket.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::Interest;
use tokio::net::UnixStream;

const MAX_FRAME_BYTES: usize = 8 << 20;
const MAX_DESCRIPTORS: usize = 3;
const ANCILLARY_BYTES: usize = rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS));

/// Neither method is safe to cancel, and each must have one caller at a time.
pub struct Channel {
    socket: UnixStream,
    max_frame_bytes: usize,
}

impl From<UnixStream> for Channel {
    fn from(socket: UnixStream) -> Self {
        Self { socket, max_frame_bytes: MAX_FRAME_BYTES }
    }
}

impl Channel {
    pub fn new(socket: std::os::unix::net::UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket).map(Self::from)
    }

    /// Sets the largest message that is accepted.
    pub fn with_limit(self, max_frame_bytes: usize) -> Self {
        Self { max_frame_bytes, ..self }
    }

    pub async fn send(&self, message: &impl Serialize, descriptors: &[OwnedFd]) -> io::Result<()> {
        let json = serde_json::to_vec(message)?;
        let frame = [&(json.len() as u32).to_le_bytes()[..], &json].concat();
        let mut rest = &frame[..];
        let mut attached: Vec<_> = descriptors.iter().map(AsFd::as_fd).collect();
        while !rest.is_empty() {
            let send = || {
                let mut space = [MaybeUninit::uninit(); ANCILLARY_BYTES];
                let mut ancillary = SendAncillaryBuffer::new(&mut space);
                if !attached.is_empty() {
                    ancillary.push(SendAncillaryMessage::ScmRights(&attached));
                }
                Ok(sendmsg(&self.socket, &[IoSlice::new(rest)], &mut ancillary, SendFlags::empty())?)
            };
            rest = &rest[self.socket.async_io(Interest::WRITABLE, send).await?..];
            attached.clear();
        }
        Ok(())
    }

    pub async fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let mut header = [0; 4];
        let mut descriptors = Vec::new();
        self.fill(&mut header, &mut descriptors).await?;
        let length = u32::from_le_bytes(header) as usize;
        if length > self.max_frame_bytes {
            return Err(io::Error::new(ErrorKind::InvalidData, "the message is too large"));
        }
        let mut json = vec![0; length];
        self.fill(&mut json, &mut descriptors).await?;
        Ok((serde_json::from_slice(&json)?, descriptors))
    }

    async fn fill(&self, mut buffer: &mut [u8], descriptors: &mut Vec<OwnedFd>) -> io::Result<()> {
        while !buffer.is_empty() {
            let receive = || {
                let mut space = [MaybeUninit::uninit(); ANCILLARY_BYTES];
                let mut ancillary = RecvAncillaryBuffer::new(&mut space);
                let received = recvmsg(
                    &self.socket,
                    &mut [IoSliceMut::new(buffer)],
                    &mut ancillary,
                    RecvFlags::empty(),
                )?;
                for message in ancillary.drain() {
                    if let RecvAncillaryMessage::ScmRights(passed) = message {
                        descriptors.extend(passed);
                    }
                }
                descriptors.truncate(MAX_DESCRIPTORS);
                // macOS has no flag for this. Processes are spawned from this thread only, so nothing can leak meanwhile.
                descriptors.iter().try_for_each(|descriptor| fcntl_setfd(descriptor, FdFlags::CLOEXEC))?;
                Ok(received.bytes)
            };
            match self.socket.async_io(Interest::READABLE, receive).await? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                length => buffer = &mut buffer[length..],
            }
        }
        Ok(())
    }

    /// Tells the other side that nothing more will come.
    pub fn close(&self) {
        let _ = rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Write);
    }
}
