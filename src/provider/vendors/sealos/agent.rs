//! Commands through the agent in the pod, which the Devbox Server reaches where SSH cannot.

use std::sync::Arc;

use async_trait::async_trait;

use super::client::Client;
use super::variables::ENTER_WORKDIR;
use crate::model::{Result, Sandbox};
use crate::provider::transport::spool::{self, Runner};
use crate::provider::{Command, Execution};

/// The agent may be root, and what it made would then be closed to shells. Its own variables hold the devbox's
/// signing secret. A script that signals its process group must not hit the agent, hence `setsid`.
const AS_USER: &str = r#"
exec 2>&1
for name in $(env | sed -n 's/^\(DEVBOX_[A-Za-z0-9_]*\)=.*/\1/p'); do unset "$name"; done
unset SEALOS_DEVBOX_STDIN
user=$1; shift
if [ "$(id -u)" = 0 ] && [ "$(id -u "$user")" != 0 ]; then
    entry=$(getent passwd "$user") || exit
    export HOME="$(echo "$entry" | cut -d: -f6)" SHELL="${entry##*:}" USER="$user" LOGNAME="$user"
    set -- setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups "$@"
fi
setsid "$@"
exit
"#;

struct Agent {
    client: Arc<Client>,
    devbox: String,
    user: String,
}

/// Runs the command as `user`, from where a shell would start.
pub async fn start(client: &Arc<Client>, devbox: &str, user: &str, command: Command) -> Result<Execution> {
    let agent = Agent { client: client.clone(), devbox: devbox.to_owned(), user: user.to_owned() };
    // As one line, because the server refuses an argument that is empty.
    let line = format!("cd 2>/dev/null; {ENTER_WORKDIR}; {}", command.whole_line());
    spool::start(agent, Command::script(&line, &[])).await
}

#[async_trait]
impl Runner for Agent {
    /// Input travels in a variable, which Linux caps at 128 KiB.
    const INPUT_BYTES: usize = 90 << 10;
    /// The server drops an answer of more than 1 MiB.
    const OUTPUT_BYTES: usize = 320 << 10;

    async fn run(&self, script: &Command, input: &str) -> Result<String> {
        let argv = [&Command::script(AS_USER, &[&self.user]).argv[..], &script.argv].concat();
        Ok(self.client.exec(&self.devbox, &argv, input).await?.stdout)
    }

    async fn sandbox(&self) -> Result<Sandbox> {
        self.client.devbox(&self.devbox).await.map(Sandbox::from)
    }
}
