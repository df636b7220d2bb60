//! The help screen's text, taken from the action table and the user's key map.

use strum::IntoEnumIterator;

use super::Response;
use crate::app::action::{self, Action, ListAction, Motion, Press, TabAction};
use crate::app::shared::Shared;
use crate::config::Context;
use crate::model::Key;

pub const COLUMN_WIDTH: u16 = 38;
/// The border, and a margin inside it.
const FRAME: (u16, u16) = (4, 2);
const MAX_COLUMNS: usize = 3;
const PAGE: usize = 10;

pub enum HelpLine {
    Heading(String),
    Binding { keys: String, description: &'static str },
    Blank,
}

pub struct Help {
    /// The section for the screen that it was opened from.
    pub first: Context,
    pub scrolled: usize,
}

impl Help {
    /// Sections stand side by side where they fit.
    pub fn columns(&self, shared: &Shared) -> Vec<Vec<HelpLine>> {
        let mut contexts: Vec<_> = Context::iter().collect();
        contexts.sort_by_key(|context| *context != self.first);
        let count =
            usize::from(shared.body().width.saturating_sub(FRAME.0) / COLUMN_WIDTH).clamp(1, MAX_COLUMNS);
        let mut columns: Vec<Vec<HelpLine>> = std::iter::repeat_with(Vec::new).take(count).collect();
        for context in contexts {
            if let Some(shortest) = columns.iter_mut().min_by_key(|column| column.len()) {
                shortest.extend((!shortest.is_empty()).then_some(HelpLine::Blank));
                shortest.extend(section(context, shared));
            }
        }
        columns
    }

    pub fn height(&self, shared: &Shared) -> usize {
        self.columns(shared).iter().map(Vec::len).max().unwrap_or(0)
    }

    pub fn max_scroll(&self, shared: &Shared) -> usize {
        self.height(shared).saturating_sub(shared.body().height.saturating_sub(FRAME.1).into())
    }

    pub(super) fn respond(&mut self, press: Press, shared: &Shared) -> Response {
        let motion = match press.action {
            Some(Action::Move(motion)) => motion,
            // Space, as in a pager.
            Some(Action::List(ListAction::Mark)) => Motion::PageDown,
            _ => return Response::Pop,
        };
        self.scrolled = motion.applied_to(self.scrolled, self.max_scroll(shared) + 1, PAGE);
        Response::Stay
    }
}

fn section(context: Context, shared: &Shared) -> Vec<HelpLine> {
    let keymap = &shared.keymap;
    let heading = match context {
        Context::Dashboard => "Dashboard".into(),
        Context::Prefixed => format!("Anywhere, after {}", keymap.prefix),
        Context::Scroll => {
            let shortcut = Action::Tab(TabAction::Scroll).shortcut(keymap, Context::Prefixed);
            shortcut.map_or("Scrolling".into(), |keys| format!("Scrolling, after {keys}"))
        }
        Context::Changes => "In a sandbox's changes".into(),
        Context::Files => "In the file browser".into(),
        Context::Confirm => "In a confirmation".into(),
        Context::Form => "In a form or a prompt".into(),
        Context::Picker => "In a picker".into(),
        Context::Progress => "While a copy or command runs".into(),
    };
    let mut lines = vec![HelpLine::Heading(heading)];
    if context == Context::Prefixed {
        lines.extend([
            HelpLine::Binding { keys: "0".into(), description: "dashboard" },
            HelpLine::Binding { keys: "1-9".into(), description: "tab by number" },
            HelpLine::Binding { keys: keymap.prefix.to_string(), description: "send it to the shell" },
        ]);
    }
    let is_offered = |entry: &&action::Entry| !(shared.is_read_only && entry.action.changes_things());
    for entry in action::entries(keymap, context).filter(is_offered) {
        let keys: Vec<_> = entry.action.keys(keymap, context).iter().take(2).map(Key::to_string).collect();
        if !keys.is_empty() {
            let both = keys.join(" ");
            let keys = if both.len() <= 12 { both } else { keys[0].clone() };
            lines.push(HelpLine::Binding { keys, description: entry.description });
        }
    }
    lines
}
