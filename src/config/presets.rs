//! Recipes for a sandbox that is ready to work in.

use std::collections::BTreeMap;

use super::{ConfigError, Table};

const DEFAULTS: &str = include_str!("../../assets/presets.toml");

#[derive(Clone, Debug, PartialEq)]
pub struct Preset {
    pub name: String,
    pub about: String,
    /// By provider.
    pub images: BTreeMap<String, String>,
    pub setup: Option<String>,
    pub launch: Option<String>,
    /// Takes the place of `launch` when the sandbox has been stopped and started.
    pub resume: Option<String>,
    /// The names of variables to pass on.
    pub env: Vec<String>,
}

impl Preset {
    /// The user's own first.
    pub(super) fn read_all(user: Table) -> Result<Vec<Self>, ConfigError> {
        user.over(Table::parse("presets.toml", DEFAULTS)?.table("presets")?, Self::read)
    }

    fn read(name: &str, table: &mut Table) -> Result<Self, ConfigError> {
        let mut images = table.table("images")?;
        let providers = images.keys();
        let image = |provider: String| Ok((provider.to_lowercase(), images.required_text(&provider)?));
        let preset = Self {
            name: name.to_owned(),
            images: providers.into_iter().map(image).collect::<Result<_, ConfigError>>()?,
            about: table.text("about")?.unwrap_or_default(),
            setup: table.text("setup")?,
            launch: table.text("launch")?,
            resume: table.text("resume")?,
            env: table.texts("env")?.unwrap_or_default(),
        };
        if preset.env.iter().any(|name| name.contains('=')) {
            return Err(table.error("env", "expected the names of variables, without values"));
        }
        table.finish()?;
        Ok(preset)
    }
}
