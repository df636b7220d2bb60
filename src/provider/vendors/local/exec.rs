//! The client's side of one command run through the daemon.

use futures_util::{SinkExt, StreamExt};

use crate::local::Client;
use crate::local::protocol::{EXEC_TARGET, ExecMessage, ExecRequest, STDERR};
use crate::model::{Error, Result};
use crate::net::websocket::{Message, send_json};
use crate::provider::{Command, ExecOutput, Execution};

pub async fn start(client: &Client, sandbox_id: &str, command: Command) -> Result<Execution> {
    let Command { argv, env, directory } = command;
    let mut socket = client.open(EXEC_TARGET).await?.ok_or_else(super::daemon_gone)?;
    let request = ExecRequest { sandbox: sandbox_id.to_owned(), argv, env, directory };
    Client::exchange::<()>(&mut socket, &request).await?;
    let (execution, mut from_user, to_user) = Execution::pair();
    let (mut sink, mut stream) = socket.split();
    let writing = async move {
        while let Some(bytes) = from_user.recv().await {
            sink.send(Message::Binary(bytes)).await?;
        }
        send_json(&mut sink, &ExecMessage::EndOfInput).await
    };
    tokio::spawn(async move {
        let reading = async {
            while let Some(Ok(message)) = stream.next().await {
                let output = match message {
                    Message::Binary(frame) if frame.first() == Some(&STDERR) => {
                        ExecOutput::Stderr(frame.slice(1..))
                    }
                    Message::Binary(frame) if !frame.is_empty() => ExecOutput::Stdout(frame.slice(1..)),
                    Message::Text(text) => match serde_json::from_str(&text) {
                        Ok(ExecMessage::Exit { code }) => return ExecOutput::Exit(code),
                        Ok(ExecMessage::Failed { cause }) => return ExecOutput::Failed(Error::Failed(cause)),
                        _ => continue,
                    },
                    _ => continue,
                };
                let _ = to_user.send(output).await;
            }
            // A socket on this machine is never merely lost. The daemon died, or is too old to say why.
            ExecOutput::Failed(Error::Failed("the sandbox was stopped, or its daemon has ended".into()))
        };
        let writer = tokio::spawn(writing);
        tokio::select! {
            last = reading => drop(to_user.send(last).await),
            () = to_user.closed() => {}
        }
        writer.abort();
    });
    Ok(execution)
}
