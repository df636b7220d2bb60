//! Snapshots are templates, and share their names and their route for deleting.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::control::Control;
use crate::model::{Error, Result, Snapshot, clean};

#[derive(Deserialize)]
struct Taken {
    #[serde(rename = "snapshotID")]
    id: String,
    /// Each is written `project/name:tag`.
    names: Option<Vec<String>>,
}

impl From<Taken> for Snapshot {
    fn from(Taken { id, names }: Taken) -> Self {
        let bare = |name: &String| Some(name.rsplit('/').next()?.split(':').next()?.to_owned());
        Self { id, name: names.iter().flatten().next().and_then(bare), ..Self::default() }
    }
}

pub async fn list(control: &Control, sandbox_id: &str) -> Result<Vec<Snapshot>> {
    let request = control.get(&["snapshots"]).await?.query("sandboxID", sandbox_id);
    Ok(control.every_page::<Taken>(request).await?.into_iter().map(Snapshot::from).collect())
}

/// Under a name that is in use, a snapshot would replace that template or snapshot.
pub async fn check_name(control: &Control, name: &str) -> Result<()> {
    if name.is_empty() || !name.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '-' | '_')) {
        return Err(Error::Invalid("a snapshot's name has small letters, digits, `-` and `_` only".into()));
    }
    let request = control.get(&["templates", "aliases", name]).await?;
    match control.0.http.send(&request).await? {
        // Another project's template of that name is forbidden, and is not replaced.
        response if matches!(response.status.as_u16(), 403 | 404) => Ok(()),
        response => {
            control.checked(&request, response)?;
            Err(Error::Invalid(format!("a template or snapshot named {name} exists already")))
        }
    }
}

pub async fn take(control: &Control, sandbox_id: &str, name: Option<&str>) -> Result<Snapshot> {
    let body = name.map_or(json!({}), |name| json!({ "name": name }));
    let request = control.change(Method::POST, &["sandboxes", sandbox_id, "snapshots"]).await?;
    Ok(control.send(&request.json(body)).await?.json::<Taken>()?.into())
}

pub async fn delete(control: &Control, sandbox_id: &str, id: &str) -> Result<()> {
    if !list(control, sandbox_id).await?.iter().any(|snapshot| snapshot.id == id) {
        return Err(Error::Invalid(format!("it has no snapshot `{}`", clean(id))));
    }
    control.send(&control.change(Method::DELETE, &["templates", id]).await?).await.map(drop)
}
