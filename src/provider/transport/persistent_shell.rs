//! Shells for a transport that cannot reattach: inside tmux if the sandbox has it, and plain otherwise.

use crate::model::{Error, Result, Sandbox};
use crate::provider::{Attached, Command, Provider, SessionRequest};

/// tmux gets a server of its own, and is told to take no keys and to leave scrolling to the pane.
const LAUNCH: &str = r#"
export SANDBAR_SESSION="$1" TERM=xterm-256color COLORTERM=truecolor
[ -x "$SHELL" ] || SHELL=$(command -v bash || echo /bin/sh)
export SHELL
[ "$2" = lasting ] && command -v tmux >/dev/null && [ -w "${TMUX_TMPDIR:-/tmp}" ] || exec sh -c "$3" sh "$4"
exec tmux -u -L "sandbar-$1" -f /dev/null set -g status off \; set -g prefix None \; set -s escape-time 10 \; \
    set -g set-titles on \; set -g set-titles-string '#T' \; set -s focus-events on \; set -s set-clipboard on \; \
    set -g terminal-overrides '*:Tc:smcup@:rmcup@:indn@' \; new-session -A -D -s shell sh -c "$3" sh "$4"
"#;

/// Debian's and Alpine's profiles assign `PATH` outright. If the image has added folders to it, a login shell
/// reads the profiles first, and hands its variables on through [`RESTORE_PATH`].
const LOG_IN: &str = r#"
IFS=:; set -f
for folder in $PATH; do
    case $folder in
    /bin | /sbin | /usr/bin | /usr/sbin | /usr/local/bin | /usr/local/sbin) ;;
    *) SANDBAR_PATH=$PATH SANDBAR_RESTORE=$1 exec "$SHELL" -l -c 'exec /bin/sh -c "$SANDBAR_RESTORE"' ;;
    esac
done
exec "$SHELL" -l
"#;

/// What was lost goes in front, where an image puts it so that its programs win over the system's.
const RESTORE_PATH: &str = r#"
IFS=:; set -f; lost=
for folder in $SANDBAR_PATH; do
    case :$PATH: in *:"$folder":*) ;; *) lost=$lost$folder: ;; esac
done
unset SANDBAR_PATH SANDBAR_RESTORE
PATH=$lost$PATH exec "$SHELL"
"#;

const IS_KEPT: &str = r#"tmux -L "sandbar-$1" has-session 2>/dev/null"#;

/// Hangs up, as closing a terminal does: what was started with `nohup` runs on.
/// With `if-idle`, a shell that is not the only process of its session is left alone.
const HANG_UP: &str = r#"
tmux -L "sandbar-$1" kill-server 2>/dev/null && exit
mark="SANDBAR_SESSION=$1" when=$2
set --
for process in /proc/[0-9]*; do
    { tr '\0' '\n' <"$process/environ" | grep -qxF "$mark"; } 2>/dev/null && set -- "$@" "${process#/proc/}"
done
[ "$when" = if-idle ] && [ $# -gt 1 ] || kill -HUP "$@" 2>/dev/null
exit 0
"#;

/// Starts `$SHELL` as a login shell that keeps the image's `PATH`.
pub fn log_in() -> Command {
    Command::script(LOG_IN, &[RESTORE_PATH])
}

/// Returns what to run on a terminal, and what the user will then be attached to.
pub async fn prepare(
    provider: &dyn Provider,
    sandbox: &Sandbox,
    request: &SessionRequest,
) -> Result<(Command, Attached)> {
    let kind = if request.lasting { "lasting" } else { "plain" };
    let launch = Command::script(LAUNCH, &[&request.id, kind, LOG_IN, RESTORE_PATH]);
    if request.resumes {
        if run(provider, sandbox, IS_KEPT, &[&request.id]).await? == 0 {
            return Ok((launch, Attached::AfterGap));
        }
        // The old shell may have outlived its link, where nobody could reach it again. What runs in it is
        // the user's work, which goes on until the pane is closed.
        run(provider, sandbox, HANG_UP, &[&request.id, "if-idle"]).await?;
    }
    Ok((launch, Attached::New))
}

pub async fn end(provider: &dyn Provider, sandbox_id: &str, session: &str) -> Result<()> {
    let sandbox = provider.get(sandbox_id).await?;
    if sandbox.check_usable(true).is_ok() {
        run(provider, &sandbox, HANG_UP, &[session, "always"]).await?;
    }
    Ok(())
}

async fn run(provider: &dyn Provider, sandbox: &Sandbox, script: &str, arguments: &[&str]) -> Result<i32> {
    let finishing =
        async { provider.exec(sandbox, Command::script(script, arguments)).await?.finish().await };
    let finished = tokio::time::timeout(std::time::Duration::from_secs(20), finishing).await;
    Ok(finished.map_err(|_| Error::OutcomeUnknown)??.status)
}
