//! An account whose settings cannot be used. It answers everything with the reason, so that it alone fails.

use async_trait::async_trait;

use crate::model::{Error, Result, Sandbox, Spec, Verb};
use crate::provider::{Connection, Page, Progress, Provider, SessionRequest};

pub struct Misconfigured(pub Error);

#[async_trait]
impl Provider for Misconfigured {
    async fn list(&self, _cursor: Option<&str>) -> Result<Page> {
        Err(self.0.clone())
    }

    async fn get(&self, _id: &str) -> Result<Sandbox> {
        Err(self.0.clone())
    }

    async fn create(&self, _spec: &Spec, _progress: Progress<'_>) -> Result<Sandbox> {
        Err(self.0.clone())
    }

    async fn apply(&self, _sandbox: &Sandbox, _verb: Verb) -> Result<()> {
        Err(self.0.clone())
    }

    async fn connect(&self, _sandbox: &Sandbox, _request: &SessionRequest) -> Result<Connection> {
        Err(self.0.clone())
    }

    async fn end_session(&self, _sandbox_id: &str, _session: &str, _live: Option<Connection>) -> Result<()> {
        Err(self.0.clone())
    }
}
