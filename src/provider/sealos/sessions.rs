//! Shells and commands on SSH channels.

use std::collections::BTreeMap;
use std::future::pending;

use bytes::Bytes;
use russh::{ChannelMsg, ChannelReadHalf};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::model::{Result, Size};
use crate::net::PING_INTERVAL;
use crate::net::ssh::{self, Channel};
use crate::provider::{Attached, Command, Connection, End, ExecOutput, Execution, Input, Output};

/// Devbox images take their working directory from this variable.
pub const WORKDIR_VARIABLE: &str = "CODEX_GATEWAY_CWD";
/// These describe the agent that told the variables, and not the user who logs in.
const AGENTS_OWN: [&str; 10] =
    ["HOME", "USER", "UID", "LOGNAME", "SHELL", "PWD", "OLDPWD", "SHLVL", "TERM", "_"];
/// The whole line is one argument of the user's shell, which Linux caps at 128 KiB.
const MAX_INHERITED_BYTES: usize = 64 * 1024;

/// Both channels of a command run this, and meet at the pipe. Memory is preferred, as the disk may be full.
const MAKE_PIPE: &str = r#"
[ -w /dev/shm ] && pipe=/dev/shm/$name || pipe=/tmp/$name
mkfifo -m 600 "$pipe" 2>/dev/null
[ -p "$pipe" ] || { echo "cannot make $pipe"; exit 125; }
"#;

const SEND_STDERR: &str = r#"exec 2>"$pipe"; echo $$ >&2; "#;

/// Input that ends without a line means that the user, or the link, has gone. sshd would let it run on.
const RELAY_STDERR: &str = r#"
exec 3<"$pipe"
rm -f "$pipe"
read -r leader <&3
cat <&3 &
read -r finished || kill -TERM "-$leader" || kill -TERM "$leader"
wait
"#;

/// What runs the command with the pod's variables, from where a shell starts.
pub fn line(mut command: Command, pod: BTreeMap<String, String>) -> String {
    let start = match pod.get(WORKDIR_VARIABLE) {
        Some(workdir) => {
            let quoted = Command { argv: vec![workdir.clone()], ..Command::default() }.line();
            format!("{{ mkdir -p -- {quoted}; cd -- {quoted}; }} 2>/dev/null")
        }
        None => "cd ./workspace 2>/dev/null".into(),
    };
    let mut room = MAX_INHERITED_BYTES;
    for (name, value) in pod.into_iter().filter(|(name, _)| is_inherited(name)) {
        if let Some(left) = room.checked_sub(name.len() + value.len() + "export '='; ".len()) {
            room = left;
            command.env.entry(name).or_insert(value);
        }
    }
    format!("{start}; {}", command.whole_line())
}

fn is_inherited(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        && !name.starts_with("DEVBOX_")
        && !AGENTS_OWN.contains(&name)
}

pub async fn terminal(channel: Channel, line: &str, size: Size, attached: Attached) -> Result<Connection> {
    ssh::start(&channel, line, Some(size)).await?;
    let (connection, mut input, output) = Connection::pair(attached);
    let (mut reader, writer) = channel.split();
    tokio::spawn(async move {
        let writing = async {
            while let Some(next) = input.recv().await {
                // After a failed write, the reader finds out why.
                let _ = match next {
                    Input::Bytes(bytes) => writer.data_bytes(bytes).await,
                    Input::Resize(size) => {
                        writer.window_change(size.columns().into(), size.rows().into(), 0, 0).await
                    }
                };
            }
        };
        tokio::select! {
            () = writing => drop(timeout(PING_INTERVAL, writer.close()).await),
            end = read(&mut reader, &output, Output::Bytes) => drop(output.send(Output::End(end)).await),
        }
    });
    Ok(connection)
}

/// The gateway drops what a channel writes to stderr, so that travels as the output of a second channel.
pub async fn command(main: Channel, side: Channel, line: &str) -> Result<Execution> {
    let prelude = format!("name=sandbar-{}{MAKE_PIPE}", uuid::Uuid::new_v4());
    ssh::start(&side, &format!("{prelude}{RELAY_STDERR}"), None).await?;
    ssh::start(&main, &format!("{prelude}{SEND_STDERR}{line}"), None).await?;
    let (execution, mut stdin, output) = Execution::pair();
    let ((mut main_reader, main_writer), (mut side_reader, side_writer)) = (main.split(), side.split());
    tokio::spawn(async move {
        let writing = async move {
            while let Some(bytes) = stdin.recv().await
                && main_writer.data_bytes(bytes).await.is_ok()
            {}
            drop(stdin);
            let _ = main_writer.eof().await;
            pending().await
        };
        let stdout = async {
            let end = read(&mut main_reader, &output, ExecOutput::Stdout).await;
            if matches!(end, End::Exited(_)) {
                let _ = side_writer.data_bytes(&b"finished\n"[..]).await;
            }
            let _ = side_writer.eof().await;
            end
        };
        let reading = async { tokio::join!(stdout, read(&mut side_reader, &output, ExecOutput::Stderr)) };
        tokio::select! {
            ends = reading => if let (End::Exited(Some(status)), End::Exited(_)) = ends {
                let _ = output.send(ExecOutput::Exit(status)).await;
            },
            () = output.closed() => {}
            () = writing => {}
        }
    });
    Ok(execution)
}

/// Output may follow the exit status, so it reads until both have ended.
async fn read<T>(reader: &mut ChannelReadHalf, output: &mpsc::Sender<T>, wrap: fn(Bytes) -> T) -> End {
    let (mut status, mut is_drained) = (None, false);
    while status.is_none() || !is_drained {
        match reader.wait().await {
            Some(ChannelMsg::Data { data }) => drop(output.send(wrap(data)).await),
            Some(ChannelMsg::Eof) => is_drained = true,
            Some(ChannelMsg::Failure) => {
                let _ = output.send(wrap("sshd refused the session\r\n".into())).await;
                return End::Exited(None);
            }
            Some(ChannelMsg::Close) if status.is_some() => break,
            Some(ChannelMsg::Close) | None => return End::Lost("the SSH link ended".into()),
            Some(other) => status = status.or(ssh::exit_status(&other)),
        }
    }
    End::Exited(status.flatten())
}
