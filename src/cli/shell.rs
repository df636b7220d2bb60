//! `sandbar shell`: no emulator stands between the sandbox and the terminal, as with ssh.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::Cli;
use super::output::show_error;
use super::stdio::{pass_to_stdout, read_stdin};
use crate::client::tty::{self, ExitSignals, RawMode};
use crate::fleet::{Access, Resolved};
use crate::model::clean;
use crate::provider::{Attached, Connection, End, Input, Output, SessionRequest};
use crate::terminal::outer::RESET_MODES;

/// A terminal has no end of input, so piped input is followed by the command that ends a shell.
const AFTER_PIPED_INPUT: &[u8] = b"exit\n";

pub async fn run(cli: &Cli, reference: String) -> Result<ExitCode> {
    let found = cli.resolve(&[reference], Access::Changes).await?.remove(0);
    let Resolved { account, sandbox } = &found;
    let reference = found.reference();
    let request = SessionRequest {
        id: SessionRequest::new_id(),
        size: tty::size(),
        resumes: false,
        offset: None,
        lasting: false,
        bookmark: Default::default(),
    };
    let connect = async {
        sandbox.check_usable(sandbox.capabilities.shells.is_some())?;
        account.provider.connect(sandbox, &request).await
    };
    let mut connection = connect.await.with_context(|| format!("cannot open a shell in {reference}"))?;
    if let Some(warning) = account.setup_warning(sandbox) {
        show_error(warning);
    }
    let session = connection.renamed.take().unwrap_or(request.id);
    let end = relay(&mut connection).await;
    if !matches!(end, Ok(Some(End::Exited(_)))) {
        // The program had no chance to switch its modes off.
        if io::stdout().is_terminal() {
            let _ = pass_to_stdout(format!("{RESET_MODES}\n").as_bytes());
        }
        // Nobody else knows this session, so nobody could come back to it.
        let _ = account.provider.end_session(&sandbox.id, &session, Some(connection)).await;
    }
    match end? {
        Some(End::Exited(Some(status))) => Ok(super::remote_status(status)),
        Some(End::Exited(None)) => {
            show_error(format_args!("the shell exited; {} does not say with what status", account.kind));
            Ok(ExitCode::SUCCESS)
        }
        Some(End::Killed { status: Some(status), reason }) => {
            show_error(reason);
            Ok(super::remote_status(status))
        }
        Some(End::Killed { status: None, reason }) => bail!(reason),
        Some(End::Lost(reason)) => {
            bail!("lost the shell in {reference}: {}", found.fate().await.unwrap_or(reason))
        }
        Some(End::TakenOver) => bail!("another client took the shell over"),
        None => bail!("ended by a signal"),
    }
}

/// `None` if a signal ended it.
async fn relay(connection: &mut Connection) -> io::Result<Option<End>> {
    let mut exit_signals = ExitSignals::catch()?;
    let mut resizes = signal(SignalKind::window_change())?;
    let _raw = io::stdin().is_terminal().then(RawMode::enable).transpose()?;
    if let Attached::Replay(bytes) | Attached::Missed(bytes) = &connection.attached {
        pass_to_stdout(bytes)?;
    }
    let Connection { input, output, .. } = connection;
    let resizing = async {
        while resizes.recv().await.is_some() && input.send(Input::Resize(tty::size())).await.is_ok() {}
    };
    let sending = async {
        tokio::join!(type_stdin(input), resizing);
        std::future::pending().await
    };
    let receiving = async {
        loop {
            match output.next().await {
                Output::Bytes(bytes) => pass_to_stdout(&bytes)?,
                // In raw mode a line does not return to the left edge by itself.
                Output::Notice(text) => write!(io::stderr(), "\r\nsandbar: {}\r\n", clean(&text))?,
                Output::End(end) => return Ok(Some(end)),
            }
        }
    };
    tokio::select! {
        end = receiving => end,
        never = sending => never,
        () = exit_signals.next() => Ok(None),
    }
}

async fn type_stdin(input: &mpsc::Sender<Input>) {
    let mut ends_its_line = true;
    while let Some(bytes) = read_stdin().await {
        ends_its_line = bytes.ends_with(b"\n");
        let _ = input.send(Input::Bytes(bytes)).await;
    }
    if !io::stdin().is_terminal() {
        let last = [if ends_its_line { &b""[..] } else { b"\n" }, AFTER_PIPED_INPUT].concat();
        let _ = input.send(Input::Bytes(Bytes::from(last))).await;
    }
}
