//! Commands, for an API that only runs a short script and returns its output as text.
//!
//! The command runs in the background, its streams pass through files in a temporary folder, and short scripts
//! carry those to and fro. Every script is safe to run twice, so an outage loses and doubles nothing.

use std::convert::Infallible;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::model::{Error, Result, Sandbox, abridge};
use crate::net::retry;
use crate::provider::support::files::cancelled;
use crate::provider::transport::check_still_usable;
use crate::provider::{Command, ExecOutput, Execution};

const HEARTBEAT: Duration = Duration::from_secs(20);
const INPUT_PAUSE: Duration = Duration::from_millis(10);
/// Between offers of a piece of input that the command has no room for.
const FULL_INPUT_POLL: Duration = Duration::from_millis(500);
/// Starts the line that a script answers with, as a shell's start-up files may print too.
const MARK: &str = "sandbar:";

/// Input comes in numbered pieces, of which an empty one is the last. A command whose client has been silent for
/// two minutes is ended, and its folder removed. A background job ignores INT and QUIT, unless `env` can undo that.
const START: &str = r#"
spool=${TMPDIR:-/tmp}/$1; shift
if [ -d "$spool" ]; then printf '\nsandbar:%s\n' "$spool"; exit; fi
mkdir -m 700 "$spool" && : >"$spool/out" >"$spool/err" && echo $$ >"$spool/group" || exit
if env --default-signal=INT,QUIT true 2>/dev/null; then
    set -- env --default-signal=INT,QUIT sh -c 'exec "$@"' sh "$@"
fi
feed() {
    piece=0
    while [ -d "$spool" ] && [ ! -e "$spool/status" ]; do
        if [ ! -e "$spool/in$piece" ]; then
            sleep 0.05 || sleep 1
        elif [ -s "$spool/in$piece" ] && cat "$spool/in$piece"; then
            rm "$spool/in$piece"
            piece=$((piece + 1))
        else
            return
        fi
    done
}
watch() {
    trap 'kill $!; exit' TERM
    while sleep 120 & wait $!; do
        rm "$spool/heard" && continue
        [ -e "$spool/status" ] || [ ! -d "$spool" ] || unfinished=yes
        rm -rf "$spool"
        [ -z "$unfinished" ] || kill 0
        exit
    done
}
printf '\nsandbar:%s\n' "$spool"
exec </dev/null >/dev/null 2>&1
feed | { (exec "$@") >"$spool/out" 2>"$spool/err"; echo $? >"$spool/status"; } &
echo $! >"$spool/runner"
watch &
echo $! >"$spool/watcher"
"#;

/// Waits a little for news. The status is read first, so that no output can follow it.
const READ: &str = r#"
cd "$1" 2>/dev/null || { echo "the command's temporary folder is gone"; exit; }
naps=0
until [ -s status ] || [ $(wc -c <out) -gt "$2" ] || [ $(wc -c <err) -gt "$3" ] || [ $naps -ge 50 ]; do
    if [ -s runner ] && ! kill -0 "$(cat runner)" 2>/dev/null && [ ! -s status ]; then
        echo "the command was killed, together with the process that would have told its status"; exit
    fi
    if sleep 0.1; then naps=$((naps + 1)); else sleep 1; naps=$((naps + 10)); fi
done
status=$(cat status 2>/dev/null)
out=$(tail -c "+$(($2 + 1))" out | head -c "$4" | base64) && err=$(tail -c "+$(($3 + 1))" err | head -c "$4" | base64) || exit
printf '\nsandbar:%s:%s:%s\n' "$status" "$(printf %s "$out" | tr -d '\n')" "$(printf %s "$err" | tr -d '\n')"
"#;

/// Declines the piece while a few are unread, so that endless input cannot fill the disk.
/// A piece that is sent again is dropped: nothing would read it, and it would count as unread for ever.
const WRITE: &str = r#"
if [ "$(cat "$1/last" 2>/dev/null || echo -1)" -ge "$2" ]; then printf '\nsandbar:\n'; exit; fi
if [ -e "$1/in$(($2 - 4))" ]; then printf '\nsandbar:full\n'; exit; fi
base64 -d >"$1/piece$$" && mv "$1/piece$$" "$1/in$2" && echo "$2" >"$1/last" && printf '\nsandbar:\n'
"#;

const KEEP: &str = r#": >"$1/heard""#;

/// What a finished command left in the background runs on.
const END: &str = r#"
if [ -s "$1/status" ]; then kill "$(cat "$1/watcher")"; else kill -TERM "-$(cat "$1/group")"; fi
rm -rf "$1"
"#;

/// The way into one sandbox.
#[async_trait]
pub trait Runner: Send + Sync + 'static {
    /// How much input one request can carry, before it is encoded.
    const INPUT_BYTES: usize;
    /// How much of each output stream one answer can carry, before it is encoded.
    const OUTPUT_BYTES: usize;

    /// Runs `script` as the leader of a process group, and returns what it prints on either stream.
    /// `input` is base64. The request counts as repeatable.
    async fn run(&self, script: &Command, input: &str) -> Result<String>;

    /// Must not wake it.
    async fn sandbox(&self) -> Result<Sandbox>;
}

struct Spool<R> {
    runner: R,
    folder: String,
}

pub async fn start(runner: impl Runner, command: Command) -> Result<Execution> {
    let mut spool = Spool { runner, folder: String::new() };
    let name = format!("sandbar.{}", uuid::Uuid::new_v4().simple());
    let argv = [Command::script(START, &[&name]).argv, command.argv].concat();
    spool.folder = spool.ask(&Command { argv, ..command }, "").await?;
    let (execution, stdin, output) = Execution::pair();
    tokio::spawn(async move {
        let ending = tokio::select! {
            status = spool.pass_output(&output) => status,
            Err(error) = spool.pass_input(stdin) => Err(error),
            never = spool.keep_alive() => match never {},
            () = output.closed() => Err(cancelled()),
        };
        // An outage is no reason to end the command.
        if !ending.as_ref().is_err_and(Error::is_temporary) {
            let _ = spool.runner.run(&spool.script(END, &[]), "").await;
        }
        let _ = output.send(ending.map_or_else(ExecOutput::Failed, ExecOutput::Exit)).await;
    });
    Ok(execution)
}

/// Each piece of a command's input costs a request, so this takes all that is at hand. Empty at the input's end.
pub async fn gather(stdin: &mut mpsc::Receiver<Bytes>, enough: usize) -> Vec<u8> {
    let Some(first) = stdin.recv().await else { return Vec::new() };
    let mut piece = first.to_vec();
    while piece.len() < enough
        && let Ok(Some(bytes)) = timeout(INPUT_PAUSE, stdin.recv()).await
    {
        piece.extend_from_slice(&bytes);
    }
    piece
}

impl<R: Runner> Spool<R> {
    fn script(&self, script: &str, arguments: &[&str]) -> Command {
        Command::script(script, &[&[self.folder.as_str()], arguments].concat())
    }

    /// Returns the script's answer, through any short outage.
    async fn ask(&self, script: &Command, input: &str) -> Result<String> {
        retry(|| async {
            let printed = self.runner.run(script, input).await;
            let error = match printed.and_then(|printed| parse_answer(&printed)) {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            // A sandbox that has stopped fails in many ways, none of which says so.
            match check_still_usable(self.runner.sandbox().await) {
                Err(cause) if !cause.is_temporary() => Err(cause),
                _ => Err(error),
            }
        })
        .await
    }

    async fn pass_output(&self, output: &mpsc::Sender<ExecOutput>) -> Result<i32> {
        let mut stdout_read = 0;
        let mut stderr_read = 0;
        loop {
            let numbers = [stdout_read, stderr_read, R::OUTPUT_BYTES].map(|number| number.to_string());
            let answer = self.ask(&self.script(READ, &numbers.each_ref().map(String::as_str)), "").await?;
            let [status, stdout, stderr] = answer.split(':').collect::<Vec<_>>()[..] else {
                return Err(garbled());
            };
            let stdout = BASE64_STANDARD.decode(stdout).map_err(|_| garbled())?;
            let stderr = BASE64_STANDARD.decode(stderr).map_err(|_| garbled())?;
            let is_drained = stdout.len().max(stderr.len()) < R::OUTPUT_BYTES;
            stdout_read += stdout.len();
            stderr_read += stderr.len();
            if !stdout.is_empty() {
                let _ = output.send(ExecOutput::Stdout(stdout.into())).await;
            }
            if !stderr.is_empty() {
                let _ = output.send(ExecOutput::Stderr(stderr.into())).await;
            }
            if is_drained && let Ok(status) = status.parse() {
                return Ok(status);
            }
        }
    }

    async fn pass_input(&self, mut stdin: mpsc::Receiver<Bytes>) -> Result<()> {
        let mut number = 0;
        loop {
            let gathered = gather(&mut stdin, R::INPUT_BYTES).await;
            if gathered.is_empty() {
                return self.write(number, &[]).await;
            }
            for piece in gathered.chunks(R::INPUT_BYTES) {
                self.write(number, piece).await?;
                number += 1;
            }
        }
    }

    async fn write(&self, number: u64, piece: &[u8]) -> Result<()> {
        let script = self.script(WRITE, &[&number.to_string()]);
        let encoded = BASE64_STANDARD.encode(piece);
        while self.ask(&script, &encoded).await? == "full" {
            sleep(FULL_INPUT_POLL).await;
        }
        Ok(())
    }

    async fn keep_alive(&self) -> Infallible {
        loop {
            sleep(HEARTBEAT).await;
            let _ = self.runner.run(&self.script(KEEP, &[]), "").await;
        }
    }
}

fn parse_answer(printed: &str) -> Result<String> {
    match printed.lines().find_map(|line| line.strip_prefix(MARK)) {
        Some(answer) => Ok(answer.to_owned()),
        None => Err(Error::Failed(format!("the sandbox said: {}", abridge(printed)))),
    }
}

fn garbled() -> Error {
    Error::Failed("the command's output arrived damaged".into())
}
