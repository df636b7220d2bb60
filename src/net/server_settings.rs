//! How one particular server is reached, where its own files say so and not the user's environment.

use std::net::SocketAddr;
use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, ClientBuilder, Identity, Proxy};
use secrecy::{ExposeSecret, SecretString};

use crate::model::{Error, Result};

#[derive(Clone, Default)]
pub struct ServerSettings {
    /// In PEM. They take the place of all other roots.
    pub authorities: Option<String>,
    /// The client's certificate and its key, in PEM.
    pub identity: Option<SecretString>,
    pub skips_verification: bool,
    /// Where to connect, if the URL names the server as its certificate does.
    pub real_host: Option<String>,
    pub proxy: Option<String>,
}

impl ServerSettings {
    pub(super) fn has_own_trust(&self) -> bool {
        self.skips_verification || self.authorities.is_some()
    }

    pub(super) fn add_to(&self, mut builder: ClientBuilder) -> Result<ClientBuilder> {
        let invalid = |problem: &str| Error::Invalid(problem.into());
        if self.skips_verification {
            builder = builder.tls_danger_accept_invalid_certs(true);
        } else if let Some(pem) = &self.authorities {
            let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
            builder = builder
                .tls_certs_only(roots.ok_or_else(|| invalid("the certificate authority is not in PEM"))?);
        }
        if let Some(pem) = &self.identity {
            let identity = Identity::from_pem(pem.expose_secret().as_bytes());
            builder = builder.identity(identity.map_err(|_| {
                invalid("the client's certificate and key are not in PEM, or the key has a passphrase")
            })?);
        }
        if let Some(host) = &self.real_host {
            builder = builder.dns_resolver(Arc::new(Alias(host.trim_matches(['[', ']']).to_owned())));
        }
        if let Some(proxy) = &self.proxy {
            builder = builder
                .proxy(Proxy::all(proxy).map_err(|_| invalid("the proxy's address is not a valid URL"))?);
        }
        Ok(builder)
    }
}

struct Alias(String);

impl Resolve for Alias {
    fn resolve(&self, _name: Name) -> Resolving {
        let host = self.0.clone();
        Box::pin(async move {
            let addresses: Vec<SocketAddr> = tokio::net::lookup_host((host, 0)).await?.collect();
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}
