//! `sandbar shell` and `exec --tty`: no emulator stands between the sandbox and the terminal, as with ssh.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, stream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;

use super::output::show_error;
use super::stdio::{pass_to_stdout, stdin_chunks};
use super::{Cli, launch};
use crate::client::tty::{self, ExitSignals, RawMode};
use crate::fleet::Access;
use crate::model::{Error, brief_duration, clean};
use crate::ops::{Job, Terminal, TerminalScript};
use crate::provider::{End, Input, Output};
use crate::terminal::outer::RESET_MODES;

/// With a job, that takes the shell's place.
pub async fn run(cli: &Cli, reference: String, job: Option<&Job>, reads_stdin: bool) -> Result<ExitCode> {
    let found = cli.resolve(&[reference], Access::Changes).await?.remove(0);
    let reference = found.reference();
    let mut staged = None;
    if let Some(job) = job {
        let script = TerminalScript::new(job.command());
        let path = launch::stage(cli, &found.clone().into(), &script.text).await?;
        staged = Some((script, path));
    }
    let opened = Terminal::open(&found, tty::size(), staged).await;
    let mut terminal = opened.with_context(|| format!("cannot open a shell in {reference}"))?;
    let relaying = async { anyhow::Ok(relay(&mut terminal, reads_stdin).await?) };
    let end = match job.and_then(|job| job.timeout) {
        None => relaying.await,
        Some(after) => timeout(after.unsigned_abs(), relaying).await.unwrap_or_else(|_| {
            Err(Error::TimedOut(format!("timed out after {}", brief_duration(after))).into())
        }),
    };
    // The program had no chance to switch its modes off.
    if !matches!(end, Ok(Some(End::Exited(_)))) && io::stdout().is_terminal() {
        let _ = pass_to_stdout(format!("{RESET_MODES}\n").as_bytes());
    }
    terminal.close().await;
    match end? {
        Some(End::Exited(Some(status))) => Ok(super::remote_status(status)),
        Some(End::Exited(None)) if job.is_some() => {
            bail!("the terminal closed, so the command's status is unknown")
        }
        Some(End::Exited(None)) => {
            show_error(format_args!(
                "the shell exited; {} does not say with what status",
                found.account.kind
            ));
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
async fn relay(terminal: &mut Terminal, reads_stdin: bool) -> io::Result<Option<End>> {
    let mut exit_signals = ExitSignals::catch()?;
    let mut resizes = signal(SignalKind::window_change())?;
    let is_typed = reads_stdin && io::stdin().is_terminal();
    let _raw = is_typed.then(RawMode::enable).transpose()?;
    let typing = terminal.type_all(match (reads_stdin, is_typed) {
        // A terminal that has gone away did not ask for anything to be typed.
        (_, true) => {
            stdin_chunks().filter(|it| std::future::ready(it.is_ok())).chain(stream::pending()).boxed()
        }
        (true, false) => stdin_chunks(),
        (false, false) => stream::empty().boxed(),
    });
    let input = terminal.input();
    let resizing = async {
        while resizes.recv().await.is_some() && input.send(Input::Resize(tty::size())).await.is_ok() {}
    };
    let sending = async {
        tokio::join!(typing, resizing);
        std::future::pending().await
    };
    let receiving = async {
        loop {
            match terminal.next().await {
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
