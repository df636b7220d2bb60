//! A shell on a terminal: bare bytes on the connection, and sizes by request.

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use reqwest::Method;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::client::Client;
use super::exec::{KILLED, Process, Streams};
use crate::model::{Result, Size};
use crate::provider::{Attached, Command, Connection, End, Input, Output};

const READ_BYTES: usize = 32 * 1024;
/// Podman refuses a size until it has noted that the process runs.
const FIRST_SIZE_ATTEMPTS: usize = 10;
const FIRST_SIZE_PAUSE: Duration = Duration::from_millis(100);

pub async fn open(
    client: &Arc<Client>,
    container: &str,
    command: Command,
    mut size: Size,
) -> Result<Connection> {
    let (process, link) = Process::start(client, container, &command, Streams::Terminal(size)).await?;
    let (connection, mut input, output) = Connection::pair(Attached::New);
    tokio::spawn(async move {
        let (reader, mut writer) = tokio::io::split(link);
        let writing = async {
            // Older engines take no size with the command, and input waits so that it sees the right one.
            for _ in 0..FIRST_SIZE_ATTEMPTS {
                if resize(&process, size).await.is_ok() {
                    break;
                }
                sleep(FIRST_SIZE_PAUSE).await;
            }
            // After a failed write, the reader finds out why.
            while let Some(next) = input.recv().await {
                match next {
                    Input::Bytes(bytes) => drop(writer.write_all(&bytes).await),
                    Input::Resize(changed) if changed == size => {}
                    Input::Resize(changed) => {
                        if resize(&process, changed).await.is_ok() {
                            size = changed;
                        }
                    }
                }
            }
        };
        tokio::select! {
            () = writing => {}
            end = read(reader, &process, &output) => drop(output.send(Output::End(end)).await),
        }
    });
    Ok(connection)
}

async fn resize(process: &Process, size: Size) -> Result<()> {
    let request = process.client.request(Method::POST, &["exec", &process.id, "resize"]).await?;
    process.client.send(&request.query("h", size.rows()).query("w", size.columns())).await.map(drop)
}

async fn read(mut reader: impl AsyncRead + Unpin, process: &Process, output: &mpsc::Sender<Output>) -> End {
    let mut buffer = BytesMut::with_capacity(READ_BYTES);
    while let Ok(1..) = reader.read_buf(&mut buffer).await {
        // If nobody listens any more, the writer still has to send what is queued.
        let _ = output.send(Output::Bytes(buffer.split().freeze())).await;
        buffer.reserve(READ_BYTES / 2);
    }
    match process.status().await {
        Ok(Some(KILLED)) => {
            process.end_of_sandbox().await.map_or(End::Exited(Some(KILLED)), |end| End::Lost(end.into()))
        }
        Ok(Some(status)) => End::Exited(Some(status)),
        Err(error) if !error.is_temporary() => End::Lost(error.to_string()),
        Ok(None) | Err(_) => End::Lost("the connection closed".into()),
    }
}
