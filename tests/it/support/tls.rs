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
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, CertifiedKey, DnType, IsCa, KeyPair,
};
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::Relay;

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

/// Ends TLS in front of a server, for clients that have a certificate from its own authority. All is in PEM.
pub struct MutualTls {
    pub relay: Relay,
    pub authority: String,
    pub client_certificate: String,
    pub client_key: String,
    _serving: tokio_util::task::AbortOnDropHandle<()>,
}

impl MutualTls {
    /// `name` is the only one in the server's certificate.
    pub fn in_front_of(server: std::net::SocketAddr, name: &str) -> Self {
        let mut own = CertificateParams::default();
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        own.distinguished_name.push(DnType::CommonName, "authority");
        let authority = CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap();
        let [(certificate, key), (client_certificate, client_key)] = [name, "client"].map(|name| {
            let key = KeyPair::generate().unwrap();
            (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &authority).unwrap(), key)
        });
        #[expect(deprecated, reason = "it is the one that sandbar is built with")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut roots = rustls::RootCertStore::empty();
        roots.add(authority.der().clone()).unwrap();
        let clients =
            rustls::server::WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients.build().unwrap())
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            );
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
        let listener = super::runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let relay = Relay::to(listener.local_addr().unwrap());
        let serving = super::runtime().spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let accepting = acceptor.accept(client).into_fallible();
                tokio::spawn(async move {
                    match accepting.await {
                        Ok(mut client) => {
                            let mut server = tokio::net::TcpStream::connect(server).await?;
                            tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
                        }
                        // Closing with unread bytes would reset the connection, and the alert could be lost.
                        Err((_, mut client)) => {
                            tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
                        }
                    }
                });
            }
        });
        Self {
            relay,
            authority: authority.pem(),
            client_certificate: client_certificate.pem(),
            client_key: client_key.serialize_pem(),
            _serving: tokio_util::task::AbortOnDropHandle::new(serving),
        }
    }
}
