//! `sandbar cp`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio_util::sync::CancellationToken;

use super::output::show_error;
use super::stdio::{INTERRUPTED, cancel_on_signal};
use super::{Cli, Usage};
use crate::ops::{Access, Location, Op, Outcome, Target, Update};

const WITH_TOTAL: &str = "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left";
const WITHOUT_TOTAL: &str = "{spinner} {bytes}, {bytes_per_sec}";

#[derive(clap::Args)]
pub struct Arguments {
    /// A file or folder: PATH here, or REF:PATH in a sandbox. FOLDER/. stands for what the folder holds
    #[arg(value_name = "SRC", required = true)]
    sources: Vec<PathBuf>,
    /// The copy's name, or a folder to put it in. Write a local name that has a colon as ./NAME
    #[arg(value_name = "DST")]
    destination: PathBuf,
    /// Leave out what git ignores in a folder, such as node_modules
    #[arg(long)]
    skip_ignored: bool,
    /// Changes nothing: folders are always copied
    #[arg(short, short_alias = 'R', long, hide = true)]
    recursive: bool,
}

pub async fn run(
    cli: &Cli,
    Arguments { sources, mut destination, skip_ignored, .. }: Arguments,
) -> Result<ExitCode> {
    if sources.iter().chain([&destination]).any(|path| path.as_os_str().is_empty()) {
        return Err(Usage("a path is empty".into()).into());
    }
    if split(&destination).is_none() && sources.iter().any(|source| split(source).is_none()) {
        return Err(Usage("one side has to be in a sandbox, written REF:PATH".into()).into());
    }
    // Several sources need a folder, or each would replace the last.
    if sources.len() > 1 {
        let is_bare = split(&destination).is_some_and(|(_, path)| path.is_empty());
        destination.as_mut_os_string().push(if is_bare { "" } else { "/." });
    }
    let mut locator = Locator { cli, known: HashMap::new() };
    let to = locator.locate(&destination, Access::Changes).await?;
    let mut places = Vec::new();
    for source in &sources {
        places.push(locator.locate(source, Access::Looks).await?);
    }
    let cancel = cancel_on_signal()?;
    let mut succeeded = true;
    for (source, from) in sources.iter().zip(places) {
        let copied = copy(cli, Op::Copy { from, to: to.clone(), skips_ignored: skip_ignored }, &cancel).await;
        if let Err(error) = copied {
            let what = format!("{} to {}", source.display(), destination.display());
            show_error(format_args!("cannot copy {what}: {error}"));
            if cancel.is_cancelled() {
                return Ok(INTERRUPTED.into());
            }
            succeeded = false;
        }
    }
    Ok(super::status_of(succeeded))
}

/// The two parts of `REF:PATH`. What begins like a path, or has too many slashes for a REF, is not one.
pub fn split(argument: &Path) -> Option<(&str, &str)> {
    argument.to_str()?.split_once(':').filter(|(reference, _)| {
        !reference.is_empty() && !reference.starts_with(['/', '.', '~']) && reference.matches('/').count() < 2
    })
}

/// A `~` that the shell has left is a name, which the operation must not take for the home folder.
fn local(path: &Path) -> Location {
    Location::Local(if path.starts_with("~") { Path::new(".").join(path) } else { path.into() })
}

/// Looks each sandbox up once.
struct Locator<'a> {
    cli: &'a Cli,
    known: HashMap<&'a str, Target>,
}

impl<'a> Locator<'a> {
    async fn locate(&mut self, argument: &'a Path, access: Access) -> Result<Location> {
        let Some((reference, path)) = split(argument) else { return Ok(local(argument)) };
        if !self.known.contains_key(reference) {
            self.known.insert(reference, self.cli.find(reference, access).await?);
        }
        Ok(Location::Remote(self.known[reference].clone().into(), path.into()))
    }
}

/// Its progress is shown on a terminal only.
async fn copy(cli: &Cli, op: Op, cancel: &CancellationToken) -> Result<()> {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    let show = async |update| {
        match update {
            Update::Transferred(done, total) => {
                if let Ok(style) = ProgressStyle::with_template(total.map_or(WITHOUT_TOTAL, |_| WITH_TOTAL)) {
                    bar.set_style(style);
                }
                bar.update(|state| {
                    state.set_len(total.unwrap_or(u64::MAX));
                    state.set_pos(done);
                });
            }
            Update::Warning(remark) => bar.suspend(|| show_error(remark)),
            _ => {}
        }
        Ok(())
    };
    if let Outcome::Copied { remarks, .. } = cli.follow(op, cancel, show).await?? {
        bar.finish_and_clear();
        for remark in remarks {
            show_error(remark);
        }
    }
    Ok(())
}
