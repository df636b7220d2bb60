//! What the XRPC layer checks before a handler runs, and the methods about the user.

use std::collections::HashMap;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde_json::{Value, json};

use super::{DID, HANDLE, Shared, World, sandboxes, signed, stored, verified};

const MAX_BODY_BYTES: usize = 100 * 1024;
const NEED_NO_TOKEN: [&str; 4] = ["getProfile", "getActorSandboxes", "getSandbox", "getSandboxes"];

pub struct Call {
    /// Without its group, such as `getSandbox`.
    pub method: String,
    pub parameters: HashMap<String, String>,
    pub body: Value,
    did: Option<String>,
}

pub struct Refusal(pub u16, pub &'static str, pub String);

/// Null stands for an empty body.
pub type Answer = Result<Value, Refusal>;

pub fn invalid(message: &str) -> Refusal {
    Refusal(400, "InvalidRequest", message.into())
}

/// The cause is never passed on.
pub fn internal() -> Refusal {
    Refusal(500, "InternalServerError", "Internal Server Error".into())
}

/// The name that the XRPC library gives to a 404 that has none.
pub fn not_found(message: &str) -> Refusal {
    Refusal(404, "XRPCNotSupported", message.into())
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers.get("authorization")?.to_str().ok()?.strip_prefix("Bearer ")
}

impl Call {
    pub fn parameter(&self, name: &str) -> Result<&str, Refusal> {
        let missing = || invalid(&format!("Params must have the property \"{name}\""));
        self.parameters.get(name).map(String::as_str).ok_or_else(missing)
    }

    pub fn text(&self, pointer: &str) -> Result<&str, Refusal> {
        let text = self.body.pointer(pointer).and_then(Value::as_str);
        text.ok_or_else(|| invalid(&format!("Input{pointer} must be a string")))
    }

    pub fn page(&self, key: &str, items: Vec<Value>, default_limit: usize) -> Answer {
        let number = |name: &str, default: usize| match self.parameters.get(name) {
            Some(text) => {
                text.parse().ok().filter(|&it| it > 0 || name == "offset").ok_or_else(|| invalid(name))
            }
            None => Ok(default),
        };
        let (total, offset, limit) = (items.len(), number("offset", 0)?, number("limit", default_limit)?);
        Ok(json!({ key: items.into_iter().skip(offset).take(limit).collect::<Vec<_>>(), "total": total }))
    }
}

impl World {
    /// For what also writes to the user's AT Protocol repository.
    pub fn agent(&self) -> Result<(), Refusal> {
        let refusal = Refusal(500, "AgentCreationError", "Failed to create AT Protocol agent".into());
        if self.has_lost_its_session { Err(refusal) } else { Ok(()) }
    }
}

pub async fn handle(
    State(world): State<Shared>,
    Path(name): Path<String>,
    Query(parameters): Query<HashMap<String, String>>,
    verb: Method,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let answer = match admit(&name, parameters, &verb, &headers, &body) {
        Ok(call) if call.method == "exec" => sandboxes::exec(&world, &call).await,
        Ok(call) => dispatch(&mut world.lock(), &name, &call),
        Err(refusal) => Err(refusal),
    };
    match answer {
        Ok(Value::Null) => StatusCode::OK.into_response(),
        Ok(json) => Json(json).into_response(),
        Err(Refusal(status, error, message)) => {
            (StatusCode::from_u16(status).unwrap(), Json(json!({ "error": error, "message": message })))
                .into_response()
        }
    }
}

fn admit(
    name: &str,
    parameters: HashMap<String, String>,
    verb: &Method,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Call, Refusal> {
    let method = name.rsplit('.').next().unwrap_or_default().to_owned();
    if method.starts_with("get") != (verb == Method::GET) {
        return Err(invalid("Incorrect HTTP method"));
    }
    let claims = bearer(headers).map(|token| verified(token).ok_or_else(internal)).transpose()?;
    let did = claims.and_then(|claims| Some(claims["did"].as_str()?.to_owned()));
    if body.len() > MAX_BODY_BYTES {
        return Err(Refusal(413, "PayloadTooLargeError", "request entity too large".into()));
    }
    let takes_no_body = ["get", "delete", "stop", "restart", "startService", "exposeVscode"];
    let has_body = !body.is_empty() || headers.contains_key("transfer-encoding");
    if has_body == takes_no_body.iter().any(|prefix| method.starts_with(prefix)) {
        return Err(invalid("A request body is expected, or was provided when none was expected"));
    }
    let body =
        if has_body { serde_json::from_slice(body).map_err(|_| invalid("not JSON"))? } else { json!({}) };
    if holds_null(&body) {
        return Err(invalid("Input must not hold null"));
    }
    if did.is_none() && !NEED_NO_TOKEN.contains(&&*method) {
        return Err(Refusal(401, "AuthenticationRequired", "Unauthorized".into()));
    }
    Ok(Call { method, parameters, body, did })
}

fn holds_null(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some_and(|fields| fields.values().any(holds_null))
}

fn dispatch(world: &mut World, name: &str, call: &Call) -> Answer {
    match (name.strip_prefix("io.pocketenv.").and_then(|name| name.split_once('.')), &call.did) {
        (Some(("actor", "getTerminalToken")), did) => Ok(json!({ "token": signed(&json!({ "sub": did })) })),
        (Some(("actor", "getProfile")), Some(did)) if !world.lacks_bluesky_profile => {
            world.has_user_row |= did == DID;
            Ok(json!({ "id": "user_1", "did": did, "handle": if did == DID { HANDLE } else { "bob.test" } }))
        }
        (Some(("actor", "getProfile")), _) => Ok(json!({})),
        (Some(("actor", "getActorSandboxes")), _) => sandboxes::list(world, call),
        (Some(("sandbox", _)), _) => sandboxes::handle(world, call),
        (Some(("service", _)), _) => stored::services(world, call),
        (Some((kind @ ("variable" | "secret" | "file" | "volume"), _)), _) => stored::rows(world, kind, call),
        _ => Err(unimplemented()),
    }
}

pub fn unimplemented() -> Refusal {
    Refusal(501, "MethodNotImplemented", "Method Not Implemented".into())
}
