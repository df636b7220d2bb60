//! Changes to what a provider stores for a sandbox and applies when it starts.

use std::str::FromStr;

use secrecy::SecretString;
use strum::IntoEnumIterator;

use super::did_you_mean;

/// It replaces any of the same kind and name. An SSH key is the sandbox's own identity, for git.
#[derive(strum::EnumDiscriminants)]
#[strum_discriminants(name(SettingKind), derive(strum::Display, strum::EnumIter, strum::IntoStaticStr))]
#[strum_discriminants(strum(serialize_all = "kebab-case"))]
pub enum NewSetting {
    Variable { name: String, value: String },
    Secret { name: String, value: SecretString },
    File { path: String, content: SecretString },
    Volume { name: String, path: String },
    Service { name: String, command: String, ports: Vec<u16> },
    SshKey { public: String, private: SecretString },
    TailscaleKey(SecretString),
    KeepAlive(bool),
    Host(String),
}

impl NewSetting {
    pub fn kind(&self) -> SettingKind {
        self.into()
    }

    /// Empty for a kind that has no names.
    pub fn name(&self) -> &str {
        match self {
            Self::Variable { name, .. }
            | Self::Secret { name, .. }
            | Self::File { path: name, .. }
            | Self::Volume { name, .. }
            | Self::Service { name, .. }
            | Self::Host(name) => name,
            Self::SshKey { .. } | Self::TailscaleKey(_) | Self::KeepAlive(_) => "",
        }
    }
}

impl SettingKind {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether a sandbox has many of them, told apart by name.
    pub fn is_named(self) -> bool {
        !matches!(self, Self::SshKey | Self::TailscaleKey | Self::KeepAlive)
    }
}

impl FromStr for SettingKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::iter().find(|kind| kind.as_str() == text);
        found.ok_or_else(|| did_you_mean(text, Self::iter().map(Self::as_str)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum ServiceAction {
    Start,
    Stop,
    Restart,
}

impl ServiceAction {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
