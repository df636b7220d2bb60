//! Commands on SSH channels.

use std::future::pending;

use bytes::Bytes;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::model::{Error, Result};
use crate::net::PING_INTERVAL;
use crate::net::ssh::{self, Channel};
use crate::provider::transport::signal_status;
use crate::provider::{End, ExecOutput, Execution};

/// Both channels of a command run this, and meet at the pipe. Memory is preferred, as the disk may be full.
/// `relay` goes on reading when its channel is lost, so that the command does not die of a broken pipe.
const PRELUDE: &str = r#"
[ -w /dev/shm ] && pipe=/dev/shm/$name || pipe=/tmp/$name
mkfifo -m 600 "$pipe" 2>/dev/null
[ -p "$pipe" ] || { echo "cannot make $pipe"; exit 125; }
relay() { cat || cat >/dev/null; }
"#;

/// A shell stays to report the status, because sshd names only a dozen signals.
const BEFORE_COMMAND: &str = r#"exec 3>&1 4>"$pipe" 2>/dev/null; echo $$ >&4
exit "$({ { (exec 2>&4 3>&- 4>&- 5>&-; "#;
const AFTER_COMMAND: &str = r#"); echo $? >&5; } | relay >&3; } 5>&1)""#;

/// The last line that the side channel has read when it closes decides whether the command is killed.
const RELAY_STDERR: &str = r#"
exec 3<"$pipe"
rm -f "$pipe"
read -r leader <&3
relay <&3 &
fate=
while read -r word; do fate=$word; done
[ "$fate" != end ] || kill -TERM "-$leader" || kill -TERM "$leader"
wait
"#;
const END: &[u8] = b"end\n";
const SPARE: &[u8] = b"spare\n";

/// The gateway drops what a channel writes to stderr, so that travels as the output of a second channel.
pub async fn start(main: Channel, side: Channel, line: &str) -> Result<Execution> {
    let prelude = format!("name=sandbar-{}{PRELUDE}", uuid::Uuid::new_v4());
    ssh::start(&side, &format!("{prelude}{RELAY_STDERR}"), None).await?;
    ssh::start(&main, &format!("{prelude}{BEFORE_COMMAND}{line}{AFTER_COMMAND}"), None).await?;
    let (execution, stdin, output) = Execution::pair();
    let (mut main_reader, main_writer) = main.split();
    let (mut side_reader, side_writer) = side.split();
    tokio::spawn(async move {
        let stdout = async {
            let end = tokio::select! {
                end = read(&mut main_reader, &output, ExecOutput::Stdout) => end,
                never = write(stdin, &main_writer, &side_writer) => never,
            };
            if matches!(end, End::Exited(_)) {
                let _ = side_writer.data_bytes(SPARE).await;
            }
            let _ = side_writer.eof().await;
            end
        };
        let reading = async { tokio::join!(stdout, read(&mut side_reader, &output, ExecOutput::Stderr)) };
        let ends = tokio::select! {
            ends = reading => Some(ends),
            () = output.closed() => None,
        };
        let end = match ends {
            Some((end, End::Exited(_)) | (_, end)) => end,
            None => return drop(timeout(PING_INTERVAL, side_writer.data_bytes(END)).await),
        };
        let last = match end {
            End::Exited(Some(status)) => ExecOutput::Exit(status),
            End::Exited(None) => ExecOutput::Failed(Error::Failed("sshd gave no status".into())),
            _ => return,
        };
        let _ = output.send(last).await;
    });
    Ok(execution)
}

/// To the command, a lost link looks like the end of its input. So it is ended rather than left with a part.
async fn write(
    mut stdin: mpsc::Receiver<Bytes>,
    main: &ChannelWriteHalf<Msg>,
    side: &ChannelWriteHalf<Msg>,
) -> End {
    let mut is_feeding = false;
    while let Some(bytes) = stdin.recv().await {
        if !is_feeding {
            is_feeding = true;
            let _ = side.data_bytes(END).await;
        }
        if main.data_bytes(bytes).await.is_err() {
            break;
        }
    }
    drop(stdin);
    let _ = main.eof().await;
    let _ = side.data_bytes(SPARE).await;
    pending().await
}

/// Output may follow the exit status, so it reads until both have ended.
pub async fn read<T>(reader: &mut ChannelReadHalf, output: &mpsc::Sender<T>, wrap: fn(Bytes) -> T) -> End {
    let mut end = None;
    let mut is_drained = false;
    while end.is_none() || !is_drained {
        match reader.wait().await {
            Some(ChannelMsg::Data { data }) => drop(output.send(wrap(data)).await),
            Some(ChannelMsg::Eof) => is_drained = true,
            Some(ChannelMsg::Failure) => {
                let _ = output.send(wrap("sshd refused the session\r\n".into())).await;
                return End::Exited(None);
            }
            Some(ChannelMsg::ExitStatus { exit_status }) => {
                end = Some(End::Exited(exit_status.try_into().ok()));
            }
            Some(ChannelMsg::ExitSignal { signal_name, .. }) => {
                end = Some(End::Exited(signal_status(&ssh::signal_name(signal_name))));
            }
            Some(ChannelMsg::Close) => break,
            None => return End::Lost("the SSH link ended".into()),
            Some(_) => {}
        }
    }
    end.unwrap_or_else(|| End::Lost("the SSH gateway closed the session".into()))
}
