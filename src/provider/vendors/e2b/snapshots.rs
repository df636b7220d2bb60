//! Snapshots are templates, and share their names and their route for deleting.

use async_trait::async_trait;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::client::Client;
use super::{E2b, pauses};
use crate::model::{Error, Result, Sandbox, Snapshot, clean};
use crate::provider::Snapshots;

#[derive(Deserialize)]
struct WireSnapshot {
    #[serde(rename = "snapshotID")]
    id: String,
    /// Each is written `project/name:tag`.
    names: Option<Vec<String>>,
}

impl From<WireSnapshot> for Snapshot {
    fn from(WireSnapshot { id, names }: WireSnapshot) -> Self {
        let bare = |name: &String| Some(name.rsplit('/').next()?.split(':').next()?.to_owned());
        Self { id, name: names.iter().flatten().next().and_then(bare), ..Self::default() }
    }
}

#[async_trait]
impl Snapshots for E2b {
    async fn list_snapshots(&self, sandbox: &Sandbox) -> Result<Vec<Snapshot>> {
        let request = self.client.get(&["snapshots"]).await?.query("sandboxID", &sandbox.id);
        Ok(self.client.every_page::<WireSnapshot>(request).await?.into_iter().map(Snapshot::from).collect())
    }

    async fn take_snapshot(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        if let Some(name) = name {
            check_name(&self.client, name).await?;
        }
        let _notice = pauses::announce(&self.client, &sandbox.id).await?;
        let body = name.map_or(json!({}), |name| json!({ "name": name }));
        let request = self.client.change(Method::POST, &["sandboxes", &sandbox.id, "snapshots"]).await?;
        Ok(self.client.send(&request.json(body)).await?.json::<WireSnapshot>()?.into())
    }

    async fn delete_snapshot(&self, sandbox: &Sandbox, id: &str) -> Result<()> {
        if !self.list_snapshots(sandbox).await?.iter().any(|snapshot| snapshot.id == id) {
            return Err(Error::Invalid(format!("it has no snapshot `{}`", clean(id))));
        }
        self.client.send(&self.client.change(Method::DELETE, &["templates", id]).await?).await.map(drop)
    }
}

/// Under a name that is in use, a snapshot would replace that template or snapshot.
async fn check_name(client: &Client, name: &str) -> Result<()> {
    if name.is_empty() || !name.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '-' | '_')) {
        return Err(Error::Invalid("a snapshot's name has small letters, digits, `-` and `_` only".into()));
    }
    let request = client.get(&["templates", "aliases", name]).await?;
    let response = client.api.http.send(&request).await?;
    // Another project's template of that name is forbidden, and is not replaced.
    if matches!(response.status.as_u16(), 403 | 404) {
        return Ok(());
    }
    client.checked(&request, response)?;
    Err(Error::Invalid(format!("a template or snapshot named {name} exists already")))
}
