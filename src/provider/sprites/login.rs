//! Where the `sprite` command keeps its token. The system's keyring is never opened.

use serde_json::Value;

use crate::config::{Credential, json_text, variable};

const CONFIG: &str = ".sprites/sprites.json";
const KEYRING: &str = ".sprites/keyring";
const PUBLIC_SERVER: &str = "https://api.sprites.dev";

pub fn logins() -> Vec<Credential> {
    // The file also exists when the token is in the system's keyring, and is no login then.
    let file = match config().and_then(|json| token_in(&json)) {
        Some(_) => Credential::in_home(CONFIG, token_in),
        None => Some(Credential::Keyless {
            place: format!("~/{CONFIG} (after `sprite org keyring disable`)"),
            is_present: false,
        }),
    };
    ["SPRITE_TOKEN", "SPRITES_TOKEN"]
        .map(|name| Credential::Variable(name.into()))
        .into_iter()
        .chain(file)
        .collect()
}

/// A saved token belongs to the server that it was saved for.
pub fn server_of(credential: &Credential) -> String {
    let saved = matches!(credential, Credential::File { .. }).then(config).flatten();
    saved.and_then(|json| json_text(&json, "/current_selection/url")).unwrap_or(PUBLIC_SERVER.into())
}

fn config() -> Option<String> {
    let text = std::fs::read_to_string(std::env::home_dir()?.join(CONFIG)).ok()?;
    Some(text.trim_start_matches('\u{feff}').to_owned())
}

fn token_in(json: &str) -> Option<String> {
    let config: Value = serde_json::from_str(json).ok()?;
    let selection = &config["current_selection"];
    let url = selection["url"].as_str()?;
    let org = variable("SPRITE_ORG").or_else(|| selection["org"].as_str().map(String::from))?;
    let written = config["urls"][url]["orgs"][&org]["api_token"].as_str().filter(|token| !token.is_empty());
    written.map(String::from).or_else(|| token_in_keyring_files(url, &org))
}

/// On a machine without a keyring, each entry is a file named after its key, in a folder for each user.
fn token_in_keyring_files(url: &str, org: &str) -> Option<String> {
    let entry = format!("sprites:org:{url}:{org}").replace(':', "-");
    let users = std::fs::read_dir(std::env::home_dir()?.join(KEYRING)).ok()?;
    let files = users.flatten().map(|user| user.path().join(&entry));
    let dated = files.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file)));
    std::fs::read_to_string(dated.max()?.1).ok()
}
