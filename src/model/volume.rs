//! Storage that is attached to a new sandbox, written `SOURCE:/PATH[:ro]`.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::check_name;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Volume {
    /// One of the provider's volumes, or an absolute path on the machine that runs the sandbox.
    pub name: String,
    /// Where it appears in the sandbox.
    pub path: String,
    /// The one folder of a named volume that is attached.
    #[serde(default)]
    pub sub_path: Option<String>,
    #[serde(default)]
    pub is_read_only: bool,
}

/// What a volume may ask for beyond `NAME:/PATH`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VolumeFeature {
    HostPath,
    SubPath,
    ReadOnly,
}

impl VolumeFeature {
    pub const ALL: &[Self] = &[Self::HostPath, Self::SubPath, Self::ReadOnly];

    pub fn describe(self) -> &'static str {
        match self {
            Self::HostPath => "a host path",
            Self::SubPath => "a sub-path",
            Self::ReadOnly => "`:ro`",
        }
    }
}

impl Volume {
    pub fn uses(&self, feature: VolumeFeature) -> bool {
        match feature {
            VolumeFeature::HostPath => self.name.starts_with('/'),
            VolumeFeature::SubPath => self.sub_path.is_some(),
            VolumeFeature::ReadOnly => self.is_read_only,
        }
    }
}

impl FromStr for Volume {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((source, target)) = text.split_once(":/") else {
            return Err(format!("`{text}` is not a volume; write NAME:/PATH"));
        };
        let (path, is_read_only) = match target.rsplit_once(':') {
            Some((path, "ro")) => (path, true),
            Some((path, "rw")) => (path, false),
            // Taken as part of the path, it would leave the volume open to writing.
            Some((_, modes)) if modes.split(',').any(|mode| mode == "ro" || mode == "readonly") => {
                return Err(format!("`{modes}` is not a volume's mode; write :ro or :rw"));
            }
            _ => (target, false),
        };
        if source.starts_with(['.', '~']) {
            return Err(format!("`{source}` is not a volume; a host path starts with /"));
        }
        if source.split('/').any(|part| part == "..") {
            return Err(format!("`{source}` has `..` in it; write the path without"));
        }
        let (name, sub_path) = match source.split_once('/') {
            Some(("", _)) => (source, ""),
            Some((name, sub_path)) => (check_name(name)?, sub_path.trim_matches('/')),
            None => (check_name(source)?, ""),
        };
        let sub_path = (!sub_path.is_empty()).then(|| sub_path.to_owned());
        Ok(Self { name: name.to_owned(), path: format!("/{path}"), sub_path, is_read_only })
    }
}
