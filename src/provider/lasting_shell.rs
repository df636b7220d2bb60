//! Shells for a transport that cannot reattach: inside tmux if the sandbox has it, and plain otherwise.

use super::{Attached, Command, Provider, SessionRequest};
use crate::model::{Error, Result, Sandbox};

/// tmux gets a server of its own, and is told to take no keys and to leave scrolling to the pane.
const LAUNCH: &str = r#"
export SANDBAR_SESSION="$1" TERM=xterm-256color COLORTERM=truecolor
[ -x "$SHELL" ] || SHELL=$(command -v bash || echo /bin/sh)
export SHELL
[ "$2" = lasting ] && command -v tmux >/dev/null || exec "$SHELL" -l
exec tmux -u -L "sandbar-$1" -f /dev/null set -g status off \; set -g prefix None \; set -s escape-time 10 \; \
    set -g set-titles on \; set -g set-titles-string '#T' \; set -s focus-events on \; set -s set-clipboard on \; \
    set -g terminal-overrides '*:Tc:smcup@:rmcup@:indn@' \; new-session -A -D -s shell
"#;

const IS_KEPT: &str = r#"tmux -L "sandbar-$1" has-session 2>/dev/null"#;

/// Hangs up, as closing a terminal does: what was started with `nohup` runs on.
const HANG_UP: &str = r#"
tmux -L "sandbar-$1" kill-server 2>/dev/null && exit
for process in /proc/[0-9]*; do
    { tr '\0' '\n' <"$process/environ" | grep -qxF "SANDBAR_SESSION=$1" && kill -HUP "${process#/proc/}"; } 2>/dev/null
done
exit 0
"#;

/// Returns what to run on a terminal, and what the user will then be attached to.
pub async fn prepare(
    provider: &dyn Provider,
    sandbox: &Sandbox,
    request: &SessionRequest,
) -> Result<(Command, Attached)> {
    let launch = Command::script(LAUNCH, &[&request.id, if request.lasting { "lasting" } else { "plain" }]);
    if request.resumes {
        if run(provider, sandbox, IS_KEPT, &request.id).await? == 0 {
            return Ok((launch, Attached::AfterGap));
        }
        // The old shell may have outlived its link, where nobody could reach it again.
        run(provider, sandbox, HANG_UP, &request.id).await?;
    }
    Ok((launch, Attached::New))
}

pub async fn end(provider: &dyn Provider, sandbox_id: &str, session: &str) -> Result<()> {
    let sandbox = provider.get(sandbox_id).await?;
    if sandbox.check_usable(true).is_ok() {
        run(provider, &sandbox, HANG_UP, session).await?;
    }
    Ok(())
}

async fn run(provider: &dyn Provider, sandbox: &Sandbox, script: &str, session: &str) -> Result<i32> {
    let finishing =
        async { provider.exec(sandbox, Command::script(script, &[session])).await?.finish().await };
    let finished = tokio::time::timeout(std::time::Duration::from_secs(20), finishing).await;
    Ok(finished.map_err(|_| Error::OutcomeUnknown)??.status)
}
