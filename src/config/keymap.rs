//! Which key does what: the defaults from `assets`, with the user's changes on top.

use super::{ConfigError, Table};
use crate::model::Key;

const DEFAULTS: &str = include_str!("../../assets/keys.toml");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Dashboard,
    Prefixed,
    Scroll,
}

impl Context {
    pub const ALL: [Self; 3] = [Self::Dashboard, Self::Prefixed, Self::Scroll];

    fn table_name(self) -> &'static str {
        match self {
            Self::Dashboard => "dashboard",
            Self::Prefixed => "prefixed",
            Self::Scroll => "scroll",
        }
    }
}

struct Binding {
    context: Context,
    action: String,
    keys: Vec<Key>,
}

pub struct Keymap {
    pub prefix: Key,
    bindings: Vec<Binding>,
}

impl Keymap {
    pub(super) fn read(mut user: Table) -> Result<Self, ConfigError> {
        let mut defaults = Table::parse("the default key map", DEFAULTS)?.table("keys")?;
        let prefix = user.text("prefix")?.map_or_else(|| defaults.required_text("prefix"), Ok)?;
        let prefix: Key = prefix.parse().map_err(|problem| user.error("prefix", problem))?;
        if prefix.text().is_some() {
            return Err(user.error("prefix", format!("`{prefix}` types text, so it could not be the prefix")));
        }
        let mut keymap = Self { prefix, bindings: Vec::new() };
        for context in Context::ALL {
            keymap.read_context(
                context,
                defaults.table(context.table_name())?,
                user.table(context.table_name())?,
            )?;
        }
        user.finish()?;
        Ok(keymap)
    }

    fn read_context(
        &mut self,
        context: Context,
        mut defaults: Table,
        mut user: Table,
    ) -> Result<(), ConfigError> {
        for action in defaults.keys() {
            let keys = match read_keys(&mut user, &action)? {
                Some(chosen) => chosen,
                // The prefix works everywhere, so a default gives way to it.
                None => read_keys(&mut defaults, &action)?
                    .into_iter()
                    .flatten()
                    .filter(|key| *key != self.prefix)
                    .collect(),
            };
            self.bindings.push(Binding { context, action, keys });
        }
        user.finish()?;
        for action in user.keys() {
            if let Some(clash) =
                self.keys(context, &action).iter().find_map(|key| self.clash(context, &action, *key))
            {
                return Err(user.error(&action, clash));
            }
        }
        Ok(())
    }

    fn clash(&self, context: Context, action: &str, key: Key) -> Option<String> {
        if key == self.prefix {
            return Some(format!("`{key}` is the prefix"));
        }
        if context == Context::Prefixed && key.text().is_some_and(|character| character.is_ascii_digit()) {
            return Some(format!("`{key}` always goes to a tab"));
        }
        let other =
            self.bindings_in(context).find(|other| other.action != action && other.keys.contains(&key))?;
        Some(format!("`{key}` is also bound to `{}`; give that another key, or [] for none", other.action))
    }

    fn bindings_in(&self, context: Context) -> impl Iterator<Item = &Binding> {
        self.bindings.iter().filter(move |binding| binding.context == context)
    }

    /// The names of the actions that exist in a context, bound or not.
    pub fn actions(&self, context: Context) -> impl Iterator<Item = &str> {
        self.bindings_in(context).map(|binding| binding.action.as_str())
    }

    pub fn action(&self, context: Context, key: Key) -> Option<&str> {
        let key = key.canonical();
        self.bindings_in(context)
            .find(|binding| binding.keys.contains(&key))
            .map(|binding| binding.action.as_str())
    }

    pub fn keys(&self, context: Context, action: &str) -> &[Key] {
        self.bindings_in(context)
            .find(|binding| binding.action == action)
            .map_or(&[], |binding| &binding.keys)
    }
}

fn read_keys(table: &mut Table, action: &str) -> Result<Option<Vec<Key>>, ConfigError> {
    let Some(names) = table.texts(action)? else { return Ok(None) };
    let keys: Result<_, _> = names.iter().map(|name| name.parse()).collect();
    keys.map(Some).map_err(|problem: String| table.error(action, problem))
}
