//! The real agents, installed once from a registry on loopback, and then working with no network and no key.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use crate::presets::agents::{QUIET, SCRIPTS};
use crate::support::{Home, interop_folder, wait_until};

const KEY: &str = "sk-made-up-0123456789abcdefghij";

struct Script(Child, u16);

impl Script {
    fn serve(arguments: &[&str]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut python = Command::new("python3");
        python.current_dir(SCRIPTS).args(arguments).arg(port.to_string()).env("MODEL_KEY", KEY);
        let script = Self(python.stderr(Stdio::null()).spawn().unwrap(), port);
        wait_until("it listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        script
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// `settings` is a file of the agent's that lets it run commands without asking.
fn finishes_a_turn_through_the_broker(
    preset: &str,
    variables: [&str; 2],
    path: &str,
    settings: (&str, &str),
) {
    let registry = Script::serve(&["registry.py", interop_folder("agents").to_str().unwrap()]);
    let model = Script::serve(&["model.py"]);
    let mut home: Home = crate::work::project();
    home.set(variables[0], KEY);
    home.set(variables[1], format!("http://127.0.0.1:{}{path}", model.1));
    home.write("agent.env", format!("{QUIET}npm_config_registry=http://127.0.0.1:{}\n", registry.1));
    home.write(settings.0, settings.1);
    let built_in = include_str!("../../../assets/presets.toml");
    let heading = format!("[presets.{preset}]\n");
    home.configure(&built_in.replace(&heading, &format!("{heading}copy = ['~/{}']\n", settings.0)));
    let flags = ["--preset", preset, "--env-file", "../agent.env"];
    let mirror = format!("127.0.0.1:{}", registry.1);
    home.ok(&[&["task", "say Installed.", "--allow-host", &mirror], &flags[..]].concat());
    drop(registry);

    let prompt = "try env > seen then write pair.py then say All-done.";
    home.ok(&[&["task", prompt, "--name", "box", "--network", "none"], &flags[..]].concat());
    let waited = home.run(&["wait", "box", "--text", r"^\W+All-done\.", "--timeout", "80s"]);
    assert!(waited.status == 0, "{waited:?}\n{}", home.ok(&["screen", "box"]));
    let work = home.ok(&["diff", "box"]);
    assert!(work.contains("+def pair(a, b):") && work.contains("127.0.0.2:61080"), "{work}");
    assert!(!work.contains(KEY) && !home.ok(&["screen", "box"]).contains(KEY));
    home.assert_hidden("box", KEY);
}

#[test]
#[ignore = "needs tests/interop/agents/install"]
fn claude_code_finishes_a_turn_through_the_broker() {
    let permissions = r#"{"permissions": {"defaultMode": "dontAsk", "allow": ["Write", "Bash"]}}"#;
    let variables = ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"];
    finishes_a_turn_through_the_broker("claude-code", variables, "", (".claude/settings.json", permissions));
}

#[test]
#[ignore = "needs tests/interop/agents/install"]
fn codex_finishes_a_turn_through_the_broker() {
    let variables = ["OPENAI_API_KEY", "OPENAI_BASE_URL"];
    finishes_a_turn_through_the_broker(
        "codex",
        variables,
        "/v1",
        (".codex/config.toml", crate::presets::agents::QUIET_CODEX),
    );
}
