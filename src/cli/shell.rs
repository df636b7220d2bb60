//! `sandbar shell` and `exec --tty`: no emulator stands between the sandbox and the terminal, as with ssh.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::SignedDuration;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::output::show_error;
use super::stdio::{pass_to_stdout, read_stdin};
use super::{Cli, launch};
use crate::client::tty::{self, ExitSignals, RawMode};
use crate::fleet::{Access, Resolved};
use crate::model::{Error, brief_duration, clean};
use crate::ops::Job;
use crate::provider::support::exit_scanner::ExitScanner;
use crate::provider::{Attached, Connection, End, Input, Output, SessionRequest};
use crate::terminal::outer::RESET_MODES;

const START_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BYTES_BEFORE_START: usize = 1 << 20;

/// A command that takes the shell's place.
struct Staged {
    path: String,
    timeout: Option<SignedDuration>,
    reads_stdin: bool,
}

pub async fn run(cli: &Cli, reference: String) -> Result<ExitCode> {
    attach(cli.resolve(&[reference], Access::Changes).await?.remove(0), SessionRequest::new_id(), None).await
}

pub async fn run_job(cli: &Cli, reference: String, job: &Job, reads_stdin: bool) -> Result<ExitCode> {
    let found = cli.resolve(&[reference], Access::Changes).await?.remove(0);
    let id = SessionRequest::new_id();
    // Not every provider tells a shell's status, or passes its last output on once it has ended.
    let script = format!(
        "trap : INT QUIT\nprintf '\\033]7717;start;{id}\\007'\n({})\n\
        printf '\\033]7717;exit;{id}-job;%d\\007' $?\nsleep 5",
        launch::line_for(job.command())
    );
    let path = launch::stage(cli, &found.clone().into(), &script).await?;
    attach(found, id, Some(Staged { path, timeout: job.timeout, reads_stdin })).await
}

async fn attach(found: Resolved, id: String, staged: Option<Staged>) -> Result<ExitCode> {
    let Resolved { account, sandbox } = &found;
    let reference = found.reference();
    let request = SessionRequest {
        id: id.clone(),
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
    if let Some(line) = account.entering_line(&sandbox.id) {
        let _ = connection.input.send(Input::Bytes(format!("{line}\r").into())).await;
    }
    let end = match &staged {
        None => relay(&mut connection, None, true).await.map_err(Into::into),
        Some(staged) => relay_job(&mut connection, &id, staged).await,
    };
    let has_exited = matches!(end, Ok(Some(End::Exited(_))));
    // The program had no chance to switch its modes off.
    if !has_exited && io::stdout().is_terminal() {
        let _ = pass_to_stdout(format!("{RESET_MODES}\n").as_bytes());
    }
    if !has_exited || staged.is_some() {
        // Nobody else knows this session, so nobody could come back to it.
        let _ = account.provider.end_session(&sandbox.id, &session, Some(connection)).await;
    }
    match end? {
        Some(End::Exited(Some(status))) => Ok(super::remote_status(status)),
        Some(End::Exited(None)) if staged.is_some() => {
            bail!("the terminal closed, so the command's status is unknown")
        }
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

async fn relay_job(connection: &mut Connection, id: &str, staged: &Staged) -> Result<Option<End>> {
    let line = format!("{}\r", launch::replacing_line(&staged.path));
    let _ = connection.input.send(Input::Bytes(line.into())).await;
    let started = timeout(START_TIMEOUT, skip_to_start(connection, id)).await;
    ensure!(started.is_ok_and(|has_started| has_started), "the sandbox's shell did not start the command");
    let relaying = relay(connection, Some(ExitScanner::new(&format!("{id}-job"))), staged.reads_stdin);
    let Some(after) = staged.timeout else { return Ok(relaying.await?) };
    let timed_out = |_| Error::TimedOut(format!("timed out after {}", brief_duration(after)));
    Ok(timeout(after.unsigned_abs(), relaying).await.map_err(timed_out)??)
}

/// Drops the shell's greeting, its prompt and its echo. Returns whether the command has started.
async fn skip_to_start(connection: &mut Connection, id: &str) -> bool {
    let start = format!("\x1b]7717;start;{id}\x07");
    let mut printed = Vec::new();
    connection.attached = Attached::New;
    while printed.len() < MAX_BYTES_BEFORE_START {
        match connection.output.next().await {
            Output::Bytes(bytes) => printed.extend_from_slice(&bytes),
            Output::Notice(text) => show_error(text),
            Output::End(_) => break,
        }
        if let Some(at) = memchr::memmem::find(&printed, start.as_bytes()) {
            connection.output.begin_with(printed.split_off(at + start.len()).into());
            return true;
        }
    }
    false
}

/// `None` if a signal ended it. With a scanner, it ends with the command that this looks for.
async fn relay(
    connection: &mut Connection,
    mut scanner: Option<ExitScanner>,
    reads_stdin: bool,
) -> io::Result<Option<End>> {
    let mut exit_signals = ExitSignals::catch()?;
    let mut resizes = signal(SignalKind::window_change())?;
    let is_shell = scanner.is_none();
    let _raw = (reads_stdin && io::stdin().is_terminal()).then(RawMode::enable).transpose()?;
    if let Attached::Replay(bytes) | Attached::Missed(bytes) = &connection.attached {
        pass_to_stdout(bytes)?;
    }
    let Connection { input, output, .. } = connection;
    let resizing = async {
        while resizes.recv().await.is_some() && input.send(Input::Resize(tty::size())).await.is_ok() {}
    };
    let sending = async {
        tokio::join!(type_stdin(input, reads_stdin, is_shell), resizing);
        std::future::pending().await
    };
    let receiving = async {
        loop {
            match output.next().await {
                Output::Bytes(bytes) if let Some(scanner) = &mut scanner => {
                    let (shown, status) = scanner.scan(bytes);
                    pass_to_stdout(&shown)?;
                    if status.is_some() {
                        return Ok(Some(End::Exited(status)));
                    }
                }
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

async fn type_stdin(input: &mpsc::Sender<Input>, reads_stdin: bool, is_shell: bool) {
    let mut ends_its_line = true;
    while reads_stdin && let Some(bytes) = read_stdin().await {
        ends_its_line = bytes.ends_with(b"\n");
        let _ = input.send(Input::Bytes(bytes)).await;
    }
    // A terminal has no end of input, so piped input is followed by what a user would type to end it.
    let last = match (is_shell, ends_its_line) {
        _ if reads_stdin && io::stdin().is_terminal() => return,
        (true, true) => "exit\n",
        (true, false) => "\nexit\n",
        (false, true) => "\x04",
        (false, false) => "\x04\x04",
    };
    let _ = input.send(Input::Bytes(last.into())).await;
}
