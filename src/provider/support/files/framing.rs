//! Exact output from a provider that carries only text, cuts it short, or merges its two channels.
//!
//! Output becomes short lines of base64 as it is printed. What exceeds a budget goes to a file, which is
//! fetched when the command has ended. Counts show whether a line was lost.

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::sync::mpsc;

use super::script::garbled;
use super::stage::Stage;
use super::{Channel, Printer, Remote, cancelled, wrap};
use crate::model::{Error, Result};
use crate::net::Chunks;
use crate::provider::Command;

const MAX_LINE_BYTES: usize = 64 * 1024;

/// Each line is one write, so the two pumps cannot tear each other's.
const FRAME: &str = r#"
for sandbar_tool in dd base64; do
  command -v $sandbar_tool >/dev/null || { echo "sandbar: the sandbox has no $sandbar_tool" >&2; exit 125; }
done
sandbar_stage=${TMPDIR:-/tmp}/$1; shift
pump() {
  n=0
  while [ $n -lt $2 ]; do
    text=$(dd bs=49152 count=1 2>/dev/null | base64)
    [ -n "$text" ] || { echo "@end $1 $n 0 -"; return; }
    for line in $text; do echo "@$1 $line"; n=$((n + ${#line})); done
  done
  umask 077
  mkdir -p "$sandbar_stage" && cat > "$sandbar_stage/$1" &&
    echo "@end $1 $n $(($(wc -c < "$sandbar_stage/$1"))) $sandbar_stage"
}
echo
{ { { (exec "$@" 3>&- 4>&-); echo "@status $?" >&3; } 2>&1 >&4 | pump err 65536 >&3; } 4>&1 | pump out 262144; } 3>&1
"#;

const CHANNELS: [(Channel, &str); 2] = [(Channel::Stdout, "out"), (Channel::Stderr, "err")];

#[derive(Default)]
struct Decoder {
    line: Vec<u8>,
    tracks: [Track; 2],
    status: Option<i32>,
    stage: Option<String>,
    has_begun: bool,
}

#[derive(Default)]
struct Track {
    decoded: Vec<u8>,
    characters: usize,
    /// How many bytes wait in the stage. Known once the channel has ended with every line received.
    rest: Option<u64>,
}

impl Remote {
    pub(super) async fn run_framed(
        &self,
        command: Command,
        input: Option<Chunks>,
        printer: &Printer,
    ) -> Result<i32> {
        let (framed, mut frames) = mpsc::channel(2);
        let command = wrap(FRAME, &[&self.temporary_name()], command);
        // What came before a failure is still passed on, since it may say why.
        let running = async { Ok(self.run_plain(command, input, framed).await) };
        let decoding = async {
            let mut decoder = Decoder::default();
            while let Some((channel, bytes)) = frames.recv().await {
                match channel {
                    Channel::Stdout => decoder.feed(&bytes)?,
                    Channel::Stderr => decoder.tracks[1].decoded.extend_from_slice(&bytes),
                }
                decoder.print(printer).await?;
            }
            Ok::<_, Error>(decoder)
        };
        let (outcome, mut decoder) = tokio::try_join!(running, decoding)?;
        let own_status = outcome?;
        decoder.feed(b"\n")?;
        decoder.print(printer).await?;
        if !decoder.has_begun && own_status != 0 {
            return Ok(own_status);
        }
        self.leftovers.lock().has_staged |= decoder.tracks.iter().any(|track| track.rest != Some(0));
        let [Some(out), Some(err)] = decoder.tracks.map(|track| track.rest) else {
            return Err(Error::Failed("the command's output did not arrive whole".into()));
        };
        if let Some(folder) = decoder.stage {
            self.leftovers.lock().paths.push(folder.clone());
            let mut stage = Stage::at(self, folder);
            for (rest, (channel, name)) in [out, err].into_iter().zip(CHANNELS) {
                stage.fetch(name, rest, channel, printer).await?;
            }
        }
        decoder.status.ok_or(Error::OutcomeUnknown)
    }
}

impl Decoder {
    async fn print(&mut self, printer: &Printer) -> Result<()> {
        for (track, (channel, _)) in self.tracks.iter_mut().zip(CHANNELS) {
            if !track.decoded.is_empty() {
                let bytes = std::mem::take(&mut track.decoded).into();
                printer.send((channel, bytes)).await.map_err(|_| cancelled())?;
            }
        }
        Ok(())
    }

    fn feed(&mut self, bytes: &[u8]) -> Result<()> {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(part);
            if part.ends_with(b"\n") || self.line.len() > MAX_LINE_BYTES {
                let line = std::mem::take(&mut self.line);
                self.parse_line(String::from_utf8_lossy(&line).trim_end()).ok_or_else(garbled)?;
            }
        }
        Ok(())
    }

    fn parse_line(&mut self, line: &str) -> Option<()> {
        let index = |name: &str| CHANNELS.iter().position(|(_, known)| *known == name);
        match line.splitn(5, ' ').collect::<Vec<_>>()[..] {
            [word @ ("@out" | "@err"), text] => {
                let track = &mut self.tracks[index(&word[1..])?];
                BASE64_STANDARD.decode_vec(text, &mut track.decoded).ok()?;
                track.characters += text.len();
            }
            ["@end", name, characters, rest, folder] => {
                let track = &mut self.tracks[index(name)?];
                track.rest = rest.parse().ok().filter(|_| characters.parse() == Ok(track.characters));
                self.stage = self.stage.take().or((folder != "-").then(|| folder.to_owned()));
            }
            ["@status", status] => self.status = Some(status.parse().ok()?),
            [""] => return Some(()),
            _ => {
                // An error from the shell itself, where the provider merges the channels.
                self.tracks[1].decoded.extend(line.bytes().chain([b'\n']));
                return Some(());
            }
        }
        self.has_begun = true;
        Some(())
    }
}
