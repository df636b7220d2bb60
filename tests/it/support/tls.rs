//! Serving a double as the vendors serve their APIs: over TLS, with HTTP/2 wherever the client offers it.

use std::cell::Cell;
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::Request;
use axum::http::header::HOST;
use axum::middleware::map_request;
use axum::serve::Listener;
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use rcgen::{Certificate, CertifiedKey, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

static IDENTITY: LazyLock<CertifiedKey<KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());

thread_local! {
    static IS_WANTED: Cell<bool> = const { Cell::new(false) };
}

/// Every `Server` that `start` starts speaks TLS, however deep in a double it is made.
pub fn with_secure_servers<T>(start: impl FnOnce() -> T) -> T {
    IS_WANTED.set(true);
    let started = start();
    IS_WANTED.set(false);
    started
}

pub(super) fn is_wanted() -> bool {
    IS_WANTED.get()
}

/// Theirs, in PEM.
pub fn certificate() -> String {
    IDENTITY.cert.pem()
}

pub fn acceptor(certificate: &Certificate, key: &KeyPair, protocols: &[&str]) -> TlsAcceptor {
    #[expect(deprecated, reason = "it is the one that sandbar is built with")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![certificate.der().clone()],
            PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
        )
        .unwrap();
    config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
    TlsAcceptor::from(Arc::new(config))
}

pub(super) async fn serve(mut listener: impl Listener, router: Router) {
    let acceptor = acceptor(&IDENTITY.cert, &IDENTITY.signing_key, &["h2", "http/1.1"]);
    let service = TowerToHyperService::new(router.layer(map_request(as_a_front_passes_it_on)));
    let mut connections = JoinSet::new();
    loop {
        let (stream, _) = listener.accept().await;
        let acceptor = acceptor.clone();
        let service = service.clone();
        connections.spawn(async move {
            let stream = acceptor.accept(stream).await.ok()?;
            if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
                http2::Builder::new(TokioExecutor::new())
                    .serve_connection(TokioIo::new(stream), service)
                    .await
                    .ok()
            } else {
                http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), service)
                    .with_upgrades()
                    .await
                    .ok()
            }
        });
    }
}

/// HTTP/2 names the host in the URI, and the servers behind a front look for a header.
async fn as_a_front_passes_it_on(mut request: Request) -> Request {
    if let Some(authority) = request.uri().authority().cloned() {
        request.headers_mut().insert(HOST, authority.as_str().parse().unwrap());
        *request.uri_mut() = request.uri().path_and_query().unwrap().as_str().parse().unwrap();
    }
    request
}
