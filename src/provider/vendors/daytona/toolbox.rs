//! What the two platforms' toolboxes have in common. Any request to one counts as use of its sandbox.

use std::time::Duration;

use reqwest::multipart::{Form, Part};
use reqwest::{Body, Method};
use url::Url;

use crate::model::{Error, Result, Sandbox, web_url};
use crate::net::{Chunks, Http, Request, Response, join_path};

/// The key of the proxy's URL in a sandbox's memo.
pub const PROXY: &str = "toolbox";
/// For a request that the sandbox, and not just the control API, has to answer.
pub const TIMEOUT: Duration = Duration::from_secs(30);

/// A token is sent in clear only if the API itself is reached that way.
pub fn locate(api: &Url, sandbox: &Sandbox) -> Result<Url> {
    let pattern = sandbox.memo.get(PROXY).ok_or_else(|| Error::Failed("it has no toolbox address".into()))?;
    let id: String = url::form_urlencoded::byte_serialize(sandbox.id.as_bytes()).collect();
    let filled = pattern.replace("{sandbox_id}", &id).replace("{sandboxId}", &id);
    match web_url(&filled).filter(|url| url.scheme() == "https" || api.scheme() == "http") {
        Some(url) if filled == *pattern => Ok(join_path(&url, &[&sandbox.id])),
        Some(url) => Ok(url),
        None => Err(Error::Failed("its toolbox address does not start with https://".into())),
    }
}

pub fn request(base: &Url, method: Method, path: &[&str]) -> Request {
    Request::new(method, join_path(base, path)).timeout(TIMEOUT)
}

pub async fn upload(http: &Http, request: &Request, content: Chunks, length: u64) -> Result<Response> {
    let part = Part::stream_with_length(Body::wrap_stream(content), length).file_name("file");
    http.upload(request, |builder| builder.multipart(Form::new().part("file", part))).await
}
