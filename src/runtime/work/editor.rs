//! Editing a sandbox's file with the user's own editor, on a private copy.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::FutureExt;
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

use super::tasks::{Worker, local_name};
use crate::app::Event;
use crate::app::work::{Answer, Draft};
use crate::config::variable;
use crate::fleet::rewrite;
use crate::model::{Error, Result};
use crate::provider::files::Range;
use crate::runtime::outer::Endings;
use crate::runtime::{Runtime, area};

const SIGNALS_SETTLE: Duration = Duration::from_millis(20);

/// A changed copy. It stays on disk until it is saved.
struct Edited {
    folder: TempDir,
    file: PathBuf,
    content: Vec<u8>,
}

impl Runtime {
    /// Shells and polling go on meanwhile, and their events wait.
    pub(in crate::runtime) async fn edit_if_asked(&mut self, endings: &mut Endings) -> io::Result<()> {
        let Some((job, draft)) = self.jobs.draft.take() else { return Ok(()) };
        let mut termination = signal(SignalKind::terminate())?;
        let edited = self.outer.lend(edit(&draft)).await?;
        // Ctrl-C in the editor has reached us too, and was not meant for us. It may not be delivered yet.
        tokio::time::sleep(SIGNALS_SETTLE).await;
        *endings = Endings::catch()?;
        self.is_quitting |= termination.recv().now_or_never().is_some();
        self.jobs.spawn(job, &mut self.requests.tasks, |worker| async move {
            Answer::Copied(save(&worker, &draft, edited).await.map(|paths| (paths, Vec::new())))
        });
        self.painter.forget_screen();
        self.update(Event::Resized(area()))
    }
}

async fn edit(draft: &Draft) -> Result<Option<Edited>> {
    let editor = variable("VISUAL").or_else(|| variable("EDITOR")).unwrap_or_else(|| "vi".into());
    let private = std::fs::Permissions::from_mode(0o700);
    let mut folder = tempfile::Builder::new().prefix("sandbar-edit-").permissions(private).tempdir()?;
    let file = folder.path().join(local_name(draft.path.rsplit('/').next().unwrap_or_default()));
    tokio::fs::write(&file, &draft.original).await?;
    // The variable may hold options, as in `code --wait`.
    let mut shell = tokio::process::Command::new("sh");
    let status = shell.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(&file).status().await?;
    let content = tokio::fs::read(&file).await?;
    let has_changed = content != draft.original;
    folder.disable_cleanup(has_changed);
    let edited = has_changed.then_some(Edited { folder, file, content });
    if status.success() {
        return Ok(edited);
    }
    let error = Error::Failed(format!("`{editor}` failed ({status})"));
    Err(edited.map_or(error.clone(), |edited| edited.kept(&error)))
}

/// Returns the path, if anything was saved.
async fn save(worker: &Worker, draft: &Draft, edited: Result<Option<Edited>>) -> Result<Vec<String>> {
    let Some(mut edited) = edited? else { return Ok(Vec::new()) };
    let content = std::mem::take(&mut edited.content);
    let saving = worker.with_files(&draft.target, |remote| async move {
        if remote.read_to_end(&draft.path, Range::default()).await? != draft.original {
            return Err(Error::Failed("it has changed in the sandbox meanwhile".into()));
        }
        rewrite(&remote, &draft.path, content).await
    });
    saving.await.map_err(|error| edited.kept(&error))?;
    edited.folder.disable_cleanup(false);
    Ok(vec![draft.path.clone()])
}

impl Edited {
    fn kept(&self, error: &Error) -> Error {
        Error::Failed(format!("{error}; your version is in {}", self.file.display()))
    }
}
