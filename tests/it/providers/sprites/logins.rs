//! Finding the logins that the `sprite` command saves, and sending each to its own server only.

use serde_json::{Value, json};

use super::Double;
use crate::behaviour::{Backend, Rig, TOKEN};

const CONFIG: &str = ".sprites/sprites.json";

/// With discovery on, and the double's URL.
fn start() -> (Rig<Double>, String) {
    let mut rig = Rig::<Double>::new();
    rig.backend.seed(&["found".into()]);
    rig.home.variables.remove("DOCKER_HOST");
    rig.home.write_config("");
    let url = rig.backend.server.url.clone();
    (rig, url)
}

fn config(url: &str, acme: Value) -> Value {
    let orgs = json!({ "other": { "token": "not-this-one" }, "acme": acme });
    json!({ "current_selection": { "url": url, "org": "acme" }, "urls": { url: { "orgs": orgs } } })
}

#[test]
fn a_token_is_found_in_the_file_in_keyring_files_and_in_variables() {
    let (mut rig, url) = start();
    for key in ["token", "api_token"] {
        rig.home.write(CONFIG, config(&url, json!({ key: TOKEN })).to_string());
        rig.listed("sprites/found");
    }

    rig.home.write(CONFIG, config(&url, json!({ "use_keyring": true })).to_string());
    assert_eq!(rig.home.list(), Vec::<Value>::new());
    let host = url.trim_start_matches("http://").replace(':', "-");
    rig.home.write(
        format!(".sprites/keyring/sprites-cli-42/sprites-org-http-/{host}-acme"),
        format!("{TOKEN}\n"),
    );
    rig.listed("sprites/found");

    rig.home.set("SPRITE_ORG", "other");
    rig.home.fails(&["ls"], "token rejected (from ~/.sprites/sprites.json)");
    rig.home.set("SPRITES_API_URL", &url);
    rig.home.set("SPRITES_TOKEN", TOKEN);
    rig.listed("sprites/found");
    rig.home.set("SPRITE_TOKEN", "wrong");
    rig.home.fails(&["ls"], "token rejected (from SPRITE_TOKEN)");
}

#[test]
fn after_a_login_the_organizations_are_in_the_current_users_file() {
    let (rig, url) = start();
    let user = |id: &str, acme: Value| {
        let path = rig.home.write(format!(".sprites/users/{id}.json"), config(&url, acme).to_string());
        json!({ "id": id, "config_path": path })
    };
    for acme in [json!({ "token": TOKEN }), json!({ "keyring_key": "sprites:org:acme" })] {
        let users = [user("earlier", json!({ "token": "not-this-one" })), user("me", acme)];
        let selection = json!({ "url": url, "org": "acme" });
        let main =
            json!({ "current_selection": selection, "urls": {}, "users": users, "current_user": "me" });
        rig.home.write(CONFIG, main.to_string());
        rig.home.write(".sprites/keyring/sprites-cli-me/sprites-org-acme", TOKEN);
        rig.home.write(".sprites/keyring/sprites-cli-earlier/sprites-org-acme", "not-this-one");
        rig.listed("sprites/found");
    }
}

#[test]
fn a_folder_or_an_alias_chooses_the_organization_and_so_the_server() {
    let (mut rig, url) = start();
    let mut saved = config("http://127.0.0.1:1", json!({ "token": "not-this-one" }));
    saved["urls"][&url] = json!({ "orgs": { "team": { "token": TOKEN }, "acme": { "token": TOKEN } } });
    saved["url_aliases"] = json!({ "near": url });
    rig.home.write(CONFIG, saved.to_string());
    let chosen = rig.home.write(".sprite", r#"{"organization":"team","sprite":"found"}"#);
    rig.listed("sprites/found");
    std::fs::remove_file(chosen).unwrap();
    rig.home.set("SPRITE_ORG", "near:acme");
    rig.listed("sprites/found");
}

#[test]
fn a_token_that_was_found_never_goes_to_another_server() {
    let (mut rig, url) = start();
    rig.home.write(CONFIG, config("http://127.0.0.1:1", json!({ "token": TOKEN })).to_string());
    rig.home.set("SPRITES_API_URL", &url);
    assert_eq!(rig.home.list(), Vec::<Value>::new());

    rig.home.configure(&format!("[accounts.work]\nprovider = \"sprites\"\nurl = \"{url}\"\n"));
    rig.home.set("SPRITES_API_URL", "http://127.0.0.1:1");
    rig.home.fails(&["ls"], &format!("holds none for {url}"));
    rig.home.set("SPRITE_TOKEN", TOKEN);
    rig.home.fails(&["ls"], &format!("holds none for {url}"));
    assert_eq!(rig.backend.server.exchanges().len(), 0);
}
