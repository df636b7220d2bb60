//! SFTP, version 3, on top of the sandbox's shell. The sandbox needs no sftp-server.

mod file;
mod paths;

use std::collections::HashMap;

use bytes::{Buf, Bytes};
use futures_util::{StreamExt, TryStreamExt};
use russh_sftp::protocol::{self as sftp, Packet, StatusCode};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};
use tokio_util::io::StreamReader;

use self::file::OpenFile;
use self::paths::{anchored, attributes_of};
use super::channel::Output;
use crate::model::{Error, Result};
use crate::net::Chunks;
use crate::provider::support::files::{Channel, Entry, Remote};

const MAX_PACKET_BYTES: usize = 1 << 20;
const MAX_HANDLES: usize = 512;
/// Keeps an answer below the 256 KiB that OpenSSH takes.
const NAMES_AT_ONCE: usize = 100;
const POSIX_RENAME: &str = "posix-rename@openssh.com";

struct Server {
    remote: Remote,
    files: HashMap<String, OpenFile>,
    /// The entries that have not been read yet.
    folders: HashMap<String, Vec<Entry>>,
    handles_given: u64,
}

pub async fn serve(remote: Remote, input: Chunks, output: &Output) -> Result<i32> {
    let codec = LengthDelimitedCodec::builder().max_frame_length(MAX_PACKET_BYTES).new_codec();
    let mut packets = FramedRead::new(StreamReader::new(input.map_err(std::io::Error::other)), codec);
    let mut server = Server { remote, files: HashMap::new(), folders: HashMap::new(), handles_given: 0 };
    while let Some(Some(packet)) = output.closed.run_until_cancelled(packets.next()).await {
        let mut packet = packet?.freeze();
        let id = packet.get(1..).and_then(|mut rest| rest.try_get_u32().ok()).unwrap_or_default();
        let answer = match Packet::try_from(&mut packet) {
            Ok(request) => server.answer(id, request).await.unwrap_or_else(|error| failure(id, &error)),
            Err(_) => Packet::error(id, StatusCode::BadMessage),
        };
        let answer = Bytes::try_from(answer).map_err(|error| Error::Failed(error.to_string()))?;
        output.send(Channel::Stdout, answer).await?;
    }
    for file in server.files.values_mut() {
        file.flush().await?;
    }
    Ok(0)
}

fn failure(id: u32, error: &Error) -> Packet {
    let text = error.to_string();
    let code = match text.to_lowercase() {
        text if text.contains("no such file") || text.contains("link to nothing") => StatusCode::NoSuchFile,
        text if text.contains("permission denied") || text.contains("read-only") => {
            StatusCode::PermissionDenied
        }
        _ => StatusCode::Failure,
    };
    Packet::status(id, code, &text, "en")
}

fn no_such_handle() -> Error {
    Error::Invalid("that is not open".into())
}

impl Server {
    fn new_handle(&mut self) -> Result<String> {
        if self.files.len() + self.folders.len() >= MAX_HANDLES {
            return Err(Error::Invalid(format!("{MAX_HANDLES} files are open already")));
        }
        self.handles_given += 1;
        Ok(self.handles_given.to_string())
    }

    /// With all that was written to it.
    async fn flushed(&mut self, handle: &str) -> Result<&mut OpenFile> {
        let file = self.files.get_mut(handle).ok_or_else(no_such_handle)?;
        file.flush().await.map(|()| file)
    }

    async fn answer(&mut self, id: u32, request: Packet) -> Result<Packet> {
        let remote = self.remote.clone();
        let done = |_| Packet::error(id, StatusCode::Ok);
        let described = |entry: Entry| Packet::Attrs(sftp::Attrs { id, attrs: attributes_of(&entry) });
        let named = |name: Vec<u8>| {
            Packet::Name(sftp::Name { id, files: vec![sftp::File::dummy(String::from_utf8_lossy(&name))] })
        };
        let run = |script: &'static str, path: &str, rest: Vec<String>| {
            let remote = remote.clone();
            let arguments = [vec![anchored(path)], rest].concat();
            async move {
                remote.script(script, &arguments.iter().map(String::as_str).collect::<Vec<_>>(), None).await
            }
        };
        Ok(match request {
            Packet::Init(_) => Packet::Version(sftp::Version {
                version: 3,
                extensions: [(POSIX_RENAME.into(), "1".into())].into(),
            }),
            Packet::Open(open) => {
                let handle = self.new_handle()?;
                let mode = open.attrs.permissions.unwrap_or(0o666);
                self.files.insert(
                    handle.clone(),
                    OpenFile::open(&remote, anchored(&open.filename), open.pflags, mode).await?,
                );
                Packet::Handle(sftp::Handle { id, handle })
            }
            Packet::Read(read) => {
                let file = self.files.get_mut(&read.handle).ok_or_else(no_such_handle)?;
                match file.read(&remote, read.offset, read.len as usize).await? {
                    data if data.is_empty() => Packet::error(id, StatusCode::Eof),
                    data => Packet::Data(sftp::Data { id, data: data.into() }),
                }
            }
            Packet::Write(write) => {
                let file = self.files.get_mut(&write.handle).ok_or_else(no_such_handle)?;
                file.write(&remote, write.offset, write.data.into()).await?;
                done(Vec::new())
            }
            Packet::Close(close) if self.folders.remove(&close.handle).is_some() => done(Vec::new()),
            Packet::Close(close) => {
                let mut file = self.files.remove(&close.handle).ok_or_else(no_such_handle)?;
                file.flush().await?;
                if let Some(change) = &file.last_mode_change {
                    remote.change_mode(&file.path, change, false).await?;
                }
                done(Vec::new())
            }
            Packet::OpenDir(open) => {
                let handle = self.new_handle()?;
                self.folders.insert(handle.clone(), remote.list(&anchored(&open.path)).await?.1);
                Packet::Handle(sftp::Handle { id, handle })
            }
            Packet::ReadDir(read) => match self.folders.get_mut(&read.handle).ok_or_else(no_such_handle)? {
                rest if rest.is_empty() => Packet::error(id, StatusCode::Eof),
                rest => {
                    let files =
                        rest.drain(..rest.len().min(NAMES_AT_ONCE)).map(|it| paths::listed(&it)).collect();
                    Packet::Name(sftp::Name { id, files })
                }
            },
            Packet::Stat(stat) => described(remote.follow(&anchored(&stat.path)).await?),
            Packet::Lstat(stat) => described(remote.stat(&anchored(&stat.path)).await?),
            Packet::Fstat(stat) => described(remote.follow(&self.flushed(&stat.handle).await?.path).await?),
            Packet::SetStat(set) => {
                paths::set_attributes(&remote, &anchored(&set.path), &set.attrs).await?;
                done(Vec::new())
            }
            Packet::FSetStat(set) => {
                let file = self.flushed(&set.handle).await?;
                file.last_mode_change.take_if(|_| set.attrs.permissions.is_some());
                paths::set_attributes(&remote, &file.path, &set.attrs).await?;
                done(Vec::new())
            }
            Packet::Remove(remove) => done(run(paths::REMOVE, &remove.filename, Vec::new()).await?),
            Packet::RmDir(remove) => done(run(paths::REMOVE_FOLDER, &remove.path, Vec::new()).await?),
            Packet::MkDir(make) => {
                let umask = format!("0{:o}", !make.attrs.permissions.unwrap_or(0o777) & 0o777);
                done(run(paths::MAKE_FOLDER, &make.path, vec![umask]).await?)
            }
            Packet::RealPath(real) => named(run(paths::REAL_PATH, &real.path, Vec::new()).await?),
            Packet::ReadLink(link) => named(run(paths::READ_LINK, &link.path, Vec::new()).await?),
            // OpenSSH sends the two the other way round than the draft says, and all clients follow it.
            Packet::Symlink(link) => {
                done(run(paths::MAKE_LINK, &link.targetpath, vec![link.linkpath]).await?)
            }
            Packet::Rename(it) => done(run(paths::RENAME, &it.oldpath, vec![anchored(&it.newpath)]).await?),
            Packet::Extended(extended) if extended.request == POSIX_RENAME => {
                let (from, to): (String, String) = russh_sftp::de::from_bytes(&mut extended.data.into())
                    .map_err(|error| Error::Invalid(error.to_string()))?;
                done(run(paths::RENAME, &from, vec![anchored(&to), "yes".into()]).await?)
            }
            _ => Packet::error(id, StatusCode::OpUnsupported),
        })
    }
}
