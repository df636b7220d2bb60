//! An API server that keeps objects of any kind, with paging, watches, merge patches and preconditions.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::behaviour::TOKEN;

/// Less than sandbar asks for, as a server may give.
const PAGE_SIZE: usize = 100;

pub type Shared = Arc<Mutex<Store>>;
type Place = Path<HashMap<String, String>>;
type Parameters = Query<HashMap<String, String>>;
type Answer = Result<Response, Refusal>;

#[derive(Default)]
pub struct Store {
    /// By the resource's plural and the object's name.
    pub objects: BTreeMap<(String, String), Value>,
    /// Each change with its plural. Its place, from 1, is its version.
    history: Vec<(String, Value)>,
    /// A watch from before this version gets a 410.
    compacted_to: usize,
    watchers: Vec<(String, mpsc::UnboundedSender<Value>)>,
    /// Such as `watch sandboxes`.
    pub denied: Vec<&'static str>,
    pub other_tokens: Vec<String>,
}

pub struct Refusal(u16, &'static str, String, Value);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(code, reason, message, details) = self;
        let status = json!({ "kind": "Status", "code": code, "reason": reason, "message": message, "details": details });
        (StatusCode::from_u16(code).unwrap(), Json(status)).into_response()
    }
}

fn refusal(code: u16, reason: &'static str, message: &str) -> Refusal {
    Refusal(code, reason, message.into(), json!({}))
}

fn merge(object: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return *object = patch.clone() };
    if !object.is_object() {
        *object = json!({});
    }
    for (name, value) in fields {
        match value {
            Value::Null => _ = object.as_object_mut().unwrap().remove(name),
            value => merge(&mut object[name], value),
        }
    }
}

impl Store {
    fn record(&mut self, kind: &str, plural: &str, mut object: Value) -> Value {
        object["metadata"]["resourceVersion"] = (self.history.len() + 1).to_string().into();
        let key = (plural.to_owned(), object["metadata"]["name"].as_str().unwrap().to_owned());
        if kind == "DELETED" {
            self.objects.remove(&key)
        } else {
            self.objects.insert(key, object.clone())
        };
        let event = json!({ "type": kind, "object": object });
        self.watchers.retain(|(watched, watcher)| watched != plural || watcher.send(event.clone()).is_ok());
        self.history.push((plural.to_owned(), event));
        object
    }

    pub fn add(&mut self, plural: &str, mut object: Value) -> Value {
        let created = format!("{:.0}", Timestamp::now());
        let own =
            json!({ "uid": uuid::Uuid::new_v4().to_string(), "generation": 1, "creationTimestamp": created });
        merge(&mut object["metadata"], &own);
        self.record("ADDED", plural, object)
    }

    /// Ends every watch, with what happens in `meanwhile` lost to them for good.
    pub fn compact(&mut self, meanwhile: impl FnOnce(&mut Self)) {
        self.watchers.clear();
        meanwhile(self);
        self.compacted_to = self.history.len();
    }

    pub fn watch_count(&self) -> usize {
        self.watchers.iter().filter(|(_, watcher)| !watcher.is_closed()).count()
    }

    pub fn find(&self, plural: &str, name: &str) -> Result<Value, Refusal> {
        let missing = || {
            Refusal(
                404,
                "NotFound",
                format!("{plural} \"{name}\" not found"),
                json!({ "kind": plural, "name": name }),
            )
        };
        self.objects.get(&(plural.to_owned(), name.to_owned())).cloned().ok_or_else(missing)
    }
}

/// `streams` are the routes of a pod that its node serves.
pub fn routes(store: &Shared, streams: Router) -> Router {
    let objects = Router::new()
        .route("/{plural}", get(list).post(create))
        .route("/{plural}/{name}", get(read).patch(change).delete(delete))
        .route("/{plural}/{name}/status", get(read).patch(change))
        .with_state(store.clone());
    Router::new()
        .nest("/api/v1/namespaces/{namespace}", objects.clone().merge(streams))
        .nest("/apis/agents.x-k8s.io/v1beta1/namespaces/{namespace}", objects.clone())
        .nest("/apis/extensions.agents.x-k8s.io/v1beta1/namespaces/{namespace}", objects)
        .fallback((StatusCode::NOT_FOUND, "404 page not found\n"))
}

pub fn guarded(routes: Router, store: &Shared) -> Router {
    routes.layer(from_fn_with_state(store.clone(), authorize))
}

async fn authorize(State(store): State<Shared>, request: Request, next: Next) -> Answer {
    let token =
        request.headers().get("authorization").and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    if !token.is_some_and(|token| token == TOKEN || store.lock().other_tokens.iter().any(|it| it == token)) {
        return Err(refusal(401, "Unauthorized", "Unauthorized"));
    }
    let parts: Vec<_> =
        request.uri().path().split('/').skip_while(|part| *part != "namespaces").skip(2).collect();
    let verb = match *request.method() {
        Method::GET if request.uri().query().is_some_and(|it| it.contains("watch=")) => "watch",
        Method::GET if parts.len() == 1 => "list",
        Method::GET => "get",
        Method::POST => "create",
        Method::PATCH => "patch",
        _ => "delete",
    };
    let resource = parts.iter().step_by(2).copied().collect::<Vec<_>>().join("/");
    if store.lock().denied.contains(&&*format!("{verb} {resource}")) {
        let message = format!(
            r#"forbidden: User "ada" cannot {verb} resource "{resource}" in API group "" in the namespace"#
        );
        return Err(refusal(403, "Forbidden", &message));
    }
    Ok(next.run(request).await)
}

async fn list(State(store): State<Shared>, Path(place): Place, Query(query): Parameters) -> Answer {
    let plural = &place["plural"];
    let mut store = store.lock();
    if query.contains_key("watch") {
        let (watcher, mut events) = mpsc::unbounded_channel();
        let since: usize = query["resourceVersion"].parse().unwrap();
        if since < store.compacted_to {
            watcher.send(json!({ "type": "ERROR", "object": { "kind": "Status", "code": 410, "reason": "Expired" } })).unwrap();
        } else {
            for (_, event) in store.history[since..].iter().filter(|(changed, _)| changed == plural) {
                watcher.send(event.clone()).unwrap();
            }
            let metadata = json!({ "resourceVersion": store.history.len().to_string() });
            watcher.send(json!({ "type": "BOOKMARK", "object": { "metadata": metadata } })).unwrap();
            store.watchers.push((plural.clone(), watcher));
        }
        let lines = futures_util::stream::poll_fn(move |context| {
            events.poll_recv(context).map(|event| event.map(|it| std::io::Result::Ok(format!("{it}\n"))))
        });
        return Ok(Body::from_stream(lines).into_response());
    }
    let start: usize = query.get("continue").map_or(0, |it| it.parse().unwrap());
    let limit = query.get("limit").map_or(usize::MAX, |it| PAGE_SIZE.min(it.parse().unwrap()));
    let mut all = store.objects.iter().filter(|((kind, _), _)| kind == plural).map(|(_, it)| it).skip(start);
    let items: Vec<_> = all.by_ref().take(limit).collect();
    let next = all.next().map(|_| (start + limit).to_string()).unwrap_or_default();
    let metadata = json!({ "resourceVersion": store.history.len().to_string(), "continue": next });
    Ok(Json(json!({ "metadata": metadata, "items": items })).into_response())
}

async fn create(State(store): State<Shared>, Path(place): Place, Json(object): Json<Value>) -> Answer {
    let mut store = store.lock();
    if store.find(&place["plural"], object["metadata"]["name"].as_str().unwrap()).is_ok() {
        return Err(refusal(409, "AlreadyExists", "it already exists"));
    }
    Ok((StatusCode::CREATED, Json(store.add(&place["plural"], object))).into_response())
}

async fn read(State(store): State<Shared>, Path(place): Place) -> Answer {
    Ok(Json(store.lock().find(&place["plural"], &place["name"])?).into_response())
}

fn check_uid(wanted: &Value, object: &Value) -> Result<(), Refusal> {
    let is_other = wanted.is_string() && *wanted != object["metadata"]["uid"];
    if is_other { Err(refusal(409, "Conflict", "Precondition failed: UID in precondition")) } else { Ok(()) }
}

async fn change(State(store): State<Shared>, Path(place): Place, headers: HeaderMap, body: Bytes) -> Answer {
    if headers["content-type"] != "application/merge-patch+json" {
        return Err(refusal(415, "UnsupportedMediaType", "the body of the request was in an unknown format"));
    }
    let mut store = store.lock();
    let old = store.find(&place["plural"], &place["name"])?;
    let patch: Value = serde_json::from_slice(&body).unwrap();
    check_uid(&patch["metadata"]["uid"], &old)?;
    let mut object = old.clone();
    merge(&mut object, &patch);
    if object["spec"] != old["spec"] {
        object["metadata"]["generation"] = (old["metadata"]["generation"].as_u64().unwrap() + 1).into();
    }
    Ok(Json(if object == old { old } else { store.record("MODIFIED", &place["plural"], object) })
        .into_response())
}

async fn delete(State(store): State<Shared>, Path(place): Place, Json(options): Json<Value>) -> Answer {
    let mut store = store.lock();
    let object = store.find(&place["plural"], &place["name"])?;
    check_uid(&options["preconditions"]["uid"], &object)?;
    Ok(Json(store.record("DELETED", &place["plural"], object)).into_response())
}
