//! The settings that the built-in presets give their agents, which are empty programs here.

use serde_json::{Value, json};

use crate::support::Home;

const CLAUDE_SETTINGS: &str = ".claude.json";
const CODEX_SETTINGS: &str = ".codex/config.toml";

/// Runs the preset in a new sandbox that has `before` in its file `settings`, and returns what is there then.
fn settings_after(home: &Home, preset: &str, flags: &[&str], settings: &str, before: &str) -> String {
    let sandbox = home.ok(&[&["create", "local"], flags].concat());
    let prepare = r#"mkdir -p .local/bin .codex; ln -s /bin/true .local/bin/claude; ln -s /bin/true .local/bin/codex
        [ -z "$1" ] || printf %s "$1" >"$0""#;
    home.ok(&["exec", &sandbox, "--", "sh", "-c", prepare, settings, before]);
    let run = || {
        home.ok(&["setup", &sandbox, "--preset", preset]);
        home.run(&["exec", &sandbox, "--", "cat", settings]).stdout
    };
    let after = run();
    assert_eq!(run(), after, "a second run changes nothing");
    after
}

#[test]
fn claude_code_is_spared_only_the_questions_that_a_key_answers() {
    let home = Home::new();
    let after = |flags: &[&str], before| {
        let text = settings_after(&home, "claude-code", flags, CLAUDE_SETTINGS, before);
        (!text.is_empty()).then(|| serde_json::from_str::<Value>(&text).unwrap())
    };
    let key = ["-e", "ANTHROPIC_API_KEY=sk-ant-start-0123456789abcdefghij"];
    let approved = json!({ "approved": ["0123456789abcdefghij"], "rejected": [] });
    let ready = json!({ "hasCompletedOnboarding": true, "customApiKeyResponses": approved });
    assert_eq!(after(&[], ""), None);
    assert_eq!(after(&key, ""), Some(ready.clone()));
    assert_eq!(after(&key, "{}"), Some(ready));
    assert_eq!(
        after(&key, "{\n  \"theme\": \"light\",\n  \"customApiKeyResponses\": {}\n}\n"),
        Some(json!({ "hasCompletedOnboarding": true, "theme": "light", "customApiKeyResponses": {} }))
    );
    assert_eq!(
        after(&[&key[..], &["-e", "CLAUDE_CODE_OAUTH_TOKEN=token"]].concat(), ""),
        Some(json!({ "hasCompletedOnboarding": true }))
    );
}

#[test]
fn codex_is_told_that_it_is_confined_only_where_it_is() {
    let home = Home::new();
    let mode = |flags: &[&str], before| {
        let settings: toml::Table =
            settings_after(&home, "codex", flags, CODEX_SETTINGS, before).parse().unwrap();
        settings.get("sandbox_mode").map(|mode| mode.as_str().unwrap().to_owned())
    };
    assert_eq!(mode(&[], "").unwrap(), "danger-full-access");
    assert_eq!(mode(&["--network", "host"], "[tui]\nanimations = false").unwrap(), "danger-full-access");
    assert_eq!(mode(&[], "sandbox_mode = 'read-only'").unwrap(), "read-only");
    assert_eq!(mode(&["--unconfined", "-e", "SANDBAR_CONFINED=1"], ""), None);
}

#[test]
fn codex_gets_its_key_and_gateway_unless_it_has_a_provider() {
    let home = Home::new();
    let after = |flags: &[&str], before| -> toml::Table {
        settings_after(&home, "codex", flags, CODEX_SETTINGS, before).parse().unwrap()
    };
    let flags = ["-e", "OPENAI_API_KEY=hush", "-e", r#"OPENAI_BASE_URL=https://example.com/"v1"#];
    let settings = after(&flags, "model = 'mine'\n[tui]\nanimations = false");
    let provider = &settings["model_providers"][settings["model_provider"].as_str().unwrap()];
    assert_eq!(provider["base_url"].as_str(), Some(r#"https://example.com/"v1"#));
    assert_eq!(
        (settings["model"].as_str(), settings["tui"]["animations"].as_bool()),
        (Some("mine"), Some(false))
    );
    assert!(!settings.to_string().contains("hush"));
    assert!(after(&flags[..2], "").to_string().contains("https://api.openai.com/v1"));
    assert_eq!(after(&flags, "model_provider = 'own'")["model_provider"].as_str(), Some("own"));
    assert!(!after(&[], "").contains_key("model_provider"));
}
