//! How two commits differ: totals, a list of files, and a patch that is read one file at a time.

mod display;
#[cfg(fuzzing)]
mod fuzz;

use bytes::Bytes;
pub use display::{Line, LineKind, lines, visible};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
#[cfg(fuzzing)]
pub use fuzz::fuzz_patch;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncBufReadExt;
use tokio::process::Command;
use tokio_util::io::StreamReader;

use super::process::{collect, run};
use super::{Git, Oid};
use crate::model::{Error, Result};
use crate::net::Chunks;

const FILE_HEADER: &[u8] = b"diff --git ";
const BINARY_HEADER: &[u8] = b"GIT binary patch\n";
const BINARY_PIECE_BYTES: usize = 256 << 10;

pub type Reader = StreamReader<BoxStream<'static, std::io::Result<Bytes>>, Bytes>;

pub fn reader(chunks: Chunks) -> Reader {
    StreamReader::new(chunks.map_err(std::io::Error::other).boxed())
}

/// Two commits of one repository.
pub struct Comparison {
    pub git: Git,
    pub from: Oid,
    pub to: Oid,
    /// Comes before each path, for a submodule. It is empty, or ends in a slash.
    pub prefix: String,
    /// Submodules that are compared by themselves.
    pub excluded: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub files: usize,
    pub added: u64,
    pub removed: u64,
}

/// Scripts rely on these names.
#[derive(Serialize)]
pub struct FileChange {
    pub path: String,
    pub old_path: Option<String>,
    pub status: Status,
    /// Both are `None` for a file that is binary or huge.
    pub added: Option<u64>,
    pub removed: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Added,
    Deleted,
    Renamed,
    Modified,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// Binary files are only named.
    ForReading,
    /// `git apply` makes the exact files of it.
    ForApplying,
}

impl FileChange {
    /// Safe to show.
    pub fn describe_path(&self) -> String {
        let path = self.old_path.as_ref().map_or(self.path.clone(), |old| format!("{old} → {}", self.path));
        visible(&path).replace('\t', "^I")
    }

    pub fn describe_lines(&self) -> String {
        self.added
            .zip(self.removed)
            .map_or("binary".into(), |(added, removed)| format!("+{added} −{removed}"))
    }
}

impl Comparison {
    fn command(&self, settings: &[&str], options: &[&str]) -> Command {
        let mut command = self.git.command(settings);
        command.args(["diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"]);
        command.args(options).args([self.from.as_str(), self.to.as_str(), "--"]);
        command.args(self.excluded.iter().map(|path| format!(":(exclude,literal){path}")));
        command
    }

    pub async fn add_totals(&self, totals: &mut Totals) -> Result<()> {
        let printed = collect(run(self.command(&[], &["--shortstat"]), None)?).await?;
        for part in String::from_utf8_lossy(&printed).split(',') {
            let Some((Ok(count), what)) =
                part.trim().split_once(' ').map(|(n, what)| (n.parse::<u64>(), what))
            else {
                continue;
            };
            match what {
                _ if what.starts_with("insertion") => totals.added += count,
                _ if what.starts_with("deletion") => totals.removed += count,
                _ => totals.files += count as usize,
            }
        }
        Ok(())
    }

    /// In the order of the patch.
    pub async fn files(&self) -> Result<Vec<FileChange>> {
        let printed = collect(run(self.command(&[], &["-z", "--raw", "--numstat"]), None)?).await?;
        let mut fields = printed.split(|&byte| byte == 0).map(String::from_utf8_lossy).peekable();
        let mut files = Vec::new();
        while let Some(about) = fields.next_if(|field| field.starts_with(':')) {
            let status = match about.rsplit(' ').next().and_then(|letters| letters.chars().next()) {
                Some('A') => Status::Added,
                Some('D') => Status::Deleted,
                Some('R') => Status::Renamed,
                _ => Status::Modified,
            };
            let mut next_path = || format!("{}{}", self.prefix, fields.next().unwrap_or_default());
            let old_path = (status == Status::Renamed).then(&mut next_path);
            files.push(FileChange { path: next_path(), old_path, status, added: None, removed: None });
        }
        for file in &mut files {
            let counts = fields.next().unwrap_or_default();
            let mut counts = counts.split('\t').map(|count| count.parse().ok());
            file.added = counts.next().flatten();
            file.removed = counts.next().flatten();
            if file.old_path.is_some() {
                fields.nth(1);
            }
        }
        Ok(files)
    }

    /// As git prints it, control characters and all.
    pub fn raw_patch(&self, format: Format) -> Result<Chunks> {
        let source = format!("--src-prefix=a/{}", self.prefix);
        let destination = format!("--dst-prefix=b/{}", self.prefix);
        let mut options = vec!["--patch", &source, &destination];
        if format == Format::ForApplying {
            options.extend(["--binary", "--full-index"]);
            // The lines that name a renamed file would lack the prefix.
            options.extend((!self.prefix.is_empty()).then_some("--no-renames"));
        }
        let quoting = format!("core.quotePath={}", format == Format::ForApplying);
        run(self.command(&["-c", &quoting, "-c", "diff.suppressBlankEmpty=false"], &options), None)
    }

    pub fn patch(&self, format: Format) -> Result<Patch> {
        let reader = reader(self.raw_patch(format)?);
        Ok(Patch { git: self.git.clone(), format, reader, line: Vec::new(), is_in_binary: false })
    }
}

pub struct Patch {
    git: Git,
    format: Format,
    reader: Reader,
    /// Read, and not yet passed on.
    line: Vec<u8>,
    is_in_binary: bool,
}

impl Patch {
    /// One file's part, or a piece of a large binary one. A patch for applying holds no control character.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let part = self.read_part().await?;
        match self.format {
            _ if part.is_empty() => Ok(None),
            Format::ForApplying if display::has_controls(&part) => self.as_binary(&part).await.map(Some),
            _ => Ok(Some(part)),
        }
    }

    async fn read_part(&mut self) -> Result<Vec<u8>> {
        let mut part = std::mem::take(&mut self.line);
        while !(self.is_in_binary && part.len() > BINARY_PIECE_BYTES)
            && self.reader.read_until(b'\n', &mut self.line).await? > 0
        {
            if self.line.starts_with(FILE_HEADER) {
                self.is_in_binary = false;
                // A file that became a link has the same header twice. Only for reading are they one.
                let is_same_file = self.format == Format::ForReading && part.starts_with(&self.line);
                if !part.is_empty() && !is_same_file {
                    break;
                }
            }
            self.is_in_binary |= self.line == BINARY_HEADER;
            part.append(&mut self.line);
        }
        Ok(part)
    }

    /// The same change in git's binary form, which is printable. A pipe may well end at a terminal.
    async fn as_binary(&mut self, part: &[u8]) -> Result<Vec<u8>> {
        let failure = || Error::Failed("git's patch makes no sense".into());
        let header = &part[..=memchr::memmem::find(part, b"\n--- ").ok_or_else(failure)?];
        let text = String::from_utf8_lossy(header);
        let ids = text
            .lines()
            .find_map(|line| line.strip_prefix("index ")?.split(' ').next())
            .ok_or_else(failure)?;
        let attributes = tempfile::NamedTempFile::new_in(self.git.environment.temp_dir())?;
        std::fs::write(&attributes, "* -diff\n")?;
        let mut command =
            self.git.command(&["-c", &format!("core.attributesFile={}", attributes.path().display())]);
        command.args(["diff", "--binary", "--no-color", "--no-ext-diff", "--no-textconv"]);
        for id in ids.split("..") {
            if id.bytes().all(|digit| digit == b'0') {
                command.arg(self.git.text(&["hash-object", "-w", "--stdin"]).await?);
            } else {
                command.arg(Oid::parse(id)?.as_str());
            }
        }
        let binary = collect(run(command, None)?).await?;
        Ok([header, &binary[memchr::memmem::find(&binary, BINARY_HEADER).ok_or_else(failure)?..]].concat())
    }
}
