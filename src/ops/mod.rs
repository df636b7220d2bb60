//! Everything that is done to an account or a sandbox, for the command line and the dashboard alike.
//!
//! A caller gives an [`Op`] to a [`Runner`], and gets [`Update`]s back, of which the last is `Done`.
//! Polling and the bytes of a terminal are not operations.

mod copy;
mod editor;
mod endpoints;
mod exec;
mod files;
mod forward;
mod inspect;
mod keys;
mod lifecycle;
mod listeners;
mod logs;
mod metrics;
mod op;
mod own_folders;
mod presets;
mod reach;
mod runner;
mod settings;
mod snapshots;
mod ssh;
mod staging;
mod streams;
mod terminal;
mod transfer;
mod update;
mod work;

pub use editor::{SSH_COMMAND, SSH_DOMAIN};
pub use exec::{CommandOutcome, Job};
pub use files::{Draft, Edited, FileOp};
pub use forward::{Forward, Mapping, Served};
pub use inspect::{Finding, InspectOp};
pub use listeners::Listener;
pub use logs::{Log, without_escapes};
pub use metrics::metrics_touch;
pub use op::{NewAccount, NewSandbox, Op, SandboxOp, Target};
pub use presets::{Launch, SetupError, Variables, check_prompt};
pub use reach::PortAction;
pub use runner::{Caller, OpId, Runner, catch_panic};
pub use settings::SettingsOp;
pub use snapshots::{SnapshotOp, SnapshotVerb};
pub use staging::{line_for, replacing_line};
pub use streams::KEPT_OUTPUT_BYTES;
pub use terminal::{Terminal, TerminalScript};
pub use transfer::{Location, Wanted, local_name};
pub use update::{Outcome, Update};
pub use work::{
    Changes, CopySource, FileDiff, Fork, Origin, Pulled, Rescue, Work, WorkOp, WorkRequest, WorkStore,
    free_names, name_from_prompt,
};

pub use crate::fleet::Access;
