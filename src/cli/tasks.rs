//! How many tasks a long-lived process runs, which cannot be seen from outside and shows a leak early.

use std::io::{self, Write};

use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};

use crate::config::Folders;

/// SIGURG, because a process that does not know it ignores it, where SIGUSR1 would end an older daemon.
pub fn log_on_signal(folders: &Folders, log: &'static str) -> io::Result<()> {
    let (mut requests, folders) = (signal(SignalKind::from_raw(libc::SIGURG))?, folders.clone());
    tokio::spawn(async move {
        while requests.recv().await.is_some() {
            let count = Handle::current().metrics().num_alive_tasks();
            let line = format!("{:.0} {count} tasks\n", jiff::Timestamp::now());
            let _ = folders.open_log(log).and_then(|mut file| file.write_all(line.as_bytes()));
        }
    });
    Ok(())
}
