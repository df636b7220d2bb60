//! What every backend offers, and one folder for each.

mod api;
mod binary_pty;
mod command;
mod connection;
mod ending;
pub mod files;
mod json;
mod lasting_shell;
mod log;
mod logins;
mod paging;
pub mod registry;
mod remembered;
mod size_probe;
mod socket_pty;
mod spool;
pub mod waiting;

mod cloudflare;
mod daytona;
mod deno;
mod docker;
mod e2b;
mod local;
mod opensandbox;
mod pocketenv;
mod sealos;
mod sprites;
mod vercel;

use std::time::Duration;

use async_trait::async_trait;
pub use command::{Command, ExecOutput, Execution};
pub use connection::{Attached, Connection, End, Input, Output, SessionRequest};
use jiff::Timestamp;
use secrecy::SecretString;
use url::Url;

use crate::model::{
    Endpoint, Error, Metrics, NewSetting, Offer, Result, Sandbox, Service, ServiceAction, Setting,
    SettingKind, Snapshot, Spec, Verb,
};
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

/// The user, during a login.
pub trait Dialogue: Send + Sync {
    fn tell(&self, message: &str);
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
    /// Like [`Self::get`] and [`Self::endpoints`], this must never create, wake or extend anything.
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
    async fn sign_in(&self, _dialogue: &dyn Dialogue) -> Result<Option<SecretString>> {
        Ok(None)
    }

    fn offers(&self) -> &'static [Offer];

    /// Images or templates to suggest.
    async fn catalogue(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Called once, and never again after a failure. The sandbox need not be running yet.
    async fn create(&self, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox>;

    /// The sandbox may still be on its way to the verb's outcome afterwards.
    async fn apply(&self, sandbox: &Sandbox, verb: Verb) -> Result<()>;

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

    /// `path` is absolute. A cut transfer ends in an error.
    async fn read_file(&self, _sandbox: &Sandbox, _path: &str) -> Result<Chunks> {
        Err(unsupported("file transfer"))
    }

    /// `path` is absolute, in a folder that exists, and `content` has `length` bytes.
    async fn write_file(
        &self,
        _sandbox: &Sandbox,
        _path: &str,
        _content: Chunks,
        _length: u64,
    ) -> Result<()> {
        Err(unsupported("file transfer"))
    }

    async fn endpoints(&self, _sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        Err(unsupported("endpoints"))
    }

    /// On the user's request, so it may reach into a running sandbox. It makes nothing public.
    async fn endpoint(&self, sandbox: &Sandbox, service: Service) -> Result<Option<Endpoint>> {
        Ok(self.endpoints(sandbox).await?.into_iter().find(|endpoint| service.is_served_by(endpoint)))
    }

    /// Gives a port a URL, or starts code-server.
    async fn expose(&self, _sandbox: &Sandbox, _service: Service) -> Result<Endpoint> {
        Err(unsupported("way to expose that"))
    }

    /// Gives a port a URL whose host begins with `name`, and so is the same every time.
    async fn expose_as(&self, _sandbox: &Sandbox, _service: Service, _name: &str) -> Result<Endpoint> {
        Err(Error::Invalid("this provider cannot honour --name".into()))
    }

    async fn unexpose(&self, _sandbox: &Sandbox, _service: Service) -> Result<()> {
        Err(unsupported("way to unexpose that"))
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

    async fn snapshots(&self, _sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        Err(unsupported("snapshots"))
    }

    /// Refuses a name that it cannot keep.
    async fn take_snapshot(&self, _sandbox: &Sandbox, _name: Option<&str>) -> Result<Snapshot> {
        Err(unsupported("snapshots"))
    }

    async fn delete_snapshot(&self, _sandbox: &Sandbox, _id: &str) -> Result<()> {
        Err(unsupported("way to delete a snapshot"))
    }

    async fn restore_snapshot(&self, _sandbox: &Sandbox, _id: &str) -> Result<()> {
        Err(unsupported("way to restore a snapshot"))
    }

    async fn settings(&self, _sandbox: &Sandbox) -> Result<Vec<Setting>> {
        Err(unsupported("stored settings"))
    }

    /// Says when and where it takes effect, and refuses one that never would.
    async fn store_setting(&self, _sandbox: &Sandbox, _setting: &NewSetting) -> Result<String> {
        Err(unsupported("stored settings"))
    }

    async fn remove_setting(&self, _sandbox: &Sandbox, _kind: SettingKind, _name: &str) -> Result<()> {
        Err(unsupported("stored settings"))
    }

    /// To a running sandbox, which keeps running. Says what else that does.
    async fn apply_settings(&self, _sandbox: &Sandbox) -> Result<Vec<String>> {
        Err(unsupported("stored settings"))
    }

    async fn control_service(&self, _sandbox: &Sandbox, _name: &str, _action: ServiceAction) -> Result<()> {
        Err(unsupported("services"))
    }
}

fn unsupported(what: &str) -> Error {
    Error::Invalid(format!("this provider has no {what}"))
}
