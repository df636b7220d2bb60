//! A terminal whose socket carries nothing but its bytes, so that its size has to travel over HTTP.

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::mpsc;

use crate::model::Size;
use crate::net::websocket::{Message, Socket};
use crate::provider::transport::socket_pty::{self, Framing};
use crate::provider::{Attached, Connection, End, Input, Output};

/// The older platform drops a socket that sends more than 64 KiB at once.
const MAX_MESSAGE_BYTES: usize = 32 * 1024;

#[async_trait]
pub trait Remote: Send + Sync + 'static {
    /// As [`Framing::output`].
    fn output(message: Message) -> Option<Output>;

    /// A failure does not end the shell, and the next resize corrects the size.
    async fn resize(&self, size: Size);

    /// Checks with the toolbox why the socket closed.
    async fn confirm(&self, end: End) -> End {
        end
    }
}

struct Frames(fn(Message) -> Option<Output>);

impl Framing for Frames {
    fn resize(&self, _size: Size) -> Option<Message> {
        None
    }

    fn output(&self, message: Message) -> Option<Output> {
        self.0(message)
    }
}

/// `early` was printed before `socket` began. The size is set before any input is passed on.
pub fn relay<R: Remote>(
    socket: Socket,
    attached: Attached,
    early: Bytes,
    size: Size,
    remote: R,
) -> Connection {
    let (connection, from_user, to_user) = Connection::pair(attached);
    let Connection { input, mut output, .. } =
        socket_pty::relay(socket, Attached::New, size, Frames(R::output));
    output.begin_with(early);
    tokio::spawn(async move {
        let reading = async {
            loop {
                match output.next().await {
                    Output::End(_) if to_user.is_closed() => return,
                    Output::End(end) => {
                        return drop(to_user.send(Output::End(remote.confirm(end).await)).await);
                    }
                    bytes => _ = to_user.send(bytes).await,
                }
            }
        };
        // Once the user's side is dropped, the socket sends what is queued and then ends the reader.
        let writing = async {
            write(from_user, input, size, &remote).await;
            std::future::pending().await
        };
        tokio::select! {
            () = reading => {}
            () = writing => {}
        }
    });
    connection
}

async fn write(
    mut from_user: mpsc::Receiver<Input>,
    socket: mpsc::Sender<Input>,
    size: Size,
    remote: &impl Remote,
) {
    let mut wanted = size;
    let mut set = None;
    loop {
        // Of the sizes that a dragged window passes through, only the last is worth a request.
        let mut typed = None;
        while typed.is_none()
            && let Ok(input) = from_user.try_recv()
        {
            match input {
                Input::Resize(size) => wanted = size,
                Input::Bytes(bytes) => typed = Some(bytes),
            }
            tokio::task::yield_now().await;
        }
        if set != Some(wanted) {
            remote.resize(wanted).await;
            set = Some(wanted);
        }
        let mut bytes = match typed {
            Some(bytes) => bytes,
            None => match from_user.recv().await {
                Some(Input::Bytes(bytes)) => bytes,
                Some(Input::Resize(size)) => {
                    wanted = size;
                    continue;
                }
                None => return,
            },
        };
        while !bytes.is_empty() {
            let piece = bytes.split_to(bytes.len().min(MAX_MESSAGE_BYTES));
            if socket.send(Input::Bytes(piece)).await.is_err() {
                return;
            }
        }
    }
}
