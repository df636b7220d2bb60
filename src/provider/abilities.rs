//! What only some providers can do. A caller checks the sandbox's capabilities first.

use async_trait::async_trait;
use jiff::Timestamp;

use super::unsupported;
use crate::model::{
    Endpoint, Error, NewSetting, Result, Sandbox, Service, ServiceAction, Setting, SettingKind, Snapshot,
    Spec,
};
use crate::net::Chunks;

/// Reading and writing single files without a command. Paths are absolute.
#[async_trait]
pub trait FileTransfer: Send + Sync {
    /// A cut transfer ends in an error.
    async fn read_file(&self, sandbox: &Sandbox, path: &str) -> Result<Chunks>;

    /// The file's folder exists, and `content` has `length` bytes.
    async fn write_file(
        &self,
        _sandbox: &Sandbox,
        _path: &str,
        _content: Chunks,
        _length: u64,
    ) -> Result<()> {
        Err(unsupported("file transfer"))
    }
}

#[async_trait]
pub trait Endpoints: Send + Sync {
    /// This must never create, wake or extend anything.
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>>;

    /// On the user's request, so it may reach into a running sandbox. It makes nothing public.
    async fn find_endpoint(&self, sandbox: &Sandbox, service: Service) -> Result<Option<Endpoint>> {
        Ok(self.list_endpoints(sandbox).await?.into_iter().find(|endpoint| service.is_served_by(endpoint)))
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
}

#[async_trait]
pub trait Snapshots: Send + Sync {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>>;

    /// Refuses a name that it cannot keep.
    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot>;

    async fn delete_snapshot(&self, _sandbox: &Sandbox, _id: &str) -> Result<()> {
        Err(unsupported("way to delete a snapshot"))
    }

    async fn restore_snapshot(&self, _sandbox: &Sandbox, _id: &str) -> Result<()> {
        Err(unsupported("way to restore a snapshot"))
    }
}

/// Variables, secrets, files, volumes and services that the provider stores for a sandbox.
#[async_trait]
pub trait Settings: Send + Sync {
    async fn list_settings(&self, sandbox: &Sandbox) -> Result<Vec<Setting>>;

    /// Says when and where it takes effect, and refuses one that never would.
    async fn store_setting(&self, sandbox: &Sandbox, setting: &NewSetting) -> Result<String>;

    async fn remove_setting(&self, sandbox: &Sandbox, kind: SettingKind, name: &str) -> Result<()>;

    /// Applies them to a running sandbox, which keeps running. Says what else that does.
    async fn apply_settings(&self, sandbox: &Sandbox) -> Result<Vec<String>>;

    async fn control_service(&self, sandbox: &Sandbox, name: &str, action: ServiceAction) -> Result<()>;
}

pub struct Install {
    /// For [`Spec::install`].
    pub name: String,
    pub made_at: Timestamp,
}

/// A cache of what presets install, which sandboxes share and cannot change.
#[async_trait]
pub trait Installs: Send + Sync {
    /// Where a sandbox finds it, and where a builder makes it as its workdir.
    fn install_folder(&self) -> &'static str;

    /// What else the result depends on for a sandbox like this one. `None` if that cannot use the cache.
    async fn install_conditions(&self, spec: &Spec) -> Option<String>;

    fn newest_install(&self, key: &str) -> Option<Install>;

    /// Takes the workdir of a stopped sandbox.
    async fn keep_install(&self, builder: &Sandbox, key: &str) -> Result<Install>;
}
