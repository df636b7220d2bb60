//! What every backend offers, what backends share, and the backends themselves.

mod abilities;
mod kind;
pub mod registry;
pub mod support;
mod transport;
mod vendors;

use std::time::Duration;

pub use abilities::{Endpoints, FileTransfer, Install, Installs, Settings, Snapshots};
use async_trait::async_trait;
use jiff::Timestamp;
pub use kind::{Kind, Setup};
use secrecy::SecretString;
#[cfg(fuzzing)]
pub use transport::fuzz_tmux;
pub use transport::{
    Attached, Bookmark, Command, Connection, End, ExecOutput, Execution, Input, Output, SessionRequest,
};
use url::Url;

use crate::model::{Error, Metrics, Result, Sandbox, Spec, Verb};
use crate::net::{Chunks, Duplex};

#[derive(Debug, Default)]
pub struct Page {
    pub sandboxes: Vec<Sandbox>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
    /// Sandboxes that exist but could not be read.
    pub problems: Vec<String>,
}

/// Takes a short line about a long wait, which replaces the last one.
pub type Progress<'a> = &'a (dyn Fn(&str) + Send + Sync);

/// Talks to the user during a login.
pub trait LoginPrompt: Send + Sync {
    fn show_info(&self, message: &str);
    fn ask(&self, question: &str) -> Result<String>;
    fn ask_secret(&self, question: &str) -> Result<SecretString>;
    /// Whether a browser on this machine can be used.
    fn has_browser(&self) -> bool;
    /// Shows the URL, and opens it if there is a browser.
    fn browse(&self, url: &Url);
}

/// One account's way to its backend. Callers check a sandbox's capabilities and state before they use it.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Like [`Self::get`], this must never create, wake or extend anything.
    async fn list(&self, cursor: Option<&str>) -> Result<Page>;

    async fn get(&self, id: &str) -> Result<Sandbox>;

    /// The sandboxes whose create option `name` was given `value`, where the server can search by that.
    async fn find_by_option(&self, name: &str, _value: &str) -> Result<Vec<Sandbox>> {
        Err(unsupported(&format!("lookup by `{name}`")))
    }

    /// Why the list may lack sandboxes, where it cannot be complete.
    fn list_caveat(&self) -> Option<&'static str> {
        None
    }

    /// Whether what is copied into its sandboxes stays on this machine.
    fn is_on_this_machine(&self) -> bool {
        false
    }

    /// Whether the list may show an older state than [`Self::get`] does.
    fn list_lags(&self) -> bool {
        false
    }

    /// Returns when the list is worth reading again.
    async fn next_poll(&self) {
        tokio::time::sleep(Duration::from_secs(10)).await;
    }

    /// Whether [`Self::next_poll`] waits for a change, rather than for time to pass.
    fn announces_changes(&self) -> bool {
        false
    }

    /// Proves that the key works, and changes nothing.
    async fn check(&self) -> Result<()> {
        self.list(None).await.map(drop)
    }

    /// Gets a token, where that takes more than pasting a key.
    async fn sign_in(&self, _prompt: &dyn LoginPrompt) -> Result<Option<SecretString>> {
        Ok(None)
    }

    /// Images or templates to suggest.
    async fn catalogue(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Called once, and never again after a failure. The sandbox need not be running yet.
    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox>;

    /// The sandbox may still be on its way to the verb's outcome afterwards.
    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()>;

    /// Reads the sandbox's keys from their sources again, where the provider can replace them.
    async fn renew_keys(&self, _sandbox: &Sandbox) -> Result<()> {
        Ok(())
    }

    async fn move_deadline(&self, _sandbox: &Sandbox, _to: Timestamp) -> Result<()> {
        Err(unsupported("deadlines"))
    }

    /// Attaches to the session, starting it if it does not exist, and returns once it takes input.
    async fn connect(&self, sandbox: &Sandbox, request: &SessionRequest) -> Result<Connection>;

    /// Ends a session's shell, without waking its sandbox. `live` is its connection, if it has one.
    async fn end_session(&self, sandbox_id: &str, session: &str, live: Option<Connection>) -> Result<()>;

    async fn exec(&self, _sandbox: &Sandbox, _command: Command) -> Result<Execution> {
        Err(unsupported("commands"))
    }

    /// One TCP connection to a port of the sandbox's own loopback.
    async fn tunnel(&self, _sandbox: &Sandbox, _port: u16) -> Result<Box<dyn Duplex>> {
        Err(unsupported("tunnels"))
    }

    async fn metrics(&self, _sandbox: &Sandbox) -> Result<Metrics> {
        Err(unsupported("metrics"))
    }

    /// Recent lines, and with `follow` those to come.
    async fn logs(&self, _sandbox: &Sandbox, _follow: bool) -> Result<Chunks> {
        Err(unsupported("logs"))
    }

    fn endpoints(&self) -> Option<&dyn Endpoints> {
        None
    }

    fn file_transfer(&self) -> Option<&dyn FileTransfer> {
        None
    }

    fn installs(&self) -> Option<&dyn Installs> {
        None
    }

    fn settings(&self) -> Option<&dyn Settings> {
        None
    }

    fn snapshots(&self) -> Option<&dyn Snapshots> {
        None
    }
}

pub fn unsupported(what: &str) -> Error {
    Error::Invalid(format!("this provider has no {what}"))
}
