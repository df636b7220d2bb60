//! Images: those at hand, pulling others, and snapshots, which are images with tags of our own.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::TryStreamExt;
use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::engine::Engine;
use crate::model::{Error, Result, Snapshot, abridge, brief_bytes, check_name, clean};
use crate::net::{Request, lines};
use crate::provider::Progress;

/// Under `localhost`, no engine looks for a missing one in a public registry.
const SNAPSHOTS: &str = "localhost/sandbar-snapshot";
const SHORT_ID_LENGTH: usize = 12;
/// Starts the tag of a snapshot that has no name, and can start no name.
const UNNAMED: char = '_';
/// A commit, and a pull in Podman, may be done before they answer at all.
const SLOW_TIMEOUT: Duration = Duration::from_secs(1800);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Image {
    repo_tags: Option<Vec<String>>,
    created: Option<i64>,
    size: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Inspected {
    config: Option<Config>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Config {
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

pub async fn tags(engine: &Engine) -> Result<Vec<String>> {
    let images: Vec<Image> = engine.read(&["images", "json"]).await?;
    let tags = images.into_iter().flat_map(|image| image.repo_tags.unwrap_or_default());
    Ok(tags.filter(|tag| !tag.contains("<none>")).collect())
}

/// `None` if the engine does not have it.
pub async fn inspect(engine: &Engine, reference: &str) -> Result<Option<Config>> {
    let response = engine.ask(&request(engine, Method::GET, reference, Some("json")).await?).await?;
    if response.status == StatusCode::NOT_FOUND {
        return Ok(None);
    }
    Ok(Some(engine.accept(response)?.json::<Inspected>()?.config.unwrap_or_default()))
}

/// A failure arrives as a line, under a status of 200.
pub async fn pull(engine: &Engine, reference: &str, progress: Progress<'_>) -> Result<()> {
    let mut request = engine.request(Method::POST, &["images", "create"]).await?.timeout(SLOW_TIMEOUT);
    request.url.query_pairs_mut().append_pair("fromImage", reference);
    // Without a tag or a digest, Docker would fetch every tag that there is.
    if !reference.rsplit('/').next().is_some_and(|last| last.contains(':')) {
        request = request.query("tag", "latest");
    }
    progress(&format!("pulling {reference}"));
    let failed = |problem: String| {
        let remedy = "if it needs a login, fetch it with `docker pull` first";
        Error::Failed(format!("cannot pull {reference}: {}; {remedy}", abridge(&problem)))
    };
    let (_, body) = engine.download(&request).await.map_err(|error| failed(error.to_string()))?;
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

/// A snapshot's id is its tag, which starts with its container's short id.
pub async fn snapshots(engine: &Engine, container: &str) -> Result<Vec<Snapshot>> {
    let images: Vec<Image> = engine.read(&["images", "json"]).await?;
    let prefix = tag_prefix(container);
    let snapshot = |image: &Image, reference: &str| {
        let id = reference.strip_prefix(SNAPSHOTS)?.strip_prefix(':')?;
        let name = id.strip_prefix(&prefix)?;
        Some(Snapshot {
            id: id.to_owned(),
            name: (!name.starts_with(UNNAMED)).then(|| name.to_owned()),
            created_at: image.created.and_then(|seconds| Timestamp::from_second(seconds).ok()),
            size_bytes: image.size,
        })
    };
    let tagged =
        images.iter().flat_map(|image| image.repo_tags.iter().flatten().map(move |tag| (image, tag)));
    Ok(tagged.filter_map(|(image, tag)| snapshot(image, tag)).collect())
}

pub async fn take_snapshot(engine: &Engine, container: &str, name: Option<&str>) -> Result<Snapshot> {
    let name = match name {
        Some(name) => check_name(name).map_err(Error::Invalid)?.to_owned(),
        None => format!("{UNNAMED}{:08x}", fastrand::u32(..)),
    };
    let id = format!("{}{name}", tag_prefix(container));
    // A commit would move the tag, and the older snapshot would be lost.
    if inspect(engine, &snapshot_reference(&id)?).await?.is_some() {
        return Err(Error::Invalid(format!("it has a snapshot named `{name}` already")));
    }
    let mut request = engine.request(Method::POST, &["commit"]).await?.timeout(SLOW_TIMEOUT).json(json!({}));
    let query = [("container", container), ("repo", SNAPSHOTS), ("tag", &id), ("pause", "true")];
    request.url.query_pairs_mut().extend_pairs(query);
    engine.send(&request).await?;
    let taken = snapshots(engine, container).await?.into_iter().find(|snapshot| snapshot.id == id);
    taken.ok_or(Error::OutcomeUnknown)
}

pub async fn delete_snapshot(engine: &Engine, id: &str) -> Result<()> {
    let request = request(engine, Method::DELETE, &snapshot_reference(id)?, None).await?;
    engine.send(&request.timeout(super::VERB_TIMEOUT)).await.map(drop)
}

pub fn snapshot_reference(id: &str) -> Result<String> {
    if id.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character)) {
        Ok(format!("{SNAPSHOTS}:{id}"))
    } else {
        Err(Error::Invalid(format!("there is no snapshot `{}`", clean(id))))
    }
}

fn tag_prefix(container: &str) -> String {
    container.chars().take(SHORT_ID_LENGTH).chain(['-']).collect()
}

/// The slashes of a reference are part of the route.
async fn request(engine: &Engine, method: Method, reference: &str, action: Option<&str>) -> Result<Request> {
    let path: Vec<_> = ["images"].into_iter().chain(reference.split('/')).chain(action).collect();
    engine.request(method, &path).await
}
