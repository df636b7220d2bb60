//! Relays one command's three streams and its exit.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use tokio::io::unix::AsyncFd;

use super::machine::Process;
use crate::local::Pipe;
use crate::local::protocol::{ExecMessage, STDERR, STDOUT, Socket};
use crate::net::watch_descriptor;
use crate::net::websocket::{Message, send_json};

const FRAME_BYTES: usize = 32 * 1024;

/// A client that goes away takes its command with it.
pub async fn relay(socket: Socket, mut process: Process) {
    let pipes: Vec<_> =
        process.descriptors.drain(..).filter_map(|descriptor| Pipe::new(descriptor).ok()).collect();
    let Ok([stdin, stdout, stderr]) = <[Pipe; 3]>::try_from(pipes) else { return };
    let Ok(client) = socket.get_ref().as_fd().try_clone_to_owned().and_then(watch_descriptor) else { return };
    let (sink, stream) = socket.split();
    tokio::select! {
        () = relay_input(stream, stdin, &client) => {}
        _ = relay_output(sink, [(STDOUT, stdout), (STDERR, stderr)], &mut process) => {}
    }
}

async fn relay_input(mut stream: SplitStream<Socket>, stdin: Pipe, client: &AsyncFd<Arc<OwnedFd>>) {
    let mut stdin = Some(stdin);
    while let Some(Ok(message)) = stream.next().await {
        match (message, &stdin) {
            (Message::Binary(bytes), Some(pipe)) => tokio::select! {
                biased;
                _ = pipe.write_all(&bytes) => {}
                () = wait_for_disconnect(client) => return,
            },
            (Message::Text(text), _) if let Ok(ExecMessage::EndOfInput) = serde_json::from_str(&text) => {
                stdin = None;
            }
            _ => {}
        }
    }
}

/// While a command leaves its input unread, the end of the client's stream waits behind that input.
async fn wait_for_disconnect(client: &AsyncFd<Arc<OwnedFd>>) {
    while let Ok(mut ready) = client.readable().await
        && !ready.ready().is_read_closed()
    {
        ready.clear_ready();
    }
}

async fn relay_output(
    mut sink: SplitSink<Socket, Message>,
    outputs: [(u8, Pipe); 2],
    process: &mut Process,
) -> Option<()> {
    let frame = |index: usize, bytes: Vec<u8>| Message::binary([&[outputs[index].0], &bytes[..]].concat());
    let mut is_open = [true; 2];
    let exit = loop {
        let (index, bytes) = tokio::select! {
            bytes = outputs[0].1.read(FRAME_BYTES), if is_open[0] => (0, bytes),
            bytes = outputs[1].1.read(FRAME_BYTES), if is_open[1] => (1, bytes),
            exit = &mut process.exit => break exit,
        };
        is_open[index] = !bytes.is_empty();
        sink.send(frame(index, bytes)).await.ok()?;
    };
    for (index, (_, pipe)) in outputs.iter().enumerate() {
        sink.send(frame(index, pipe.leftover())).await.ok()?;
    }
    let last = match exit {
        Ok(code) => ExecMessage::Exit { code },
        Err(_) => ExecMessage::Failed { cause: format!("the sandbox was {}", process.ending()) },
    };
    send_json(&mut sink, &last).await.ok()
}
