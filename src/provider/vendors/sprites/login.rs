//! Where the `sprite` command keeps its tokens, and which server each is for. The system's keyring is never opened.

use std::path::{Path, PathBuf};

use serde_json::Value;
use url::Url;

use crate::config::{ConfigError, Credential, Environment, Token, json_text};
use crate::model::web_url;
use crate::provider::Setup;
use crate::provider::support::{Api, is_same_server, names_other_server};

const CONFIG: &str = "~/.sprites/sprites.json";
const KEYRING: &str = "~/.sprites/keyring";
const URL_VARIABLE: &str = "SPRITES_API_URL";
const PUBLIC_SERVER: &str = "https://api.sprites.dev";

pub fn logins(environment: &Environment) -> Vec<Credential> {
    let selected_server = || Some(Saved::read(environment)?.selected_org()?.url);
    let server = environment.variable(URL_VARIABLE).or_else(selected_server).and_then(|url| web_url(&url));
    // The file also exists when the token is in the system's keyring, and is no login then.
    let file =
        match server.filter(|server| Saved::read(environment).is_some_and(|it| it.token(server).is_some())) {
            Some(server) => saved_for(server, environment),
            None => Credential::Keyless {
                place: format!("{CONFIG} (after `sprite org keyring disable` and `sprite login`)"),
                is_present: false,
            },
        };
    vec![Credential::Variable("SPRITE_TOKEN".into()), Credential::Variable("SPRITES_TOKEN".into()), file]
}

/// The account's server, and a token that is meant for it.
pub fn resolve(setup: &mut Setup<'_>) -> Result<Api, ConfigError> {
    let environment = setup.environment;
    let found = setup.token()?.source;
    let usual = match &found {
        Credential::ForServer { server, .. } => server.as_str(),
        _ => PUBLIC_SERVER,
    };
    let server = setup.url("url", URL_VARIABLE, usual)?;
    let keeps_found = match &found {
        _ if setup.has_own_token() => true,
        Credential::Variable(_) if found.is_present(environment) => {
            !names_other_server(URL_VARIABLE, &server, environment)
        }
        _ => Saved::read(environment).is_none(),
    };
    let credential = if keeps_found { found } else { saved_for(server.clone(), environment) };
    let token = Some(Token::new(credential, environment));
    Ok(Api { http: setup.http.clone(), base: server, token, key_header: None })
}

fn saved_for(server: Url, environment: &Environment) -> Credential {
    let find =
        |json: &str, server: &Url, environment: &Environment| Saved::parse(json, environment)?.token(server);
    Credential::ForServer { path: environment.expand_home(Path::new(CONFIG)), server, find }
}

/// The command's own file, and the file of whoever has logged in.
struct Saved<'a> {
    environment: &'a Environment,
    config: Value,
    /// The user's come first.
    orgs: Vec<Org>,
}

#[derive(Clone)]
struct Org {
    url: String,
    name: String,
    entry: Value,
}

impl<'a> Saved<'a> {
    fn read(environment: &'a Environment) -> Option<Self> {
        let path = environment.expand_home(Path::new(CONFIG));
        Self::parse(&Credential::read_file(&path, environment).ok()?, environment)
    }

    fn parse(json: &str, environment: &'a Environment) -> Option<Self> {
        let config: Value = serde_json::from_str(json).ok()?;
        let mut orgs = Vec::new();
        for user in config["users"].as_array().into_iter().flatten() {
            if config["current_user"].as_str().is_none_or(|current| user["id"] == current)
                && let Some(path) = user["config_path"].as_str()
                && let Ok(json) =
                    Credential::read_file(&environment.expand_home(Path::new(path)), environment)
            {
                orgs.extend(orgs_in(&serde_json::from_str(&json).unwrap_or_default()));
            }
        }
        orgs.extend(orgs_in(&config));
        Some(Self { environment, config, orgs })
    }

    /// The name of the organization that the command would use here, and its server if an alias names one.
    fn wanted(&self) -> Option<(&str, Option<&str>)> {
        let known = |name: &str| self.orgs.iter().find(|org| org.name == name).map(|org| org.name.as_str());
        if let Some(text) = self.environment.variable("SPRITE_ORG") {
            let Some((alias, name)) = text.split_once(':') else { return Some((known(&text)?, None)) };
            return Some((known(name)?, Some(self.config["url_aliases"][alias].as_str()?)));
        }
        let selected = self.config["current_selection"]["org"].as_str().filter(|name| !name.is_empty());
        let only = self.orgs.first().filter(|_| self.orgs.len() == 1).map(|org| org.name.as_str());
        Some((folders_org(self.environment).and_then(|name| known(&name)).or(selected).or(only)?, None))
    }

    /// One name may be saved for several servers.
    fn selected_org(&self) -> Option<Org> {
        let (name, aliased) = self.wanted()?;
        let selected = self.config["current_selection"]["url"].as_str();
        let named =
            self.orgs.iter().filter(|org| org.name == name && aliased.is_none_or(|url| org.url == url));
        named.min_by_key(|org| (Some(org.url.as_str()) != selected, org.url != PUBLIC_SERVER)).cloned()
    }

    /// That of the wanted organization. On another server than its own, that of the only one saved there.
    fn token(&self, server: &Url) -> Option<String> {
        let there: Vec<_> = self.orgs.iter().filter(|org| is_same_server(&org.url, server)).collect();
        let wanted = self.wanted().map(|(name, _)| name);
        let name = match there.iter().find(|org| Some(org.name.as_str()) == wanted) {
            Some(org) => &org.name,
            None if there.len() == 1 && self.environment.variable("SPRITE_ORG").is_none() => &there[0].name,
            None => return None,
        };
        let mut entries = there.iter().filter(|org| org.name == *name);
        entries.find_map(|org| org.written_token().or_else(|| self.token_in_keyring_files(org)))
    }

    /// On a machine without a keyring, each entry is a file named after its key, in a folder for each user.
    fn token_in_keyring_files(&self, org: &Org) -> Option<String> {
        let usual_key = format!("sprites:org:{}:{}", org.url, org.name);
        let key = org.entry["keyring_key"].as_str().filter(|key| !key.is_empty()).unwrap_or(&usual_key);
        let keyring = self.environment.resolve(Path::new(KEYRING)).ok()?;
        let folders: Vec<PathBuf> = match self.config["current_user"].as_str() {
            Some(user) => [&format!("sprites-cli-{user}"), "sprites-cli-manual-tokens", "sprites-cli"]
                .map(|name| keyring.join(name))
                .into(),
            None => std::fs::read_dir(keyring).ok()?.flatten().map(|folder| folder.path()).collect(),
        };
        let files = folders.iter().map(|folder| folder.join(key.replace(':', "-")));
        let dated = files.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file)));
        Credential::read_file(&dated.max()?.1, self.environment).ok()
    }
}

impl Org {
    fn written_token(&self) -> Option<String> {
        let mut written = ["token", "api_token"].into_iter().filter_map(|key| self.entry[key].as_str());
        written.find(|token| !token.is_empty()).map(String::from)
    }
}

fn orgs_in(file: &Value) -> Vec<Org> {
    let mut orgs = Vec::new();
    for (url, server) in file["urls"].as_object().into_iter().flatten() {
        for (name, entry) in server["orgs"].as_object().into_iter().flatten() {
            orgs.push(Org { url: url.clone(), name: name.clone(), entry: entry.clone() });
        }
    }
    orgs
}

/// What `sprite use` chose for this folder or one above it.
fn folders_org(environment: &Environment) -> Option<String> {
    let mut folders = environment.directory().ok()?.ancestors();
    let json = folders.find_map(|folder| Credential::read_file(&folder.join(".sprite"), environment).ok())?;
    json_text(&json, "/organization")
}
