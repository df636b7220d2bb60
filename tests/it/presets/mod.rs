//! Presets: their set-up, their launch, their variables, and the agents that the built-in ones give.

pub mod agents;
mod built_in;
mod launch;
mod setup;
mod variables;

use crate::support::Home;

/// A user whose config has the preset `mine`, with these keys.
fn home_with_preset(keys: &str) -> Home {
    let home = Home::new();
    home.configure(&format!("[presets.mine]\n{keys}"));
    home
}

const CREATE: [&str; 4] = ["create", "local/box", "--preset", "mine"];

#[test]
fn a_config_with_crlf_line_ends_gives_commands_without_them() {
    let home = Home::new();
    let config = "discover = false\n[presets.mine]\nsetup = '''\nmkdir app\necho ready >app/state\n'''\n\
        launch = \"\"\"\ncd app\necho $(cat state)-in-${PWD##*/}\n\"\"\"\n";
    home.write_config(config.replace('\n', "\r\n"));
    home.ok(&CREATE);
    assert!(!home.logs_and_state().contains(r"\r"));
    home.terminal(&["open", "box"]).sees("ready-in-app");
}

#[test]
fn an_image_for_an_unknown_provider_is_pointed_out_and_the_config_still_opens() {
    let home = home_with_preset("images = { dokcer = 'node:22', E2B = 'base' }");
    let problem = "`presets.mine.images`: unknown provider `dokcer`; did you mean `docker`?";
    let created = home.run(&CREATE);
    assert_eq!((created.status, created.stderr), (0, format!("sandbar: {problem}\n")));
    assert!(home.ok(&["doctor"]).contains(problem));
    assert_eq!(home.run(&["ls"]).stderr, "");
}
