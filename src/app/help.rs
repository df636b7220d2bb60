//! The help screen's text, taken from the action table and the user's key map.

use super::App;
use super::action::{self, Action};
use crate::config::Context;

pub const COLUMN_WIDTH: u16 = 38;
/// The border, and a margin inside it.
const FRAME: (u16, u16) = (4, 2);

pub enum HelpLine {
    Heading(String),
    Binding { keys: String, description: &'static str },
    Blank,
}

pub struct Help {
    pub columns: Vec<Vec<HelpLine>>,
    pub visible_rows: usize,
}

impl Help {
    pub fn height(&self) -> usize {
        self.columns.iter().map(Vec::len).max().unwrap_or(0)
    }

    pub fn most_scrolled(&self) -> usize {
        self.height().saturating_sub(self.visible_rows)
    }
}

impl App {
    /// Sections stand side by side where they fit, the one for the current screen first.
    pub fn help(&self) -> Help {
        let mut contexts = Context::ALL;
        let first = self.context().unwrap_or(Context::Prefixed);
        contexts.sort_by_key(|context| *context != first);
        let count =
            usize::from(self.body().width.saturating_sub(FRAME.0) / COLUMN_WIDTH).clamp(1, contexts.len());
        let mut columns: Vec<Vec<HelpLine>> = std::iter::repeat_with(Vec::new).take(count).collect();
        for context in contexts {
            if let Some(shortest) = columns.iter_mut().min_by_key(|column| column.len()) {
                shortest.extend((!shortest.is_empty()).then_some(HelpLine::Blank));
                shortest.extend(self.help_section(context));
            }
        }
        Help { columns, visible_rows: self.body().height.saturating_sub(FRAME.1).into() }
    }

    fn help_section(&self, context: Context) -> Vec<HelpLine> {
        let prefix = self.keymap.prefix;
        let mut lines = match context {
            Context::Dashboard => vec![HelpLine::Heading("Dashboard".into())],
            Context::Prefixed => vec![
                HelpLine::Heading(format!("Anywhere, after {prefix}")),
                HelpLine::Binding { keys: "0".into(), description: "dashboard" },
                HelpLine::Binding { keys: "1-9".into(), description: "tab by number" },
                HelpLine::Binding { keys: prefix.to_string(), description: "send it to the shell" },
            ],
            Context::Scroll => {
                let shortcut = Action::Scroll.shortcut(&self.keymap, Context::Prefixed);
                vec![HelpLine::Heading(
                    shortcut.map_or("Scrolling".into(), |keys| format!("Scrolling, after {keys}")),
                )]
            }
        };
        let is_offered = |entry: &&action::Entry| !(self.is_read_only && entry.action.changes_things());
        for entry in action::entries(&self.keymap, context).filter(is_offered) {
            let keys: Vec<_> =
                entry.action.keys(&self.keymap, context).iter().take(2).map(|key| key.to_string()).collect();
            if !keys.is_empty() {
                let both = keys.join(" ");
                let keys = if both.len() <= 12 { both } else { keys[0].clone() };
                lines.push(HelpLine::Binding { keys, description: entry.description });
            }
        }
        lines
    }
}
