//! `sandbar diff`.

use std::io::{self, IsTerminal};
use std::process::Stdio;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::process::Child;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use unicode_width::UnicodeWidthStr;

use super::{Subject, list, mention_skipped, note_change, perform};
use crate::cli::Cli;
use crate::cli::output::{print_json, print_line, show_error, show_info, spinner};
use crate::config::Environment;
use crate::git::patch::{self, FileChange, Format, LineKind};
use crate::ops::{Changes, Op, Update, Work, WorkOp};

/// As git has it: leave at once if it all fits, pass colours on, and keep the text on screen.
const LESS_OPTIONS: &str = "FRX";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,
    /// Print how many lines each file has gained and lost
    #[arg(long)]
    stat: bool,
    /// Print its files, commits and totals as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(cli: &Cli, Arguments { subject, stat, json }: Arguments) -> Result<()> {
    if !stat && !json {
        return print_patch(cli, &subject).await.map(|work| mention_the_rest(&work));
    }
    let changes: Box<Changes> =
        perform(cli, subject.request(cli, WorkOp::Changes(false)).await?, "diff").await?;
    if json {
        return Ok(print_json(&describe_changes(&changes, cli))?);
    }
    let names: Vec<_> = changes.files.iter().map(|file| file.change.describe_path()).collect();
    let width = names.iter().map(|name| name.width()).max().unwrap_or(0);
    for (name, file) in names.iter().zip(&changes.files) {
        print_line(format_args!(
            "{name}{}  {}",
            " ".repeat(width - name.width()),
            file.change.describe_lines()
        ))?;
    }
    if changes.work.has_work() {
        print_line(changes.work.summary())?;
    }
    mention_the_rest(&changes.work);
    Ok(())
}

pub fn describe_changes(Changes { work, files, commits }: &Changes, cli: &Cli) -> Value {
    let mut described = list::describe(work, cli.config.work);
    described["files"] = json!(files.iter().map(|file| &file.change).collect::<Vec<&FileChange>>());
    described["commits"] =
        commits.iter().map(|(id, subject)| json!({ "id": id, "subject": subject })).collect();
    described
}

fn mention_the_rest(work: &Work) {
    mention_skipped(work);
    let others: Vec<_> = work.other_branches().collect();
    if !others.is_empty() {
        show_info(format_args!(
            "it has other branches too, which `sandbar pull` brings: {}",
            others.join(", ")
        ));
    } else if !work.has_work() {
        show_info(format_args!("{} has changed nothing", work.reference()));
    }
}

/// A terminal gets colours and a pager. Anything else gets a patch that `git apply` takes.
async fn print_patch(cli: &Cli, subject: &Subject) -> Result<Box<Work>> {
    let is_for_reading = io::stdout().is_terminal();
    let format = if is_for_reading { Format::ForReading } else { Format::ForApplying };
    let request = subject.request(cli, WorkOp::Patch(format)).await?;
    let key = request.work.sandbox.clone();
    let failure = format!("cannot diff {}", request.work.reference());
    let environment = &cli.fleet.environment;
    let has_color = environment.variable("NO_COLOR").is_none();
    let spinner = spinner(request.work.reference(), &cli.spinners);
    let mut pager = None;
    let mut output: Option<Box<dyn AsyncWrite + Unpin>> = None;
    let show = async |update| {
        match update {
            Update::Progress(line) => spinner.set_message(line),
            Update::Warning(message) => spinner.suspend(|| show_error(message)),
            Update::Output(_, part) => {
                if output.is_none() {
                    spinner.finish_and_clear();
                    pager = if is_for_reading { start_pager(environment)? } else { None };
                }
                let output =
                    output.get_or_insert_with(|| match pager.as_mut().and_then(|it| it.stdin.take()) {
                        Some(input) => Box::new(input),
                        None => Box::new(tokio::io::stdout()),
                    });
                let part = if is_for_reading { render(&part, has_color).into() } else { part };
                output.write_all(&part).await?;
                output.flush().await?;
            }
            _ => {}
        }
        Ok(())
    };
    let work = request.work.clone();
    let followed = cli.follow(Op::Work(request.into()), &CancellationToken::new(), show).await;
    drop(output);
    note_change(cli, key).await;
    let Some(mut pager) = pager else { return Ok(followed?.context(failure)?.take()?) };
    pager.wait().await?;
    match followed {
        // The user has left the pager before the end.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(work.into()),
        followed => Ok(followed?.context(failure)?.take()?),
    }
}

fn start_pager(environment: &Environment) -> io::Result<Option<Child>> {
    let has_less = || which::which("less").is_ok();
    let chosen = environment.untrimmed("GIT_PAGER").or(environment.untrimmed("PAGER"));
    let Some(line) = chosen.or_else(|| has_less().then(|| "less".into())).filter(|it| !it.trim().is_empty())
    else {
        return Ok(None);
    };
    // Ctrl-C is for the pager, which must not be left behind with the terminal.
    let _interrupts = signal(SignalKind::interrupt())?;
    let mut command = environment.command("/bin/sh");
    command.env("LESS", environment.variable("LESS").map_or(LESS_OPTIONS.into(), |own| own + " -R"));
    command.args(["-c", &line]).stdin(Stdio::piped()).spawn().map(Some)
}

fn render(part: &[u8], has_color: bool) -> String {
    let mut text = String::new();
    for line in patch::lines(part) {
        let style = match line.kind {
            _ if !has_color => None,
            LineKind::Header => Some("1"),
            LineKind::Hunk => Some("36"),
            LineKind::Added => Some("32"),
            LineKind::Removed => Some("31"),
            LineKind::Context => None,
        };
        text += &match style {
            Some(style) => format!("\x1b[{style}m{}\x1b[m\n", line.text),
            None => line.text + "\n",
        };
    }
    text
}
