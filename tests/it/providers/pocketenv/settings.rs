//! `sandbar settings`, and backups.

use axum::http::Method;
use russh::keys::ssh_key::{LineEnding, PrivateKey, private::Ed25519Keypair};
use serde_json::{Value, json};

use super::double::unseal;
use super::{Rig, rig_with};
use crate::behaviour::Backend;
use crate::support::{Fault, Outcome};

pub const SANDBOX: &str = "work/cloudflare";

impl Rig {
    fn try_settings(&self, arguments: &[&str], input: &[u8]) -> Outcome {
        self.home.run_with_input(&[&["settings", SANDBOX], arguments].concat(), input)
    }

    #[track_caller]
    pub(super) fn settings(&self, arguments: &[&str], input: &str) -> String {
        let outcome = self.try_settings(arguments, input.as_bytes());
        assert_eq!(outcome.status, 0, "{arguments:?}: {outcome:?}");
        outcome.stdout
    }

    fn stored(&self) -> Vec<Value> {
        serde_json::from_str(&self.settings(&["ls", "--json"], "")).unwrap()
    }
}

pub fn ssh_key() -> (String, String) {
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&[1; 32]));
    (key.to_openssh(LineEnding::LF).unwrap().to_string(), key.public_key().to_openssh().unwrap())
}

#[test]
fn settings_are_stored_replaced_applied_and_removed() {
    let rig = rig_with(&["cloudflare"]);
    let seen = || {
        rig.settings(&["apply"], "");
        rig.home.ok(&["exec", SANDBOX, "--", "sh", "-c", r#"echo "$COLOUR|$WORD|$(cat etc/note)""#])
    };
    for round in ["first", "second"] {
        rig.settings(&["set", "variable", "COLOUR", &format!("-{round}")], "");
        rig.settings(&["set", "secret", "WORD"], &format!("hush {round}\r\n"));
        rig.settings(&["set", "file", "/etc/note"], &format!("hush\n{round}"));
        assert_eq!(seen(), format!("-{round}|hush {round}|hush\n{round}"));
    }
    let expected = json!([
        { "kind": "variable", "name": "COLOUR", "value": "-second" },
        { "kind": "secret", "name": "WORD", "value": null },
        { "kind": "file", "name": "/etc/note", "value": null },
    ]);
    assert_eq!(json!(rig.stored()), expected);
    assert!(!rig.traffic().contains("hush") && !rig.home.logs_and_state().contains("hush"));

    rig.home.fails(&["settings", SANDBOX, "rm", "variable", "COLOR"], "no variable `COLOR`");
    for (kind, name) in [("variable", "COLOUR"), ("secret", "WORD"), ("file", "/etc/note")] {
        rig.settings(&["rm", kind, name], "");
    }
    assert_eq!(json!(rig.stored()), json!([]));
}

#[test]
fn a_secret_is_asked_for_without_an_echo() {
    let rig = rig_with(&["cloudflare"]);
    let mut terminal = rig.home.terminal(&["settings", SANDBOX, "set", "secret", "WORD"]);
    terminal.sees("Value of WORD");
    crate::support::wait_until("the echo is off", || !terminal.is_cooked());
    terminal.keys("hush\r");
    assert!(terminal.exit().success() && !terminal.written().contains("hush"));
    assert_eq!(unseal(&rig.backend.record("cloudflare").rows("secret")[0]["value"]).unwrap(), "hush");
}

#[test]
fn bad_input_is_refused_without_being_repeated_or_sent() {
    let rig = rig_with(&["cloudflare", "daytona"]);
    let large = "hush".repeat(20_000);
    let refusals: [(&[&str], &[u8], &str); 11] = [
        (&["secret", "WORD", "hush"], b"", "use stdin"),
        (&["secret", "WORD=hush"], b"", "only letters"),
        (&["secret", "WORD"], b"\n", "empty"),
        (&["file", "note"], b"hush", "must start with /"),
        (&["file", "/note"], b"hush\xff", "UTF-8"),
        (&["file", "/note"], large.as_bytes(), "72 KiB"),
        (&["file", "/note", "--from", "absent"], b"", "absent"),
        (&["volume", "data", "/my data"], b"", "unquoted"),
        (&["service", "web", "serve", "--port", "3000"], b"", "port 3000"),
        (&["ssh-key"], b"hush", "not an OpenSSH private key"),
        (&["tailscale-key"], b"hush", "tskey-auth-"),
    ];
    for (arguments, input, words) in refusals {
        let outcome = rig.try_settings(&[&["set"], arguments].concat(), input);
        assert!(outcome.status != 0 && outcome.stderr.contains(words), "{arguments:?}: {outcome:?}");
        assert!(!outcome.stderr.contains("hush"), "{outcome:?}");
    }
    rig.home.fails(&["settings", "work/daytona", "set", "variable", "A", "b"], "never applies");
    rig.home.fails(&["settings", "work/daytona", "set", "service", "web", "serve"], "never applies");
    assert_eq!(rig.backend.server.count(Method::POST, ""), 0);
}

#[test]
fn the_largest_file_fits_into_a_request() {
    let rig = rig_with(&["cloudflare"]);
    let content = "x".repeat(72 * 1024);
    rig.settings(&["set", "file", "/large"], &content);
    assert_eq!(unseal(&rig.backend.record("cloudflare").rows("file")[0]["content"]).unwrap(), content);
}

#[test]
fn a_volume_keeps_its_files_when_moved_and_is_not_removed_unasked() {
    let rig = rig_with(&["cloudflare"]);
    let volumes = || rig.backend.record("cloudflare").rows("volume").clone();
    rig.settings(&["set", "volume", "data", "/data"], "");
    // Its files are stored under its id.
    let id = volumes()[0]["id"].clone();
    rig.settings(&["set", "volume", "data", "/moved"], "");
    rig.home.fails(&["settings", SANDBOX, "rm", "volume", "data"], "files are lost");
    assert_eq!(volumes(), [json!({ "id": id, "name": "data", "path": "/moved" })]);
    rig.settings(&["rm", "volume", "data", "--yes"], "");
    assert_eq!(json!(volumes()), json!([]));
}

#[test]
fn keys_are_sealed_and_only_the_public_one_is_shown() {
    let (rig, (private, public)) = (rig_with(&["cloudflare"]), ssh_key());
    rig.home.write("key", private.trim().replace('\n', "\r\n"));
    rig.settings(&["set", "ssh-key", "--from", "key"], "");
    rig.settings(&["set", "tailscale-key"], "tskey-auth-hush\n");
    assert_eq!(
        rig.stored().iter().map(|it| it["value"].clone()).collect::<Vec<_>>(),
        [json!(public), Value::Null]
    );
    assert_eq!(unseal(&rig.backend.record("cloudflare").rows("ssh")[0]["privateKey"]).unwrap(), private);
    assert_eq!(
        unseal(&rig.backend.record("cloudflare").rows("tailscale")[0]["authKey"]).unwrap(),
        "tskey-auth-hush"
    );
    rig.home.fails(&["settings", SANDBOX, "rm", "ssh-key"], "not remove it");
}

#[test]
fn services_are_controlled_and_a_silent_failure_is_reported() {
    let rig = rig_with(&["cloudflare"]);
    rig.settings(&["set", "service", "web", "serve", "--port", "8080"], "");
    assert!(rig.home.ok(&["endpoints", SANDBOX, "8080"]).starts_with("https://8080-"));
    for (action, shown) in [("stop", "serve (stopped)"), ("start", "serve (running)")] {
        rig.settings(&[action, "web"], "");
        assert_eq!(rig.stored()[0]["value"], shown);
    }
    rig.settings(&["set", "service", "web", "false"], "");
    rig.home.fails(&["settings", SANDBOX, "restart", "web"], "it is stopped");
    rig.settings(&["rm", "service", "web"], "");
    assert_eq!(json!(rig.stored()), json!([]));
}

#[test]
fn settings_wake_no_stopped_sandbox() {
    let rig = rig_with(&["cloudflare"]);
    rig.home.ok(&["stop", SANDBOX, "--yes"]);
    rig.settings(&["set", "service", "web", "serve"], "");
    rig.settings(&[], "");
    rig.home.fails(&["settings", SANDBOX, "start", "web"], "it is stopped");
    rig.home.fails(&["settings", SANDBOX, "apply"], "it is stopped");
    rig.home.fails(&["snapshot", "take", SANDBOX], "it is stopped");
    assert_eq!(rig.backend.wakeups(), Some(0));
}

#[test]
fn every_page_is_listed_as_text_and_a_failure_is_not_an_empty_list() {
    let rig = rig_with(&["cloudflare"]);
    let variable =
        |number| json!({ "id": format!("{number}"), "name": format!("N{number}"), "value": "\x1b[31m" });
    rig.backend.record("cloudflare").rows("variable").extend((0..230).map(variable));
    let table = rig.settings(&[], "");
    assert!(table.lines().count() == 231 && !table.contains('\x1b'), "{table}");
    let failure = Fault::Answer(200, Vec::new(), r#"{"sandboxes":[]}"#.into());
    rig.backend.server.fail(|it| it.uri().path().ends_with("getSecrets"), 1, failure);
    rig.home.fails(&["settings", SANDBOX], "could not list the secrets");
}

#[test]
fn a_backup_brings_files_back_after_a_stop_and_only_to_its_own_sandbox() {
    let rig = rig_with(&["cloudflare"]);
    rig.backend.world().add("other", "cloudflare");
    rig.home.ok(&["exec", SANDBOX, "--", "sh", "-c", "echo saved >note"]);
    let id = rig.home.ok(&["snapshot", "take", SANDBOX, "--name", "before"]);
    let expired = json!({ "id": "old", "directory": "/workspace", "expiresAt": "2020-01-01T00:00:00.000Z" });
    rig.backend.record("cloudflare").rows("backup").push(expired);
    assert_eq!(rig.stored(), [json!({ "kind": "backup", "name": id, "value": "/workspace" })]);

    rig.home.ok(&["stop", SANDBOX, "--yes"]);
    rig.home.ok(&["start", SANDBOX]);
    rig.home.fails(&["snapshot", "restore", "work/other", &id, "--yes"], &id);
    rig.home.fails(&["exec", SANDBOX, "--", "cat", "note"], "No such file");
    rig.home.ok(&["snapshot", "restore", SANDBOX, "before", "--yes"]);
    assert_eq!(rig.home.ok(&["exec", SANDBOX, "--", "cat", "note"]), "saved");
    rig.home.fails(&["snapshot", "rm", SANDBOX, &id, "--yes"], "expires by itself");
}
