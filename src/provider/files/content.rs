//! The bytes of files and folders, out of a sandbox and into it.
//!
//! What goes in is written beside its place, and a second command moves it there. To the first, a cut
//! link looks like the end of its input.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::script::{MAX_COLLECTED_BYTES, garbled};
use super::{Entry, Remote, TEMPORARY_PREFIX, cancelled};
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
case $(tar --version 2>/dev/null) in
  *"GNU tar"*) tar -cf - --exclude "$2*" . || [ $? = 1 ];;
  *) COPYFILE_DISABLE=1 tar -cf - .;;
esac
"#;

/// Prints the absolute target and the folder for its temporary twin, which must share a file system.
const PLACE: &str = r#"
name=$2 kind=$3
if [ -d "$p" ] && [ -n "$name" ]; then
  p=$p/$name
elif [ -L "$p" ]; then
  p=$(readlink -f "$p" && echo .) || fail "it is a link to nothing"
  p=${p%??}
fi
if [ -d "$p" ] && [ ! -L "$p" ]; then
  [ $kind = folder ] || fail "a folder of that name is in the way"
  cd "$p" || exit; target=$PWD
else
  if [ $kind = folder ]; then
    while [ "${p%/}" != "$p" ]; do p=${p%/}; done
    ! exists "$p" || fail "a file of that name is in the way"
  elif [ -e "$p" ] && [ ! -f "$p" ]; then fail "it would replace something that is not a regular file"
  fi
  cd "${p%/*}/" 2>/dev/null || fail "there is no folder ${p%/*}"
  target=${PWD%/}/${p##*/}
fi
[ -w . ] || fail "permission denied in $PWD"
printf '%s\0%s' "$target" "${PWD%/}"
"#;

const RECEIVE_FILE: &str = r#"umask 077; exec cat > "$p""#;

const COMMIT_FILE: &str = r#"
[ $(wc -c < "$p") -eq "$3" ] || fail "it did not arrive whole"
mode=$4
if [ -f "$2" ]; then
  [ -n "$mode" ] || mode=$(stat -L -c %a "$2" 2>/dev/null || stat -L -f %Lp "$2")
  chown "$(stat -L -c %u:%g "$2" 2>/dev/null)" "$p" 2>/dev/null
fi
chmod "${mode:-$(printf %o $((0666 & ~$(umask))))}" "$p" && mv -f "$p" "$2"
"#;

/// Reading on to the end makes an error after the archive's last block count.
const RECEIVE_FOLDER: &str =
    r#"unset TAR_OPTIONS; mkdir -m 700 "$p" && cd "$p" && tar -xmpof - && cat > /dev/null"#;

/// Nothing moves until it is known that everything can. No link in the target is followed.
const COMMIT_FOLDER: &str = r#"
is_folder() { [ -d "$1" ] && [ ! -L "$1" ]; }
merge() (
  step=$1 to=$3; cd "$2" || exit; set --
  for f in ./* ./.[!.]* ./..?*; do
    exists "$f" || continue
    there=$to/${f#./}
    if is_folder "$there"; then
      is_folder "$f" || fail "the folder $there is in the way of a file"
      merge $step "$f" "$there" || exit
    elif is_folder "$f" && exists "$there"; then fail "the file $there is in the way of a folder"
    elif [ $step = move ]; then
      set -- "$@" "$f"
      [ $# -lt 200 ] || { mv -f "$@" "$to/" || exit; set --; }
    else [ -w "$to" ] || fail "permission denied in $to"
    fi
  done
  [ $# = 0 ] || mv -f "$@" "$to/"
)
if is_folder "$2"; then merge check "$p/$3" "$2" && merge move "$p/$3" "$2"
else mv "$p/$3" "$2"; fi && rm -rf "$p"
"#;

#[derive(Clone, Copy, Debug, Default)]
pub struct Range {
    pub offset: u64,
    pub length: Option<u64>,
}

/// Where something is put.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub path: &'a str,
    /// Its name inside `path`, if that is a folder. Without one, it goes to `path` itself.
    pub name: Option<&'a str>,
}

impl Remote {
    pub fn read(&self, path: &str, Range { offset, length }: Range) -> Result<Chunks> {
        let length = length.map(|length| length.to_string()).unwrap_or_default();
        self.stream(READ, &[path, &offset.saturating_add(1).to_string(), &length], drop)
    }

    pub async fn read_to_end(&self, path: &str, range: Range) -> Result<Vec<u8>> {
        let (mut chunks, mut content) = (self.read(path, range)?, Vec::new());
        while let Some(bytes) = chunks.try_next().await? {
            content.extend_from_slice(&bytes);
            if content.len() > MAX_COLLECTED_BYTES {
                return Err(Error::Invalid(format!("it is larger than {} MiB", MAX_COLLECTED_BYTES >> 20)));
            }
        }
        Ok(content)
    }

    /// Like [`Self::read`], but a large file needs no room for a temporary twin.
    pub async fn download(&self, file: &Entry) -> Result<Chunks> {
        // One native transfer trims its path, and so would read another file.
        let is_native = !(self.exec.exact_output && self.exec.stdin)
            && self.sandbox.capabilities.transfer
            && file.size > NATIVE_READ_BYTES
            && file.path.trim() == file.path;
        if is_native
            && let Some(Ok(chunks)) =
                self.cancel.run_until_cancelled(self.provider.read_file(&self.sandbox, &file.path)).await
        {
            let ((chunks, tally), size) = (Tally::keep(chunks), file.size);
            let check = stream::once(async move { tally.bytes() < size }).filter_map(|is_short| async move {
                is_short.then(|| Err(Error::Failed("it did not arrive whole".into())))
            });
            return Ok(chunks.chain(check).boxed());
        }
        self.read(&file.path, Range::default())
    }

    /// A tar archive of what a folder holds. Nothing about it can be trusted.
    pub fn pack(&self, path: &str, remark: impl FnOnce(String) + Send + 'static) -> Result<Chunks> {
        self.stream(PACK, &[path, TEMPORARY_PREFIX], remark)
    }

    /// Returns the file's absolute path. Without a mode, a file that it replaces keeps its own.
    pub async fn write(&self, to: Destination<'_>, content: Chunks, mode: Option<u32>) -> Result<String> {
        let (target, twin, length) = self.receive(to, "file", RECEIVE_FILE, content).await?;
        let mode = mode.map(|mode| format!("{mode:o}")).unwrap_or_default();
        self.commit(COMMIT_FILE, &[&twin, &target, &length.to_string(), &mode]).await?;
        Ok(target)
    }

    /// Merges the folder `root` of a trusted archive into the destination, whose absolute path it returns.
    pub async fn unpack(&self, to: Destination<'_>, archive: Chunks, root: &str) -> Result<String> {
        let (target, twin, _) = self.receive(to, "folder", RECEIVE_FOLDER, archive).await?;
        self.commit(COMMIT_FOLDER, &[&twin, &target, root]).await?;
        Ok(target)
    }

    /// Returns the target, its temporary twin, and how many bytes were sent.
    async fn receive(
        &self,
        to: Destination<'_>,
        kind: &str,
        script: &str,
        content: Chunks,
    ) -> Result<(String, String, u64)> {
        let printed = self.script(PLACE, &[to.path, to.name.unwrap_or_default(), kind], None).await?;
        let printed = String::from_utf8(printed).map_err(|_| garbled())?;
        let (target, folder) = printed.split_once('\0').ok_or_else(garbled)?;
        let twin = format!("{folder}/{}", self.temporary_name());
        self.traces.lock().paths.push(twin.clone());
        let (content, tally) = Tally::keep(content);
        self.script(script, &[&twin], Some(content)).await?;
        if !tally.has_ended.load(Ordering::Relaxed) {
            return Err(Error::Failed("the sandbox stopped reading before the end".into()));
        }
        Ok((target.to_owned(), twin, tally.bytes()))
    }

    /// Once begun it is not cancelled, so that a folder is never left half merged.
    async fn commit(&self, script: &str, arguments: &[&str]) -> Result<()> {
        if self.cancel.is_cancelled() {
            return Err(cancelled());
        }
        Self { cancel: CancellationToken::new(), ..self.clone() }.script(script, arguments, None).await?;
        self.traces.lock().paths.retain(|path| path != arguments[0]);
        Ok(())
    }
}

#[derive(Default)]
struct Tally {
    bytes: AtomicU64,
    has_ended: AtomicBool,
}

impl Tally {
    fn keep(mut chunks: Chunks) -> (Chunks, Arc<Self>) {
        let tally = Arc::new(Self::default());
        let kept = tally.clone();
        let counted = stream::poll_fn(move |context| {
            let next = std::task::ready!(chunks.poll_next_unpin(context));
            match &next {
                Some(Ok(bytes)) => _ = kept.bytes.fetch_add(bytes.len() as u64, Ordering::Relaxed),
                Some(Err(_)) => {}
                None => kept.has_ended.store(true, Ordering::Relaxed),
            }
            next.into()
        });
        (counted.boxed(), tally)
    }

    fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }
}
