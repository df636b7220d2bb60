//! What gives a pane its state.

use super::{AGENT, one_agent, one_shell};
use crate::support::Home;

impl Home {
    /// Shows `output` from a program that then goes on running, and returns the state that it settles in.
    #[track_caller]
    fn state_of(&self, output: &str) -> String {
        let id = self.ok(&["spawn", "box", "--", "sh", "-c", r#"printf "$0"; cat"#, output]);
        self.ok(&["wait", &id]).split_once(' ').unwrap().1.to_owned()
    }
}

#[test]
fn a_report_outranks_the_built_in_rules_and_the_users_rules_outrank_both() {
    let home = one_shell();
    home.configure("[agents.rules.mine]\nstate = 'waiting'\nany_line = '^MINE$'");
    let dialog = r"Do you want to go on?\n❯ 1. Yes\n  2. No\n";
    assert_eq!(home.state_of(dialog), "waiting");
    assert_eq!(home.pane("%2")["message"], "Do you want to go on?");
    assert_eq!(home.state_of(&format!(r"{dialog}\033]7501;state=idle\a")), "quiet");
    assert_eq!(home.state_of(r"MINE\n\033]7501;state=idle\a"), "waiting");
    assert_eq!(home.state_of(r"\033]9;4;2\a"), "failed");
}

#[test]
fn an_idle_agents_transcript_sets_no_state() {
    let transcript =
        r"\033]0;✳ Task\aIt asks: Do you want to go on? 1. Yes 2. No, and says esc to interrupt.\n\n❯ ";
    assert_eq!(one_shell().state_of(transcript), "quiet");
}

#[test]
fn an_agent_that_is_killed_has_failed() {
    let home = one_agent();
    let outcome = home.meanwhile(&["send", "%1", "die", "--wait"], || home.go());
    assert_eq!(outcome.stdout, "%1 failed\n");
    assert_eq!(home.pane("%1")["message"], "ended early, with status 137");
    assert_eq!(home.ok(&["send", "%1", "true", "--wait"]), "%1 quiet");
}

#[test]
fn so_has_one_whose_shell_marks_no_prompts() {
    let mut home = Home::new();
    home.set("SHELL", "/bin/sh");
    home.ok(&["create", "local/box", "--env", "PROMPT_COMMAND=:", "--env", "PS0="]);
    home.ok(&["cp", AGENT, "box:agent"]);
    home.ok(&["spawn", "box"]);
    let outcome = home.meanwhile(&["send", "%1", "bash agent die", "--wait"], || {
        home.gets_prompts(&["die"]);
        home.go();
    });
    assert_eq!(outcome.stdout, "%1 failed\n");
}

#[test]
fn a_new_server_knows_a_report_that_has_long_left_the_replay() {
    let home = one_shell();
    home.ok(&["send", "%1", r"printf '\033]7501;state=blocked\a'; seq 100000; cat"]);
    home.ok(&["wait", "%1", "--text", "^100000$"]);
    home.stop_server();
    home.fails(&["send", "%1", "yes"], "it is asking a question");
}

#[test]
fn an_agent_that_cannot_start_has_failed() {
    let home = Home::new();
    home.configure("presets.p.launch = 'no-such-agent'");
    home.ok(&["create", "local/box", "--preset", "p", "--prompt", "a task"]);
    assert_eq!(home.ok(&["wait", "box"]), "%1 failed");
    assert_eq!(home.pane("%1")["message"], "ended early, with status 127");
}
