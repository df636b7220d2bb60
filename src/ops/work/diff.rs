//! Showing work.

use super::Work;
use crate::git::Oid;
use crate::git::patch::{self, FileChange, Format, Line, LineKind};
use crate::model::{Result, shorten};
use crate::ops::Update;
use crate::ops::runner::Context;
use crate::provider::support::files::Channel;

/// These bound what a dashboard holds.
const MAX_LINES_OF_A_FILE: usize = 5_000;
const MAX_LINES: usize = 100_000;
const MAX_BYTES: usize = 12 << 20;
const MAX_LINE_CELLS: usize = 1_000;

pub struct Changes {
    pub work: Work,
    pub files: Vec<FileDiff>,
    /// The sandbox's own, with their subjects, the newest first.
    pub commits: Vec<(Oid, String)>,
}

pub struct FileDiff {
    pub change: FileChange,
    /// Without the header lines that only repeat `change`.
    pub lines: Vec<Line>,
    /// How many more it has.
    pub omitted: usize,
}

pub async fn changes(work: Work, with_lines: bool, context: &Context) -> Result<Changes> {
    let mut files = Vec::new();
    let mut lines_left = MAX_LINES;
    let mut bytes_left = MAX_BYTES;
    for comparison in work.comparisons(context) {
        let mut patch = with_lines.then(|| comparison.patch(Format::ForReading)).transpose()?;
        for change in comparison.files().await? {
            let mut file = FileDiff { change, lines: Vec::new(), omitted: 0 };
            let part = if let Some(patch) = &mut patch { patch.next().await? } else { None };
            for line in part.iter().flat_map(|part| patch::lines(part)).filter(says_something) {
                if file.lines.len() == MAX_LINES_OF_A_FILE || lines_left == 0 || bytes_left == 0 {
                    file.omitted += 1;
                    continue;
                }
                let text = shorten(&line.text.replace('\t', "    "), MAX_LINE_CELLS);
                lines_left -= 1;
                bytes_left = bytes_left.saturating_sub(text.len());
                file.lines.push(Line { text, ..line });
            }
            files.push(file);
            // Other panes and dashboards share this thread.
            tokio::task::yield_now().await;
        }
    }
    let top = &work.repositories[0];
    let commits = match &top.state.head {
        Some(head) => top.git(context).commits(head, &top.sent()).await?,
        None => Vec::new(),
    };
    Ok(Changes { work, files, commits })
}

fn says_something(line: &Line) -> bool {
    let is_about_mode = ["old mode", "new mode", "new file mode"].iter().any(|it| line.text.starts_with(it));
    line.kind != LineKind::Header || (is_about_mode && line.text != "new file mode 100644")
}

pub async fn print_patch(work: &Work, format: Format, context: &Context) -> Result<()> {
    for comparison in work.comparisons(context) {
        let mut patch = comparison.patch(format)?;
        while let Some(part) = patch.next().await? {
            context.send(Update::Output(Channel::Stdout, part.into())).await;
        }
    }
    Ok(())
}
