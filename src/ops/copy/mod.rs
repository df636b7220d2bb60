//! Copying as `cp -r` does: into a sandbox, out of one, or from one to another.
//!
//! A file travels as its bytes and a folder as a tar archive. Nothing takes its place until all has come.

mod archive;
mod bridge;
mod disk;
mod holes;
mod packer;
mod selection;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::archive::{Item, Visitor};
pub use self::bridge::CHUNK_BYTES;
use self::packer::Packer;
pub use self::selection::Selection;
use super::Location;
use super::runner::Context;
use crate::model::{Error, Result, clean};
use crate::net::Chunks;
use crate::provider::support::files::{
    Attributes, Destination, FileKind, Host, Journal, Part, Remote, Shape, cancelled, unless_cancelled,
};

const MAX_REMARKS: usize = 20;
/// Never the bits that would run a sandbox's program as somebody else.
const KEPT_MODE_BITS: u32 = 0o777;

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
        let done = self.done.load(Ordering::Relaxed);
        let total = self.total.load(Ordering::Relaxed);
        (done, (total > 0).then_some(total.max(done)))
    }

    /// What was left out, or changed while it was read.
    pub fn remarks(&self) -> Vec<String> {
        self.remarks.lock().clone()
    }

    fn count(self: &Arc<Self>, chunks: Chunks) -> Chunks {
        let meter = self.clone();
        chunks
            .inspect_ok(move |bytes| _ = meter.done.fetch_add(bytes.len() as u64, Ordering::Relaxed))
            .boxed()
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
    Local(Host<'a>, Journal, PathBuf),
    Remote(Remote, &'a str),
}

#[derive(Clone, Copy)]
enum Content {
    File { mode: u32, size: u64 },
    Folder,
}

/// Returns the path that the copy has. Under `--read-only`, a merge that was killed in the source stays as it is.
pub async fn copy(
    from: &Location,
    to: &Location,
    mut selection: Selection,
    meter: &Arc<Meter>,
    context: &Context,
) -> Result<String> {
    let from = End::open(from, context)?;
    let to = End::open(to, context)?;
    if let (End::Local(_, _, path), Selection::NotIgnored) = (&from, &selection)
        && path.is_dir()
    {
        let (worktree, folder) = super::work::open_worktree(path, context).await?;
        selection = Selection::Except(worktree.ignored_below(&folder).await?.into_iter().collect());
    }
    let copying = async {
        from.begin(!context.is_read_only, meter, &context.cancel).await?;
        to.begin(true, meter, &context.cancel).await?;
        match &to {
            End::Local(host, journal, path) => {
                download(&from, selection, host, journal, path, meter, &context.cancel).await
            }
            End::Remote(remote, path) => upload(&from, selection, remote, path, meter).await,
        }
    };
    let result = Box::pin(copying).await;
    tokio::join!(from.finish(), to.finish());
    result
}

async fn download(
    from: &End<'_>,
    selection: Selection,
    host: &Host<'_>,
    journal: &Journal,
    path: &Path,
    meter: &Arc<Meter>,
    cancel: &CancellationToken,
) -> Result<String> {
    let (content, chunks) = from.load(selection, meter).await?;
    let chunks = meter.count(chunks);
    let shape = if matches!(content, Content::Folder) { Shape::Folder } else { Shape::File };
    let part = Part::place(host, journal, path.as_os_str(), from.name().unwrap_or_default(), shape).await?;
    let filled = part.clone();
    let meter = meter.clone();
    let storing = bridge::consume(chunks, cancel, move |reader| match content {
        Content::File { .. } => disk::store_file(reader, &filled),
        Content::Folder => disk::store_folder(reader, &filled, &meter),
    });
    storing.await?;
    match content {
        _ if cancel.is_cancelled() => return Err(cancelled()),
        Content::File { mode, .. } => part.commit_file(host, None, &Attributes::of_mode(mode)).await?,
        Content::Folder => part.commit_folder(host).await?,
    }
    journal.forget(&part);
    Ok(part.target())
}

async fn upload(
    from: &End<'_>,
    selection: Selection,
    remote: &Remote,
    path: &str,
    meter: &Arc<Meter>,
) -> Result<String> {
    let not_text = || Error::Invalid("its name is not UTF-8; copy the folder that holds it".into());
    let name = from.name().map(|name| name.to_str().ok_or_else(not_text)).transpose()?;
    let to = Destination { path, name };
    let sparse_sizes = from.sparse_sizes().await?;
    let (content, chunks) = from.load(selection, meter).await?;
    let chunks = meter.count(chunks);
    match (content, from) {
        (Content::File { mode, size }, _) if sparse_sizes.contains(&size) => {
            let archive = bridge::transform(chunks, move |reader, writer| {
                let file = Item::File { size, is_sparse: true, content: reader };
                Packer::pack(writer, |packer| packer.visit(Path::new(""), 0o600, file))?;
                // Whether the source could be read is known only at the very end.
                io::copy(reader, &mut io::sink()).map(drop)
            });
            remote.unpack(to, archive, Some(mode)).await
        }
        (Content::File { mode, .. }, _) => remote.write(to, chunks, &Attributes::of_mode(mode)).await,
        (Content::Folder, End::Local(..)) => remote.unpack(to, chunks, None).await,
        // One sandbox must not get to write anywhere in another, so its archive is made anew.
        (Content::Folder, End::Remote(..)) => {
            let meter = meter.clone();
            let checked = bridge::transform(chunks, move |reader, writer| {
                Packer::pack(writer, |packer| archive::read(reader, &sparse_sizes, &meter, packer))
            });
            remote.unpack(to, checked, None).await
        }
    }
}

impl<'a> End<'a> {
    fn open(location: &'a Location, context: &'a Context) -> Result<Self> {
        match location {
            Location::Local(path) => {
                let journal = Journal::new(&context.fleet.folders.state(), None);
                Ok(Self::Local(Host(&context.environment), journal, context.environment.resolve(path)?))
            }
            Location::Remote(target, path) => match context.find(target)?.remote(&context.cancel) {
                Ok(remote) => Ok(Self::Remote(remote, path)),
                Err(error) => Err(Error::Invalid(format!("{}: {error}", target.reference()))),
            },
        }
    }

    /// Cleans up after copies that were killed. One that cannot be undone must not block all others for good.
    async fn begin(&self, may_change_files: bool, meter: &Meter, cancel: &CancellationToken) -> Result<()> {
        let recovering = async {
            match self {
                Self::Remote(remote, _) => Ok(remote.begin_copy(may_change_files).await),
                Self::Local(host, journal, _) => {
                    let mut failures = Vec::new();
                    for killed in journal.abandoned() {
                        failures.extend(killed.close(host).await.err());
                    }
                    Ok(failures)
                }
            }
        };
        for failure in unless_cancelled(cancel, recovering).await? {
            meter.remark(failure.to_string());
        }
        Ok(())
    }

    async fn finish(&self) {
        match self {
            Self::Local(host, journal, _) => _ = journal.close(host).await,
            Self::Remote(remote, _) => remote.finish().await,
        }
    }

    /// The sizes of the sparse files among the bytes that [`Self::load`] gives, in which holes are mere zeros.
    async fn sparse_sizes(&self) -> Result<HashSet<u64>> {
        match self {
            Self::Local(_, _, path) => {
                let metadata = tokio::fs::metadata(path).await?;
                Ok(holes::is_sparse(&metadata).then_some(metadata.len()).into_iter().collect())
            }
            Self::Remote(remote, path) => remote.sparse_sizes(path).await,
        }
    }

    /// Taken from what the user wrote, never from what a sandbox says. `folder/.` has none.
    fn name(&self) -> Option<&OsStr> {
        let path = match self {
            Self::Local(_, _, path) => path.as_os_str().as_bytes(),
            Self::Remote(_, "~" | "~/") => return None,
            Self::Remote(_, path) => path.as_bytes(),
        };
        let last = path.rsplit(|&byte| byte == b'/').find(|part| !part.is_empty())?;
        (!matches!(last, b"." | b"..")).then(|| OsStr::from_bytes(last))
    }

    /// A link that is named is followed. Those inside a folder stay links.
    async fn load(&self, selection: Selection, meter: &Arc<Meter>) -> Result<(Content, Chunks)> {
        let meter = meter.clone();
        let special = || Error::Invalid("it is neither a file nor a folder".into());
        match self {
            Self::Local(_, _, path) => {
                let metadata = tokio::fs::metadata(path).await?;
                let path = path.clone();
                if metadata.is_dir() {
                    let pack = move |writer: &mut bridge::Writer| {
                        meter
                            .total
                            .store(disk::archive_size(&path, "".as_ref(), &selection), Ordering::Relaxed);
                        Packer::pack(writer, |packer| disk::walk(&path, &selection, &meter, packer))
                    };
                    return Ok((Content::Folder, bridge::produce(pack)));
                }
                metadata.is_file().then_some(()).ok_or_else(special)?;
                meter.total.store(metadata.len(), Ordering::Relaxed);
                let chunks = bridge::produce(move |writer| writer.pass(std::fs::File::open(path)?).map(drop));
                Ok((Content::File { mode: metadata.mode() & KEPT_MODE_BITS, size: metadata.len() }, chunks))
            }
            Self::Remote(remote, path) => match remote.follow(path).await? {
                entry if entry.kind == FileKind::Folder => Ok((
                    Content::Folder,
                    remote.pack(path, matches!(selection, Selection::NotIgnored), move |remark| {
                        meter.remark(remark)
                    })?,
                )),
                entry if entry.kind == FileKind::File => {
                    meter.total.store(entry.size, Ordering::Relaxed);
                    let content = Content::File { mode: entry.mode & KEPT_MODE_BITS, size: entry.size };
                    Ok((content, remote.download(&entry).await?))
                }
                _ => Err(special()),
            },
        }
    }
}
