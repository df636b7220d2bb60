//! Which key does what: the defaults from `assets`, with the user's changes on top.

use strum::IntoEnumIterator;

use super::{ConfigError, Table};
use crate::model::Key;

const DEFAULTS: &str = include_str!("../../assets/keys.toml");

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Context {
    Dashboard,
    Prefixed,
    Scroll,
    Files,
    Changes,
    Confirm,
    Form,
    Picker,
    Progress,
}

impl Context {
    /// Whether the first release gave `key` an action here. Binding such a key too is a mistake to point out.
    /// Any later default gives way instead, since a config may have used its key first.
    fn has_always_bound(self, key: Key) -> bool {
        let names = match self {
            Self::Dashboard => {
                "j k g G v n s x p d e o y F E C Y i l f D ! / * S R r a O W t A : ? q \
                 down up home end pagedown pageup enter space esc ctrl-d ctrl-u ctrl-c"
            }
            Self::Prefixed => {
                "n p l w a O W e s f c , | % - \" v o H L K J z x [ u b : ? d \
                 left right up down ctrl-left ctrl-right ctrl-up ctrl-down"
            }
            Self::Scroll => {
                "j k h l w b e 0 ^ $ g G / ? n N v V y q \
                 down up left right home end pagedown pageup enter space esc ctrl-d ctrl-u ctrl-f ctrl-b ctrl-c"
            }
            _ => "",
        };
        names.split(' ').any(|name| name.parse() == Ok(key))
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
        for context in Context::iter() {
            let name: &str = context.into();
            keymap.bind(context, defaults.table(name)?, user.table(name)?)?;
        }
        user.finish()?;
        Ok(keymap)
    }

    fn bind(&mut self, context: Context, mut defaults: Table, mut user: Table) -> Result<(), ConfigError> {
        let mut chosen = Vec::new();
        for action in defaults.keys() {
            chosen.push((read_keys(&mut user, &action)?, action));
        }
        let taken: Vec<Key> = chosen.iter().flat_map(|(keys, _)| keys.clone()).flatten().collect();
        // The prefix works everywhere, so every default gives way to it.
        let prefix = self.prefix;
        let gives_way =
            |key: &Key| *key == prefix || (taken.contains(key) && !context.has_always_bound(*key));
        for (keys, action) in chosen {
            let mut default = read_keys(&mut defaults, &action)?.unwrap_or_default();
            default.retain(|key| !gives_way(key));
            self.bindings.push(Binding { context, action, keys: keys.unwrap_or(default) });
        }
        user.finish()?;
        for action in user.keys() {
            let keys = self.keys(context, &action);
            if let Some(clash) = keys.iter().find_map(|key| self.clash(context, &action, *key)) {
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
        let binding = self.bindings_in(context).find(|binding| binding.keys.contains(&key))?;
        Some(&binding.action)
    }

    pub fn keys(&self, context: Context, action: &str) -> &[Key] {
        let binding = self.bindings_in(context).find(|binding| binding.action == action);
        binding.map_or(&[], |binding| &binding.keys)
    }
}

fn read_keys(table: &mut Table, action: &str) -> Result<Option<Vec<Key>>, ConfigError> {
    let Some(names) = table.texts(action)? else { return Ok(None) };
    let keys: Result<_, _> = names.iter().map(|name| name.parse()).collect();
    keys.map(Some).map_err(|problem: String| table.error(action, problem))
}
