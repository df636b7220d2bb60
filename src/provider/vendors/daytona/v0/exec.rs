//! Commands. The toolbox takes no input and returns output only at the end, so they go through a spool.

use std::sync::Arc;

use async_trait::async_trait;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::client::Client;
use crate::model::{Result, Sandbox};
use crate::net::Request;
use crate::provider::Command;
use crate::provider::support::without_nulls;
use crate::provider::transport::spool::Runner;

#[derive(Deserialize)]
struct Executed {
    result: String,
}

pub struct Toolbox {
    pub client: Arc<Client>,
    pub sandbox: Sandbox,
}

#[async_trait]
impl Runner for Toolbox {
    const INPUT_BYTES: usize = 512 << 10;
    const OUTPUT_BYTES: usize = 1 << 20;

    /// The toolbox gives its own shell, which may be zsh, a process group.
    async fn run(&self, script: &Command, input: &str) -> Result<String> {
        let line = format!("exec {} <<'_END'\n{input}\n_END\n", script.line());
        let body = without_nulls(json!({ "command": line, "cwd": script.directory, "envs": script.env }));
        let request = self.client.toolbox(&self.sandbox, Method::POST, &["process", "execute"]).await?;
        let request = Request { repeatable: true, ..request }.json(body);
        let Executed { result } = self.client.send(&request).await?.json()?;
        Ok(result)
    }

    async fn sandbox(&self) -> Result<Sandbox> {
        self.client.get(&self.sandbox.id).await
    }
}
