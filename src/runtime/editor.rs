//! Editing a sandbox's file with the user's own editor, on a private copy.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::signal::unix::{SignalKind, signal};

use super::tty::ExitSignals;
use super::{Runtime, area};
use crate::app::Event;
use crate::config::Environment;
use crate::model::{Error, Result};
use crate::ops::{Draft, Edited, local_name};

const SIGNALS_SETTLE: Duration = Duration::from_millis(20);

impl Runtime {
    /// Shells and polling go on meanwhile, and their events wait.
    pub(super) async fn edit_if_asked(&mut self, exit_signals: &mut ExitSignals) -> io::Result<()> {
        let Some(draft) = self.draft.take() else { return Ok(()) };
        let mut termination = signal(SignalKind::terminate())?;
        let edited = self.tty.lend(edit(&draft, &self.fleet.environment)).await?;
        // Ctrl-C in the editor has reached us too, and was not meant for us. It may not be delivered yet.
        tokio::time::sleep(SIGNALS_SETTLE).await;
        *exit_signals = ExitSignals::catch()?;
        self.is_quitting |= termination.recv().now_or_never().is_some();
        self.update(Event::Edited(draft, edited))?;
        self.painter.forget_screen();
        self.update(Event::Resized(area()))
    }
}

async fn edit(draft: &Draft, environment: &Environment) -> Result<Option<Edited>> {
    let editor = environment
        .variable("VISUAL")
        .or_else(|| environment.variable("EDITOR"))
        .unwrap_or_else(|| "vi".into());
    let private = std::fs::Permissions::from_mode(0o700);
    let mut folder = tempfile::Builder::new()
        .prefix("sandbar-edit-")
        .permissions(private)
        .tempdir_in(environment.temp_dir())?;
    let file = folder.path().join(local_name(draft.path.rsplit('/').next().unwrap_or_default()));
    tokio::fs::write(&file, &draft.original).await?;
    // The variable may hold options, as in `code --wait`.
    let mut shell = tokio::process::Command::new("sh");
    let status = shell.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(&file).status().await?;
    let content = tokio::fs::read(&file).await?;
    let has_changed = content != draft.original;
    folder.disable_cleanup(has_changed);
    let edited = has_changed.then_some(Edited { file, content });
    if status.success() {
        return Ok(edited);
    }
    let error = Error::Failed(format!("`{editor}` failed ({status})"));
    Err(edited.map_or(error.clone(), |edited| edited.kept_after(&error)))
}
