//! A terminal, which Deno does not have: util-linux's `script` makes one, and `stty` resizes it.

use bytes::Bytes;
use parking_lot::Mutex;

use super::exec::{Watch, spawn};
use super::rpc::{Event, OutStream, Rpc};
use crate::model::{Error, Result, Size, abridge};
use crate::net::websocket::Message;
use crate::provider::transport::socket_pty::{self, Framing};
use crate::provider::{Attached, Command, Connection, End, ExecOutput, Output};

/// When its input ends, as it may when the link drops, `script` types Ctrl-D, which would end a shell that
/// tmux is keeping. So it is killed before it can see that end, and the terminal merely hangs up.
/// What does the killing is orphaned first, because `script` never exits while it has a second child.
const OPEN_TERMINAL: &str = r#"
command -v script >/dev/null || { echo 'the sandbox lacks `script`, from util-linux'; exit 127; }
export LANG="${LANG:-C.UTF-8}"
exec 3<&0
exec < <({ cat <&3; kill -KILL $$; } 2>/dev/null &)
wait $!
exec script -qfec "$1" /dev/null 3<&-
"#;

/// Names the device and waits for a line, so that nothing of the shell's follows the name.
const ANNOUNCE: &str = r#"stty -echo rows "$1" cols "$2"; tty; read -r go; stty echo; shift 2; exec "$@""#;

/// One process takes every size, so that they apply in order.
const RESIZE: &str =
    r#"while read -r rows columns; do stty -F "$1" rows "$rows" cols "$columns" || exit; done"#;

const MAX_DEVICE_LINE_BYTES: usize = 4096;

pub async fn open(mut rpc: Rpc, launch: Command, size: Size) -> Result<Connection> {
    let mut announce = Command::script(ANNOUNCE, &[&size.rows().to_string(), &size.columns().to_string()]);
    announce.argv.extend(launch.argv);
    let argv = ["bash", "-c", OPEN_TERMINAL, "bash", &announce.whole_line()].map(String::from).into();
    let (spawned, keys) = spawn(&mut rpc, Command { argv, ..Command::default() }, "piped").await?;
    let mut watch = Watch::begin(&mut rpc, spawned).await?;
    let device = read_device(&mut rpc, &mut watch).await?;
    let (_, sizes) = spawn(&mut rpc, Command::script(RESIZE, &[&device]), "null").await?;
    rpc.send(keys.data(b"\n")).await?;
    Ok(socket_pty::relay(rpc.socket, Attached::New, size, Script { keys, sizes, watch: Mutex::new(watch) }))
}

async fn read_device(rpc: &mut Rpc, watch: &mut Watch) -> Result<String> {
    let mut printed = Vec::new();
    while printed.len() < MAX_DEVICE_LINE_BYTES {
        match watch.handle(rpc.next_event().await?)? {
            Some(ExecOutput::Stdout(bytes) | ExecOutput::Stderr(bytes)) => printed.extend_from_slice(&bytes),
            Some(_) => break,
            None => {}
        }
        // Warnings, such as one about the locale, may come first.
        let text = String::from_utf8_lossy(&printed);
        let mut lines = text.split_inclusive('\n');
        if let Some(device) = lines.find(|line| line.starts_with("/dev/") && line.ends_with('\n')) {
            return Ok(device.trim_end().to_owned());
        }
    }
    let reason = abridge(&String::from_utf8_lossy(&printed));
    Err(Error::Failed(format!("no terminal could be made: {reason}")))
}

struct Script {
    keys: OutStream,
    sizes: OutStream,
    watch: Mutex<Watch>,
}

impl Framing for Script {
    fn input(&self, bytes: Bytes) -> Message {
        self.keys.data(&bytes)
    }

    fn resize(&self, size: Size) -> Option<Message> {
        Some(self.sizes.data(format!("{} {}\n", size.rows(), size.columns()).as_bytes()))
    }

    fn output(&self, message: Message) -> Option<Output> {
        match self.watch.lock().handle(Event::read(&message)?) {
            Ok(Some(ExecOutput::Stdout(bytes) | ExecOutput::Stderr(bytes))) => Some(Output::Bytes(bytes)),
            Ok(Some(ExecOutput::Exit(status))) => Some(Output::End(End::Exited(Some(status)))),
            Ok(_) => None,
            Err(error) => Some(Output::End(End::Lost(error.to_string()))),
        }
    }
}
