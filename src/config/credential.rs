//! Where an account's token comes from. Vendors' own files are only ever read.

use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::{ConfigError, Environment, Table};
use crate::model::{Error, Result};

/// The text at a JSON pointer, such as `/auth/token`.
pub fn json_text(json: &str, pointer: &str) -> Option<String> {
    serde_json::from_str::<serde_json::Value>(json).ok()?.pointer(pointer)?.as_str().map(String::from)
}

#[derive(Clone)]
pub enum Credential {
    Written(SecretString),
    Variable(String),
    Command(Vec<String>),
    File {
        path: PathBuf,
        /// Finds the token in the file's text.
        find: fn(&str) -> Option<String>,
    },
    /// In a file that holds logins to several servers. However the file changes, it gives only this server's.
    ForServer {
        path: PathBuf,
        server: Url,
        find: fn(&str, &Url, &Environment) -> Option<String>,
    },
    /// A sign of a server that needs no key, such as its socket.
    Keyless {
        place: String,
        is_present: bool,
    },
}

impl Credential {
    /// A file below the user's home folder.
    pub fn in_home(path: &str, find: fn(&str) -> Option<String>, environment: &Environment) -> Option<Self> {
        Some(Self::File { path: environment.home()?.join(path), find })
    }

    /// A vendor's file, without the byte order mark that some editors add.
    pub fn read_file(path: &Path, environment: &Environment) -> Result<String, String> {
        let text = environment.read_to_string(path).map_err(|error| error.to_string())?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    }

    /// Reads whichever of `token`, `token_env` and `token_command` an account has.
    pub fn read(settings: &mut Table) -> Result<Option<Self>, ConfigError> {
        let written = settings.text("token")?.map(|token| ("token", Self::Written(token.into())));
        let name = settings.text("token_env")?;
        // A token pasted here by mistake must not be repeated in a message.
        let is_invalid = |character: char| !character.is_ascii_alphanumeric() && character != '_';
        if name.as_ref().is_some_and(|name| name.contains(is_invalid)) {
            let problem = "expected the name of a variable, such as \"WORK_TOKEN\"";
            return Err(settings.error("token_env", problem));
        }
        let command = settings.command("token_command", r#"["pass", "show", "work"]"#)?;
        let from_variable = name.map(|name| ("token_env", Self::Variable(name)));
        let from_command = command.map(|words| ("token_command", Self::Command(words)));
        let mut given = [written, from_variable, from_command].into_iter().flatten();
        match (given.next(), given.next()) {
            (Some((first, _)), Some((second, _))) => {
                Err(settings.error(second, format!("`{first}` is set too; keep one")))
            }
            (only, _) => Ok(only.map(|(_, credential)| credential)),
        }
    }

    pub fn is_present(&self, environment: &Environment) -> bool {
        match self {
            Self::Variable(name) => environment.variable(name).is_some(),
            Self::File { path, .. } | Self::ForServer { path, .. } => {
                environment.absolute(path).is_ok_and(|path| path.exists())
            }
            Self::Keyless { is_present, .. } => *is_present,
            Self::Written(_) | Self::Command(_) => true,
        }
    }

    pub async fn token(&self, environment: &Environment) -> Result<SecretString> {
        let explain = |problem| format!("no token from {}: {problem}", self.describe(environment));
        self.read_token(environment).await.map_err(|problem| Error::Auth(explain(problem)))
    }

    async fn read_token(&self, environment: &Environment) -> Result<SecretString, String> {
        let token = match self {
            Self::Written(token) => token.expose_secret().to_owned(),
            Self::Variable(name) => environment.variable(name).ok_or("it is not set")?,
            Self::Command(words) => environment.token_from_command(words).await?,
            Self::File { path, find } => find(&Self::read_file(path, environment)?).ok_or("it holds none")?,
            Self::ForServer { path, server, find } => {
                find(&Self::read_file(path, environment)?, server, environment)
                    .ok_or(format!("it holds none for {}", server.origin().ascii_serialization()))?
            }
            Self::Keyless { .. } => return Err("it holds none".to_owned()),
        };
        match token.trim() {
            "" => Err("it is empty".to_owned()),
            token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(SecretString::from(token)),
            _ => Err("it has spaces or other characters that no token has".to_owned()),
        }
    }

    /// Names the source, never the token.
    pub fn describe(&self, environment: &Environment) -> String {
        match self {
            Self::Written(_) => "config.toml".to_owned(),
            Self::Variable(name) => name.clone(),
            Self::Command(words) => format!("the command `{}`", words[0]),
            Self::Keyless { place, .. } => place.clone(),
            Self::File { path, .. } | Self::ForServer { path, .. } => {
                match environment.home().and_then(|home| path.strip_prefix(home).ok()) {
                    Some(inside_home) => format!("~/{}", inside_home.display()),
                    None => path.display().to_string(),
                }
            }
        }
    }
}
