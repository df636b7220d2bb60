//! A shell that tells when it has exited.
//!
//! envd tells of a process's end only once its terminal has closed, which a background job can put off for ever.
//! So the shell runs under a script, which prints an escape sequence with its status and waits to be killed.

use crate::provider::Command;
use crate::provider::support::files::wrap;
use crate::provider::transport::persistent_shell;

/// The report is repeated, because envd drops what is printed while nobody is attached.
const SCRIPT: &str = r#"
trap : INT QUIT
sandbar_session=$1; shift
SHELL=/bin/bash "$@"
status=$?
while printf '\033]7717;exit;%s;%d\007' "$sandbar_session" "$status"; do sleep 1; done
"#;

pub fn command(session: &str) -> Command {
    wrap(SCRIPT, &[session], persistent_shell::log_in())
}
