//! Copying as `cp -r` does: into a sandbox, out of one, or from one to another.
//!
//! A file travels as its bytes and a folder as a tar archive. Nothing takes its place until all has come.

mod archive;
mod bridge;
mod disk;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::archive::Packer;
pub use self::bridge::CHUNK_BYTES;
use super::Found;
use crate::model::{Error, Result, clean};
use crate::net::Chunks;
use crate::provider::files::{Destination, FileKind, Remote};

const MAX_REMARKS: usize = 20;
/// Never the bits that would run a sandbox's program as somebody else.
const KEPT_MODE_BITS: u32 = 0o777;

pub enum Place {
    Local(PathBuf),
    Remote(Box<Found>, String),
}

/// How far a copy has got.
#[derive(Debug, Default)]
pub struct Meter {
    done: AtomicU64,
    total: AtomicU64,
    remarks: Mutex<Vec<String>>,
}

impl Meter {
    /// The bytes so far, and those of the whole if known.
    pub fn read(&self) -> (u64, Option<u64>) {
        let (done, total) = (self.done.load(Ordering::Relaxed), self.total.load(Ordering::Relaxed));
        (done, (total > 0).then_some(total.max(done)))
    }

    /// What was left out, or changed while it was read.
    pub fn remarks(&self) -> Vec<String> {
        self.remarks.lock().clone()
    }

    fn remark(&self, remark: String) {
        let mut remarks = self.remarks.lock();
        match remarks.len() {
            _ if remark.is_empty() => {}
            ..MAX_REMARKS => remarks.push(clean(&remark)),
            MAX_REMARKS => remarks.push("and more".into()),
            _ => {}
        }
    }
}

enum End<'a> {
    Local(&'a Path),
    Remote(Remote, &'a str),
}

enum Cargo {
    File { mode: u32 },
    Folder,
}

/// Returns the path that the copy has.
pub async fn copy(
    from: &Place,
    to: &Place,
    meter: &Arc<Meter>,
    cancel: &CancellationToken,
) -> Result<String> {
    let (from, to) = (End::open(from, cancel)?, End::open(to, cancel)?);
    let result = carry(&from, &to, meter, cancel).await;
    tokio::join!(from.tidy(), to.tidy());
    result
}

async fn carry(
    from: &End<'_>,
    to: &End<'_>,
    meter: &Arc<Meter>,
    cancel: &CancellationToken,
) -> Result<String> {
    let (cargo, chunks) = from.load(meter).await?;
    let (counter, meter, name) = (meter.clone(), meter.clone(), from.name());
    let count = move |bytes: &bytes::Bytes| _ = counter.done.fetch_add(bytes.len() as u64, Ordering::Relaxed);
    let chunks = chunks.inspect_ok(count).boxed();
    match to {
        End::Local(path) => {
            let (path, name) = (path.to_path_buf(), name.map(OsStr::to_owned));
            let target = bridge::consume(chunks, cancel, move |reader| match cargo {
                Cargo::File { mode } => disk::store_file(reader, &path, name.as_deref(), mode),
                Cargo::Folder => disk::store_folder(reader, &path, name.as_deref(), &meter),
            });
            Ok(target.await?.to_string_lossy().into_owned())
        }
        End::Remote(remote, path) => {
            let not_text = || Error::Invalid("its name is not UTF-8; copy the folder that holds it".into());
            let name = name.map(|name| name.to_str().ok_or_else(not_text)).transpose()?;
            let destination = Destination { path, name };
            match (cargo, from) {
                (Cargo::File { mode }, _) => remote.write(destination, chunks, Some(mode)).await,
                (Cargo::Folder, End::Local(_)) => remote.unpack(destination, chunks, archive::ROOT).await,
                // One sandbox must not get to write anywhere in another, so its archive is made anew.
                (Cargo::Folder, End::Remote(..)) => {
                    let checked = bridge::transform(chunks, move |reader, writer| {
                        Packer::pack(writer, |packer| archive::read(reader, &meter, packer))
                    });
                    remote.unpack(destination, checked, archive::ROOT).await
                }
            }
        }
    }
}

impl<'a> End<'a> {
    fn open(place: &'a Place, cancel: &CancellationToken) -> Result<Self> {
        match place {
            Place::Local(path) => Ok(Self::Local(path)),
            Place::Remote(found, path) => match found.remote(cancel) {
                Ok(remote) => Ok(Self::Remote(remote, path)),
                Err(error) => Err(Error::Invalid(format!("{}: {error}", found.reference()))),
            },
        }
    }

    async fn tidy(&self) {
        if let Self::Remote(remote, _) = self {
            remote.tidy().await;
        }
    }

    /// Taken from what the user wrote, never from what a sandbox says. `folder/.` has none.
    fn name(&self) -> Option<&OsStr> {
        let path = match self {
            Self::Local(path) => path.as_os_str().as_bytes(),
            Self::Remote(_, "~" | "~/") => return None,
            Self::Remote(_, path) => path.as_bytes(),
        };
        let last = path.rsplit(|&byte| byte == b'/').find(|part| !part.is_empty())?;
        (!matches!(last, b"." | b"..")).then(|| OsStr::from_bytes(last))
    }

    /// A link that is named is followed. Those inside a folder stay links.
    async fn load(&self, meter: &Arc<Meter>) -> Result<(Cargo, Chunks)> {
        let (meter, special) = (meter.clone(), || Error::Invalid("it is neither a file nor a folder".into()));
        match self {
            Self::Local(path) => {
                let (metadata, path) = (tokio::fs::metadata(path).await?, path.to_path_buf());
                if metadata.is_dir() {
                    let pack = move |writer: &mut bridge::Writer| {
                        meter.total.store(disk::archive_size(&path), Ordering::Relaxed);
                        Packer::pack(writer, |packer| disk::walk(&path, &meter, packer))
                    };
                    return Ok((Cargo::Folder, bridge::produce(pack)));
                }
                metadata.is_file().then_some(()).ok_or_else(special)?;
                meter.total.store(metadata.len(), Ordering::Relaxed);
                let chunks = bridge::produce(move |writer| writer.pass(std::fs::File::open(path)?).map(drop));
                Ok((Cargo::File { mode: metadata.mode() & KEPT_MODE_BITS }, chunks))
            }
            Self::Remote(remote, path) => match remote.follow(path).await? {
                entry if entry.kind == FileKind::Folder => {
                    Ok((Cargo::Folder, remote.pack(path, move |remark| meter.remark(remark))?))
                }
                entry if entry.kind == FileKind::File => {
                    meter.total.store(entry.size, Ordering::Relaxed);
                    Ok((Cargo::File { mode: entry.mode & KEPT_MODE_BITS }, remote.download(&entry).await?))
                }
                _ => Err(special()),
            },
        }
    }
}
