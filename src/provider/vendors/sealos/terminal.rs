//! Shells on SSH channels.

use tokio::time::timeout;

use super::exec::read;
use crate::model::{Result, Size};
use crate::net::PING_INTERVAL;
use crate::net::ssh::{self, Channel};
use crate::provider::{Attached, Connection, Input, Output};

pub async fn open(channel: Channel, line: &str, size: Size) -> Result<Connection> {
    ssh::start(&channel, line, Some(size)).await?;
    let (connection, mut input, output) = Connection::pair(Attached::New);
    let (mut reader, writer) = channel.split();
    tokio::spawn(async move {
        let writing = async {
            while let Some(next) = input.recv().await {
                // After a failed write, the reader finds out why.
                let _ = match next {
                    Input::Bytes(bytes) => writer.data_bytes(bytes).await,
                    Input::Resize(size) => {
                        writer.window_change(size.columns().into(), size.rows().into(), 0, 0).await
                    }
                };
            }
        };
        tokio::select! {
            () = writing => drop(timeout(PING_INTERVAL, writer.close()).await),
            end = read(&mut reader, &output, Output::Bytes) => drop(output.send(Output::End(end)).await),
        }
    });
    Ok(connection)
}
