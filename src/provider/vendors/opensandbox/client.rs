//! Requests to the lifecycle server, and what its errors mean.

use std::time::Duration;

use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::wire;
use crate::model::{Error, Result, Sandbox};
use crate::net::{Request, Response};
use crate::provider::support::{Api, every_page};

/// On Docker, a change is done before it is answered.
pub const CHANGE_TIMEOUT: Duration = Duration::from_secs(120);
const PAGE_SIZE: usize = 200;

pub struct Client {
    pub api: Api,
    pub routing: Routing,
    pub default_image: Option<String>,
}

/// How sandboxes are reached.
#[derive(Clone, Copy, PartialEq)]
pub enum Routing {
    /// Directly where that answers, and else through the proxy.
    Automatic,
    Direct,
    /// It works wherever the API does, but drops logins, and is closed on a server that gives execd a token.
    Proxy,
}

impl Client {
    pub async fn send(&self, request: &Request) -> Result<Response> {
        let response = self.api.http.send(request).await?;
        if response.status.is_success() { Ok(response) } else { Err(self.parse_error(response)) }
    }

    pub async fn read<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)]) -> Result<T> {
        let mut request = self.api.request(Method::GET, path).await?;
        for (name, value) in query {
            request = request.query(name, value);
        }
        self.send(&request).await?.json()
    }

    pub async fn change(&self, method: Method, path: &[&str]) -> Result<()> {
        self.send(&self.api.request(method, path).await?.timeout(CHANGE_TIMEOUT)).await.map(drop)
    }

    pub async fn sandbox(&self, id: &str) -> Result<Sandbox> {
        self.read::<wire::Sandbox>(&["sandboxes", id], &[]).await.map(Sandbox::from)
    }

    /// The first page has the number 1.
    pub async fn page<T: DeserializeOwned>(
        &self,
        collection: &str,
        filter: &[(&str, &str)],
        number: usize,
    ) -> Result<wire::Listing<T>> {
        let number = number.to_string();
        let size = PAGE_SIZE.to_string();
        self.read(&[collection], &[filter, &[("page", &number), ("pageSize", &size)]].concat()).await
    }

    pub async fn all<T: DeserializeOwned>(
        &self,
        collection: &str,
        filter: &[(&str, &str)],
    ) -> Result<Vec<T>> {
        let ask = |number: Option<usize>| async move {
            let number = number.unwrap_or(1);
            let page = self.page::<T>(collection, filter, number).await?;
            let next = page.has_next().then_some(number + 1);
            Ok((page.items, next))
        };
        every_page(ask).await
    }

    pub fn parse_error(&self, mut response: Response) -> Error {
        let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        // Each runtime puts its own prefix before a code.
        let is_gone = body["code"].as_str().is_some_and(|code| code.ends_with("SANDBOX_NOT_FOUND"));
        if response.status == StatusCode::NOT_FOUND && is_gone {
            return Error::NotFound;
        }
        // The rest of a validation error repeats the request, with the values of its variables.
        let detail = &body["detail"][0];
        if let Some(message) = detail["msg"].as_str() {
            let mut places = detail["loc"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let field = places.next_back().filter(|&field| field != "body").map(|field| format!("{field}: "));
            let message = field.unwrap_or_default() + message;
            response.body = json!({ "message": message }).to_string().into_bytes();
        }
        self.api.parse_error(response)
    }
}
