//! The log of a long-lived process. It is opened for each line, so that it is rotated while the process runs.

use std::io::{self, Write};

use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};

use crate::config::Folders;

pub fn start(folders: &Folders, name: &'static str) -> io::Result<()> {
    let folders = folders.clone();
    let open = move || -> Box<dyn Write> {
        folders.open_log(name).map_or_else(|_| Box::new(io::sink()) as _, |file| Box::new(file) as _)
    };
    // Reporting that the log cannot be written, as on a full disk, would panic.
    tracing_subscriber::fmt().with_writer(open).with_target(false).log_internal_errors(false).init();

    // The number of tasks shows a leak early. SIGUSR1 would end an older daemon, which ignores SIGURG.
    let mut requests = signal(SignalKind::from_raw(libc::SIGURG))?;
    tokio::spawn(async move {
        while requests.recv().await.is_some() {
            tracing::info!("{} tasks", Handle::current().metrics().num_alive_tasks());
        }
    });
    Ok(())
}
