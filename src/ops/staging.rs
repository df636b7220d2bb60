//! Scripts for a sandbox's terminal.
//!
//! A provider's terminal only offers a shell, and what is typed into one is limited in length, edited and echoed.
//! So a script goes into a private file that removes itself, and only the file's name is typed.

use futures_util::{StreamExt, stream};

use super::runner::Context;
use crate::config::Preset;
use crate::fleet::Resolved;
use crate::model::{Error, Result};
use crate::provider::Command;
use crate::provider::support::files::wrap;

/// One command is enough, as nothing runs the file unless this succeeds.
const WRITE: &str = r#"
umask 077; set -C
cat > "$p" && [ $(wc -c < "$p") -eq "$2" ] || { rm -f "$p"; fail "it did not arrive whole"; }
"#;

const ENTER_AND_RUN: &str = r#"
[ -z "$1" ] || cd -- "$1" 2>/dev/null || { echo "sandbar: $1 is not a folder in the sandbox" >&2; exit 125; }
shift; exec "$@"
"#;

/// For a staged file. Another shell looks the program up, so that its complaints do not name that file.
pub fn line_for(mut command: Command) -> String {
    let directory = command.directory.take().unwrap_or_default();
    wrap(ENTER_AND_RUN, &[&directory], command).whole_line()
}

/// What makes a shell give way to the staged file. The space keeps it out of the shell's history.
pub fn replacing_line(path: &str) -> String {
    format!(" exec sh {path}")
}

impl Resolved {
    /// Returns the path of a file that runs `script` once.
    pub(super) async fn stage(&self, script: &str, context: &Context) -> Result<String> {
        let path = format!("/tmp/.sandbar-run-{}", uuid::Uuid::new_v4().simple());
        let content = format!("command rm -f {path}\n{script}\n");
        let arguments = [&*path, &content.len().to_string()];
        let input = stream::iter([Ok(content.into())]).boxed();
        self.with_files(&context.cancel, |remote| async move {
            remote.script(WRITE, &arguments, Some(input)).await
        })
        .await?;
        Ok(path)
    }

    /// The shell itself reads the file, as it would a typed launch, and is there when the program ends.
    pub(super) async fn stage_launch(
        &self,
        preset: &Preset,
        prompt: &str,
        context: &Context,
    ) -> Result<String> {
        let kept = self.account.preset_commands(&self.sandbox.id).map_err(Error::Failed)?.launch;
        let command =
            kept.or(preset.launch.clone()).ok_or(Error::Invalid("its preset launches nothing".into()))?;
        let argument = Command { argv: vec![prompt.into()], ..Command::default() }.line();
        Ok(format!(" . {}", self.stage(&format!("{} {argument}", command.trim_end()), context).await?))
    }
}
