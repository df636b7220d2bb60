//! Why a request got no answer, in plain words.

use std::error::Error as Cause;
use std::io;

use rustls::CertificateError;

use super::{Http, Request};
use crate::model::{Error, clean};

impl Request {
    /// Leaves out the URL, whose query may be a secret.
    pub(super) fn failure(&self, error: &reqwest::Error, http: &Http) -> Error {
        if causes(error).filter_map(|cause| cause.downcast_ref()).any(refuses_certificate) {
            Error::Auth(format!(
                "{} wants a client certificate that it trusts, and that has not expired",
                self.host()
            ))
        } else if error.is_connect() {
            Error::Unreachable(self.explain_connect(error, http))
        } else if error.is_timeout() {
            self.timed_out(http)
        } else if self.repeatable {
            Error::Unreachable(format!("the answer from {} broke off: {}", self.host(), root_cause(error)))
        } else {
            Error::OutcomeUnknown
        }
    }

    pub(super) fn timed_out(&self, http: &Http) -> Error {
        if !self.repeatable {
            return Error::OutcomeUnknown;
        }
        let route =
            http.proxy_for(&self.url).map(|proxy| format!(", through the proxy {proxy}")).unwrap_or_default();
        Error::Unreachable(format!("{} did not answer in {}s{route}", self.host(), self.timeout.as_secs()))
    }

    fn explain_connect(&self, error: &reqwest::Error, http: &Http) -> String {
        let host = self.host();
        if let Some(problem) = causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            return format!("cannot connect securely to {host}: {}", explain_tls(problem));
        }
        let cause = root_cause(error);
        let Some(proxy) = http.proxy_for(&self.url) else { return format!("cannot reach {host}: {cause}") };
        // With a proxy, the only connection that is made from here is the one to it.
        let is_refused = |cause: &io::Error| cause.kind() == io::ErrorKind::ConnectionRefused;
        // The SOCKS client drops the cause, and only these words are left of it.
        let is_down = cause.ends_with("failed to create underlying connection");
        if is_down || causes(error).filter_map(|cause| cause.downcast_ref()).any(is_refused) {
            format!("the proxy {proxy} is down, so {host} cannot be reached")
        } else {
            format!("cannot reach {host} through the proxy {proxy}: {cause}")
        }
    }
}

fn refuses_certificate(error: &rustls::Error) -> bool {
    use rustls::AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, UnknownCA};
    matches!(
        error,
        rustls::Error::AlertReceived(BadCertificate | CertificateExpired | CertificateRequired | UnknownCA)
    )
}

fn explain_tls(error: &rustls::Error) -> String {
    match error {
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
            "its certificate is self-signed or from an unknown authority; name that one in `ca_file`".into()
        }
        // rustls gives this one no variant of its own.
        rustls::Error::InvalidCertificate(CertificateError::Other(other))
            if other.to_string().contains("CaUsedAsEndEntity") =>
        {
            "its self-signed certificate is marked as an authority, which a server's may not be; \
             make one with basicConstraints=CA:FALSE, and name it in `ca_file`"
                .into()
        }
        rustls::Error::InvalidCertificate(CertificateError::BadSignature) => {
            "its certificate was not signed by the authority that it names; is `ca_file` out of date?".into()
        }
        rustls::Error::InvalidCertificate(problem) => clean(&problem.to_string()),
        rustls::Error::InvalidMessage(_) => {
            "it does not speak TLS; should the URL start with http://?".into()
        }
        other => clean(&other.to_string()),
    }
}

fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().map_or("the request failed".to_owned(), |cause| clean(&cause.to_string()))
}

/// An `io::Error` does not give the error that it wraps as its source.
fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Cause + 'static)> {
    std::iter::successors(error.source(), |&cause| {
        match cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped),
            None => cause.source(),
        }
    })
}
