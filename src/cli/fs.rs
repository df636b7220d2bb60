//! `sandbar fs`.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::Cli;
use super::output::{print_json, print_line, print_table, show_info};
use super::stdio::{INTERRUPTED, cancel_on_signal, pass, stdin_chunks, without_controls};
use crate::model::{clean, plural};
use crate::ops::{FileOp, Outcome, SandboxOp, Update};
use crate::provider::support::files::{Attributes, Channel, Entry, FileKind, Range};

#[derive(clap::Subcommand)]
pub enum Action {
    /// List a folder
    Ls(Described),
    /// Describe a file, a folder or a link
    Stat(Described),
    /// Print a file, or a part of it
    #[command(visible_alias = "read")]
    Cat {
        #[command(flatten)]
        at: At,
        /// Skip this many bytes
        #[arg(long, value_name = "BYTES", default_value = "0", value_parser = byte_count())]
        offset: u64,
        /// Print at most this many bytes
        #[arg(long, value_name = "BYTES", value_parser = byte_count())]
        length: Option<u64>,
    },
    /// Write stdin to a file, which changes only once all has arrived
    Write {
        #[command(flatten)]
        at: At,
        /// Its permissions, such as 600. Without this, a file that exists keeps its own
        #[arg(long, value_parser = parse_mode)]
        mode: Option<u32>,
        #[command(flatten)]
        owners: Owners,
    },
    /// Make a folder, with its parents
    Mkdir {
        #[command(flatten)]
        at: At,
        /// Its permissions, such as 700. Its parents get the usual ones
        #[arg(long, value_parser = parse_mode)]
        mode: Option<u32>,
        #[command(flatten)]
        owners: Owners,
    },
    /// Move or rename within one sandbox
    Mv {
        #[command(flatten)]
        at: At,
        /// The new path, or a folder to move it into
        to: String,
        /// Replace a file of that name
        #[arg(long, short)]
        force: bool,
    },
    /// Delete a file, a link or a folder
    Rm {
        #[command(flatten)]
        at: At,
        /// Delete a folder with all that it holds
        #[arg(long, short)]
        recursive: bool,
    },
    /// Change permissions
    Chmod {
        /// As for chmod, such as 755 or u+x
        mode: String,
        #[command(flatten)]
        at: At,
        /// Also change all that a folder holds
        #[arg(long, short = 'R')]
        recursive: bool,
    },
    /// Change the owner, the group or both
    Chown {
        /// USER, USER:GROUP or :GROUP, by name or number
        #[arg(value_parser = parse_owners)]
        owner: String,
        #[command(flatten)]
        at: At,
        /// Also change all that a folder holds
        #[arg(long, short = 'R')]
        recursive: bool,
    },
    /// Print the paths below a folder whose names match a pattern
    Find {
        #[command(flatten)]
        folder: Described,
        /// As in a shell, such as '*.rs'
        pattern: String,
    },
    /// Replace every occurrence of a literal text in a file
    Replace {
        #[command(flatten)]
        at: At,
        #[arg(allow_hyphen_values = true)]
        old: String,
        #[arg(allow_hyphen_values = true)]
        new: String,
    },
}

#[derive(clap::Args)]
pub struct Described {
    #[command(flatten)]
    at: At,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct At {
    /// A relative path counts from where a shell starts
    #[arg(value_name = "REF:PATH")]
    location: Location,
}

#[derive(clap::Args)]
pub struct Owners {
    /// Its owner, by name or number
    #[arg(long, value_name = "USER", value_parser = parse_name)]
    owner: Option<String>,
    /// Its group, by name or number
    #[arg(long, value_parser = parse_name)]
    group: Option<String>,
}

impl Owners {
    fn with_mode(&self, mode: Option<u32>) -> Attributes {
        Attributes { mode, owner: self.owner.clone(), group: self.group.clone() }
    }
}

#[derive(Clone)]
struct Location {
    reference: String,
    path: String,
}

impl From<&str> for Location {
    fn from(text: &str) -> Self {
        let (reference, path) = super::cp::split(Path::new(text)).unwrap_or((text, ""));
        Self { reference: reference.into(), path: path.into() }
    }
}

#[derive(serde::Serialize)]
pub struct Row<'a> {
    name: &'a str,
    path: &'a str,
    kind: &'static str,
    mode: String,
    size: u64,
    modified_at: Option<Timestamp>,
    owner: Option<&'a str>,
    group: Option<&'a str>,
    uid: u32,
    gid: u32,
}

pub async fn run(cli: &Cli, action: Action) -> Result<ExitCode> {
    let (verb, At { location: Location { reference, path } }) = action.subject();
    let failure = || format!("cannot {verb} {reference}:{path}");
    let op = SandboxOp::Files(path.clone(), action.op().with_context(failure)?);
    let target = cli.find(reference, op.access()).await?;
    let cancel = cancel_on_signal()?;
    let mut pending = Vec::new();
    let show = async |update| match update {
        Update::Output(_, bytes) => {
            cancel.run_until_cancelled(print(&bytes, &mut pending)).await.unwrap_or(Ok(()))
        }
        _ => Ok(()),
    };
    let outcome = match cli.follow(target.op(op), &cancel, show).await? {
        Err(_) if cancel.is_cancelled() => return Ok(INTERRUPTED.into()),
        outcome => outcome.with_context(failure)?,
    };
    pass(Channel::Stdout, String::from_utf8_lossy(&pending).as_bytes()).await?;
    action.report(outcome, path).with_context(failure)?;
    Ok(ExitCode::SUCCESS)
}

impl Action {
    fn subject(&self) -> (&'static str, &At) {
        match self {
            Self::Ls(folder) => ("list", &folder.at),
            Self::Stat(file) => ("describe", &file.at),
            Self::Cat { at, .. } => ("read", at),
            Self::Write { at, .. } => ("write", at),
            Self::Mkdir { at, .. } => ("make", at),
            Self::Mv { at, .. } => ("move", at),
            Self::Rm { at, .. } => ("delete", at),
            Self::Chmod { at, .. } | Self::Chown { at, .. } | Self::Replace { at, .. } => ("change", at),
            Self::Find { folder, .. } => ("search", &folder.at),
        }
    }

    fn op(&self) -> Result<FileOp> {
        Ok(match self {
            Self::Ls(_) => FileOp::List,
            Self::Stat(_) => FileOp::Stat,
            &Self::Cat { offset, length, .. } => FileOp::Read(Range { offset, length }),
            Self::Write { mode, owners, .. } => FileOp::Write(stdin_chunks(), owners.with_mode(*mode)),
            Self::Mkdir { mode, owners, .. } => FileOp::MakeFolder(owners.with_mode(*mode)),
            Self::Mv { at, to, force } => {
                let to = match super::cp::split(Path::new(to)) {
                    Some((reference, to)) if reference == at.location.reference => to,
                    Some(_) => anyhow::bail!("`sandbar cp` reaches another sandbox; write ./{to} for a name"),
                    None => to,
                };
                FileOp::Move { to: to.into(), replaces: *force }
            }
            Self::Rm { recursive, .. } => FileOp::Delete { is_recursive: *recursive },
            Self::Chmod { mode, recursive, .. } => {
                FileOp::ChangeMode { mode: mode.clone(), is_recursive: *recursive }
            }
            Self::Chown { owner, recursive, .. } => {
                FileOp::ChangeOwner { owners: owner.clone(), is_recursive: *recursive }
            }
            Self::Find { pattern, .. } => FileOp::Find { pattern: pattern.clone() },
            Self::Replace { old, new, .. } => FileOp::Replace { old: old.clone(), new: new.clone() },
        })
    }

    fn report(&self, outcome: Outcome, path: &str) -> Result<()> {
        let json = matches!(self, Self::Ls(it) | Self::Stat(it) | Self::Find { folder: it, .. } if it.json);
        match outcome {
            Outcome::Folder(_, entries) if json => print_json(&entries.iter().map(row).collect::<Vec<_>>())?,
            Outcome::Folder(_, entries) => print_entries(&entries)?,
            Outcome::Entry(entry) if json => print_json(&row(&entry))?,
            Outcome::Entry(entry) => print_entries(&[entry])?,
            Outcome::Matches(matches) => {
                let separator = if path.is_empty() || path.ends_with('/') { "" } else { "/" };
                let paths: Vec<_> =
                    matches.paths.iter().map(|found| format!("{path}{separator}{found}")).collect();
                if json {
                    print_json(&paths)?;
                } else {
                    for path in paths {
                        print_line(escaped(&path))?;
                    }
                }
                anyhow::ensure!(matches.is_complete, "some folders could not be read");
            }
            Outcome::Replaced(count) => {
                show_info(format_args!("replaced {}", plural(count, "occurrence", "occurrences")))
            }
            _ => {}
        }
        Ok(())
    }
}

/// A terminal gets no control characters, and anything else the exact bytes. `pending` keeps a cut character.
async fn print(bytes: &[u8], pending: &mut Vec<u8>) -> io::Result<()> {
    if !io::stdout().is_terminal() {
        return pass(Channel::Stdout, bytes).await;
    }
    pending.extend_from_slice(bytes);
    let cut_character = pending.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    let whole: Vec<u8> = pending.drain(..pending.len() - cut_character).collect();
    pass(Channel::Stdout, without_controls(&String::from_utf8_lossy(&whole)).as_bytes()).await
}

pub fn row(entry: &Entry) -> Row<'_> {
    Row {
        name: entry.name(),
        path: &entry.path,
        kind: entry.kind.as_str(),
        mode: format!("{:03o}", entry.mode),
        size: entry.size,
        modified_at: entry.modified,
        owner: entry.owner.name.as_deref(),
        group: entry.group.name.as_deref(),
        uid: entry.owner.id,
        gid: entry.group.id,
    }
}

fn print_entries(entries: &[Entry]) -> io::Result<()> {
    let cells = |entry: &Entry| {
        let Row { name, kind, mode, size, modified_at, .. } = row(entry);
        let size = if entry.kind == FileKind::File { size.to_string() } else { "-".into() };
        [kind.into(), mode, size, modified_at.map_or("-".into(), |at| at.to_string()), escaped(name)]
    };
    print_table(["KIND", "MODE", "SIZE", "MODIFIED", "NAME"], entries.iter().map(cells))
}

/// Spells out what could break the line or control the terminal.
fn escaped(name: &str) -> String {
    let spell = |character: char| match character.to_string() {
        plain if clean(&plain) == plain => plain,
        _ => character.escape_default().to_string(),
    };
    name.chars().map(spell).collect()
}

fn byte_count() -> clap::builder::RangedU64ValueParser {
    clap::value_parser!(u64).range(..1 << 62)
}

fn parse_mode(text: &str) -> Result<u32, String> {
    let mode = u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o7777);
    mode.ok_or_else(|| "expected octal digits, such as 644".into())
}

/// `chown` would read what follows a colon as a group, and change nothing for an empty name.
fn parse_name(text: &str) -> Result<String, String> {
    if text.is_empty() || text.contains(':') {
        return Err("expected one name or number".into());
    }
    Ok(text.to_owned())
}

fn parse_owners(text: &str) -> Result<String, String> {
    let last = text.split_once(':').map_or(text, |(_, group)| group);
    parse_name(last).map_err(|_| "expected USER, USER:GROUP or :GROUP")?;
    Ok(text.to_owned())
}
