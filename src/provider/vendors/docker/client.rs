//! Requests to the engine. They name no API version: old and new engines share none, and each takes its own.

use std::path::PathBuf;
use std::sync::Arc;

use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use url::{Host, Url};

use super::login::{self, Address, Certificates};
use super::ssh::Link;
use crate::config::{ConfigError, Credential, Environment, Token};
use crate::model::{Error, Result};
use crate::net::{Chunks, Http, Request, Response};
use crate::provider::Setup;
use crate::provider::support::Api;

pub struct Client {
    /// An engine that was discovered and cannot be used fails its own account, and no other.
    api: Result<Api>,
    socket: Option<PathBuf>,
    ssh: Option<Link>,
    /// A command's input ends by closing half of its connection, which a proxy takes for closing all of it.
    pub ends_input: bool,
    pub environment: Arc<Environment>,
}

impl Client {
    pub fn open(setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let environment = setup.environment;
        let address = choose_address(setup)?;
        // An engine takes no key, but a proxy in front of one may.
        let credential = setup.credential.take().filter(|it| !matches!(it, Credential::Keyless { .. }));
        let token = credential.map(|credential| Token::new(credential, environment));
        let api = |http, base| Api { http, base, token, key_header: None };
        let ends_input = !matches!(address, Ok(Address::Web(_)));
        let localhost = Url::parse("http://localhost").map_err(|error| ConfigError(error.to_string()))?;
        let mut socket = None;
        let mut ssh = None;
        let api = address.and_then(|address| match address {
            Address::Socket(path) => {
                Ok(api(Http::over_socket(socket.insert(path).clone()).into(), localhost))
            }
            Address::Ssh(destination) => {
                let link = ssh.insert(Link::new(destination, setup.folders.run(), environment));
                Ok(api(Http::over_socket(link.socket.clone()).into(), localhost))
            }
            Address::Tls(base, tls) => Ok(api(setup.http.for_server(tls.read(environment)?).into(), base)),
            Address::Tcp(base) | Address::Web(base) => Ok(api(setup.http.clone(), base)),
        });
        Ok(Self {
            api: api.map_err(Error::Failed),
            socket,
            ssh,
            ends_input,
            environment: environment.clone(),
        })
    }

    pub fn api(&self) -> Result<&Api> {
        self.api.as_ref().map_err(Error::clone)
    }

    /// `None` if it shares this machine's loopback and folders.
    pub fn remote_host(&self) -> Option<Host<&str>> {
        if let Some(link) = &self.ssh {
            return link.destination.url.host();
        }
        self.api.as_ref().ok()?.base.host().filter(|host| match host {
            _ if self.socket.is_some() => false,
            Host::Domain(name) => *name != "localhost",
            Host::Ipv4(address) => !address.is_loopback(),
            Host::Ipv6(address) => !address.is_loopback(),
        })
    }

    pub fn is_encrypted_or_local(&self) -> bool {
        self.ssh.is_some()
            || self.remote_host().is_none()
            || self.api().is_ok_and(|api| api.base.scheme() == "https")
    }

    pub async fn request(&self, method: Method, path: &[&str]) -> Result<Request> {
        if let Some(link) = &self.ssh {
            link.listen().await?;
        }
        self.api()?.request(method, path).await
    }

    /// Any status is a response.
    pub async fn send_raw(&self, request: &Request) -> Result<Response> {
        self.api()?.http.send(request).await.map_err(|error| match (error, &self.socket) {
            (Error::Unreachable(problem), Some(socket)) => {
                Error::Unreachable(format!("{}: {problem}", socket.display()))
            }
            (error, _) => error,
        })
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        self.check_status(self.send_raw(request).await?)
    }

    /// 304 answers a start or stop of what is in that state already.
    pub fn check_status(&self, response: Response) -> Result<Response> {
        let is_done = response.status.is_success() || response.status == StatusCode::NOT_MODIFIED;
        if is_done { Ok(response) } else { Err(self.parse_error(response)) }
    }

    pub async fn read<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T> {
        self.send(&self.request(Method::GET, path).await?).await?.json()
    }

    pub async fn download(&self, request: &Request) -> Result<(HeaderMap, Chunks)> {
        self.api()?.http.download(request, |response| self.parse_error(response)).await
    }

    pub fn parse_error(&self, response: Response) -> Error {
        if let Some(failure) = self.ssh.as_ref().and_then(|link| link.failure(&response)) {
            return failure;
        }
        let message = serde_json::from_slice::<serde_json::Value>(&response.body).unwrap_or_default();
        let message = message["message"].as_str().unwrap_or_default().to_lowercase();
        match &self.api {
            // Podman says so under a status of 500 for one that went during the request.
            _ if matches!(response.status.as_u16(), 404 | 500) && message.contains("no such container") => {
                Error::NotFound
            }
            Ok(api) => api.parse_error(response),
            Err(error) => error.clone(),
        }
    }
}

/// The inner error is that of an engine that was discovered, and is no mistake in the config.
fn choose_address(setup: &mut Setup<'_>) -> Result<Result<Address, String>, ConfigError> {
    let Setup { settings, environment, .. } = setup;
    let mut tls = None;
    if let Some(named) = settings.text("cert_path")? {
        let folder = environment.resolve(named.as_ref()).ok().filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| settings.error("cert_path", "there is no such folder"))?;
        tls = Some(Certificates { folder, skips_verification: false });
    }
    match (settings.text("url")?, settings.text("context")?) {
        (Some(_), Some(_)) => Err(settings.error("context", "`url` is set too; keep one")),
        (Some(url), None) => {
            Address::parse(&url, tls, environment).map(Ok).map_err(|it| settings.error("url", it))
        }
        (None, _) if tls.is_some() => Err(settings.error("cert_path", "this needs a `url`")),
        (None, Some(name)) => {
            login::context(&name, environment).map(Ok).map_err(|it| settings.error("context", it))
        }
        (None, None) => Ok(login::discover(environment)),
    }
}
