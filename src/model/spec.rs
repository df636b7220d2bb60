//! What to create. The form and the flags both fill it through [`Spec::set`].

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::{did_you_mean, parse_duration};

/// A name must also serve as a host name.
const MAX_NAME_LENGTH: usize = 63;
const MAX_ENV_BYTES: usize = 128 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub name: Option<String>,
    pub image: Option<String>,
    pub repo: Option<String>,
    pub ttl: Option<SignedDuration>,
    pub env: BTreeMap<String, String>,
    pub mount: Option<PathBuf>,
    pub network: Option<Network>,
    pub unconfined: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Network {
    #[default]
    Private,
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Name,
    Image,
    Repo,
    Ttl,
    Env,
    Mount,
    Network,
    Unconfined,
}

impl Field {
    /// Its label in the form, and its flag.
    pub fn name(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Image => "image",
            Self::Repo => "repo",
            Self::Ttl => "ttl",
            Self::Env => "env",
            Self::Mount => "mount",
            Self::Network => "network",
            Self::Unconfined => "unconfined",
        }
    }

    /// The values of a field that takes no others, the default first.
    pub fn choices(self) -> &'static [&'static str] {
        match self {
            Self::Network => &["private", "host"],
            Self::Unconfined => &["no", "yes"],
            _ => &[],
        }
    }
}

impl Spec {
    /// Sets a field from typed text. `Env` takes one `NAME=VALUE` at a time.
    pub fn set(&mut self, field: Field, typed: &str) -> Result<(), String> {
        let text = typed.trim();
        let choice = || {
            let position = field.choices().iter().position(|choice| choice.eq_ignore_ascii_case(text));
            let choices = field.choices().iter().copied();
            position
                .ok_or_else(|| format!("unknown {} `{text}`; {}", field.name(), did_you_mean(text, choices)))
        };
        match field {
            _ if text.is_empty() => return Err(format!("the {} is empty", field.name())),
            Field::Name => self.name = Some(check_name(text)?.to_owned()),
            Field::Image => self.image = Some(text.to_owned()),
            Field::Repo => self.repo = Some(text.to_owned()),
            Field::Ttl => self.ttl = Some(parse_duration(text)?),
            Field::Env => self.add_variable(typed)?,
            Field::Mount => self.mount = Some(text.into()),
            Field::Network => self.network = Some([Network::Private, Network::Host][choice()?]),
            Field::Unconfined => self.unconfined = choice()? == 1,
        }
        Ok(())
    }

    /// The message never repeats the text, which may be a secret.
    fn add_variable(&mut self, assignment: &str) -> Result<(), String> {
        let is_name = |name: &str| {
            name.starts_with(|first: char| !first.is_ascii_digit())
                && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
        };
        match assignment.trim_start().split_once('=') {
            Some((name, value)) if is_name(name) && !value.contains('\0') => {
                self.env.insert(name.to_owned(), value.to_owned());
            }
            _ => {
                return Err("a variable is written NAME=VALUE, with letters, digits and _ in its name".into());
            }
        }
        if self.env.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_ENV_BYTES {
            return Err(format!("the variables take more than {} KiB", MAX_ENV_BYTES / 1024));
        }
        Ok(())
    }

    pub fn fields_in_use(&self) -> impl Iterator<Item = Field> {
        let Self { name, image, repo, ttl, env, mount, network, unconfined } = self;
        let fields = [
            (Field::Name, name.is_some()),
            (Field::Image, image.is_some()),
            (Field::Repo, repo.is_some()),
            (Field::Ttl, ttl.is_some()),
            (Field::Env, !env.is_empty()),
            (Field::Mount, mount.is_some()),
            (Field::Network, network.is_some()),
            (Field::Unconfined, *unconfined),
        ];
        fields.into_iter().filter_map(|(field, in_use)| in_use.then_some(field))
    }
}

/// For the names of sandboxes and accounts, which end up in references, paths and host names.
pub fn check_name(name: &str) -> Result<&str, String> {
    let is_valid = name.len() <= MAX_NAME_LENGTH
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character));
    if is_valid {
        return Ok(name);
    }
    Err(format!(
        "`{name}` is not a valid name: use up to {MAX_NAME_LENGTH} letters, digits, `-`, `_` and `.`, \
         starting with a letter or digit"
    ))
}
