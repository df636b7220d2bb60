//! Images: listing, inspecting and pulling them.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::TryStreamExt;
use reqwest::{Method, StatusCode};
use serde::Deserialize;

use super::client::Client;
use super::registry;
use crate::model::{Error, Result, abridge, brief_bytes};
use crate::net::lines;
use crate::provider::Progress;

/// A commit, and a pull in Podman, may be done before they answer at all.
pub const SLOW_TIMEOUT: Duration = Duration::from_secs(1800);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Image {
    pub repo_tags: Option<Vec<String>>,
    pub created: Option<i64>,
    pub size: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Inspected {
    config: Option<ImageConfig>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ImageConfig {
    pub entrypoint: Option<Vec<String>>,
    pub cmd: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct PullReport {
    id: String,
    status: String,
    progress_detail: Option<Amount>,
    error: Option<String>,
    error_detail: Option<Failure>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Amount {
    current: u64,
    total: i64,
}

#[derive(Deserialize)]
struct Failure {
    message: Option<String>,
}

pub async fn tags(client: &Client) -> Result<Vec<String>> {
    let images: Vec<Image> = client.read(&["images", "json"]).await?;
    let tags = images.into_iter().flat_map(|image| image.repo_tags.unwrap_or_default());
    Ok(tags.filter(|tag| !tag.contains("<none>")).collect())
}

/// `None` if the engine does not have it.
pub async fn inspect(client: &Client, reference: &str) -> Result<Option<ImageConfig>> {
    let mut path = path(reference);
    path.push("json");
    let response = client.send_raw(&client.request(Method::GET, &path).await?).await?;
    if response.status == StatusCode::NOT_FOUND {
        return Ok(None);
    }
    Ok(Some(client.check_status(response)?.json::<Inspected>()?.config.unwrap_or_default()))
}

/// A failure arrives as a line, under a status of 200.
pub async fn pull(client: &Client, reference: &str, progress: Progress<'_>) -> Result<()> {
    let mut request = client.request(Method::POST, &["images", "create"]).await?.timeout(SLOW_TIMEOUT);
    request = request.query("fromImage", reference);
    // Without a tag or a digest, Docker would fetch every tag that there is.
    if !reference.rsplit('/').next().is_some_and(|last| last.contains(':')) {
        request = request.query("tag", "latest");
    }
    progress(&format!("pulling {reference}"));
    // A helper fails when it has no login for the registry, and a public image needs none.
    let login = if client.is_encrypted_or_local() {
        registry::login_for(reference, &client.environment).await
    } else {
        Err("the link has neither TLS nor SSH".into())
    };
    if let Ok(Some(login)) = &login {
        request = request.secret_header("x-registry-auth", login)?;
    }
    let failed = |problem: String| {
        let remedy = match &login {
            Ok(Some(_)) => "your login was sent, and `docker login` renews it".into(),
            Ok(None) => "if it needs a login, run `docker login`".into(),
            Err(cause) => format!("no login was sent, as {cause}"),
        };
        Error::Failed(format!("cannot pull {reference}: {}; {remedy}", abridge(&problem)))
    };
    let (_, body) = client.download(&request).await.map_err(|error| failed(error.to_string()))?;
    let mut reports = lines(body);
    let mut layers = HashMap::<String, Amount>::new();
    while let Some(line) = reports.try_next().await? {
        let report: PullReport = serde_json::from_str(&line).unwrap_or_default();
        if let Some(problem) = report.error_detail.and_then(|detail| detail.message).or(report.error) {
            return Err(failed(problem));
        }
        match (report.status.as_str(), report.progress_detail) {
            ("Downloading", Some(amount)) => _ = layers.insert(report.id, amount),
            ("Download complete", _) => _ = layers.entry(report.id).and_modify(|it| it.current = it.size()),
            _ => continue,
        }
        let sum =
            |part: fn(&Amount) -> u64| brief_bytes(layers.values().map(part).fold(0, u64::saturating_add));
        progress(&format!("pulling {reference}: {} of {}", sum(|it| it.current), sum(Amount::size)));
    }
    Ok(())
}

impl Amount {
    /// The total is negative while it is unknown.
    fn size(&self) -> u64 {
        u64::try_from(self.total).unwrap_or_default().max(self.current)
    }
}

/// The slashes of a reference are part of the route.
pub fn path(reference: &str) -> Vec<&str> {
    ["images"].into_iter().chain(reference.split('/')).collect()
}
