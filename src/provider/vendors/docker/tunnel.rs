//! A connection to a container's own loopback. The engine has no call for one, so a command carries it.

use std::sync::Arc;

use tokio::net::TcpStream;

use super::client::Client;
use super::containers;
use super::exec::{self, OnDisconnect, Streams};
use crate::model::{Error, Result};
use crate::net::Duplex;
use crate::provider::transport::command_tunnel;

pub async fn open(client: &Arc<Client>, container: &str, port: u16) -> Result<Box<dyn Duplex>> {
    let command = command_tunnel::command(port);
    let execution = exec::run(client, container, command, Streams::All, OnDisconnect::End).await?;
    match command_tunnel::open(execution).await? {
        Some(link) => Ok(link),
        None => published(client, container, port).await,
    }
}

async fn published(client: &Client, container: &str, port: u16) -> Result<Box<dyn Duplex>> {
    let endpoints = containers::endpoints(client, container).await?;
    let Some(url) = endpoints.into_iter().find(|it| it.port == port).and_then(|it| it.url) else {
        let problem =
            format!("its port {port} is not published, and it has neither perl nor nc to reach it with");
        return Err(Error::Invalid(problem));
    };
    let host = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or(port);
    Ok(Box::new(TcpStream::connect(format!("{host}:{port}")).await?))
}
