//! Reading one file. Writing needs no route of its own, since commands take any input.

use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;

use super::Vercel;
use super::client::is_missing;
use crate::model::{Error, Result, Sandbox};
use crate::net::{Chunks, Request};
use crate::provider::FileTransfer;

#[async_trait]
impl FileTransfer for Vercel {
    async fn read_file(&self, sandbox: &Sandbox, path: &str) -> Result<Chunks> {
        let session = self.client.running_session(&sandbox.id).await?;
        let request = self.client.session_request(Method::POST, &session.id, &["fs", "read"]).await?;
        let request = Request { repeatable: true, ..request.json(json!({ "path": path })) };
        let parse_error = |response| {
            if is_missing(&response) {
                Error::Invalid(format!("{path}: no such file"))
            } else {
                self.client.parse_error(response)
            }
        };
        Ok(self.client.api.http.download(&request, parse_error).await?.1)
    }
}
