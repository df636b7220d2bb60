//! Logging in with an AT Protocol identity: in a browser, or with an app password.

use std::convert::Infallible;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue,
};
use reqwest::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::client::{Client, SLOW_TIMEOUT, did_in};
use super::wire::{Identity, Token};
use crate::model::{Error, Result, clean, web_url};
use crate::net::relay::{Reply, accept_each, serve_http};
use crate::net::{Request, join_path};
use crate::provider::LoginPrompt;

/// Where the web app sends the token, on `localhost`.
pub const WEB_APP_PORT: u16 = 6997;
const APPROVAL_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_DELIVERY_BYTES: usize = 16 * 1024;

pub async fn sign_in(client: &Client, port: u16, prompt: &dyn LoginPrompt) -> Result<SecretString> {
    // The server looks a login up again by the handle as it resolves it.
    let handle = prompt.ask("Your handle, such as alice.bsky.social")?;
    let handle = handle.trim().trim_start_matches('@').to_lowercase();
    if prompt.has_browser() {
        return in_browser(client, &handle, port, prompt).await;
    }
    with_password(client, &handle, prompt).await
}

/// The answer is plain text. A failure's is not quoted, since it could repeat the password.
async fn post_login(client: &Client, body: Value, what_to_check: &str) -> Result<String> {
    let request = Request::new(Method::POST, join_path(&client.api.base, &["login"]));
    let response = client.api.http.send(&request.json(body).timeout(SLOW_TIMEOUT)).await?;
    match response.status.as_u16() {
        200 => Ok(String::from_utf8_lossy(&response.body).trim().to_owned()),
        400 => Err(Error::Invalid("that is not a handle; write one like alice.bsky.social".into())),
        429 => Err(response.into_error()),
        status => Err(Error::Auth(format!("the login failed with HTTP {status}; check {what_to_check}"))),
    }
}

fn unexpected_answer() -> Error {
    Error::Failed("the answer is not a login's; is the URL right?".into())
}

async fn with_password(client: &Client, handle: &str, prompt: &dyn LoginPrompt) -> Result<SecretString> {
    prompt.show_info("Pocketenv receives this password, so use an app password and not your main one.");
    let password = prompt.ask_secret("App password")?;
    let password = password.expose_secret().trim();
    if password.is_empty() {
        return Err(Error::Invalid("the password is empty".into()));
    }
    let body = json!({ "handle": handle, "password": password });
    let answer = post_login(client, body, "the handle and the app password").await?;
    answer.strip_prefix("jwt:").map(SecretString::from).ok_or_else(unexpected_answer)
}

async fn in_browser(
    client: &Client,
    handle: &str,
    port: u16,
    prompt: &dyn LoginPrompt,
) -> Result<SecretString> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
        let problem = format!("cannot listen on port {port}, where the token arrives: {error}");
        Error::Failed(format!("{problem}; try --no-browser"))
    })?;
    // Dropping the set closes the port again. `localhost` may be either address, and IPv6 may be off.
    let mut servers = JoinSet::new();
    let (deliver, mut delivered) = mpsc::channel(1);
    for listener in [listener].into_iter().chain(TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await) {
        servers.spawn(serve(listener, deliver.clone()));
    }
    let answer = post_login(client, json!({ "handle": handle, "cli": true }), "the handle").await?;
    prompt.browse(&web_url(&answer).ok_or_else(unexpected_answer)?);
    let token = tokio::time::timeout(APPROVAL_TIMEOUT, delivered.recv()).await.ok().flatten();
    let token = token.ok_or_else(|| Error::Failed("the browser sent no token; try --no-browser".into()))?;
    check_owner(client, &token, handle, prompt).await?;
    Ok(token)
}

/// Nothing ties a delivery to this login, so any open page could have sent a token of its own.
async fn check_owner(
    client: &Client,
    token: &SecretString,
    handle: &str,
    prompt: &dyn LoginPrompt,
) -> Result<()> {
    let request =
        Request { bearer: Some(token.clone()), ..client.anonymous(Method::GET, "actor.getProfile") };
    let response = client.api.http.send(&request.timeout(SLOW_TIMEOUT)).await?;
    if !response.status.is_success() {
        return Err(Error::Auth(format!("the browser's token gives HTTP {}", response.status.as_u16())));
    }
    let owner = match response.json::<Identity>()?.handle {
        Some(owner) if owner.eq_ignore_ascii_case(handle) => return Ok(()),
        Some(owner) => clean(&owner),
        // An identity without a Bluesky profile has no handle here.
        None => {
            let did = clean(&did_in(token).ok_or_else(unexpected_answer)?);
            let answer = prompt.ask(&format!("The token is for {did}. Is that {handle}? [y/N]"))?;
            if matches!(&*answer.trim().to_lowercase(), "y" | "yes") {
                return Ok(());
            }
            did
        }
    };
    Err(Error::Auth(format!("the browser sent a token for {owner}, not for {handle}")))
}

async fn serve(listener: TcpListener, deliver: mpsc::Sender<SecretString>) -> Infallible {
    let serve_one = move |client| {
        let deliver = deliver.clone();
        async move { serve_http(client, |request| answer(request, &deliver)).await }
    };
    accept_each(listener, serve_one).await
}

async fn answer(request: hyper::Request<Incoming>, deliver: &mpsc::Sender<SecretString>) -> Reply {
    let status = match (request.method(), request.uri().path()) {
        (&Method::OPTIONS, "/token") => StatusCode::NO_CONTENT,
        (&Method::POST, "/token") => {
            let body = Limited::new(request.into_body(), MAX_DELIVERY_BYTES).collect().await.ok();
            let delivery = body.and_then(|body| serde_json::from_slice::<Token>(&body.to_bytes()).ok());
            match delivery.map(|delivery| deliver.try_send(delivery.token.into())) {
                Some(Ok(())) => StatusCode::NO_CONTENT,
                _ => StatusCode::BAD_REQUEST,
            }
        }
        _ => StatusCode::NOT_FOUND,
    };
    let mut response = hyper::Response::default();
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    headers.insert(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("POST"));
    headers.insert(ACCESS_CONTROL_ALLOW_HEADERS, HeaderValue::from_static("content-type"));
    headers.insert("access-control-allow-private-network", HeaderValue::from_static("true"));
    Reply { response, switch_to: None }
}
