//! `POST /login`. The tests themselves play the browser and the web app.

use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::Value;

use super::{Shared, login_token};

pub const HANDLE: &str = "alice.bsky.social";
pub const PASSWORD: &str = "abcd-efgh-ijkl-mnop";

pub fn routes() -> Router<Shared> {
    Router::new().route("/login", post(login))
}

async fn login(Json(body): Json<Value>) -> (StatusCode, String) {
    let is_handle = |text: &&str| {
        text.contains('.') && text.chars().all(|it| it.is_ascii_alphanumeric() || ".-".contains(it))
    };
    let Some(handle) = body["handle"].as_str().filter(is_handle) else {
        return (StatusCode::BAD_REQUEST, "Invalid handle".into());
    };
    match body["password"].as_str().filter(|password| !password.is_empty()) {
        Some(PASSWORD) if handle.eq_ignore_ascii_case(HANDLE) => {
            (StatusCode::OK, format!("jwt:{}", login_token()))
        }
        Some(_) => (StatusCode::INTERNAL_SERVER_ERROR, "<pre>Internal Server Error</pre>".into()),
        // The web app calls back only if the server finds the login again, under the resolved handle.
        None => {
            let calls_back = body["cli"] == true && handle == HANDLE;
            (StatusCode::OK, format!("http://127.0.0.1/oauth/authorize?calls_back={calls_back}"))
        }
    }
}
