//! Bash takes these variables from its environment, and then marks its prompts and commands (OSC 133).
//!
//! A prompt is the only sign that a killed program has gone.

pub const PROMPT_MARKS: [(&str, &str); 2] =
    [("PROMPT_COMMAND", r#"printf "\033]133;D;%s\007\033]133;A\007" $?"#), ("PS0", r"\e]133;C\a")];

/// `script`, after lines that export them unless the sandbox has its own.
pub fn with_prompt_marks(script: &str) -> String {
    let export = |(name, value)| format!("[ -n \"${name}\" ] || export {name}='{value}'\n");
    PROMPT_MARKS.map(export).concat() + script
}
