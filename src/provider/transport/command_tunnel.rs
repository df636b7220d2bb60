//! A connection to a sandbox's own loopback, carried by a command's input and output.

use std::io;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt, stream};
use tokio_util::io::{CopyToBytes, SinkWriter, StreamReader};
use tokio_util::sync::PollSender;

use crate::model::{Error, Result, clean};
use crate::net::Duplex;
use crate::provider::{Command, ExecOutput, Execution};

/// Debian's and Ubuntu's images have perl, and Alpine's have nc. One byte says that the link is up.
/// A server that binds `localhost` may have got `::1` alone, which the kernel's tables show.
const CONNECT: &str = r#"
listens() { grep -qs ":$(printf %04X "$1") 0*:0000 0A" "/proc/net/$2"; }
host=127.0.0.1
if ! listens "$1" tcp && listens "$1" tcp6 && grep -qs '^0*1 ' /proc/net/if_inet6; then host=::1; fi
command -v perl >/dev/null && perl -MSocket=getaddrinfo -e 1 2>/dev/null && exec perl -MSocket=getaddrinfo,SOCK_STREAM -e '
    (undef, $place) = getaddrinfo(@ARGV, { socktype => SOCK_STREAM });
    socket(LINK, $place->{family}, SOCK_STREAM, 0) and connect(LINK, $place->{addr})
        or die "nothing listens on its port $ARGV[1]\n";
    sub pass { my ($from, $to) = @_; while (sysread $from, $bytes, 65536) { print $to $bytes or last } }
    select LINK; $| = 1; select STDOUT; $| = 1; print "+";
    if ($sender = fork) { pass \*LINK, \*STDOUT; kill 9, $sender } else { pass \*STDIN, \*LINK; shutdown LINK, 1 }
' "$host" "$1"
command -v nc >/dev/null || exit 127
printf +; exec nc "$host" "$1"
"#;
/// The statuses of a program that is missing, which may be `sh` itself.
const MISSING: [i32; 2] = [126, 127];

pub fn command(port: u16) -> Command {
    Command::script(CONNECT, &[&port.to_string()])
}

/// Takes the running [`command`]. `None` if the sandbox has neither perl nor nc.
pub async fn open(mut execution: Execution) -> Result<Option<Box<dyn Duplex>>> {
    let mut message = Bytes::from_static(b"the tunnel closed");
    loop {
        match execution.output.recv().await.ok_or(Error::Unreachable("the tunnel closed".into()))? {
            ExecOutput::Stdout(bytes) if bytes.starts_with(b"+") => {
                return Ok(Some(link(bytes.slice(1..), execution)));
            }
            ExecOutput::Stdout(bytes) | ExecOutput::Stderr(bytes) => message = bytes,
            ExecOutput::Exit(status) if MISSING.contains(&status) => return Ok(None),
            ExecOutput::Gap => return Err(Error::OutcomeUnknown),
            ExecOutput::Failed(error) => return Err(error),
            ExecOutput::Exit(_) => {
                return Err(Error::Unreachable(clean(String::from_utf8_lossy(&message).trim())));
            }
        }
    }
}

fn link(first: Bytes, Execution { stdin, mut output }: Execution) -> Box<dyn Duplex> {
    let rest = stream::poll_fn(move |context| output.poll_recv(context)).map(|piece| match piece {
        ExecOutput::Stdout(bytes) => bytes,
        _ => Bytes::new(),
    });
    let reader = StreamReader::new(stream::iter([first]).chain(rest).map(io::Result::Ok));
    let sink = PollSender::new(stdin).sink_map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe));
    Box::new(tokio::io::join(reader, SinkWriter::new(CopyToBytes::new(sink))))
}
