//! Proxies and certificate authorities apply to requests and terminals alike.

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use crate::behaviour::{Backend, Rig};
use crate::providers::pocketenv::Pocketenv;
use crate::support::runtime;

/// No resolver knows it, so only the proxy can reach it.
const HOST: &str = "api.sandbar.invalid";

/// A CONNECT proxy behind which `server` speaks TLS as [`HOST`]. Returns its address and the certificate.
fn tls_proxy(server: SocketAddr, targets: Arc<Mutex<Vec<String>>>) -> (SocketAddr, String) {
    let issued = rcgen::generate_simple_self_signed([HOST.to_owned()]).unwrap();
    #[expect(deprecated, reason = "it is the one that sandbar is built with")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let (chain, key) =
        (vec![issued.cert.der().clone()], PrivatePkcs8KeyDer::from(issued.signing_key.serialize_der()));
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key.into())
        .unwrap();
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let listener = runtime().block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    runtime().spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut client, acceptor, targets) = (BufReader::new(client), acceptor.clone(), targets.clone());
            tokio::spawn(async move {
                let mut head = String::new();
                while client.read_line(&mut head).await? > 2 {}
                targets.lock().push(head);
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                copy_bidirectional(
                    &mut acceptor.accept(client).await?,
                    &mut TcpStream::connect(server).await?,
                )
                .await
            });
        }
    });
    (address, issued.cert.pem())
}

#[test]
fn a_proxy_and_a_private_authority_are_honoured() {
    let (mut rig, targets) = (Rig::<Pocketenv>::new(), Arc::<Mutex<Vec<String>>>::default());
    rig.backend.seed(&["behind".into()]);
    let (proxy, certificate) = tls_proxy(rig.backend.server.relay.address, targets.clone());
    let file = rig.home.write("ca.pem", certificate);
    let account = format!(
        "[accounts.work]\n{}",
        rig.backend.account().replace(&rig.backend.server.url, &format!("https://{HOST}"))
    );
    rig.home.set("HTTPS_PROXY", format!("http://{proxy}"));
    rig.home.configure(&account);
    rig.home.fails(&["ls"], "certificate");

    rig.home.configure(&format!("ca_file = '~/ca.pem'\n{account}"));
    assert_eq!(rig.open("behind").ask("echo through"), "through");
    rig.home.configure(&account);
    rig.home.set("SSL_CERT_FILE", file.display());
    assert_eq!(rig.home.list().len(), 1);
    assert!(targets.lock().iter().all(|head| head.starts_with(&format!("CONNECT {HOST}:443 "))));
}
