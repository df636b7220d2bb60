//! A temporary folder in the sandbox, for bytes that its commands cannot carry.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::script::{collect, garbled};
use super::{Channel, Printer, Remote, cancelled, wrap};
use crate::model::{Error, Result};
use crate::net::Chunks;
use crate::provider::Command;

const NATIVE_PIECE_BYTES: usize = 4 << 20;
/// As base64 it is one argument, and a whole command line may have to stay under 128 KiB.
const ARGUMENT_PIECE_BYTES: usize = 48 << 10;
/// As base64 it stays well under the 1 MiB at which providers cut output.
const OUTPUT_PIECE_BYTES: u64 = 384 << 10;

// An answer follows an @, which sets it apart from whatever a login script prints.
const CREATE: &str = r#"cd "${TMPDIR:-/tmp}" && mkdir -m 700 "$1" && echo "@$PWD/$1""#;
const MOVE_TO_START: &str = r#"mv "$1" . && echo "@$PWD/${1##*/}""#;
const PUT_PIECE: &str = r#"rm -f "$1" && printf %s "$2" | base64 -d > "$1" && echo @"#;
const GET_PIECE: &str = r#"echo @; dd if="$1" bs="$2" skip="$3" count=1 2>/dev/null | base64"#;
const FEED: &str = r#"
pieces() { for piece in "$1"/*; do cat "$piece" 2>/dev/null || break; done; }
[ $(pieces "$1" | wc -c) -eq "$2" ] || { echo "sandbar: the input did not arrive whole" >&2; exit 125; }
pieces "$1" | { shift 2; exec "$@"; }
"#;

/// From best to worst. One that fails gives way to the next.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Native,
    /// Some native transfers reach only the folder where shells start.
    NativeFromStart,
    Base64,
}

pub struct Stage<'a> {
    remote: &'a Remote,
    folder: String,
    route: Route,
}

impl Remote {
    /// Sends all of `input` ahead, and returns a command that reads it from there.
    pub(super) async fn stage_input(&self, command: Command, mut input: Chunks) -> Result<Command> {
        let mut pending = BytesMut::new();
        if !fill(&mut pending, &mut input, 1).await? {
            return Ok(command);
        }
        self.leftovers.lock().has_staged = true;
        let mut stage = Stage::at(self, self.ask(CREATE, &[&self.temporary_name()]).await?);
        let mut sent = 0;
        let mut has_more = true;
        loop {
            let most = if stage.route == Route::Base64 { ARGUMENT_PIECE_BYTES } else { NATIVE_PIECE_BYTES };
            has_more = has_more && fill(&mut pending, &mut input, most).await?;
            let length = pending.len().min(most);
            if length == 0 {
                return Ok(wrap(FEED, &[&stage.folder, &sent.to_string()], command));
            }
            match stage.put(&format!("{sent:020}"), &pending[..length]).await {
                Ok(()) => sent += pending.split_to(length).len() as u64,
                Err(error) => stage.fall_back(error).await?,
            }
        }
    }

    /// Runs a script whose answer is short text.
    async fn ask(&self, script: &str, arguments: &[&str]) -> Result<String> {
        let command = Command::script(script, arguments);
        let printed = collect(|printer| self.run_plain(command, None, printer)).await?;
        let printed = String::from_utf8_lossy(&printed);
        let start =
            printed.rfind("\n@").map(|at| at + 1).or_else(|| printed.find('@')).ok_or_else(garbled)?;
        Ok(printed[start + 1..].trim().to_owned())
    }
}

/// Returns whether `input` may have more.
async fn fill(pending: &mut BytesMut, input: &mut Chunks, least: usize) -> Result<bool> {
    while pending.len() < least {
        let Some(bytes) = input.try_next().await? else { return Ok(false) };
        pending.extend_from_slice(&bytes);
    }
    Ok(true)
}

impl<'a> Stage<'a> {
    pub fn at(remote: &'a Remote, folder: String) -> Self {
        let route = if remote.sandbox.capabilities.transfer { Route::Native } else { Route::Base64 };
        Self { remote, folder, route }
    }

    async fn fall_back(&mut self, error: Error) -> Result<()> {
        if self.route == Route::Base64 || matches!(error, Error::Auth(_) | Error::RateLimited { .. }) {
            return Err(error);
        }
        if self.route == Route::Native
            && let Ok(folder) = self.remote.ask(MOVE_TO_START, &[&self.folder]).await
        {
            self.folder = folder;
            self.route = Route::NativeFromStart;
        } else {
            self.route = Route::Base64;
        }
        Ok(())
    }

    async fn put(&self, name: &str, piece: &[u8]) -> Result<()> {
        let path = format!("{}/{name}", self.folder);
        if self.route == Route::Base64 {
            return self.remote.ask(PUT_PIECE, &[&path, &BASE64_STANDARD.encode(piece)]).await.map(drop);
        }
        let content = stream::iter([Ok(Bytes::copy_from_slice(piece))]).boxed();
        let transfer = self.remote.file_transfer()?;
        transfer.write_file(&self.remote.sandbox, &path, content, piece.len() as u64).await
    }

    /// Prints a file of the stage, which has `length` bytes.
    pub async fn fetch(&mut self, name: &str, length: u64, channel: Channel, to: &Printer) -> Result<()> {
        let mut printed = 0;
        while printed < length {
            let fetching = async {
                let (mut position, mut chunks) = self.open(name, printed).await?;
                let before = printed;
                while let Some(bytes) = chunks.try_next().await? {
                    let repeated = (printed - position).min(bytes.len() as u64);
                    position += bytes.len() as u64;
                    if position > length {
                        return Err(garbled());
                    }
                    printed = printed.max(position);
                    to.send((channel, bytes.slice(repeated as usize..))).await.map_err(|_| cancelled())?;
                }
                if printed > before { Ok(()) } else { Err(garbled()) }
            };
            match fetching.await {
                Err(error) if to.is_closed() => return Err(error),
                Err(error) => self.fall_back(error).await?,
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// Returns bytes that begin at or before `offset`, and where they begin.
    async fn open(&self, name: &str, offset: u64) -> Result<(u64, Chunks)> {
        let path = format!("{}/{name}", self.folder);
        if self.route != Route::Base64 {
            return Ok((0, self.remote.file_transfer()?.read_file(&self.remote.sandbox, &path).await?));
        }
        let index = offset / OUTPUT_PIECE_BYTES;
        let mut text =
            self.remote.ask(GET_PIECE, &[&path, &OUTPUT_PIECE_BYTES.to_string(), &index.to_string()]).await?;
        text.retain(|character| !character.is_ascii_whitespace());
        let piece = BASE64_STANDARD.decode(text).map_err(|_| garbled())?;
        Ok((index * OUTPUT_PIECE_BYTES, stream::iter([Ok(piece.into())]).boxed()))
    }
}
