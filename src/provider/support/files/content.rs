//! The bytes of files and folders, out of a sandbox.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::script::MAX_COLLECTED_BYTES;
use super::{Entry, PIECE_BLOCK_BYTES, Remote, TEMPORARY_PREFIX};
use crate::model::{Error, Result};
use crate::net::Chunks;

/// A smaller file fits in the answer of one command.
const NATIVE_READ_BYTES: u64 = 128 << 10;

const READ: &str = r#"
need; [ ! -d "$p" ] || fail "it is a folder"
[ -f "$p" ] || fail "not a regular file"
[ -r "$p" ] || fail "permission denied"
exec < "$p"
if [ "$2" = 1 ] && [ -z "$3" ]; then exec cat
elif [ "$2" = 1 ]; then exec head -c "$3"
elif [ -z "$3" ]; then exec tail -c "+$2"
else tail -c "+$2" 2>/dev/null | head -c "$3"; fi
"#;

/// Status 1 from GNU tar only says that a file changed meanwhile, as files in a live sandbox do.
const PACK: &str = r#"
unset TAR_OPTIONS; cd "$p" || exit
pack() {
  case $(tar --version 2>/dev/null) in
    *"GNU tar"*) tar -cf - --exclude "$temporary*" "$@" . || [ $? = 1 ];;
    *) COPYFILE_DISABLE=1 tar -cf - "$@" .;;
  esac
}
temporary=$2
[ -n "$3" ] || { pack; exit; }
command -v git >/dev/null || fail "the sandbox has no git, to say what is ignored"
git rev-parse --is-inside-work-tree >/dev/null || exit
git ls-files -z -o -i --exclude-standard --directory | tr '\0\n' '\n\1' |
  LC_ALL=C sed -e '\|^\./$|d' -e 's/[][*?\\]/\\&/g' -e 's|/$||' -e 's|^|./|' | tr '\1' '?' | pack -X -
"#;

const SPARSE_SIZES: &str = r#"
find -H "$p" -type f -size "+$(($2 - 1))c" -exec stat -L -c '%b %B %s' {} + 2>/dev/null |
  while read -r blocks unit size; do [ $((blocks * unit + $2)) -gt "$size" ] || echo "$size"; done
"#;

#[derive(Clone, Copy, Debug, Default)]
pub struct Range {
    pub offset: u64,
    pub length: Option<u64>,
}

impl Remote {
    pub fn read(&self, path: &str, Range { offset, length }: Range) -> Result<Chunks> {
        let length = length.map(|length| length.to_string()).unwrap_or_default();
        self.stream(READ, &[path, &offset.saturating_add(1).to_string(), &length], drop)
    }

    pub async fn read_to_end(&self, path: &str, range: Range) -> Result<Vec<u8>> {
        let mut chunks = self.read(path, range)?;
        let mut content = Vec::new();
        while let Some(bytes) = chunks.try_next().await? {
            content.extend_from_slice(&bytes);
            if content.len() > MAX_COLLECTED_BYTES {
                return Err(Error::Invalid(format!("it is larger than {} MiB", MAX_COLLECTED_BYTES >> 20)));
            }
        }
        Ok(content)
    }

    /// Like [`Self::read`], but a large file needs no room for a temporary copy.
    pub async fn download(&self, file: &Entry) -> Result<Chunks> {
        // One native transfer trims its path, and so would read another file.
        let is_native = !(self.exec.exact_output && self.exec.stdin)
            && self.sandbox.capabilities.transfer
            && file.size > NATIVE_READ_BYTES
            && file.path.trim() == file.path;
        if is_native {
            let reading = self.file_transfer()?.read_file(&self.sandbox, &file.path);
            if let Some(Ok(chunks)) = self.cancel.run_until_cancelled(reading).await {
                return Ok(fail_if_short(chunks, file.size));
            }
        }
        self.read(&file.path, Range::default())
    }

    /// A tar archive of what a folder holds. Nothing about it can be trusted.
    pub fn pack(
        &self,
        path: &str,
        skips_ignored: bool,
        remark: impl FnOnce(String) + Send + 'static,
    ) -> Result<Chunks> {
        self.stream(PACK, &[path, TEMPORARY_PREFIX, if skips_ignored { "yes" } else { "" }], remark)
    }

    /// The sizes of the sparse files at or below a path. Another file of such a size comes to no harm by it.
    pub async fn sparse_sizes(&self, path: &str) -> Result<HashSet<u64>> {
        let printed = self.script(SPARSE_SIZES, &[path, &PIECE_BLOCK_BYTES.to_string()], None).await?;
        Ok(String::from_utf8_lossy(&printed).lines().filter_map(|line| line.parse().ok()).collect())
    }
}

fn fail_if_short(chunks: Chunks, size: u64) -> Chunks {
    let (chunks, counter) = ByteCounter::wrap(chunks);
    let check = stream::once(async move { counter.bytes() < size }).filter_map(|is_short| async move {
        is_short.then(|| Err(Error::Failed("it did not arrive whole".into())))
    });
    chunks.chain(check).boxed()
}

#[derive(Default)]
pub(super) struct ByteCounter {
    bytes: AtomicU64,
    has_ended: AtomicBool,
}

impl ByteCounter {
    pub fn wrap(mut chunks: Chunks) -> (Chunks, Arc<Self>) {
        let counter = Arc::new(Self::default());
        let shared = counter.clone();
        let counted = stream::poll_fn(move |context| {
            let next = std::task::ready!(chunks.poll_next_unpin(context));
            match &next {
                Some(Ok(bytes)) => _ = shared.bytes.fetch_add(bytes.len() as u64, Ordering::Relaxed),
                Some(Err(_)) => {}
                None => shared.has_ended.store(true, Ordering::Relaxed),
            }
            next.into()
        });
        (counted.boxed(), counter)
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Relaxed)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }
}
