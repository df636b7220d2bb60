//! What every backend offers, and one folder for each.

mod binary_pty;
mod connection;
mod local;
mod pocketenv;
pub mod registry;

use std::time::Duration;

use async_trait::async_trait;
pub use connection::{Command, Connection, End, ExecOutput, Execution, Input, Output, SessionRequest};
use jiff::Timestamp;

use crate::model::{Endpoint, Error, Field, Result, Sandbox, Spec, Verb};

#[derive(Debug, Default)]
pub struct Page {
    pub sandboxes: Vec<Sandbox>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
    /// Sandboxes that exist but could not be read.
    pub problems: Vec<String>,
}

/// A part of [`Spec`] that a provider honours, and what it means there.
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    pub field: Field,
    pub help: &'static str,
}

/// One account's way to its backend. Callers check a sandbox's capabilities before they use it.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Like [`Self::get`] and [`Self::endpoints`], this must never create, wake or extend anything.
    async fn list(&self, cursor: Option<&str>) -> Result<Page>;

    async fn get(&self, id: &str) -> Result<Sandbox>;

    /// Returns when the list is worth reading again.
    async fn next_poll(&self) {
        tokio::time::sleep(Duration::from_secs(10)).await;
    }

    fn offers(&self) -> &'static [Offer];

    /// Called once, and never again after a failure. The sandbox need not be running yet.
    async fn create(&self, spec: &Spec) -> Result<Sandbox>;

    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()>;

    async fn move_deadline(&self, _sandbox: &Sandbox, _to: Timestamp) -> Result<()> {
        Err(unsupported("deadlines"))
    }

    async fn endpoints(&self, _sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        Err(unsupported("endpoints"))
    }

    /// Attaches to the session, starting it if it does not exist, and returns once it takes input.
    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection>;

    /// Ends a session's shell. `live` is its connection, if it has one.
    async fn end_session(&self, sandbox_id: &str, session: &str, live: Option<Connection>) -> Result<()>;

    async fn exec(&self, _sandbox: &Sandbox, _command: Command) -> Result<Execution> {
        Err(unsupported("commands"))
    }
}

fn unsupported(what: &str) -> Error {
    Error::Invalid(format!("this provider has no {what}"))
}
