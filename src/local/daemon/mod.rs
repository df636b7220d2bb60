//! The daemon: it owns the running sandboxes and their shells, so that those outlive any dashboard.
//!
//! It runs on one thread, because bubblewrap dies with the thread that started it.

mod broker;
mod bubblewrap;
mod cgroup;
mod egress;
mod etc;
mod exec;
#[cfg(fuzzing)]
mod fuzz;
mod init_program;
mod layout;
mod loan;
mod machine;
mod mount;
mod network;
mod new_record;
mod replay;
mod reports;
mod sandboxes;
mod server;
mod session;
mod settings;
mod snapshots;
mod tunnel;
mod variables;

use std::io;
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

pub use self::bubblewrap::{SYSTEM_PATH, is_in_system, is_installed_inside, try_bubblewrap};
#[cfg(fuzzing)]
pub use self::fuzz::{fuzz_mask, fuzz_replay};
use self::init_program::InitProgram;
pub use self::mount::may_be_shared;
use self::sandboxes::Sandboxes;
use super::{DAEMON, Store};
use crate::config::Folders;
use crate::ipc::announce_listening;

pub async fn run(folders: Folders) -> io::Result<()> {
    std::env::set_current_dir("/")?;
    let Some(_lock) = DAEMON.lock(&folders).await? else { return Ok(()) };

    let init_program = InitProgram::open(&folders)?;
    let listener = DAEMON.listen(&folders)?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    announce_listening();

    let store = Store::new(&folders);
    tokio::task::spawn_blocking(move || {
        store.finish_deletions().inspect_err(|error| tracing::warn!(%error, "cannot finish a deletion"))
    });
    let sandboxes = Arc::new(Sandboxes::new(folders, init_program));
    let (shutdown, mut shutdown_requests) = tokio::sync::mpsc::channel(1);
    let requester = loop {
        tokio::select! {
            stream = listener.accept() => drop(tokio::spawn(server::serve(stream, sandboxes.clone(), shutdown.clone()))),
            requester = shutdown_requests.recv() => break requester,
            _ = terminate.recv() => break None,
            _ = interrupt.recv() => break None,
        }
    };
    drop(listener);
    sandboxes.stop_all().await;
    tracing::info!("stopped");
    if let Some(socket) = requester {
        server::confirm_shutdown(socket).await;
    }
    Ok(())
}
