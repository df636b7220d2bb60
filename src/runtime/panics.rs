//! A panic's message would be lost on the alternate screen, so it is kept until the terminal is restored.

use std::io;
use std::panic::{AssertUnwindSafe, set_hook, take_hook};
use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;

/// Whatever `work` owns is dropped before the message is returned.
pub async fn catch_panic<T>(work: impl Future<Output = T>) -> io::Result<T> {
    let last = Arc::new(Mutex::new(String::new()));
    let earlier_hook = take_hook();
    let recorded = last.clone();
    set_hook(Box::new(move |panic| *recorded.lock() = panic.to_string()));
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    set_hook(earlier_hook);
    outcome.map_err(|_| {
        let panic = last.lock().clone();
        tracing::error!(panic, "a bug ended the dashboard");
        io::Error::other(format!("a bug ended the dashboard, but not your shells: {panic}"))
    })
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use pty_process::blocking::{Command, open};
    use rustix::termios::{LocalModes, tcgetattr};

    use super::*;
    use crate::ops::resume_panic;
    use crate::runtime::tty::Tty;

    const IS_CHILD: &str = "SANDBAR_TEST_PANIC";

    /// Nothing a user does makes the binary panic, so this test runs itself again in a terminal and panics there.
    #[tokio::test]
    async fn a_panic_in_any_task_restores_the_terminal_before_it_is_reported() {
        if std::env::var_os(IS_CHILD).is_some() {
            let work = async {
                let _tty = Tty::take_over().unwrap();
                resume_panic(tokio::spawn(async { panic!("on purpose") }).await);
            };
            return println!("{}", catch_panic(work).await.unwrap_err());
        }
        let (mut terminal, child_end) = open().unwrap();
        let name = std::thread::current().name().unwrap().to_owned();
        let command = Command::new(std::env::current_exe().unwrap()).args(["--exact", "--nocapture", &name]);
        let mut child = command.env(IS_CHILD, "1").spawn(child_end).unwrap();
        let mut output = Vec::new();
        let _ = terminal.read_to_end(&mut output);
        assert!(child.wait().unwrap().success());
        let output = String::from_utf8_lossy(&output);
        let (inside, after) = output.split_once("\x1b[?1049l").unwrap();
        assert!(
            inside.contains("\x1b[?1049h") && !inside.contains("on purpose") && after.contains("on purpose"),
            "{output:?}"
        );
        assert!(tcgetattr(&terminal).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO));
    }
}
