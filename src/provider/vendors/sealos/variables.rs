//! The pod's variables and working directory, which sshd does not pass on.

use std::collections::BTreeMap;

use super::client::Client;
use crate::model::{Error, Result, abridge};
use crate::provider::Command;

/// Devbox images take their working directory from this variable.
pub const WORKDIR_VARIABLE: &str = "CODEX_GATEWAY_CWD";
/// From the user's home folder.
pub const ENTER_WORKDIR: &str =
    r#"{ mkdir -p -- "$CODEX_GATEWAY_CWD"; cd -- "${CODEX_GATEWAY_CWD:-./workspace}"; } 2>/dev/null"#;
/// These describe the agent that told the variables, and not the user who logs in.
const AGENTS_OWN: [&str; 10] =
    ["HOME", "USER", "UID", "LOGNAME", "SHELL", "PWD", "OLDPWD", "SHLVL", "TERM", "_"];
/// The whole line is one argument of the user's shell, which Linux caps at 128 KiB.
const MAX_INHERITED_BYTES: usize = 64 * 1024;

pub type Variables = BTreeMap<String, String>;

/// The agent that tells them starts after the pod. Until then the error is a temporary one.
pub async fn read(client: &Client, devbox: &str) -> Result<Variables> {
    let output = client.exec(devbox, &["env".into(), "-0".into()], "").await?;
    if output.exit_code != 0 {
        let stderr = abridge(&output.stderr);
        return Err(Error::Failed(format!("`env -0` ended with {}: {stderr}", output.exit_code)));
    }
    let entries = output.stdout.split('\0').filter_map(|entry| entry.split_once('='));
    let inherited = entries.filter(|(name, _)| is_inherited(name));
    Ok(inherited.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}

/// What runs the command with the pod's variables, from where a shell starts. It names any that do not fit.
pub fn line(command: &Command, pod: &Variables) -> String {
    let mut exports: Vec<_> = pod.iter().map(|(name, value)| (name, export(name, value))).collect();
    exports.sort_by_key(|(_, export)| export.len());
    let mut line = String::new();
    let mut left_out = Vec::new();
    for (name, export) in exports {
        if line.len() + export.len() <= MAX_INHERITED_BYTES {
            line.push_str(&export);
        } else if !command.env.contains_key(name) {
            left_out.push(name.as_str());
        }
    }
    if !left_out.is_empty() {
        let notice = format!("sandbar: too large to pass on by SSH, and so not set: {}", left_out.join(", "));
        line.push_str(&format!("echo '{notice}' >&2; "));
    }
    format!("{line}{ENTER_WORKDIR}; {}", command.whole_line())
}

fn export(name: &str, value: &str) -> String {
    let words = Command { argv: vec!["export".into(), format!("{name}={value}")], ..Command::default() };
    format!("{}; ", words.line())
}

fn is_inherited(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        && !name.starts_with("DEVBOX_")
        && !AGENTS_OWN.contains(&name)
}
