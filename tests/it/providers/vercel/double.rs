//! Vercel's API: who may ask, and the routes for sandboxes and snapshots.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::cloud::{Cloud, Record};
use super::sessions;
use crate::behaviour::{Backend, TOKEN};
use crate::support::Server;

pub const TEAM: &str = "team_1";
pub const UNPAID_TEAM: &str = "team_unpaid";
pub const PROJECT: &str = "prj_1";

pub type Shared = Arc<Mutex<Cloud>>;
pub type Parameters = Query<HashMap<String, String>>;
pub type Answer<T = Json<Value>> = Result<T, Refusal>;

pub struct Refusal(pub u16, pub &'static str, pub String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let error = json!({ "error": { "code": self.1, "message": self.2 } });
        (StatusCode::from_u16(self.0).unwrap(), Json(error)).into_response()
    }
}

pub fn require(holds: bool, message: &str) -> Answer<()> {
    if holds { Ok(()) } else { Err(Refusal(400, "bad_request", message.into())) }
}

pub fn missing(what: &str) -> Refusal {
    Refusal(404, "not_found", format!("{what} not found"))
}

pub struct Vercel {
    pub server: Server,
    pub cloud: Shared,
}

/// A socket's task can hold on to a machine, which would then never end its processes.
impl Drop for Vercel {
    fn drop(&mut self) {
        for sandbox in self.cloud.lock().sandboxes.values_mut() {
            sandbox.halt();
        }
    }
}

impl Backend for Vercel {
    fn start() -> Self {
        let cloud = Shared::default();
        let server = Server::knowing_its_url(|url| {
            let mut state = cloud.lock();
            (state.url, state.token, state.projects) = (url.into(), TOKEN.into(), vec![PROJECT.into()]);
            state.default_team = TEAM.into();
            router(cloud.clone())
        });
        Self { server, cloud }
    }

    fn account(&self) -> String {
        format!("{}token = \"{TOKEN}\"\nteam = \"{TEAM}\"\nproject = \"{PROJECT}\"\n", self.bare_account())
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.server)
    }

    fn seed(&self, names: &[String]) -> bool {
        for name in names {
            self.add(json!({ "name": name }));
        }
        true
    }

    fn wakeups(&self) -> Option<usize> {
        Some(self.cloud.lock().wakeups)
    }
}

impl Vercel {
    pub fn bare_account(&self) -> String {
        format!("provider = \"vercel\"\nurl = \"{}\"\n", self.server.url)
    }

    /// Adds a running sandbox as another tool would.
    pub fn add(&self, mut settings: Value) {
        settings["projectId"] = json!(PROJECT);
        self.cloud.lock().add(settings);
    }
}

fn router(cloud: Shared) -> Router {
    Router::new()
        .route("/v2/user", get(user))
        .route("/v2/teams", get(teams))
        .route("/v2/projects/{name}", get(project))
        .route("/v11/projects", post(create_project))
        .route("/v3/sandboxes", post(create))
        .route("/v2/sandboxes", get(list))
        .route("/v2/sandboxes/{name}", get(look_up).patch(update).delete(delete))
        .route("/v2/sandboxes/snapshots", get(snapshots))
        .route("/v2/sandboxes/snapshots/{id}", get(snapshot).delete(delete_snapshot))
        .nest("/v2/sandboxes/sessions/{session}", sessions::router())
        .layer(from_fn_with_state(cloud.clone(), authorize))
        .merge(sessions::terminal_router())
        .with_state(cloud)
}

async fn authorize(State(cloud): State<Shared>, query: Parameters, request: Request, next: Next) -> Response {
    let expected = format!("Bearer {}", cloud.lock().token);
    if request.headers().get("authorization").is_none_or(|given| *given != expected) {
        let error = json!({ "code": "forbidden", "message": "Not authorized", "invalidToken": true });
        return (StatusCode::FORBIDDEN, Json(json!({ "error": error }))).into_response();
    }
    if query.get("teamId").is_some_and(|team| team == UNPAID_TEAM) {
        return Refusal(402, "payment_required", "The team has an unpaid invoice".into()).into_response();
    }
    if !["/v2/user", "/v2/teams"].contains(&request.uri().path())
        && query.get("teamId").is_none_or(|team| team != TEAM)
    {
        return Refusal(403, "forbidden", "You do not have access to this team".into()).into_response();
    }
    next.run(request).await
}

async fn user(State(cloud): State<Shared>) -> Json<Value> {
    Json(json!({ "user": { "username": "ada", "defaultTeamId": cloud.lock().default_team } }))
}

/// The user's own Hobby team is on the second page.
async fn teams(query: Parameters) -> Json<Value> {
    let team = |id: &str, slug: &str, role: &str, plan: &str| json!({ "id": id, "slug": slug, "membership": { "role": role }, "billing": { "plan": plan } });
    if query.contains_key("until") {
        let teams = [team(TEAM, "ada", "OWNER", "hobby"), team("team_side", "side", "OWNER", "hobby")];
        return Json(json!({ "teams": teams, "pagination": { "count": 2, "next": null } }));
    }
    let teams = [team(UNPAID_TEAM, "firm", "OWNER", "pro"), team("team_friend", "bo", "MEMBER", "hobby")];
    Json(json!({ "teams": teams, "pagination": { "count": 2, "next": 1_700_000_000_000_i64 } }))
}

async fn project(State(cloud): State<Shared>, Path(name): Path<String>) -> Answer {
    cloud.lock().projects.contains(&name).then(|| Json(json!({ "name": name }))).ok_or(missing("Project"))
}

async fn create_project(State(cloud): State<Shared>, Json(body): Json<Value>) -> Json<Value> {
    cloud.lock().projects.push(body["name"].as_str().unwrap().into());
    Json(body)
}

fn project_in(cloud: &Cloud, project: Option<&str>) -> Answer<String> {
    require(project.is_some(), "the project is required")?;
    cloud.projects.iter().find(|it| Some(it.as_str()) == project).cloned().ok_or(missing("Project"))
}

fn named<'a>(cloud: &'a mut Cloud, name: &str, query: &Parameters) -> Answer<&'a mut Record> {
    let project = project_in(cloud, query.get("projectId").map(String::as_str))?;
    cloud.sandboxes.get_mut(name).filter(|it| it.settings["projectId"] == project).ok_or(missing("Sandbox"))
}

fn page(key: &str, items: Vec<Value>, query: &Parameters) -> Answer {
    let limit = query.get("limit").map_or(20, |limit| limit.parse().unwrap());
    require(limit <= 50, "`limit` should be <= 50")?;
    let start = query.get("cursor").map_or(0, |cursor| cursor.trim_start_matches("at+=").parse().unwrap());
    let next = (start + limit < items.len()).then(|| format!("at+={}", start + limit));
    let items: Vec<_> = items.into_iter().skip(start).take(limit).collect();
    Ok(Json(json!({ "pagination": { "count": items.len(), "next": next }, key: items })))
}

async fn list(State(cloud): State<Shared>, query: Parameters) -> Answer {
    let mut cloud = cloud.lock();
    let project = project_in(&cloud, query.get("project").map(String::as_str))?;
    let records = cloud.sandboxes.values_mut().filter(|it| it.settings["projectId"] == project);
    page("sandboxes", records.map(|record| record.observe()["sandbox"].take()).collect(), &query)
}

async fn create(State(cloud): State<Shared>, Json(mut body): Json<Value>) -> Answer {
    const KEYS: &str = "projectId name ports source timeout resources image persistent networkPolicy env tags \
        snapshotExpiration keepLastSnapshots mounts region";
    let mut cloud = cloud.lock();
    project_in(&cloud, body["projectId"].as_str())?;
    for (key, value) in body.as_object().unwrap() {
        require(KEYS.split(' ').any(|known| known == key) && !value.is_null(), &format!("invalid `{key}`"))?;
    }
    let name = body["name"].as_str().map_or_else(|| format!("random-{}", fastrand::u32(..)), String::from);
    require(name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it)), "invalid `name`")?;
    require(!cloud.sandboxes.contains_key(&name), "a sandbox with that name already exists")?;
    require(body["ports"].as_array().is_none_or(|ports| ports.len() <= 15), "too many `ports`")?;
    require(body["tags"].as_object().is_none_or(|tags| tags.len() <= 5), "too many `tags`")?;
    if let Some(id) = body["source"]["snapshotId"].as_str() {
        cloud.snapshot(id).ok_or(missing("Snapshot"))?;
    }
    body["name"] = json!(name);
    cloud.wakeups += 1;
    let record = cloud.add(body);
    record.passing = Some("pending");
    Ok(Json(record.observe()))
}

async fn look_up(State(cloud): State<Shared>, Path(name): Path<String>, query: Parameters) -> Answer {
    let mut cloud = cloud.lock();
    let record = named(&mut cloud, &name, &query)?;
    if query.get("resume").is_some_and(|resume| resume == "true") && record.status != "running" {
        if record.passing.is_some() {
            record.observe();
            return Err(Refusal(422, "sandbox_stopping", "The sandbox is stopping".into()));
        }
        cloud.resume(&name)?;
    }
    Ok(Json(named(&mut cloud, &name, &query)?.observe()))
}

async fn update(
    State(cloud): State<Shared>,
    Path(name): Path<String>,
    query: Parameters,
    Json(body): Json<Value>,
) -> Answer {
    let mut cloud = cloud.lock();
    if let Some(id) = body["currentSnapshotId"].as_str() {
        cloud.snapshot(id).ok_or(missing("Snapshot"))?;
    }
    let record = named(&mut cloud, &name, &query)?;
    for (key, value) in body.as_object().unwrap() {
        record.settings[key] = value.clone();
    }
    let reserved = json!(Record::SYSTEM_PORT);
    require(record.settings["ports"].as_array().is_none_or(|it| !it.contains(&reserved)), "reserved port")?;
    Ok(Json(record.describe()))
}

async fn delete(State(cloud): State<Shared>, Path(name): Path<String>, query: Parameters) -> Answer {
    let mut cloud = cloud.lock();
    let session = named(&mut cloud, &name, &query)?.session.clone();
    cloud.abandon_commands(&session);
    let record = named(&mut cloud, &name, &query)?;
    record.halt();
    let described = record.describe();
    cloud.sandboxes.remove(&name);
    if query.contains_key("deleteOrphanSnapshots") {
        for it in cloud.snapshots.iter_mut().filter(|it| it.sandbox == name) {
            it.disk = None;
        }
    }
    Ok(Json(described))
}

async fn snapshots(State(cloud): State<Shared>, query: Parameters) -> Answer {
    let cloud = cloud.lock();
    project_in(&cloud, query.get("project").map(String::as_str))?;
    let chosen = cloud.snapshots.iter().filter(|it| query.get("name").is_none_or(|name| *name == it.sandbox));
    page("snapshots", chosen.rev().map(|it| it.describe()).collect(), &query)
}

async fn snapshot(State(cloud): State<Shared>, Path(id): Path<String>) -> Answer {
    Ok(Json(json!({ "snapshot": cloud.lock().snapshot(&id).ok_or(missing("Snapshot"))?.describe() })))
}

async fn delete_snapshot(State(cloud): State<Shared>, Path(id): Path<String>) -> Answer {
    let mut cloud = cloud.lock();
    let snapshot = cloud.snapshot(&id).ok_or(missing("Snapshot"))?;
    snapshot.disk = None;
    Ok(Json(json!({ "snapshot": snapshot.describe() })))
}
