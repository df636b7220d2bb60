//! Proxies and certificate authorities apply to requests and terminals alike.

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use crate::behaviour::{Backend, Rig};
use crate::providers::pocketenv::Pocketenv;
use crate::support::{Home, Server, runtime, tls};

/// No resolver knows it, so only the proxy can reach it.
const HOST: &str = "api.sandbar.invalid";

/// A CONNECT proxy behind which `server` speaks TLS as [`HOST`]. Returns its address and the certificate.
fn tls_proxy(server: SocketAddr, targets: Arc<Mutex<Vec<String>>>) -> (SocketAddr, String) {
    let issued = rcgen::generate_simple_self_signed([HOST.to_owned()]).unwrap();
    let acceptor = tls::acceptor(&issued.cert, &issued.signing_key, &[]);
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
    rig.home.fails(&["ls"], "self-signed or from an unknown authority; name that one in `ca_file`");

    rig.home.configure(&format!("ca_file = '~/ca.pem'\n{account}"));
    assert_eq!(rig.open("behind").ask("echo through"), "through");
    rig.home.configure(&account);
    rig.home.set("SSL_CERT_FILE", file.display());
    assert_eq!(rig.home.list().len(), 1);
    assert!(targets.lock().iter().all(|head| head.starts_with(&format!("CONNECT {HOST}:443 "))));
}

fn home_with_account_at(url: &str) -> Home {
    let home = Home::new();
    home.configure(&format!("[accounts.work]\nprovider = 'e2b'\ntoken = 'k'\nurl = '{url}'"));
    home
}

#[test]
fn an_account_on_loopback_takes_no_proxy() {
    let mut rig = Rig::<Pocketenv>::new();
    let proxy = Server::start(axum::Router::new());
    rig.backend.seed(&["near".into()]);
    rig.home.set("ALL_PROXY", &proxy.url);
    assert_eq!(rig.open("near").ask("echo direct"), "direct");
    assert_eq!(proxy.exchanges().len(), 0);
}

/// A SOCKS5 proxy that takes every name to mean `server`.
fn socks_proxy(server: SocketAddr) -> SocketAddr {
    let listener = runtime().block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    runtime().spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                let mut greeting = [0; 3];
                client.read_exact(&mut greeting).await?;
                client.write_all(&[5, 0]).await?;
                let mut request = [0; 5];
                client.read_exact(&mut request).await?;
                assert_eq!((greeting, &request[..4]), ([5, 1, 0], &[5, 1, 0, 3][..]));
                client.read_exact(&mut vec![0; usize::from(request[4]) + 2]).await?;
                client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
                copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await
            });
        }
    });
    address
}

#[test]
fn a_socks_proxy_carries_requests_and_terminals() {
    let mut rig = Rig::<Pocketenv>::new();
    rig.backend.seed(&["behind".into()]);
    let account = rig.backend.account().replace(&rig.backend.server.url, &format!("http://{HOST}"));
    rig.home.configure(&format!("[accounts.work]\n{account}"));
    rig.home.set("ALL_PROXY", format!("socks5h://{}", socks_proxy(rig.backend.server.relay.address)));
    assert_eq!(rig.open("behind").ask("echo through"), "through");
}

#[test]
fn a_proxy_that_is_down_is_named_without_its_password() {
    let mut home = home_with_account_at(&format!("https://{HOST}"));
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for scheme in ["http", "socks5h"] {
        home.set("HTTPS_PROXY", format!("{scheme}://me:hush@{closed}"));
        assert!(!home.fails(&["ls"], &format!("the proxy {closed} is down")).stderr.contains("hush"));
    }
}

/// `openssl req -x509` makes such a certificate unless it is told otherwise.
#[test]
fn a_certificate_that_is_its_own_authority_is_explained() {
    let key = KeyPair::generate().unwrap();
    let mut parameters = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = parameters.self_signed(&key).unwrap();
    let acceptor = tls::acceptor(&certificate, &key, &[]);
    let listener = runtime().block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let mut home = home_with_account_at(&format!("https://{}", listener.local_addr().unwrap()));
    runtime().spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let _ = acceptor.accept(client).await;
        }
    });
    let file = home.write("ca.pem", certificate.pem());
    home.set("SSL_CERT_FILE", file.display());
    home.fails(&["ls"], "make one with basicConstraints=CA:FALSE");
}

#[test]
fn https_to_a_plain_server_is_explained() {
    let server = Server::start(axum::Router::new());
    home_with_account_at(&server.url.replace("http:", "https:")).fails(&["ls"], "it does not speak TLS");
}
