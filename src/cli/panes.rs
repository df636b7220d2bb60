//! `sandbar spawn`, `panes`, `send`, `press`, `screen`, `wait`, `reconnect`, `close` and `events`.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use tokio::io::AsyncReadExt;

use super::lifecycle::ask_to_go_ahead;
use super::output::{UNKNOWN, print_json, print_json_line, print_line, print_table, show_info, since};
use super::stdio::without_controls;
use super::{Cli, Usage, launch};
use crate::client::{Panes, text_too_long};
use crate::config::{Environment, Folders};
use crate::model::{Key, clean, parse_duration, shorten};
use crate::ops::Access;
use crate::session::PaneState;
use crate::session::script::{PaneInfo, PaneRequest, Problem, Reply, ScreenText, compile_pattern};
use crate::terminal::input::MAX_PASTE_BYTES;

const MESSAGE_CELLS: usize = 80;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Open a pane in a new tab, with a shell or a command, and print its id
    Spawn {
        #[arg(value_name = "REF")]
        reference: String,
        /// The program and its arguments. The pane exits when it does
        #[arg(value_name = "CMD", last = true)]
        argv: Vec<String>,
    },
    /// List the panes, and what each is doing
    Panes {
        #[arg(value_name = "REF")]
        reference: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Paste text into a pane and press Enter. Refused while the pane asks a question
    Send {
        pane: String,
        /// The text, or - for stdin
        text: String,
        /// Do not press Enter
        #[arg(long, conflicts_with = "wait")]
        no_enter: bool,
        /// Wait for the turn that this begins, and print ID STATE
        #[arg(long)]
        wait: bool,
        /// How long --wait waits. Then the status is 124
        #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "30m", requires = "wait")]
        timeout: SignedDuration,
        /// Print the pane and a cursor as JSON
        #[arg(long)]
        json: bool,
    },
    /// Press keys in a pane, as to answer a question
    Press {
        pane: String,
        /// Named as in the config: y, down, enter, ctrl-c
        #[arg(value_name = "KEY", required = true, value_parser = check_key)]
        keys: Vec<String>,
    },
    /// Print a pane's screen as plain text
    Screen {
        pane: String,
        /// Print up to this many lines of history first
        #[arg(long, value_name = "N", default_value_t = 0)]
        history: usize,
        /// Print only the lines that have appeared since this cursor
        #[arg(long, value_name = "CURSOR", conflicts_with = "history")]
        after: Option<String>,
        /// Print the pane, the text and a cursor as JSON
        #[arg(long)]
        json: bool,
    },
    /// Wait until one of the panes is no longer working, and print ID STATE
    Wait {
        #[arg(value_name = "PANE", required = true)]
        panes: Vec<String>,
        /// Wait for one of these instead: working, waiting, done, failed, quiet, exited, unwatched
        #[arg(long = "for", value_name = "STATE", value_delimiter = ',', value_parser = PaneState::parse)]
        states: Vec<PaneState>,
        /// Wait for text instead, which may be on the screen already
        #[arg(long, value_name = "REGEX", allow_hyphen_values = true, value_parser = check_pattern)]
        text: Option<String>,
        /// Match only text that has appeared since this cursor
        #[arg(long, value_name = "CURSOR", requires = "text")]
        after: Option<String>,
        /// How long to wait. Then the status is 124
        #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "30m")]
        timeout: SignedDuration,
        /// Print the pane as JSON
        #[arg(long)]
        json: bool,
    },
    /// Connect a pane that is unwatched, or give one that has exited a new shell
    Reconnect { pane: String },
    /// Close a pane and end its shell; asks first if its agent is working or waiting
    Close {
        pane: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Print a line of JSON for each pane, and another whenever its state changes
    Events,
}

/// A reply about one pane, as scripts get it.
#[derive(Serialize)]
pub struct Described<'a> {
    #[serde(flatten)]
    pane: Option<&'a PaneInfo>,
    #[serde(flatten)]
    screen: Option<&'a ScreenText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

#[derive(Serialize)]
struct Event<'a> {
    pane: &'a str,
    #[serde(flatten)]
    info: &'a PaneInfo,
}

impl<'a> From<&'a Reply> for Described<'a> {
    fn from(reply: &'a Reply) -> Self {
        let problem = reply.problem.as_ref().map(|problem| match problem {
            Problem::Failed(text) | Problem::TimedOut(text) | Problem::Unconfirmed(text) => &text[..],
        });
        let reason = problem.or(reply.reason.as_deref());
        Self {
            pane: reply.panes.first(),
            screen: reply.screen.as_ref(),
            cursor: reply.cursor.as_deref(),
            reason,
        }
    }
}

fn check_key(name: &str) -> Result<String, String> {
    name.parse::<Key>().map(|_| name.to_owned())
}

fn check_pattern(pattern: &str) -> Result<String, String> {
    compile_pattern(pattern).map(|_| pattern.to_owned())
}

pub async fn run(command: Command, is_read_only: bool) -> Result<()> {
    // Only `spawn` needs the accounts, and reading the config would slow the others down.
    let environment = Arc::new(Environment::of_this_process());
    let panes = Panes { folders: Folders::locate()?, environment, is_read_only };
    match command {
        Command::Spawn { reference, argv } => {
            let cli = Cli::open(is_read_only, None)?;
            let target = cli.find(&reference, Access::Changes).await?;
            print_line(launch::spawn(&cli, &target, argv).await?.id)?;
        }
        Command::Panes { reference, json } => {
            let found = panes.ask(PaneRequest::List { reference }).await?.panes;
            if json {
                print_json(&found)?;
            } else {
                print_table(["ID", "TAB", "REF", "STATE", "FOR", "MESSAGE"], found.iter().map(row))?;
            }
        }
        Command::Send { pane, text, no_enter, wait, timeout, json } => {
            let text = if text == "-" { read_text().await? } else { text };
            let request =
                PaneRequest::Send { pane, text, presses_enter: !no_enter, wait: wait.then_some(timeout) };
            print_outcome(panes.begin(request).await?.next().await?, wait, json)?;
        }
        Command::Press { pane, keys } => _ = panes.ask(PaneRequest::Press { pane, keys }).await?,
        Command::Screen { pane, history, after, json } => {
            let wants_history = history > 0 || after.is_some();
            let reply = panes.ask(PaneRequest::Screen { pane, history, after }).await?;
            print_screen(&reply, wants_history, json)?;
        }
        Command::Wait { panes: names, states, text, after, timeout, json } => {
            if after.is_some() && names.len() > 1 {
                return Err(Usage("a cursor is of one pane, so --after takes only one".into()).into());
            }
            let request = PaneRequest::Wait { panes: names, states, pattern: text, after, timeout };
            print_outcome(panes.begin(request).await?.next().await?, true, json)?;
        }
        Command::Reconnect { pane } => _ = panes.ask(PaneRequest::Reconnect { pane }).await?,
        Command::Close { pane, yes } => close(&panes, pane, yes).await?,
        Command::Events => {
            let replies = panes.begin(PaneRequest::Events).await?;
            loop {
                for info in &replies.next().await?.into_result()?.panes {
                    print_json_line(&Event { pane: &info.id, info })?;
                }
            }
        }
    }
    Ok(())
}

/// A file's last line break is not part of the text, and neither is a byte order mark.
async fn read_text() -> Result<String> {
    let mut bytes = Vec::new();
    tokio::io::stdin().take(2 * MAX_PASTE_BYTES as u64).read_to_end(&mut bytes).await?;
    ensure!(bytes.len() < 2 * MAX_PASTE_BYTES, text_too_long());
    let text = String::from_utf8(bytes).ok().context("nothing was sent: the input is not UTF-8 text")?;
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).replace("\r\n", "\n"))
}

fn row(pane: &PaneInfo) -> [String; 6] {
    [
        pane.id.clone(),
        pane.tab.map_or(UNKNOWN.into(), |tab| tab.to_string()),
        clean(&pane.reference),
        pane.state.to_string(),
        since(pane.since.parse().ok(), Timestamp::now()),
        shorten(&clean(pane.message.as_deref().unwrap_or_default()), MESSAGE_CELLS),
    ]
}

fn print_outcome(reply: Reply, has_waited: bool, json: bool) -> Result<()> {
    match reply.panes.first() {
        Some(_) if json => print_json(&Described::from(&reply))?,
        Some(pane) if has_waited && !matches!(reply.problem, Some(Problem::TimedOut(_))) => {
            print_line(format_args!("{} {}", pane.id, pane.state))?;
            if let Some(reason) = &reply.reason {
                show_info(format_args!("{}: {reason}", pane.id));
            }
        }
        _ => {}
    }
    Ok(reply.into_result().map(drop)?)
}

fn print_screen(reply: &Reply, wants_history: bool, json: bool) -> Result<()> {
    if json {
        return Ok(print_json(&Described::from(reply))?);
    }
    let screen = reply.screen.as_ref().context("the server sent no screen")?;
    if !screen.text.is_empty() {
        print_line(without_controls(&screen.text))?;
    }
    if wants_history && screen.alternate_screen {
        show_info("this may be cut: what a full-screen program scrolls away is not in the history");
    }
    if let Some(reason) = &reply.reason {
        show_info(format_args!("this is the last that it showed: {reason}"));
    }
    Ok(())
}

async fn close(panes: &Panes, pane: String, is_confirmed: bool) -> Result<()> {
    let reply = panes.begin(PaneRequest::Close { pane, is_confirmed }).await?.next().await?;
    let (Some(Problem::Unconfirmed(question)), Some(pane)) = (&reply.problem, reply.panes.first()) else {
        return Ok(reply.into_result().map(drop)?);
    };
    show_info(question);
    ask_to_go_ahead()?;
    panes.ask(PaneRequest::Close { pane: pane.id.clone(), is_confirmed: true }).await?;
    Ok(())
}
