//! Joins stdin and stdout to a host beyond the sandbox's proxy. ssh runs this as its `ProxyCommand`.

use std::io;

use hyper::header::HOST;
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::orders::PROXY_ADDRESS;

pub async fn run(host: &str, port: u16) -> anyhow::Result<()> {
    let authority = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    let proxy = TcpStream::connect(PROXY_ADDRESS).await?;
    proxy.set_nodelay(true)?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(proxy)).await?;
    tokio::spawn(connection.with_upgrades());
    let request = Request::builder().method(Method::CONNECT).uri(&authority).header(HOST, &authority);
    let response = sender.send_request(request.body(String::new())?).await?;
    if !response.status().is_success() {
        let reason = reqwest::Response::from(response.map(reqwest::Body::wrap)).text().await?;
        anyhow::bail!("{}", reason.trim().trim_start_matches("sandbar: "));
    }
    let (mut from_server, mut to_server) =
        tokio::io::split(TokioIo::new(hyper::upgrade::on(response).await?));
    let sending = async {
        tokio::io::copy(&mut tokio::io::stdin(), &mut to_server).await?;
        to_server.shutdown().await?;
        std::future::pending::<io::Result<u64>>().await
    };
    let mut stdout = tokio::io::stdout();
    tokio::select! {
        failed = sending => failed?,
        received = tokio::io::copy(&mut from_server, &mut stdout) => received?,
    };
    Ok(())
}
