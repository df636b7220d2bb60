//! The certificate authorities that are trusted.

use std::path::Path;

use reqwest::{Certificate, ClientBuilder};
use rustls::RootCertStore;
use rustls_native_certs::load_certs_from_paths;

use crate::config::Environment;
use crate::model::{Error, Result};

/// Those in `ca_file`, besides those that the user's variables name or else the system's.
pub(super) fn trust(
    builder: ClientBuilder,
    ca_file: Option<&Path>,
    environment: &Environment,
) -> Result<ClientBuilder> {
    let extra = ca_file.map(|file| read_ca_file(file, environment)).transpose()?.unwrap_or_default();
    match named_in_variables(environment) {
        None => Ok(builder.tls_certs_merge(extra)),
        Some(named) if named.is_empty() && extra.is_empty() => Err(no_roots()),
        Some(named) => Ok(builder.tls_certs_only(named.into_iter().chain(extra))),
    }
}

pub(super) fn no_roots() -> Error {
    Error::Failed("cannot set up TLS; are the system's CA certificates installed?".into())
}

fn read_ca_file(file: &Path, environment: &Environment) -> Result<Vec<Certificate>> {
    let problem = |what: String| Error::Failed(format!("ca_file {}: {what}", file.display()));
    let pem =
        environment.absolute(file).and_then(std::fs::read).map_err(|error| problem(error.to_string()))?;
    let roots = Certificate::from_pem_bundle(&pem).ok().filter(|roots| !roots.is_empty());
    roots.ok_or_else(|| problem("it has no PEM certificate".into()))
}

/// They replace the system's, except on macOS, whose own verifier ignores the variables.
fn named_in_variables(environment: &Environment) -> Option<Vec<Certificate>> {
    let file = environment.os_variable("SSL_CERT_FILE");
    let folders = std::env::split_paths(environment.os_variable("SSL_CERT_DIR").unwrap_or_default());
    let folders: Vec<_> = folders.filter(|folder| !folder.as_os_str().is_empty()).collect();
    if cfg!(target_os = "macos") || (file.is_none() && folders.is_empty()) {
        return None;
    }
    let file = file.and_then(|file| environment.absolute(file.as_ref()).ok());
    let mut found = load_certs_from_paths(file.as_deref(), None).certs;
    for folder in folders {
        found.extend(load_certs_from_paths(None, environment.absolute(&folder).ok().as_deref()).certs);
    }
    // A bundle may hold one that cannot be parsed, for which reqwest would refuse them all.
    found.retain(|root| RootCertStore::empty().add(root.clone()).is_ok());
    Some(found.iter().filter_map(|root| Certificate::from_der(root).ok()).collect())
}
