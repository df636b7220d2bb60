//! A client's connection to a port on a sandbox's own loopback.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

use super::machine::Machine;
use crate::local::orders::Order;
use crate::local::protocol::Socket;
use crate::model::{Error, Result};
use crate::net::relay::splice;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A server that was told to listen on `localhost` may have taken either.
const LOOPBACKS: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// A socket stays in the network where it was made, so the init makes it and the waiting is done here.
pub async fn connect(machine: &Machine, port: u16) -> Result<TcpStream> {
    for (socket, address) in machine.order(Order::Sockets).await?.descriptors.into_iter().zip(LOOPBACKS) {
        let socket = std::net::TcpStream::from(socket);
        socket.set_nonblocking(true)?;
        let connecting = TcpSocket::from_std_stream(socket).connect((address, port).into());
        let connected = timeout(CONNECT_TIMEOUT, connecting).await;
        let connected = connected.map_err(|_| Error::Unreachable(format!("port {port} does not answer")))?;
        if let Ok(stream) = connected {
            stream.set_nodelay(true)?;
            return Ok(stream);
        }
    }
    Err(Error::Unreachable(format!("nothing listens on port {port} in the sandbox")))
}

pub async fn relay(socket: Socket, server: TcpStream) {
    let mut client = socket.into_inner();
    if client.read_u8().await.is_ok() {
        splice(client, server).await;
    }
}
