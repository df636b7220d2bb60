//! The parts of a [`Spec`](super::Spec), and which of them a provider takes.

use super::VolumeFeature;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Field {
    Name,
    Image,
    Snapshot,
    Entrypoint,
    Cpu,
    Memory,
    Disk,
    Repo,
    Workdir,
    Ttl,
    Env,
    Label,
    Mount,
    ProtectGit,
    Volume,
    Port,
    Network,
    AllowHost,
    Unconfined,
    Extension,
    Secret,
    Share,
    Toolchains,
    /// One provider's own, given as `--option NAME=VALUE`.
    Option(&'static str),
}

impl Field {
    /// Its label in the form, and its flag.
    pub fn name(self) -> &'static str {
        match self {
            Self::Option(name) => name,
            _ => self.into(),
        }
    }

    /// Whether it takes any number of values, one at a time.
    pub fn is_list(self) -> bool {
        matches!(
            self,
            Self::Env
                | Self::Label
                | Self::Volume
                | Self::Port
                | Self::AllowHost
                | Self::Extension
                | Self::Secret
                | Self::Share
        )
    }
}

/// A field that a provider honours, and what it means there.
#[derive(Clone, Copy, Debug)]
pub struct CreateField {
    pub field: Field,
    pub help: &'static str,
    /// If there are any, no other value is taken. The default comes first.
    pub choices: &'static [&'static str],
    /// For [`Field::Volume`], what is honoured beyond `NAME:/PATH`.
    pub volume_features: &'static [VolumeFeature],
    /// For [`Field::AllowHost`], whether `HOST:PORT` and `*` are honoured.
    pub admits_private_hosts: bool,
}

impl CreateField {
    pub const PROTECT_GIT: Self = Self::one_of(
        Field::ProtectGit,
        &["no", "yes"],
        "Git is protected, so the agent cannot commit. It can still edit files and read the history",
    );

    pub const SECRET: Self = Self::new(
        Field::Secret,
        "Keys that it can use but not read: anthropic, openai, or one from the config",
    );

    pub const fn new(field: Field, help: &'static str) -> Self {
        Self { field, help, choices: &[], volume_features: &[], admits_private_hosts: false }
    }

    pub const fn one_of(field: Field, choices: &'static [&'static str], help: &'static str) -> Self {
        Self { choices, ..Self::new(field, help) }
    }

    pub const fn volumes(volume_features: &'static [VolumeFeature], help: &'static str) -> Self {
        Self { volume_features, ..Self::new(Field::Volume, help) }
    }
}
