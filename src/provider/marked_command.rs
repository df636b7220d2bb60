//! Ends a command and all that it started, where the backend can signal one process or none.

use super::Command;

const VARIABLE: &str = "SANDBAR_COMMAND";

/// A second pass catches what was forked during the first.
const KILL: &str = r#"
for pass in 1 2; do
    for file in $(grep -lsF "$1" /proc/[0-9]*/environ); do
        process=${file#/proc/}
        kill -KILL "${process%/environ}" 2>/dev/null
    done
done
exit 0
"#;

/// Gives the command a variable that its children inherit. Returns the command that kills them all.
pub fn mark(command: &mut Command) -> Command {
    let mark = uuid::Uuid::new_v4().to_string();
    let kill = Command::script(KILL, &[&format!("{VARIABLE}={mark}")]);
    command.env.insert(VARIABLE.into(), mark);
    kill
}
