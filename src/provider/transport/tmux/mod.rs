//! A shell in tmux's control mode, which hands over the shell's own bytes instead of drawing a screen.

mod colors;
#[cfg(fuzzing)]
mod fuzz;
mod protocol;
mod queries;
mod sequences;
mod shown;
mod snapshot;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::timeout;

use self::colors::Colors;
#[cfg(fuzzing)]
pub use self::fuzz::fuzz_tmux;
pub use self::protocol::next_at_start;
use self::protocol::{Event, Reader};
use self::queries::Filter;
pub use self::queries::Version;
use self::shown::Shown;
use self::snapshot::Snapshot;
use crate::model::Result;
use crate::provider::{Attached, Connection, End, Input, Output, SessionRequest};

/// What tmux runs. The shell waits for the first client, so that none of its output is missed, and sees no sign
/// of tmux. Its status follows its output, and the pause lets both out: tmux drops what a dead pane has not sent.
pub const RUN_SHELL: &str = r#"
tmux wait-for attached
unset TMUX TMUX_PANE TERM_PROGRAM TERM_PROGRAM_VERSION
SANDBAR_TMUX=yes TERM=xterm-256color sh -c "$1" sh "$2"
printf '\030\033]sandbar;exit;%s;%s\007' "$SANDBAR_SESSION" $?
exec sleep 5
"#;
const RELEASE_SHELL: &str = "wait-for -S attached\n";
const KILL_TIMEOUT: Duration = Duration::from_secs(2);

/// What a pane had shown when its link broke. The pane keeps it, since its account may be opened again meanwhile.
#[derive(Clone, Default)]
pub struct Bookmark(Arc<Mutex<Option<Shown>>>);

pub enum Start<'a> {
    /// With what the terminal printed before tmux ran.
    New(&'a [u8]),
    Kept,
}

/// `terminal` runs `tmux -CC attach-session`.
pub async fn attach(
    terminal: Connection,
    start: Start<'_>,
    version: Version,
    request: &SessionRequest,
) -> Result<Connection> {
    let Connection { input: to_tmux, output, .. } = terminal;
    let mut reader = Reader::new(output);
    // Until then the terminal would echo a command.
    reader.await_session().await?;
    let _ = to_tmux.send(Input::Bytes(protocol::resize(request.size).into())).await;
    let mut filter = Filter::new(version, &request.id);
    let mut first = Colors::question(version).to_vec();
    let mut notice = None;
    let (attached, shown) = match start {
        Start::New(warnings) => {
            first.extend_from_slice(warnings);
            (Attached::New, Shown::at_start())
        }
        Start::Kept => {
            let _ = to_tmux.send(Input::Bytes(snapshot::commands().into())).await;
            // The first reply is to the size.
            reader.reply().await?;
            let snapshot = Snapshot::read(&mut reader).await?;
            filter.push(&snapshot.unfinished);
            let attached = if request.offset.is_some() {
                let before = request.bookmark.0.lock().take().filter(|it| Some(it.offset) == request.offset);
                let (bytes, has_gap) = snapshot.draw_missed(before.as_ref());
                notice = has_gap.then(|| "reconnected, and some output may be missing".to_owned());
                Attached::Missed(bytes)
            } else {
                Attached::Replay(snapshot.draw_all())
            };
            (attached, snapshot.shown())
        }
    };
    // Also for a kept shell, whose first link may have broken before it got this far.
    let _ = to_tmux.send(Input::Bytes(RELEASE_SHELL.into())).await;

    let (connection, from_user, to_user) = Connection::pair(attached);
    let mut adapter = Adapter { reader, filter, shown, to_user };
    let bookmark = request.bookmark.clone();
    tokio::spawn(async move {
        if let Some(notice) = notice {
            let _ = adapter.to_user.send(Output::Notice(notice)).await;
        }
        adapter.show(first).await;
        let end = adapter.relay(from_user, to_tmux, Colors::new(version)).await;
        if matches!(end, End::Lost(_)) && !adapter.to_user.is_closed() {
            *bookmark.0.lock() = Some(adapter.shown);
        }
        let _ = adapter.to_user.send(Output::End(end)).await;
    });
    Ok(connection)
}

struct Adapter {
    reader: Reader,
    filter: Filter,
    shown: Shown,
    to_user: mpsc::Sender<Output>,
}

impl Adapter {
    /// Each direction waits only for its own destination, so a paste cannot block the output that it causes.
    async fn relay(
        &mut self,
        from_user: mpsc::Receiver<Input>,
        to_tmux: mpsc::Sender<Input>,
        colors: Colors,
    ) -> End {
        let end = tokio::select! {
            end = self.receive() => Some(end),
            () = send(from_user, &to_tmux, colors) => None,
        };
        let Some(end) = end else {
            // The transport now sends what is queued, and then ends its output.
            drop(to_tmux);
            return self.reader.skip_to_end().await;
        };
        if self.filter.status.is_some() {
            // The next connection must not find what is left of this session.
            let killing = async {
                let _ = to_tmux.send(Input::Bytes("kill-session\n".into())).await;
                self.reader.skip_to_end().await
            };
            let _ = timeout(KILL_TIMEOUT, killing).await;
        }
        end
    }

    async fn receive(&mut self) -> End {
        loop {
            match self.reader.next().await {
                Event::Output(bytes) => {
                    let bytes = self.filter.push(&bytes);
                    self.show(bytes).await;
                    if let Some(status) = self.filter.status {
                        return End::Exited(Some(status));
                    }
                }
                Event::Notice(text) => drop(self.to_user.send(Output::Notice(text)).await),
                Event::End(end) => return end,
            }
        }
    }

    async fn show(&mut self, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.shown.note(&bytes);
            // If nobody listens any more, the input that is queued still has to leave.
            let _ = self.to_user.send(Output::Bytes(bytes.into())).await;
        }
    }
}

async fn send(mut from_user: mpsc::Receiver<Input>, to_tmux: &mpsc::Sender<Input>, mut colors: Colors) {
    while let Some(input) = from_user.recv().await {
        let commands = match input {
            Input::Resize(size) => vec![protocol::resize(size)],
            Input::Bytes(bytes) => {
                let mut keys = bytes.to_vec();
                let style = colors.take_answers(&mut keys);
                style.into_iter().chain(protocol::send_keys(&keys)).collect()
            }
        };
        // After a failed write, the reader finds out why.
        for command in commands {
            let _ = to_tmux.send(Input::Bytes(command.into())).await;
        }
    }
}
