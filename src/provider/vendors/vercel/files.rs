//! Reading one file. Writing needs no route of its own, since commands take any input.

use reqwest::Method;
use serde_json::json;

use super::client::{Client, is_missing};
use crate::model::{Error, Result};
use crate::net::{Chunks, Request};

pub async fn read(client: &Client, session: &str, path: &str) -> Result<Chunks> {
    let request = client.session_request(Method::POST, session, &["fs", "read"]).await?;
    let request = Request { repeatable: true, ..request.json(json!({ "path": path })) };
    let parse_error = |response| {
        if is_missing(&response) {
            Error::Invalid(format!("{path}: no such file"))
        } else {
            client.parse_error(response)
        }
    };
    Ok(client.api.http.download(&request, parse_error).await?.1)
}
