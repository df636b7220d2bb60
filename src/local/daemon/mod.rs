//! The daemon: it owns the running sandboxes and their shells, so that those outlive any dashboard.
//!
//! It runs on one thread, because bubblewrap dies with the thread that started it.

mod bubblewrap;
mod detach;
mod egress;
mod exec;
mod init_program;
mod machine;
mod mount;
mod pipe;
mod replay;
mod sandboxes;
mod server;
mod session;
mod tunnel;

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

pub use detach::detach;
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};

pub use self::bubblewrap::{is_installed_inside, try_bubblewrap};
use self::init_program::InitProgram;
use self::sandboxes::Sandboxes;
use super::Store;
use super::protocol::{LISTENING, SocketPath};
use crate::config::{Folders, create_private_folder};

const LOCK_POLL: Duration = Duration::from_millis(10);
const LOCK_ATTEMPTS: usize = 2000;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub async fn run(folders: Folders) -> io::Result<()> {
    std::env::set_current_dir("/")?;
    create_private_folder(&folders.run())?;
    let socket_path = SocketPath::new(&folders)?;
    let Some(_lock) = become_the_only_daemon(&folders, &socket_path).await? else { return Ok(()) };

    let init_program = InitProgram::open(&folders)?;
    let _ = std::fs::remove_file(&socket_path.path);
    let listener = UnixListener::bind(&socket_path.path)?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let _ = writeln!(io::stdout(), "{LISTENING}");
    tracing::info!(version = env!("CARGO_PKG_VERSION"), pid = std::process::id(), "started");

    let store = Store::new(&folders);
    tokio::task::spawn_blocking(move || {
        store.finish_deletions().inspect_err(|error| tracing::warn!(%error, "cannot finish a deletion"))
    });
    let sandboxes = Arc::new(Sandboxes::new(folders, init_program));
    let (shutdown, mut shutdown_requests) = tokio::sync::mpsc::channel(1);
    let requester = loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => _ = tokio::spawn(server::serve(stream, sandboxes.clone(), shutdown.clone())),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a client");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            },
            requester = shutdown_requests.recv() => break requester,
            _ = terminate.recv() => break None,
            _ = interrupt.recv() => break None,
        }
    };
    let _ = std::fs::remove_file(&socket_path.path);
    drop(listener);
    sandboxes.stop_all().await;
    tracing::info!("stopped");
    if let Some(socket) = requester {
        server::confirm_shutdown(socket).await;
    }
    Ok(())
}

/// `None` if another daemon is serving. One that is still starting or stopping is waited for.
async fn become_the_only_daemon(folders: &Folders, socket_path: &SocketPath) -> io::Result<Option<File>> {
    let path = folders.run().join("daemon.lock");
    let mut lock = File::options().create(true).append(true).open(&path)?;
    for _ in 0..LOCK_ATTEMPTS {
        if lock.try_lock().is_ok() {
            // The pid only serves the message below, and a full disk has no room for it.
            let _ = lock.set_len(0).and_then(|()| write!(lock, "{}", std::process::id()));
            return Ok(Some(lock));
        }
        if UnixStream::connect(&socket_path.path).await.is_ok() {
            return Ok(None);
        }
        tokio::time::sleep(LOCK_POLL).await;
    }
    let holder = std::fs::read_to_string(path).ok().and_then(|pid| pid.parse().ok());
    Err(io::Error::other(super::client::no_answer(holder)))
}
