//! Recipes for a sandbox that is ready to work in.

use std::collections::BTreeMap;

use super::{ConfigError, Table};
use crate::model::{Field, Spec};

const DEFAULTS: &str = include_str!("../../assets/presets.toml");

#[derive(Clone, Debug, PartialEq)]
pub struct Preset {
    pub name: String,
    pub about: String,
    /// By provider.
    pub images: BTreeMap<String, String>,
    /// Comes before `setup`. What it puts below `$SANDBAR_PREFIX` is cached where the provider can do that.
    pub install: Option<String>,
    pub setup: Option<String>,
    pub launch: Option<String>,
    /// Takes the place of `launch` when the sandbox has been stopped and started.
    pub resume: Option<String>,
    /// The names of variables to pass on.
    pub env: Vec<String>,
    pub copy: Vec<CopiedFile>,
    /// What it says in place of flags.
    pub spec: Spec,
}

/// A file or folder of the user's that goes into the sandbox.
#[derive(Clone, Debug, PartialEq)]
pub struct CopiedFile {
    pub from: String,
    pub to: String,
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
            install: table.text("install")?,
            setup: table.text("setup")?,
            launch: table.text("launch")?,
            resume: table.text("resume")?,
            env: table.texts("env")?.unwrap_or_default(),
            copy: read_copies(table)?,
            spec: read_spec(table)?,
        };
        if preset.env.iter().any(|name| name.contains('=')) {
            return Err(table.error("env", "expected the names of variables, without values"));
        }
        table.finish()?;
        Ok(preset)
    }
}

fn read_copies(table: &mut Table) -> Result<Vec<CopiedFile>, ConfigError> {
    let entries = table.texts("copy")?.unwrap_or_default();
    let read = |entry: &String| {
        let entry = entry.trim();
        let (from, to) = match entry.rsplit_once(':').filter(|(_, to)| to.starts_with(['/', '~'])) {
            Some(both) => both,
            None if entry.starts_with("~/") => (entry, entry),
            None => {
                let problem = format!("say where `{entry}` goes, as in \"{entry}:~/NAME\"");
                return Err(table.error("copy", problem));
            }
        };
        Ok(CopiedFile { from: from.into(), to: to.into() })
    };
    entries.iter().map(read).collect()
}

fn read_spec(table: &mut Table) -> Result<Spec, ConfigError> {
    let fields = [
        ("secrets", Field::Secret),
        ("share", Field::Share),
        ("volumes", Field::Volume),
        ("network", Field::Network),
        ("allow_host", Field::AllowHost),
        ("ttl", Field::Ttl),
    ];
    let mut spec = Spec::default();
    for (key, field) in fields {
        let texts = if field.is_list() { table.texts(key)? } else { table.text(key)?.map(|text| vec![text]) };
        for text in texts.unwrap_or_default() {
            spec.set(field, &text).map_err(|problem| table.error(key, problem))?;
        }
    }
    Ok(spec)
}
