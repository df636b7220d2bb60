//! What to create. The form and the flags both fill it through [`Spec::set`].

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::{
    ANY_PUBLIC_HOST, ApiKey, CreateField, Field, Resources, Service, Volume, VolumeFeature, did_you_mean,
    host_pattern, parse_bytes, parse_cpus, parse_duration, split_port,
};

/// A name must also serve as a host name.
const MAX_NAME_LENGTH: usize = 63;
const MAX_ENV_BYTES: usize = 128 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub name: Option<String>,
    pub image: Option<String>,
    pub snapshot: Option<String>,
    pub entrypoint: Vec<String>,
    pub resources: Resources,
    pub repo: Option<String>,
    pub workdir: Option<String>,
    pub ttl: Option<SignedDuration>,
    pub env: BTreeMap<String, String>,
    pub labels: BTreeMap<String, String>,
    pub mount: Option<PathBuf>,
    /// Makes the git data, config and hooks in the mount read-only.
    pub protect_git: bool,
    pub volumes: Vec<Volume>,
    pub ports: Vec<u16>,
    pub network: Option<Network>,
    /// If there are any, it reaches no others. Each may start with `*.`.
    pub allowed_hosts: Vec<String>,
    pub unconfined: bool,
    /// Settings that the provider's server defines, and that are passed to it unread.
    pub extensions: BTreeMap<String, String>,
    pub options: BTreeMap<String, String>,
    /// The names of keys that it can use but not read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    /// Those keys, read just before the create.
    #[serde(skip)]
    pub keys: Vec<ApiKey>,
    #[serde(skip)]
    pub key_policy: KeyPolicy,
    /// Folders of the user's that it can read, at their own paths.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shares: Vec<PathBuf>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hides_toolchains: bool,
    /// The name under which the provider has cached what the preset installs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub install: Option<String>,
    /// Whether the preset's install runs again, even if it is cached.
    #[serde(skip)]
    pub refreshes_install: bool,
}

/// What becomes of the keys among a preset's variables.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum KeyPolicy {
    /// They are passed on. A fork keeps those outside that the old sandbox did.
    #[default]
    Unchanged,
    OutsideIfPossible,
    /// They are passed on, in a fork too.
    Plain,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Network {
    /// Its own, with a way out to the internet.
    #[default]
    Private,
    None,
    Host,
}

impl Network {
    const ALL: [Self; 3] = [Self::Private, Self::None, Self::Host];

    pub fn as_str(self) -> &'static str {
        ["private", "none", "host"][self as usize]
    }
}

impl Spec {
    /// Sets a field from typed text, or adds to one that is a list.
    pub fn set(&mut self, field: Field, typed: &str) -> Result<(), String> {
        let text = typed.trim();
        let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
        match field {
            _ if text.is_empty() => return Err(format!("the {} is empty", field.name())),
            Field::Name => self.name = Some(check_name(text)?.to_owned()),
            Field::Image => self.image = Some(text.to_owned()),
            Field::Snapshot => self.snapshot = Some(text.to_owned()),
            Field::Entrypoint => {
                self.entrypoint = shlex::split(text).ok_or("the entrypoint has a quote that is not closed")?
            }
            Field::Cpu => self.resources.cpus = Some(parse_cpus(text)?),
            Field::Memory => self.resources.memory_bytes = Some(parse_bytes(text)?),
            Field::Disk => self.resources.disk_bytes = Some(parse_bytes(text)?),
            Field::Repo => self.repo = Some(text.to_owned()),
            Field::Workdir if text.starts_with('/') => self.workdir = Some(text.to_owned()),
            Field::Workdir => return Err("the workdir must start with /".into()),
            Field::Ttl => self.ttl = Some(parse_duration(text)?),
            Field::Env => self.add_variable(typed)?,
            Field::Label => match pair {
                Some((name, value)) => _ = self.labels.insert(name.into(), value.into()),
                None => return Err(format!("`{text}` is not a label; write NAME=VALUE")),
            },
            Field::Mount => self.mount = Some(text.into()),
            Field::Volume => self.volumes.push(text.parse()?),
            Field::Port => match text.parse() {
                Ok(Service::Port(port)) => self.ports.push(port),
                _ => return Err(format!("`{text}` is not a port from 1 to 65535")),
            },
            Field::Network => {
                self.network = Some(Network::ALL[choose(field, text, &Network::ALL.map(Network::as_str))?])
            }
            Field::AllowHost => self.allowed_hosts.push(host_pattern(text)?),
            Field::Secret => self.secrets.push(secret_name(text)?),
            Field::Share => self.shares.push(text.into()),
            Field::Toolchains => self.hides_toolchains = choose(field, text, &["yes", "no"])? == 1,
            Field::ProtectGit => self.protect_git = choose(field, text, &["no", "yes"])? == 1,
            Field::Unconfined => self.unconfined = choose(field, text, &["no", "yes"])? == 1,
            Field::Extension => {
                let (name, value) = pair.ok_or("an extension is written NAME=VALUE")?;
                self.extensions.insert(name.into(), value.into());
            }
            Field::Option(name) => _ = self.options.insert(name.to_owned(), text.to_owned()),
        }
        Ok(())
    }

    /// The message never repeats the text, which may be a secret.
    fn add_variable(&mut self, assignment: &str) -> Result<(), String> {
        let (name, value) = assignment.trim_start().split_once('=').unwrap_or_default();
        if !is_variable_name(name) || value.contains('\0') {
            return Err("a variable is written NAME=VALUE, with letters, digits and _ in its name".into());
        }
        self.env.insert(name.to_owned(), value.to_owned());
        if self.env.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_ENV_BYTES {
            return Err(format!("the variables take more than {} KiB", MAX_ENV_BYTES / 1024));
        }
        Ok(())
    }

    /// Takes from `inherited` whatever it does not say itself.
    pub fn or(self, inherited: Self) -> Self {
        fn either<T>(own: Vec<T>, inherited: Vec<T>) -> Vec<T> {
            if own.is_empty() { inherited } else { own }
        }
        fn both<T: PartialEq>(mut own: Vec<T>, mut inherited: Vec<T>) -> Vec<T> {
            inherited.retain(|it| !own.contains(it));
            own.extend(inherited);
            own
        }
        let has_own_system = self.image.is_some() || self.snapshot.is_some();
        let has_own_network = self.network.is_some() || !self.allowed_hosts.is_empty();
        Self {
            name: self.name.or(inherited.name),
            image: self.image.or(inherited.image.filter(|_| !has_own_system)),
            snapshot: self.snapshot.or(inherited.snapshot.filter(|_| !has_own_system)),
            entrypoint: either(self.entrypoint, inherited.entrypoint),
            resources: Resources {
                cpus: self.resources.cpus.or(inherited.resources.cpus),
                memory_bytes: self.resources.memory_bytes.or(inherited.resources.memory_bytes),
                disk_bytes: self.resources.disk_bytes.or(inherited.resources.disk_bytes),
            },
            repo: self.repo.or(inherited.repo),
            workdir: self.workdir.or(inherited.workdir),
            ttl: self.ttl.or(inherited.ttl),
            env: inherited.env.into_iter().chain(self.env).collect(),
            labels: inherited.labels.into_iter().chain(self.labels).collect(),
            mount: self.mount.or(inherited.mount),
            protect_git: self.protect_git || inherited.protect_git,
            volumes: either(self.volumes, inherited.volumes),
            ports: either(self.ports, inherited.ports),
            network: if has_own_network { self.network } else { inherited.network },
            allowed_hosts: if has_own_network { self.allowed_hosts } else { inherited.allowed_hosts },
            unconfined: self.unconfined || inherited.unconfined,
            extensions: inherited.extensions.into_iter().chain(self.extensions).collect(),
            options: inherited.options.into_iter().chain(self.options).collect(),
            secrets: both(self.secrets, inherited.secrets),
            shares: both(self.shares, inherited.shares),
            hides_toolchains: self.hides_toolchains || inherited.hides_toolchains,
            ..self
        }
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    /// Refuses whatever `provider` would otherwise drop, and spells options as it does.
    pub fn fitted_to(&self, provider: &str, create_fields: &[CreateField]) -> Result<Self, String> {
        let create_field = |field| create_fields.iter().find(|create_field| create_field.field == field);
        if let Some(field) = self.fields_in_use().find(|&field| create_field(field).is_none()) {
            return Err(format!("{provider} cannot honour --{}", field.name()));
        }
        if let Some((network, create_field)) = self.network.zip(create_field(Field::Network))
            && !create_field.choices.contains(&network.as_str())
        {
            return Err(format!("{provider} cannot honour --network {}", network.as_str()));
        }
        let supported = create_field(Field::Volume).map(|it| it.volume_features).unwrap_or_default();
        for feature in VolumeFeature::ALL {
            if !supported.contains(feature) && self.volumes.iter().any(|volume| volume.uses(*feature)) {
                return Err(format!("{provider} cannot honour {} in --volume", feature.describe()));
            }
        }
        if self.protect_git && self.mount.is_none() {
            return Err("--protect-git needs --mount".into());
        }
        if !self.allowed_hosts.is_empty() && self.network.is_some_and(|network| network != Network::Private) {
            return Err("--allow-host narrows a private network, and no other".into());
        }
        if !create_field(Field::AllowHost).is_some_and(|it| it.admits_private_hosts)
            && let Some(host) =
                self.allowed_hosts.iter().find(|it| *it == ANY_PUBLIC_HOST || split_port(it).is_some())
        {
            return Err(format!("{provider} cannot honour `{host}` in --allow-host"));
        }
        if self.unconfined && !self.secrets.is_empty() {
            return Err("an unconfined sandbox can read all your files, so no key can be kept from it".into());
        }
        let is_option = |create_field: &&CreateField| matches!(create_field.field, Field::Option(_));
        let options: Vec<_> = create_fields.iter().filter(is_option).collect();
        let names: Vec<_> = options.iter().map(|create_field| create_field.field.name()).collect();
        let fit = |(name, value): (&String, &String)| {
            if names.is_empty() {
                return Err(format!("{provider} takes no --option"));
            }
            let CreateField { field, choices, .. } = options[choose(Field::Option("option"), name, &names)?];
            let value = if choices.is_empty() { value } else { choices[choose(*field, value, choices)?] };
            Ok((field.name().to_owned(), value.to_owned()))
        };
        Ok(Self { options: self.options.iter().map(fit).collect::<Result<_, _>>()?, ..self.clone() })
    }

    fn fields_in_use(&self) -> impl Iterator<Item = Field> {
        let fields = [
            (Field::Name, self.name.is_some()),
            (Field::Image, self.image.is_some()),
            (Field::Snapshot, self.snapshot.is_some()),
            (Field::Entrypoint, !self.entrypoint.is_empty()),
            (Field::Cpu, self.resources.cpus.is_some()),
            (Field::Memory, self.resources.memory_bytes.is_some()),
            (Field::Disk, self.resources.disk_bytes.is_some()),
            (Field::Repo, self.repo.is_some()),
            (Field::Workdir, self.workdir.is_some()),
            (Field::Ttl, self.ttl.is_some()),
            (Field::Env, !self.env.is_empty()),
            (Field::Label, !self.labels.is_empty()),
            (Field::Mount, self.mount.is_some()),
            (Field::ProtectGit, self.protect_git),
            (Field::Volume, !self.volumes.is_empty()),
            (Field::Port, !self.ports.is_empty()),
            (Field::Network, self.network.is_some()),
            (Field::AllowHost, !self.allowed_hosts.is_empty()),
            (Field::Unconfined, self.unconfined),
            (Field::Extension, !self.extensions.is_empty()),
            (Field::Secret, !self.secrets.is_empty()),
            (Field::Share, !self.shares.is_empty()),
        ];
        fields.into_iter().filter_map(|(field, in_use)| in_use.then_some(field))
    }
}

fn choose(field: Field, text: &str, choices: &[&str]) -> Result<usize, String> {
    let position = choices.iter().position(|choice| choice.eq_ignore_ascii_case(text));
    let advice = || did_you_mean(text, choices.iter().copied());
    position.ok_or_else(|| format!("unknown {} `{text}`; {}", field.name(), advice()))
}

/// The message never repeats the text, which may be the key itself.
fn secret_name(text: &str) -> Result<String, String> {
    let problem = "a secret is given by its name, such as anthropic, and never by its value";
    check_name(text).map(String::from).map_err(|_| problem.into())
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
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
