//! What the calling agent may not do unless the user's flags allow it.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use crate::cli::Cli;
use crate::config::Preset;
use crate::model::{Network, SandboxKey, Spec, split_port};
use crate::ops::Target;

#[derive(clap::Args)]
pub struct Permissions {
    /// Let it stop and delete sandboxes, and close panes, that it did not create
    #[arg(long)]
    allow_any: bool,
    /// Let it mount this folder or one inside it, or copy a repository from there
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    allow_mount: Vec<PathBuf>,
    /// Let it pass this variable of yours into a sandbox, also through a preset
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allow_env: Vec<String>,
    /// Let its sandboxes use this secret, which they cannot read
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allow_secret: Vec<String>,
    /// Let it create and use sandboxes that are unconfined, privileged or on this machine's network
    #[arg(long)]
    allow_unconfined: bool,
}

pub struct Guard {
    permissions: Permissions,
    /// With the time, because some providers use an id again.
    sandboxes: RefCell<HashSet<(SandboxKey, Option<Timestamp>)>>,
    panes: RefCell<HashSet<String>>,
    /// Each preset's name, and a variable that it would have passed on.
    withheld: Vec<(String, String)>,
}

impl Guard {
    /// Takes the variables that are not allowed out of every preset.
    pub fn new(mut permissions: Permissions, cli: &mut Cli) -> Result<Self> {
        let environment = &cli.fleet.environment;
        for folder in &mut permissions.allow_mount {
            let resolved = environment.resolve(folder).and_then(std::fs::canonicalize);
            *folder = resolved.with_context(|| format!("--allow-mount {}", folder.display()))?;
        }
        let mut withheld = Vec::new();
        for preset in &mut cli.config.presets {
            let names = preset.env.extract_if(.., |name| !permissions.allow_env.contains(name));
            let set = names.filter(|name| environment.variable(name).is_some());
            withheld.extend(set.map(|name| (preset.name.clone(), name)));
        }
        Ok(Self { permissions, sandboxes: RefCell::default(), panes: RefCell::default(), withheld })
    }

    pub fn note_sandbox(&self, target: &Target) {
        self.sandboxes.borrow_mut().insert((target.key(), target.sandbox.created_at));
    }

    pub fn note_pane(&self, id: &str) {
        self.panes.borrow_mut().insert(id.to_owned());
    }

    pub fn is_own_pane(&self, id: &str) -> bool {
        self.panes.borrow().contains(id)
    }

    pub fn is_own(&self, key: &SandboxKey, created_at: Option<Timestamp>) -> bool {
        // A create and a list may tell the time with different precision, or not at all.
        let is_same_time = |own: Option<Timestamp>| {
            own.zip(created_at).is_none_or(|(own, other)| own.duration_since(other).abs().as_secs() < 1)
        };
        self.sandboxes.borrow().iter().any(|(own, time)| own == key && is_same_time(*time))
    }

    pub fn check_ending(&self, target: &Target) -> Result<()> {
        let is_allowed = self.permissions.allow_any || self.is_own(&target.key(), target.sandbox.created_at);
        ensure!(
            is_allowed,
            "{} was not created through this server; the user can allow that with --allow-any",
            target.reference()
        );
        Ok(())
    }

    /// Working in a sandbox that is less isolated is a way out of confinement too.
    pub fn check_entering(&self, target: &Target) -> Result<()> {
        let is_own = self.is_own(&target.key(), target.sandbox.created_at);
        let Some(caution) = target.sandbox.caution.filter(|_| !is_own) else { return Ok(()) };
        self.check_unconfined()
            .with_context(|| format!("{} is less isolated than usual ({caution})", target.reference()))
    }

    pub fn check_unconfined(&self) -> Result<()> {
        ensure!(
            self.permissions.allow_unconfined,
            "leaving confinement needs --allow-unconfined from the user"
        );
        Ok(())
    }

    pub fn check_variable(&self, name: &str) -> Result<()> {
        let is_allowed = self.permissions.allow_env.iter().any(|allowed| allowed == name);
        ensure!(is_allowed, "passing on a variable needs --allow-env {name} from the user");
        Ok(())
    }

    pub fn check_secret(&self, name: &str) -> Result<()> {
        let is_allowed = self.permissions.allow_secret.iter().any(|allowed| allowed == name);
        ensure!(is_allowed, "using a secret needs --allow-secret {name} from the user");
        Ok(())
    }

    /// What a preset asks for counts as much as what the caller does.
    pub fn check_reach(&self, spec: &Spec, preset: Option<&Preset>, cli: &Cli) -> Result<()> {
        let spec = spec.clone().or(preset.map(|it| it.spec.clone()).unwrap_or_default());
        let reaches_private_host = spec.allowed_hosts.iter().any(|host| split_port(host).is_some());
        if spec.unconfined || spec.network == Some(Network::Host) || reaches_private_host {
            self.check_unconfined()?;
        }
        spec.secrets.iter().try_for_each(|name| self.check_secret(name))?;
        let copied = preset.iter().flat_map(|it| &it.copy).map(|file| file.from.as_str().into());
        for path in spec.shares.iter().map(|share| share.to_string_lossy()).chain(copied) {
            self.check_mount(&path, cli).with_context(|| format!("the preset needs {path}"))?;
        }
        ensure!(
            spec.volumes.is_empty() || self.permissions.allow_any,
            "the preset's volumes are shared with other sandboxes, which needs --allow-any from the user"
        );
        Ok(())
    }

    pub fn withheld_from(&self, preset: &str) -> impl Iterator<Item = &str> {
        self.withheld.iter().filter(move |(owner, _)| owner == preset).map(|(_, name)| name.as_str())
    }

    /// Returns it with links resolved, which is what was checked. A refusal does not tell whether it exists.
    pub fn check_mount(&self, folder: &str, cli: &Cli) -> Result<PathBuf> {
        let environment = &cli.fleet.environment;
        let resolved = environment.resolve(Path::new(folder)).and_then(std::fs::canonicalize).ok();
        let allowed =
            resolved.filter(|path| self.permissions.allow_mount.iter().any(|it| path.starts_with(it)));
        allowed.context(
            "only a folder inside one that the user has named with --allow-mount can be mounted or copied",
        )
    }
}
