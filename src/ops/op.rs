//! The operations, what each may touch, and what does each. One can hold secrets, so none is ever printed.

use std::path::PathBuf;

use jiff::SignedDuration;
use secrecy::SecretString;

use super::runner::Context;
use super::{
    Access, CopySource, FileOp, InspectOp, Job, Location, Mapping, Outcome, PortAction, SettingsOp,
    SnapshotOp, Variables, Wanted, Work, WorkOp, WorkRequest, streams, transfer, work,
};
use crate::config::Preset;
use crate::fleet::{Login, Resolved};
use crate::model::{Result, Sandbox, SandboxKey, Service, Spec, Verb, clean};
use crate::net::{Chunks, Duplex};
use crate::provider::support::files::unless_cancelled;

/// A sandbox as the user saw it when they asked.
#[derive(Clone, PartialEq)]
pub struct Target {
    pub account: String,
    pub sandbox: Sandbox,
}

#[derive(strum::IntoStaticStr)]
#[expect(clippy::large_enum_variant, reason = "each is moved once, into its own task")]
pub enum Op {
    Create(Box<NewSandbox>),
    /// Images or templates to suggest for the account with this name.
    Catalogue(String),
    AddAccount(NewAccount),
    Copy {
        from: Location,
        to: Location,
        /// Whether a folder's copy lacks what git ignores in it.
        skips_ignored: bool,
    },
    /// Saves each item in the folder, under a name that is free there.
    Download(Vec<(Target, Wanted)>, PathBuf),
    On(Box<Target>, SandboxOp),
    /// Looks at the repository that this folder is in.
    Survey(PathBuf),
    Work(Box<WorkRequest>),
    ListWork,
}

#[derive(strum::IntoStaticStr)]
pub enum SandboxOp {
    Apply(Verb),
    Extend(SignedDuration),
    /// With the user's own variables.
    SetUp(Preset, Variables),
    /// Puts a script into a file that runs once, and gives its path.
    Stage(String),
    /// Gives the line that launches the preset with this prompt.
    StageLaunch(Preset, String),
    /// With its input.
    Exec(Job, Option<Chunks>),
    Logs {
        follow: bool,
    },
    Files(String, FileOp),
    Inspect(InspectOp),
    /// Lasts as long as any forward that it opens.
    Port(PortAction, Mapping),
    ExposeAs(Service, String),
    Settings(SettingsOp),
    /// Speaks SSH on these streams, until the client leaves.
    ServeSsh(Box<dyn Duplex>),
    OpenEditor,
    Snapshot(SnapshotOp),
}

#[derive(Clone)]
pub struct NewSandbox {
    pub account: String,
    pub spec: Spec,
    pub preset: Option<Preset>,
    /// Whether one that has the name already is used instead.
    pub or_resume: bool,
    pub copy: Option<CopySource>,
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

impl Work {
    pub fn op(&self, op: WorkOp) -> Op {
        Op::Work(WorkRequest { work: self.clone(), op, uses_rescued: false }.into())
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
            Self::Catalogue(_) | Self::Survey(_) | Self::ListWork => Access::Looks,
            Self::Work(request) => request.op.access(),
            Self::Download(..) | Self::Copy { to: Location::Local(_), .. } => Access::Downloads,
            Self::Create(_) | Self::AddAccount(_) | Self::Copy { .. } => Access::Changes,
            Self::On(_, op) => op.access(),
        }
    }

    pub fn targets(&self) -> Vec<&Target> {
        match self {
            Self::Copy { from, to, .. } => [from, to].into_iter().filter_map(Location::target).collect(),
            Self::Download(items, _) => items.iter().map(|(target, _)| target).collect(),
            Self::On(target, _) => vec![target],
            _ => Vec::new(),
        }
    }

    /// Its kind and its subject, for the log.
    pub(super) fn describe(&self) -> String {
        let kind = match self {
            Self::Create(new) => format!("Create in {}", new.account),
            Self::On(_, SandboxOp::Apply(verb)) => format!("Apply {verb}"),
            Self::On(_, SandboxOp::Files(_, op)) => format!("Files {}", <&str>::from(op)),
            Self::Work(it) => {
                format!("{} {} ({})", <&str>::from(&it.op), it.work.reference(), it.work.sandbox.id)
            }
            Self::On(_, op) => <&str>::from(op).to_owned(),
            other => <&str>::from(other).to_owned(),
        };
        let targets = self.targets().into_iter().map(|it| format!(" {} ({})", it.reference(), it.sandbox.id));
        clean(&(kind + &targets.collect::<String>()))
    }

    pub(super) async fn run(self, context: &Context) -> Result<Outcome> {
        let Context { fleet, cancel, .. } = context;
        match self {
            Self::Create(new) => Ok(Outcome::Created(Box::pin(work::create(&new, context)).await?.into())),
            Self::Catalogue(account) => {
                let images = unless_cancelled(cancel, fleet.account(&account)?.provider.catalogue()).await?;
                Ok(Outcome::Lines(images.iter().map(|image| clean(image)).collect()))
            }
            Self::AddAccount(NewAccount { name, provider, url, token }) => {
                // It joins the fleet, so it is opened as the others were.
                let login =
                    Login::begin(&fleet.folders, &fleet.environment, &name, Some(provider), url.as_deref())?;
                let account = unless_cancelled(cancel, login.finish(token)).await?;
                fleet.add(account.clone());
                Ok(Outcome::Account(account))
            }
            Self::Copy { from, to, skips_ignored } => {
                transfer::copy_one(&from, &to, skips_ignored, context).await
            }
            Self::Survey(folder) => {
                Ok(unless_cancelled(cancel, work::survey(&folder, context)).await?.into())
            }
            Self::Work(request) => Box::pin(request.run(context)).await,
            Self::ListWork => Ok(unless_cancelled(cancel, work::list(context)).await?.into()),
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
        matches!(
            self,
            Self::SetUp(..)
                | Self::Exec(..)
                | Self::Files(..)
                | Self::Stage(_)
                | Self::StageLaunch(..)
                | Self::ServeSsh(_)
        )
    }

    async fn run(self, found: Resolved, context: &Context) -> Result<Outcome> {
        let Resolved { account, sandbox } = &found;
        Ok(match self {
            Self::Apply(verb) => Box::pin(found.change_keeping_work(verb, context)).await?.into(),
            Self::Stage(script) => found.stage(&script, context).await?.into(),
            Self::StageLaunch(preset, prompt) => found.stage_launch(&preset, &prompt, context).await?.into(),
            Self::Extend(by) => Outcome::Extended(account.extend(&sandbox.id, by).await?),
            Self::SetUp(preset, variables) => found.set_up(&preset, &variables, context).await,
            Self::Exec(job, input) => {
                // The sandbox keeps the keys that it has if this caller lacks them.
                context.cancel.run_until_cancelled(account.provider.renew_keys(sandbox)).await;
                streams::exec(&found, &job, input, context).await
            }
            Self::Logs { follow } => streams::log(&found, follow, context).await?.into(),
            Self::Files(path, op) => {
                found.with_files(&context.cancel, |remote| op.run(&path, remote, context)).await?
            }
            Self::Inspect(op) => op.run(&found, context).await?,
            Self::Port(action, mapping) => action.run(&found, mapping, context).await?,
            Self::ExposeAs(service, name) => account.expose_as(sandbox, service, &name).await?.into(),
            Self::ServeSsh(streams) => super::ssh::serve(found, streams, context).await?.into(),
            Self::OpenEditor => found.open_editor(context).await?.into(),
            Self::Settings(op) => op.run(&found).await?,
            Self::Snapshot(op) => op.run(&found).await?,
        })
    }
}
