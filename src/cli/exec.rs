//! `sandbar exec`.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use jiff::SignedDuration;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::output::{print_json, show_error, show_info};
use super::output_cap::{MAX_KEPT_BYTES, parse_cap, pass_tail};
use super::stdio::{INTERRUPTED, cancel_on_signal, pass, pass_to_stdout, stdin_chunks, without_controls};
use super::{Cli, OWN_FAILURE, TIMED_OUT, Usage, shell};
use crate::fleet::Resolved;
use crate::model::{Error, Field, Spec, parse_duration};
use crate::net::Chunks;
use crate::ops::{Access, CommandOutcome, Job, Op, Outcome, SandboxOp, Target, Update};
use crate::provider::Command;
use crate::provider::support::files::{Channel, Fidelity, Printed, Printer};

const MAX_LINE_BYTES: usize = 64 * 1024;
const QUIET_INPUT_NOTICE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Arguments {
    /// With several, each line of output names its sandbox, and the highest status is returned
    #[arg(value_name = "REF", required = true)]
    references: Vec<String>,
    /// Run it in this folder of the sandbox
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,
    /// Set a variable. A bare NAME passes on its value from here
    #[arg(long, short, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// End it after this long, such as 30s or 5m, with status 124
    #[arg(long, value_parser = parse_duration)]
    timeout: Option<SignedDuration>,
    /// Leave it running, and print its process id and the file that gets its output
    #[arg(long, conflicts_with = "timeout")]
    background: bool,
    /// Print only the last SIZE of stdout and of stderr, such as 64k, once it has ended
    #[arg(long, value_name = "SIZE", value_parser = parse_cap)]
    max_output: Option<usize>,
    /// Run it on a terminal, for a program that needs one. Its stdout and stderr are then one stream
    #[arg(long, short, conflicts_with_all = ["background", "max_output", "json"])]
    tty: bool,
    /// Give it no input
    #[arg(long, short)]
    no_stdin: bool,
    /// Print each sandbox's status and output as JSON
    #[arg(long)]
    json: bool,
    /// The program and its arguments. No shell reads them
    #[arg(value_name = "CMD", last = true)]
    argv: Vec<String>,
}

enum Display {
    Untouched,
    /// With the start of each channel's unfinished line.
    Labelled(String, [Vec<u8>; 2]),
    Kept([Vec<u8>; 2]),
}

#[derive(serde::Serialize)]
struct Report {
    sandbox: String,
    status: Option<i32>,
    error: Option<String>,
    stdout: String,
    stderr: String,
    /// Only with `--max-output`.
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<bool>,
}

pub async fn run(cli: &Cli, mut arguments: Arguments) -> Result<ExitCode> {
    let job = arguments.job()?;
    if arguments.tty {
        let [reference] = &arguments.references[..] else {
            return Err(Usage("--tty takes one sandbox".into()).into());
        };
        return shell::run(cli, reference.clone(), Some(&job), !arguments.no_stdin).await;
    }
    let targets = cli.resolve(&arguments.references, Access::Changes).await?;
    let cancel = cancel_on_signal()?;
    let is_alone = arguments.references.len() == 1;
    let inputs = share_stdin(&targets, !arguments.no_stdin && !arguments.background);
    let runs = targets.iter().zip(inputs).map(async |(found, input)| {
        let mut display = match (arguments.json, is_alone) {
            (true, _) => Display::Kept(Default::default()),
            (false, true) => Display::Untouched,
            (false, false) => Display::Labelled(found.reference(), Default::default()),
        };
        let (printer, printed) = mpsc::channel(2);
        let (onward, to_show) = mpsc::channel(2);
        let showing = async {
            // What a cap has held back is still shown after Ctrl-C.
            if arguments.max_output.is_some() {
                return display.show(to_show).await;
            }
            cancel.run_until_cancelled(display.show(to_show)).await.unwrap_or(Ok(()))
        };
        let op = SandboxOp::Exec(job.clone(), input);
        let running = run_one(cli, Target::from(found.clone()).op(op), printer, &cancel);
        let (outcome, dropped, shown) =
            tokio::join!(running, pass_tail(arguments.max_output, printed, onward), showing);
        shown.map(|()| (found.reference(), outcome, display, dropped))
    });
    let results = join_all(runs).await.into_iter().collect::<io::Result<Vec<_>>>()?;
    let mut reports = Vec::new();
    for (reference, outcome, display, dropped) in &results {
        for (channel, bytes) in ["stdout", "stderr"].into_iter().zip(dropped) {
            if *bytes > 0 && !arguments.json {
                let loss = format!("its first {bytes} bytes are left out");
                show_error(format_args!("{reference}: {channel} was truncated; {loss}"));
            }
        }
        let truncated = arguments.max_output.map(|_| *dropped != [0, 0]);
        match (display, outcome) {
            (Display::Kept(output), _) => reports.push(Report::new(reference, outcome, output, truncated)),
            (Display::Untouched, CommandOutcome::Exited(_)) => {}
            (Display::Untouched, _) => show_error(format_args!("{reference}: {outcome}")),
            (Display::Labelled(..), _) => show_info(format_args!("{reference}: {outcome}")),
        }
    }
    if arguments.json {
        print_json(&reports)?;
    }
    Ok(results.iter().map(|(_, outcome, ..)| status_of(outcome)).max().unwrap_or_default().into())
}

async fn run_one(cli: &Cli, op: Op, printer: Printer, cancel: &CancellationToken) -> CommandOutcome {
    let print = async |update| match update {
        // After Ctrl-C nothing more is shown, and the command still has to be ended.
        Update::Output(channel, bytes) => {
            let is_printed = printer.send((channel, bytes)).await.is_ok();
            if is_printed || cancel.is_cancelled() { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
        }
        Update::Warning(message) => {
            show_error(message);
            Ok(())
        }
        _ => Ok(()),
    };
    let outcome = cli.follow(op, cancel, print).await.map_err(Error::from).flatten();
    outcome.and_then(Outcome::take).unwrap_or_else(CommandOutcome::Failed)
}

impl Arguments {
    fn job(&mut self) -> Result<Job, Usage> {
        if self.argv.is_empty() {
            self.argv = self.references.split_off(1);
        }
        if self.argv.first().is_none_or(String::is_empty) {
            return Err(Usage("name a command, as in: sandbar exec REF -- ls -l".into()));
        }
        let mut spec = Spec::default();
        for text in &self.env {
            spec.set(Field::Env, &super::create_options::assignment(text)?).map_err(Usage)?;
        }
        let is_watched = io::stdout().is_terminal() && !self.json;
        Ok(Job {
            command: Command { argv: self.argv.clone(), env: spec.env, directory: self.cwd.clone() },
            timeout: self.timeout,
            is_background: self.background,
            fidelity: if is_watched { Fidelity::Prompt } else { Fidelity::Exact },
        })
    }
}

fn status_of(outcome: &CommandOutcome) -> u8 {
    match outcome {
        CommandOutcome::Exited(status) => u8::try_from(*status).unwrap_or(u8::MAX),
        CommandOutcome::TimedOut { .. } => TIMED_OUT,
        CommandOutcome::Interrupted { .. } => INTERRUPTED,
        CommandOutcome::Unknown(_) | CommandOutcome::Failed(_) => OWN_FAILURE,
    }
}

impl Report {
    fn new(sandbox: &str, outcome: &CommandOutcome, output: &[Vec<u8>; 2], truncated: Option<bool>) -> Self {
        let [stdout, stderr] = output.each_ref().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let status = if let CommandOutcome::Exited(status) = outcome { Some(*status) } else { None };
        let error = status.is_none().then(|| outcome.to_string());
        Self { sandbox: sandbox.to_owned(), status, error, stdout, stderr, truncated }
    }
}

impl Display {
    async fn show(&mut self, mut printed: Printed) -> io::Result<()> {
        while let Some((channel, bytes)) = printed.recv().await {
            match self {
                Self::Untouched => pass(channel, &bytes).await?,
                Self::Labelled(label, pending) => {
                    let pending = &mut pending[channel as usize];
                    pending.extend_from_slice(&bytes);
                    let whole = match memchr::memrchr(b'\n', pending) {
                        _ if pending.len() > MAX_LINE_BYTES + bytes.len() => pending.len(),
                        end => end.map_or(0, |end| end + 1),
                    };
                    pass_labelled(channel, label, pending.drain(..whole).as_slice())?;
                }
                Self::Kept(kept) if kept[channel as usize].len() + bytes.len() > MAX_KEPT_BYTES => {
                    let most = MAX_KEPT_BYTES >> 20;
                    return Err(io::Error::other(format!(
                        "--json holds at most {most} MiB of output; --max-output keeps its end"
                    )));
                }
                Self::Kept(kept) => kept[channel as usize].extend_from_slice(&bytes),
            }
        }
        if let Self::Labelled(label, [stdout, stderr]) = self {
            pass_labelled(Channel::Stdout, label, stdout)?;
            pass_labelled(Channel::Stderr, label, stderr)?;
        }
        Ok(())
    }
}

/// Cleaned, so that one sandbox cannot pose as another.
fn pass_labelled(channel: Channel, label: &str, lines: &[u8]) -> io::Result<()> {
    let line = |line: &str| format!("{label} | {}\n", without_controls(line));
    let text: String = String::from_utf8_lossy(lines).lines().map(line).collect();
    match channel {
        Channel::Stdout => pass_to_stdout(text.as_bytes()),
        Channel::Stderr => io::stderr().write_all(text.as_bytes()),
    }
}

/// Every sandbox gets all of it. One that takes input only in advance gets none from a terminal.
fn share_stdin(targets: &[Resolved], is_wanted: bool) -> Vec<Option<Chunks>> {
    let is_terminal = io::stdin().is_terminal();
    let mut senders = Vec::new();
    let mut waiting = None;
    let mut subscribe = |found: &Resolved| {
        let streams = found.sandbox.capabilities.exec?.stdin;
        (is_wanted && (!is_terminal || streams && targets.len() == 1)).then(|| {
            let (sender, mut receiver) = mpsc::channel(2);
            senders.push(sender);
            waiting = waiting.take().or((!streams).then(|| found.reference()));
            stream::poll_fn(move |context| receiver.poll_recv(context)).boxed()
        })
    };
    let inputs = targets.iter().map(&mut subscribe).collect();
    tokio::spawn(async move {
        let mut stdin = stdin_chunks();
        while !senders.is_empty() {
            let Ok(next) = tokio::time::timeout(QUIET_INPUT_NOTICE, stdin.next()).await else {
                if let Some(name) = waiting.take() {
                    show_error(format!("{name} needs all input first; -n runs the command with none"));
                }
                continue;
            };
            let Some(next) = next else { return };
            join_all(senders.iter().map(|sender| sender.send(next.clone()))).await;
            senders.retain(|sender| !sender.is_closed());
        }
    });
    inputs
}
