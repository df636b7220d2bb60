//! The files of the user's that a preset copies into a sandbox.

use std::path::{Path, PathBuf};

use crate::config::{Environment, Preset};
use crate::fleet::Resolved;
use crate::model::{Error, Result};
use crate::ops::runner::Context;
use crate::ops::{Location, Outcome, Target, transfer};
use crate::provider::support::files::{Attributes, Remote};

/// Where agents keep a login: the variable that moves their folder, its usual place, and the file.
const LOGINS: [(&str, &str, &str); 3] = [
    ("CLAUDE_CONFIG_DIR", ".claude", ".credentials.json"),
    ("CLAUDE_CONFIG_DIR", "", ".claude.json"),
    ("CODEX_HOME", ".codex", "auth.json"),
];

/// Returns each source, without links. A copy of a login would sign the user out when it renews its token.
pub fn sources(preset: &Preset, environment: &Environment) -> Result<Vec<PathBuf>> {
    let home = environment.home().unwrap_or_default();
    let logins = LOGINS.iter().flat_map(|(variable, usual, file)| {
        let folders = environment.variable(variable).map(PathBuf::from).into_iter().chain([home.join(usual)]);
        folders.map(move |folder| folder.join(file))
    });
    let logins: Vec<_> = logins.filter_map(|login| login.canonicalize().ok()).collect();
    let mut sources = Vec::new();
    for file in &preset.copy {
        let refuse = |reason| Error::Invalid(format!("{} cannot copy {}: {reason}", preset.name, file.from));
        let source = environment.resolve(Path::new(&file.from)).and_then(std::fs::canonicalize);
        let source = source.map_err(|error| refuse(error.to_string()))?;
        if let Some(login) = logins.iter().find(|login| login.starts_with(&source)) {
            return Err(refuse(format!(
                "{} holds a login; name the other files one by one",
                login.display()
            )));
        }
        sources.push(source);
    }
    Ok(sources)
}

impl Resolved {
    pub(super) async fn copy_files(&self, preset: &Preset, context: &Context) -> Result<()> {
        let target = Target { account: self.account.name.clone(), sandbox: self.sandbox.clone() };
        for (file, source) in preset.copy.iter().zip(sources(preset, &context.environment)?) {
            let to = file.to.trim_end_matches('/');
            let parent = to.rsplit_once('/').map_or(to, |(parent, _)| parent);
            let folder = format!("{}/", if source.is_dir() { to } else { parent });
            let make =
                |remote: Remote| async move { remote.make_folder(&folder, &Attributes::default()).await };
            self.with_files(&context.cancel, make).await?;
            // With the dot, a folder's content is merged into the one that exists.
            let from = Location::Local(if source.is_dir() { source.join(".") } else { source });
            let to = Location::Remote(target.clone().into(), to.to_owned());
            let copied = Box::pin(transfer::copy_one(&from, &to, false, context)).await;
            let copied =
                copied.map_err(|error| Error::Failed(format!("cannot copy {}: {error}", file.from)))?;
            if let Outcome::Copied { remarks, .. } = copied {
                for remark in remarks {
                    context.warn(remark);
                }
            }
        }
        Ok(())
    }
}
