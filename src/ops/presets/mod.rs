//! Creating a sandbox from a preset. [`Resolved::set_up`] comes next, and then the launch in its first shell.

mod copies;
mod install;
mod launch;
mod setup;
mod setup_log;
mod unfinished;
mod variables;

pub use launch::{Launch, check_prompt};
pub use setup::SetupError;
pub use variables::Variables;

use std::path::PathBuf;

use super::NewSandbox;
use super::runner::Context;
use crate::config::Preset;
use crate::fleet::{Account, Resolved};
use crate::model::{Error, Field, Result, Sandbox, Spec, clean, did_you_mean};
use crate::provider::registry::KINDS;

/// What is kept about one sandbox's preset, each in a file of the state folder.
#[derive(Clone, Copy)]
enum Kept {
    /// Under the sandbox's name, for as long as its id is unknown.
    Creation,
    UnfinishedSetup,
    SetupLog,
    Launch,
    /// The launch and resume commands, which outlast the first launch.
    Commands,
}

impl Account {
    /// What the spec says wins over the preset.
    pub(super) fn with_preset(&self, new: &NewSandbox, context: &Context) -> Result<Spec> {
        let Some(preset) = &new.preset else { return Ok(new.spec.clone()) };
        let mut spec = new.spec.clone().or(preset.spec.clone());
        let preset = &super::keys::without_secret_variables(preset, &spec, context)?;
        copies::sources(preset, &context.environment)?;
        for problem in preset.unknown_providers() {
            context.warn(problem);
        }
        // A pool of ready sandboxes has an image of its own.
        if spec.image.is_none() && spec.snapshot.is_none() && spec.option("pool").is_none() {
            spec.image = preset.images.get(self.kind).cloned();
        }
        let passed = variables::passed_on(preset, &spec.env, &context.environment);
        if let Some(problem) = variables::gateway_out_of_reach(&passed, &spec) {
            context.warn(problem);
        }
        if self.takes(Field::Env) {
            for (name, value) in passed {
                spec.set(Field::Env, &format!("{name}={value}")).map_err(Error::Invalid)?;
            }
        }
        Ok(spec)
    }

    /// Where ids are names, the next sandbox of this name would otherwise inherit it all.
    pub(super) fn forget_preset(&self, sandbox: &Sandbox) {
        let _ = std::fs::remove_file(self.kept_file(Kept::Creation, &sandbox.name));
        for kept in [Kept::UnfinishedSetup, Kept::SetupLog, Kept::Launch, Kept::Commands] {
            let _ = std::fs::remove_file(self.kept_file(kept, &sandbox.id));
        }
    }

    fn kept_file(&self, kept: Kept, sandbox: &str) -> PathBuf {
        let (prefix, extension) = match kept {
            Kept::Creation => ("creation", "json"),
            Kept::UnfinishedSetup => ("setup", "json"),
            Kept::SetupLog => ("setup", "log"),
            Kept::Launch => ("launch", "json"),
            Kept::Commands => ("commands", "json"),
        };
        let sandbox: String = url::form_urlencoded::byte_serialize(sandbox.as_bytes()).collect();
        self.state_folder.join(format!("{prefix}-{}-{sandbox}.{extension}", self.name))
    }
}

impl Resolved {
    fn kept_file(&self, kept: Kept) -> PathBuf {
        self.account.kept_file(kept, &self.sandbox.id)
    }
}

impl Preset {
    /// One line for each image that can never be used.
    pub fn unknown_providers(&self) -> Vec<String> {
        let known: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
        let describe = |name: &String| {
            let advice = did_you_mean(name, known.iter().copied());
            format!("`presets.{}.images`: unknown provider `{}`; {advice}", self.name, clean(name))
        };
        self.images.keys().filter(|name| !known.contains(&name.as_str())).map(describe).collect()
    }
}
