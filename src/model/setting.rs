//! Changes to what a provider stores for a sandbox and applies when it starts.

use std::fmt;
use std::str::FromStr;

use secrecy::SecretString;

use super::did_you_mean;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SettingKind {
    Variable,
    Secret,
    File,
    Volume,
    Service,
    SshKey,
    TailscaleKey,
    KeepAlive,
}

impl SettingKind {
    pub const ALL: [Self; 8] = [
        Self::Variable,
        Self::Secret,
        Self::File,
        Self::Volume,
        Self::Service,
        Self::SshKey,
        Self::TailscaleKey,
        Self::KeepAlive,
    ];

    pub fn as_str(self) -> &'static str {
        ["variable", "secret", "file", "volume", "service", "ssh-key", "tailscale-key", "keep-alive"]
            [self as usize]
    }

    /// Whether a sandbox has many of them, told apart by name.
    pub fn is_named(self) -> bool {
        !matches!(self, Self::SshKey | Self::TailscaleKey | Self::KeepAlive)
    }
}

impl fmt::Display for SettingKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl FromStr for SettingKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|kind| kind.as_str() == text);
        found.ok_or_else(|| did_you_mean(text, Self::ALL.map(Self::as_str)))
    }
}

/// It replaces any of the same kind and name.
pub enum NewSetting {
    Variable {
        name: String,
        value: String,
    },
    Secret {
        name: String,
        value: SecretString,
    },
    File {
        path: String,
        content: SecretString,
    },
    Volume {
        name: String,
        path: String,
    },
    Service {
        name: String,
        command: String,
        ports: Vec<u16>,
    },
    /// The sandbox's own identity, for git.
    SshKey {
        public: String,
        private: SecretString,
    },
    TailscaleKey(SecretString),
    KeepAlive(bool),
}

impl NewSetting {
    pub fn kind(&self) -> SettingKind {
        match self {
            Self::Variable { .. } => SettingKind::Variable,
            Self::Secret { .. } => SettingKind::Secret,
            Self::File { .. } => SettingKind::File,
            Self::Volume { .. } => SettingKind::Volume,
            Self::Service { .. } => SettingKind::Service,
            Self::SshKey { .. } => SettingKind::SshKey,
            Self::TailscaleKey(_) => SettingKind::TailscaleKey,
            Self::KeepAlive(_) => SettingKind::KeepAlive,
        }
    }

    /// Empty for a kind that has no names.
    pub fn name(&self) -> &str {
        match self {
            Self::Variable { name, .. }
            | Self::Secret { name, .. }
            | Self::File { path: name, .. }
            | Self::Volume { name, .. }
            | Self::Service { name, .. } => name,
            Self::SshKey { .. } | Self::TailscaleKey(_) | Self::KeepAlive(_) => "",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ServiceAction {
    Start,
    Stop,
    Restart,
}

impl ServiceAction {
    pub fn as_str(self) -> &'static str {
        ["start", "stop", "restart"][self as usize]
    }
}
