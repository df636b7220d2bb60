//! This machine's git, on the user's own repositories. Whatever comes from a sandbox goes through [`Quarantine`].

mod apply;
mod id;
pub mod lfs;
pub mod patch;
mod process;
mod quarantine;
mod repository;
pub mod snapshot;
mod worktree;

pub use apply::ApplyError;
pub use id::Oid;
pub use process::{Git, command, path};
pub use quarantine::Quarantine;
pub use repository::History;
pub use worktree::Worktree;
