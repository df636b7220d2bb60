//! Shells for a transport that cannot reattach: kept by tmux where that is wanted and works, and else plain.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use memchr::memmem;
use tokio::time::timeout;

use super::tmux::{self, Version};
use crate::model::{Error, Result, with_prompt_marks};
use crate::provider::{Attached, Command, Connection, End, Output, Provider, SessionRequest};

/// Finds or starts the shell, and announces which kind it is. Each pane has a tmux server of its own.
/// Version 0.1.0 named its session `shell`. The programs in that expect tmux's own terminal, so it is attached
/// as a terminal, and not in control mode.
const LAUNCH: &str = r#"
export SANDBAR_SESSION="$1" TERM=xterm-256color COLORTERM=truecolor
[ -x "$SHELL" ] || SHELL=$(command -v bash || echo /bin/sh)
export SHELL
[ "$2" = passing ] && exec sh -c "$3" sh "$4"
unset TMUX TMUX_PANE
server=sandbar-$1
announce() { printf '\033]sandbar;%s;%s\007' "$1" "$2"; }
has() { tmux -L "$server" has-session -t "=$1" >/dev/null 2>&1; }
control() {
    announce "$1" "$(tmux -L "$server" display-message -p '#{version}')"
    exec tmux -u -L "$server" -CC attach-session -d -t =pane
}
has shell && announce terminal && exec tmux -u -L "$server" attach-session -d -t =shell
has pane && control kept
[ "$2" = tmux ] && [ -w "${TMUX_TMPDIR:-/tmp}" ] && case $(tmux -V 2>/dev/null) in
'' | 'tmux '[0-2].* | 'tmux 3.0'*) ;;
*) tmux -u -L "$server" -f /dev/null set -g status off \; set -g history-limit 20000 \; \
    set -g automatic-rename off \; set -sq extended-keys on \; \
    new-session -d -s pane -x "$6" -y "$7" sh -c "$5" sh "$3" "$4" >/dev/null 2>&1 && has pane && control new ;;
esac
announce plain
exec sh -c "$3" sh "$4"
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

/// Hangs up, as closing a terminal does: what was started with `nohup`, or in the user's own tmux, runs on.
const HANG_UP: &str = r#"
tmux -L "sandbar-$1" kill-server 2>/dev/null
has() { tr '\0' '\n' <"$process/environ" | grep -q "$@"; }
for process in /proc/[0-9]*; do
    { has -xF "SANDBAR_SESSION=$1" && ! has '^TMUX_PANE=' && kill -HUP "${process#/proc/}"; } 2>/dev/null
done
exit 0
"#;

const ANNOUNCEMENT: &[u8] = b"\x1b]sandbar;";
const MAX_BYTES_BEFORE_ANNOUNCEMENT: usize = 64 * 1024;
const HANG_UP_TIMEOUT: Duration = Duration::from_secs(20);

/// The shells of one account.
pub struct PersistentShells {
    /// Whether a new shell is started in tmux. One that is there already is attached in any case.
    wants_tmux: bool,
}

impl PersistentShells {
    pub fn in_tmux(wants_tmux: bool) -> Self {
        Self { wants_tmux }
    }

    /// What to run on a terminal, whose connection then goes to [`Self::attach`].
    pub fn launch(&self, request: &SessionRequest) -> Command {
        let kind = match (request.lasting, self.wants_tmux) {
            (false, _) => "passing",
            (true, false) => "plain",
            (true, true) => "tmux",
        };
        let columns = request.size.columns().to_string();
        let rows = request.size.rows().to_string();
        let log_in = with_prompt_marks(LOG_IN);
        Command::script(LAUNCH, &[&request.id, kind, &log_in, RESTORE_PATH, tmux::RUN_SHELL, &columns, &rows])
    }

    /// Turns the connection to [`Self::launch`]'s terminal into one to the shell.
    pub async fn attach(&self, mut terminal: Connection, request: &SessionRequest) -> Result<Connection> {
        terminal.can_reattach = false;
        if !request.lasting {
            return Ok(terminal);
        }
        let mut printed = BytesMut::new();
        while printed.len() < MAX_BYTES_BEFORE_ANNOUNCEMENT {
            match tmux::next_at_start(&mut terminal.output).await? {
                Output::Bytes(bytes) => printed.extend_from_slice(&bytes),
                Output::Notice(text) => tracing::info!("while a shell was starting: {text:?}"),
                Output::End(End::Lost(reason)) => return Err(Error::Unreachable(reason)),
                Output::End(end) => return Ok(already_ended(printed.freeze(), end)),
            }
            let Some((warnings, announcement, rest)) = split_at_announcement(&printed) else { continue };
            match announcement.split_once(';') {
                Some((kind @ ("new" | "kept"), version)) => {
                    terminal.output.begin_with(Bytes::copy_from_slice(rest));
                    let start = if kind == "new" { tmux::Start::New(warnings) } else { tmux::Start::Kept };
                    return tmux::attach(terminal, start, Version::parse(version), request).await;
                }
                Some(("terminal", _)) => {
                    terminal.attached = Attached::AfterGap;
                    terminal.can_reattach = true;
                }
                _ => {}
            }
            terminal.output.begin_with([warnings, rest].concat().into());
            return Ok(terminal);
        }
        terminal.output.begin_with(printed.freeze());
        Ok(terminal)
    }

    /// Ends the session's shell, and any that it replaced.
    pub async fn end(&self, provider: &dyn Provider, sandbox_id: &str, session: &str) -> Result<()> {
        let sandbox = provider.get(sandbox_id).await?;
        if sandbox.check_usable(true).is_ok() {
            let command = Command::script(HANG_UP, &[session]);
            let finishing = async { provider.exec(&sandbox, command).await?.finish().await };
            timeout(HANG_UP_TIMEOUT, finishing).await.map_err(|_| Error::OutcomeUnknown)??;
        }
        Ok(())
    }
}

/// Starts `$SHELL` as a login shell that keeps the image's `PATH`.
pub fn log_in() -> Command {
    Command::script(&with_prompt_marks(LOG_IN), &[RESTORE_PATH])
}

fn split_at_announcement(printed: &[u8]) -> Option<(&[u8], &str, &[u8])> {
    let (before, rest) = printed.split_at(memmem::find(printed, ANNOUNCEMENT)?);
    let end = memchr::memchr(b'\x07', rest)?;
    Some((before, str::from_utf8(&rest[ANNOUNCEMENT.len()..end]).ok()?, &rest[end + 1..]))
}

/// What a terminal printed before it failed, such as that the image has no `sh`, is for the user to read.
fn already_ended(printed: Bytes, end: End) -> Connection {
    let (mut connection, _, to_user) = Connection::pair(Attached::New);
    connection.output.begin_with(printed);
    let _ = to_user.try_send(Output::End(end));
    Connection { can_reattach: false, ..connection }
}
