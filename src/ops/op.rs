//! The operations, what each may touch, and what does each. One can hold secrets, so none is ever printed.

use std::path::PathBuf;

use jiff::SignedDuration;
use secrecy::SecretString;

use super::runner::Context;
use super::{
    Access, FileOp, InspectOp, Job, Location, Mapping, Outcome, PortAction, SettingsOp, SnapshotOp,
    Variables, Wanted, reach, streams, transfer,
};
use crate::config::Preset;
use crate::fleet::{Login, Resolved};
use crate::model::{Result, Sandbox, SandboxKey, Service, Spec, Verb, clean};
use crate::net::Chunks;
use crate::provider::support::files::unless_cancelled;

/// A sandbox as the user saw it when they asked.
#[derive(Clone, PartialEq)]
pub struct Target {
    pub account: String,
    pub sandbox: Sandbox,
}

#[derive(strum::IntoStaticStr)]
pub enum Op {
    Create(Box<NewSandbox>),
    /// Images or templates to suggest for the account with this name.
    Catalogue(String),
    AddAccount(NewAccount),
    /// From the first to the second.
    Copy(Location, Location),
    /// Saves each item in the folder, under a name that is free there.
    Download(Vec<(Target, Wanted)>, PathBuf),
    On(Box<Target>, SandboxOp),
}

#[derive(strum::IntoStaticStr)]
pub enum SandboxOp {
    Apply(Verb),
    Extend(SignedDuration),
    /// With the user's own variables.
    SetUp(Preset, Variables),
    /// If `is_paced`, output comes a few times a second, and a flood loses all but its end.
    Exec {
        job: Job,
        input: Option<Chunks>,
        is_paced: bool,
    },
    /// If `is_paced`, a flood is slowed to a few batches of lines a second.
    Logs {
        follow: bool,
        is_paced: bool,
    },
    Files(String, FileOp),
    Inspect(InspectOp),
    /// Lasts as long as any forward that it opens.
    Port(PortAction, Mapping),
    ExposeAs(Service, String),
    Settings(SettingsOp),
    Snapshot(SnapshotOp),
}

pub struct NewSandbox {
    pub account: String,
    pub spec: Spec,
    pub preset: Option<Preset>,
    /// Whether one that has the name already is used instead.
    pub or_resume: bool,
}

pub struct NewAccount {
    pub name: String,
    pub provider: &'static str,
    pub url: Option<String>,
    pub token: Option<SecretString>,
}

impl Target {
    pub fn key(&self) -> SandboxKey {
        SandboxKey { account: self.account.clone(), id: self.sandbox.id.clone() }
    }

    pub fn reference(&self) -> String {
        format!("{}/{}", self.account, self.sandbox.name)
    }

    pub fn op(&self, op: SandboxOp) -> Op {
        Op::On(Box::new(self.clone()), op)
    }
}

impl From<Resolved> for Target {
    fn from(found: Resolved) -> Self {
        Self { account: found.account.name.clone(), sandbox: found.sandbox }
    }
}

impl Op {
    /// This alone decides what `--read-only` refuses, and what quitting would cut short.
    pub fn access(&self) -> Access {
        match self {
            Self::Catalogue(_) => Access::Looks,
            Self::Download(..) | Self::Copy(_, Location::Local(_)) => Access::Downloads,
            Self::Create(_) | Self::AddAccount(_) | Self::Copy(..) => Access::Changes,
            Self::On(_, op) => op.access(),
        }
    }

    /// The sandboxes that it is about.
    pub fn keys(&self) -> Vec<SandboxKey> {
        match self {
            Self::Copy(from, to) => [from, to].into_iter().filter_map(Location::key).collect(),
            Self::Download(items, _) => items.iter().map(|(target, _)| target.key()).collect(),
            Self::On(target, _) => vec![target.key()],
            _ => Vec::new(),
        }
    }

    pub(super) fn kind(&self) -> &'static str {
        if let Self::On(_, op) = self { op.into() } else { self.into() }
    }

    pub(super) async fn run(self, context: &Context) -> Result<Outcome> {
        let Context { fleet, cancel, .. } = context;
        match self {
            Self::Create(new) => {
                let account = fleet.account(&new.account)?;
                let created = unless_cancelled(cancel, account.create_or_resume(&new, context)).await?;
                Ok(Outcome::Created(Target { account: new.account, sandbox: created }.into()))
            }
            Self::Catalogue(account) => {
                let images = unless_cancelled(cancel, fleet.account(&account)?.provider.catalogue()).await?;
                Ok(Outcome::Lines(images.iter().map(|image| clean(image)).collect()))
            }
            Self::AddAccount(NewAccount { name, provider, url, token }) => {
                let login = Login::begin(&context.folders, &name, Some(provider), url.as_deref())?;
                let account = unless_cancelled(cancel, login.finish(token)).await?;
                fleet.add(account.clone());
                Ok(Outcome::Account(account))
            }
            Self::Copy(from, to) => transfer::copy_one(&from, &to, context).await,
            Self::Download(items, folder) => transfer::download(&items, &folder, context).await,
            Self::On(target, op) if op.cleans_up() => op.run(context.find(&target)?, context).await,
            Self::On(target, op) => unless_cancelled(cancel, op.run(context.find(&target)?, context)).await,
        }
    }
}

impl SandboxOp {
    pub fn access(&self) -> Access {
        match self {
            Self::Files(_, op) => op.access(),
            Self::Port(PortAction::Expose | PortAction::Unexpose, _) => Access::Changes,
            Self::Port(..) | Self::Logs { .. } | Self::Inspect(_) => Access::Looks,
            Self::Settings(SettingsOp::List) | Self::Snapshot(SnapshotOp::List) => Access::Looks,
            _ => Access::Changes,
        }
    }

    /// Whether it heeds a cancel itself, so as to leave nothing half done.
    fn cleans_up(&self) -> bool {
        matches!(self, Self::SetUp(..) | Self::Exec { .. } | Self::Files(..))
    }

    async fn run(self, found: Resolved, context: &Context) -> Result<Outcome> {
        let Resolved { account, sandbox } = &found;
        Ok(match self {
            Self::Apply(verb) => account.change(sandbox, verb).await?.into(),
            Self::Extend(by) => Outcome::Extended(account.extend(&sandbox.id, by).await?),
            Self::SetUp(preset, variables) => {
                let outcome = found.set_up(&preset, &variables, context).await;
                outcome.map_or_else(Outcome::SetupFailed, Outcome::from)
            }
            Self::Exec { job, input, is_paced } => {
                streams::exec(&found, &job, input, is_paced, context).await
            }
            Self::Logs { follow, is_paced } => streams::log(&found, follow, is_paced, context).await?.into(),
            Self::Files(path, op) => {
                found.with_files(&context.cancel, |remote| op.run(&path, remote, context)).await?
            }
            Self::Inspect(op) => op.run(&found, context).await?,
            Self::Port(action, mapping) => reach::run(&found, action, mapping, context).await?,
            Self::ExposeAs(service, name) => account.expose_as(sandbox, service, &name).await?.into(),
            Self::Settings(op) => op.run(&found).await?,
            Self::Snapshot(op) => op.run(&found).await?,
        })
    }
}
