//! A session channel: a command, a shell, or SFTP.

use std::time::Duration;

use futures_util::StreamExt;
use russh::ChannelMsg;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::channel::{Ends, Output};
use super::{check_streams, sftp};
use crate::fleet::Resolved;
use crate::model::{Error, Result, Size};
use crate::net::Chunks;
use crate::ops::runner::Context;
use crate::ops::{CommandOutcome, Job, Terminal, TerminalScript};
use crate::provider::support::files::{Channel, Fidelity};
use crate::provider::{self, Command, End, Input};

/// As sshd does it: in the home folder, by the user's shell. Without a line, the shell reads its input.
const RUN: &str = r#"
cd 2>/dev/null
[ -x "$SHELL" ] || SHELL=$(command -v bash || echo /bin/sh)
export SHELL
[ $# = 0 ] || exec "$SHELL" -c "$1"
exec "$SHELL"
"#;

/// `ssh -n` ends its input at once.
const NO_INPUT_WAIT: Duration = Duration::from_secs(2);

type Requests = mpsc::UnboundedReceiver<ChannelMsg>;

fn size(columns: u32, rows: u32) -> Size {
    let side = |cells: u32| u16::try_from(cells).ok().filter(|cells| *cells > 0);
    side(columns).zip(side(rows)).map(|(columns, rows)| Size::new(columns, rows)).unwrap_or_default()
}

pub async fn serve(found: Resolved, Ends { input, requests, output }: Ends, mut context: Context) {
    context.cancel = output.closed.clone();
    let status = run(&found, input, requests, &output, &context).await;
    output.finish(status).await;
}

async fn run(
    found: &Resolved,
    input: Chunks,
    mut requests: Requests,
    output: &Output,
    context: &Context,
) -> Result<i32> {
    let mut terminal = None;
    let line = loop {
        match context.cancel.run_until_cancelled(requests.recv()).await.flatten() {
            Some(ChannelMsg::RequestPty { col_width, row_height, .. }) => {
                terminal = Some(size(col_width, row_height))
            }
            Some(ChannelMsg::RequestShell { .. }) => break None,
            Some(ChannelMsg::Exec { command, .. }) => {
                let text = String::from_utf8(command).ok().filter(|line| !line.contains('\0'));
                break Some(text.ok_or_else(|| Error::Invalid("the command is not UTF-8 text".into()))?);
            }
            Some(ChannelMsg::RequestSubsystem { name, .. }) if name == "sftp" => {
                return found.with_files(&context.cancel, |remote| sftp::serve(remote, input, output)).await;
            }
            Some(ChannelMsg::RequestSubsystem { name, .. }) => {
                return Err(Error::Invalid(format!("the subsystem {name} is not carried")));
            }
            Some(_) => {}
            None => return Ok(0),
        }
    };
    let command = Command::script(RUN, line.as_deref().as_slice());
    let Some(size) = terminal else { return run_command(found, command, input, output).await };
    let mut staged = None;
    if line.is_some() {
        let script = TerminalScript::new(command);
        let path = found.stage(&script.text, context).await?;
        staged = Some((script, path));
    }
    let mut terminal = Terminal::open(found, size, staged).await?;
    let status = context.cancel.run_until_cancelled(relay(&mut terminal, input, requests, output)).await;
    terminal.close().await;
    status.unwrap_or(Ok(0))
}

async fn run_command(found: &Resolved, command: Command, mut input: Chunks, output: &Output) -> Result<i32> {
    let input = match check_streams(found) {
        Ok(()) => Some(input),
        Err(_) if matches!(timeout(NO_INPUT_WAIT, input.next()).await, Ok(None)) => None,
        Err(error) => return Err(Error::Invalid(format!("{error}; `ssh -n`, `ssh -t`, scp and sftp work"))),
    };
    let job = Job { command, timeout: None, is_background: false, fidelity: Fidelity::Exact };
    let (printer, mut printed) = mpsc::channel(2);
    let printing = async move {
        while let Some((channel, bytes)) = printed.recv().await
            && output.send(channel, bytes).await.is_ok()
        {}
    };
    match tokio::join!(found.run(&job, input, printer, &output.closed), printing).0 {
        CommandOutcome::Exited(status) => Ok(status),
        outcome => Err(Error::Failed(outcome.to_string())),
    }
}

async fn relay(
    terminal: &mut Terminal,
    input: Chunks,
    mut requests: Requests,
    output: &Output,
) -> Result<i32> {
    let typing = terminal.type_all(input);
    let keyboard = terminal.input();
    let resizing = async {
        while let Some(request) = requests.recv().await {
            if let ChannelMsg::WindowChange { col_width, row_height, .. } = request {
                let _ = keyboard.send(Input::Resize(size(col_width, row_height))).await;
            }
        }
    };
    let sending = async {
        tokio::join!(typing, resizing);
        std::future::pending().await
    };
    let receiving = async {
        loop {
            match terminal.next().await {
                provider::Output::Bytes(bytes) => output.send(Channel::Stdout, bytes).await?,
                provider::Output::Notice(text) => output.tell(&text).await,
                provider::Output::End(end) => return Ok::<_, Error>(end),
            }
        }
    };
    let end = tokio::select! {
        end = receiving => end?,
        never = sending => never,
    };
    match end {
        End::Exited(Some(status)) | End::Killed { status: Some(status), .. } => Ok(status),
        End::Exited(None) => {
            Err(Error::Failed("it ended, and its provider does not say with what status".into()))
        }
        End::Killed { reason, .. } | End::Lost(reason) => Err(Error::Failed(reason)),
        End::TakenOver => Err(Error::Failed("another client took the shell over".into())),
    }
}
