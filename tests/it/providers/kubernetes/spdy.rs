//! Enough of SPDY/3.1 for one connection of `kubectl port-forward`, which speaks nothing else to a node.
//!
//! It reads no headers, as they are compressed with a dictionary. So the test names the port.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub const PROTOCOL: &str = "SPDY/3.1";
const OPEN_STREAM: u32 = 0x8003_0001;
const ACCEPT_STREAM: u32 = 0x8003_0002;
const LAST: u32 = 1 << 24;
/// kubectl opens a stream for errors, and then one for data.
const ERROR_STREAM: u32 = 1;
const DATA_STREAM: u32 = 3;
const ZLIB_START: [u8; 2] = [0x78, 0x01];
/// A count of zero as a stored block, and an empty block that flushes it.
const NO_HEADERS: [u8; 14] = [0, 4, 0, 0xfb, 0xff, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff];

fn frame(first: u32, flags: u32, content: &[u8]) -> Vec<u8> {
    [&first.to_be_bytes(), &(flags | content.len() as u32).to_be_bytes(), content].concat()
}

pub fn forward(request: Request, port: u16) -> Response {
    tokio::spawn(async move {
        let mut client = TokioIo::new(hyper::upgrade::on(request).await.unwrap());
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        loop {
            let kind = client.read_u32().await?;
            let mut content = vec![0; (client.read_u32().await? % LAST) as usize];
            client.read_exact(&mut content).await?;
            if kind == OPEN_STREAM {
                let start = if content[..4] == ERROR_STREAM.to_be_bytes() { &ZLIB_START[..] } else { &[] };
                client
                    .write_all(&frame(ACCEPT_STREAM, 0, &[&content[..4], start, &NO_HEADERS].concat()))
                    .await?;
            } else if kind == DATA_STREAM {
                server.write_all(&content).await?;
                break;
            }
        }
        let mut answer = Vec::new();
        server.read_to_end(&mut answer).await?;
        client
            .write_all(&[frame(DATA_STREAM, LAST, &answer), frame(ERROR_STREAM, LAST, &[])].concat())
            .await?;
        client.read_to_end(&mut answer).await
    });
    let headers = [
        ("connection", "Upgrade"),
        ("upgrade", PROTOCOL),
        ("x-stream-protocol-version", "portforward.k8s.io"),
    ];
    (StatusCode::SWITCHING_PROTOCOLS, headers).into_response()
}
