//! The system's clipboard, for terminals that ignore OSC 52.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::watch;

use crate::config::Environment;

const TIMEOUT: Duration = Duration::from_secs(5);

/// Each command, and the variable that says that its clipboard is at hand.
const COPIERS: [(&str, &[&str]); 5] = [
    ("TERM_PROGRAM", &["pbcopy"]),
    ("WAYLAND_DISPLAY", &["wl-copy"]),
    ("DISPLAY", &["xclip", "-selection", "clipboard"]),
    ("DISPLAY", &["xsel", "--clipboard", "--input"]),
    // By default tmux takes no OSC 52 from a pane, but this makes it send one outward.
    ("TMUX", &["tmux", "load-buffer", "-w", "-"]),
];

/// Takes only the newest text, so that a pane that copies in a loop cannot pile up processes.
pub async fn serve(mut texts: watch::Receiver<String>, environment: Arc<Environment>) {
    while texts.changed().await.is_ok() {
        let text = texts.borrow_and_update().clone();
        for (_, words) in COPIERS.iter().filter(|(sign, _)| environment.variable(sign).is_some()) {
            if let Ok(Some(())) = tokio::time::timeout(TIMEOUT, copy_with(words, &text)).await {
                break;
            }
        }
    }
}

async fn copy_with(words: &[&str], text: &str) -> Option<()> {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.kill_on_drop(true).spawn().ok()?;
    child.stdin.take()?.write_all(text.as_bytes()).await.ok()?;
    child.wait().await.ok()?.success().then_some(())
}
