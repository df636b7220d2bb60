//! Bash takes these variables from its environment, and then marks its prompts and commands (OSC 133).
//!
//! A prompt is the only sign that a killed program has gone. Once the shell has changed folder, the mark names that
//! too. OSC 7 is not used for it, since under `sandbar shell` the user's terminal would take it for a local folder.

pub const PROMPT_MARKS: [(&str, &str); 2] = [
    (
        "PROMPT_COMMAND",
        r#"printf "\033]133;D;%s\007\033]133;A%s\007" $? "${OLDPWD:+;cwd=${PWD//[[:cntrl:]]/}}""#,
    ),
    ("PS0", r"\e]133;C\a"),
];

/// `script`, after lines that export them unless the sandbox has its own.
pub fn with_prompt_marks(script: &str) -> String {
    let export = |(name, value)| format!("[ -n \"${name}\" ] || export {name}='{value}'\n");
    PROMPT_MARKS.map(export).concat() + script
}

/// What takes a shell to a folder. The space keeps it out of the history of most.
pub fn cd_line(folder: &str) -> Option<String> {
    Some(format!(" cd {}", shlex::try_quote(folder).ok()?))
}
