//! The one table of actions. Keys, hints, help and the palette are all read from it.

use super::endpoints::Purpose;
use super::inspect::Inspection;
use super::work::Chore;
use crate::config::{Context, Keymap};
use crate::model::{Key, Verb};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Left,
    Right,
    Up,
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Step(Direction),
    Top,
    Bottom,
    PageDown,
    PageUp,
    HalfPageDown,
    HalfPageUp,
    WordForward,
    WordBack,
    WordEnd,
    LineStart,
    LineEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Move(Motion),
    Clear,
    Palette,
    Help,
    Quit,

    Shell,
    Tile,
    New,
    /// `Start` stands for resume too.
    Apply(Verb),
    Extend,
    Inspect(Inspection),
    Work(Chore),
    Filter,
    Mark,
    MarkAll,
    Sort,
    ReverseSort,
    Refresh,
    Snapshots,
    AddAccount,

    NextWaiter,
    Overview,
    Explain,
    ExtendExpiring,

    NextTab,
    PreviousTab,
    LastTab,
    PickTab,
    NewTab,
    RenameTab,
    Split(Direction),
    SplitWith,
    Focus(Direction),
    NextPane,
    Resize(Direction),
    Zoom,
    ClosePane,
    Scroll,
    PickUrl,
    Broadcast,

    Search(Direction),
    NextMatch,
    PreviousMatch,
    Select,
    SelectLines,
    Copy,
    Leave,
}

pub struct Entry {
    pub action: Action,
    /// Its name in the key map.
    pub name: &'static str,
    pub description: &'static str,
}

const fn entry(action: Action, name: &'static str, description: &'static str) -> Entry {
    Entry { action, name, description }
}

#[rustfmt::skip]
static ENTRIES: &[Entry] = {
    use {Action::*, Direction::*, Inspection::*, Motion::*};
    &[
        entry(Move(Step(Down)),   "down",           "move down"),
        entry(Move(Step(Up)),     "up",             "move up"),
        entry(Move(Step(Left)),   "left",           "move left"),
        entry(Move(Step(Right)),  "right",          "move right"),
        entry(Move(Top),          "top",            "go to the top"),
        entry(Move(Bottom),       "bottom",         "go to the bottom"),
        entry(Move(PageDown),     "page-down",      "a page down"),
        entry(Move(PageUp),       "page-up",        "a page up"),
        entry(Move(HalfPageDown), "half-page-down", "half a page down"),
        entry(Move(HalfPageUp),   "half-page-up",   "half a page up"),
        entry(Move(WordForward),  "word-forward",   "next word"),
        entry(Move(WordBack),     "word-back",      "previous word"),
        entry(Move(WordEnd),      "word-end",       "end of the word"),
        entry(Move(LineStart),    "line-start",     "start of the line"),
        entry(Move(LineEnd),      "line-end",       "end of the line"),
        entry(Clear,              "clear",          "clear, or go back"),
        entry(Palette,            "palette",        "command palette"),
        entry(Help,               "help",           "help"),
        entry(Quit,               "quit",           "quit; shells run on"),

        entry(Shell,              "shell",          "open its shell"),
        entry(Tile,               "tile",           "tile marked in one tab"),
        entry(New,                "new",            "new sandbox"),
        entry(Apply(Verb::Start), "start",          "start or resume"),
        entry(Apply(Verb::Stop),  "stop",           "stop"),
        entry(Apply(Verb::Pause), "pause",          "pause"),
        entry(Apply(Verb::Archive), "archive",      "archive"),
        entry(Apply(Verb::Recover), "recover",      "recover from a failure"),
        entry(Apply(Verb::Delete), "delete",        "delete"),
        entry(Extend,             "extend",         "extend by 30 minutes"),
        entry(Inspect(Port(Purpose::Open)),           "open-endpoint",   "open an endpoint"),
        entry(Inspect(Port(Purpose::Copy)),           "copy-endpoint",   "copy an endpoint's URL"),
        entry(Inspect(Port(Purpose::Forward)),        "forward",         "forward a port"),
        entry(Inspect(Port(Purpose::StopForwarding)), "stop-forwarding", "stop forwarding"),
        entry(Inspect(Port(Purpose::Expose)),         "expose",          "expose a port"),
        entry(Inspect(Port(Purpose::Unexpose)),       "unexpose",        "unexpose a port"),
        entry(Inspect(OpenCodeServer),                "code-server",     "open code-server"),
        entry(Inspect(CopyPassword),                  "copy-password",   "code-server's password"),
        entry(Inspect(Probe),                         "probe",           "probe ports and usage"),
        entry(Inspect(Log),                           "logs",            "show its log"),
        entry(Work(Chore::Browse),                    "files",           "browse its files"),
        entry(Work(Chore::SaveFiles),                 "save-files",      "save its files here"),
        entry(Work(Chore::SaveEndangered),            "save-expiring",   "save what expires next"),
        entry(Work(Chore::RunCommand),                "run-command",     "run a command in marked"),
        entry(Work(Chore::ShowCopy),                  "show-copy",       "show or cancel a copy"),
        entry(Filter,             "filter",         "filter"),
        entry(Mark,               "mark",           "mark or unmark"),
        entry(MarkAll,            "mark-all",       "mark all shown"),
        entry(Sort,               "sort",           "sort by next column"),
        entry(ReverseSort,        "reverse-sort",   "reverse the sort"),
        entry(Refresh,            "refresh",        "refresh"),
        entry(Snapshots,          "snapshots",      "snapshots"),
        entry(AddAccount,         "add-account",    "add an account"),

        entry(NextWaiter,         "next-waiter",    "go to longest waiter"),
        entry(Overview,           "overview",       "all panes at a glance"),
        entry(Explain,            "explain",        "explain a pane's state"),
        entry(ExtendExpiring,     "extend-expiring", "extend what expires"),

        entry(NextTab,            "next-tab",       "next tab"),
        entry(PreviousTab,        "previous-tab",   "previous tab"),
        entry(LastTab,            "last-tab",       "last used tab"),
        entry(PickTab,            "pick-tab",       "pick a tab by name"),
        entry(NewTab,             "new-tab",        "new tab, same sandbox"),
        entry(RenameTab,          "rename-tab",     "rename the tab"),
        entry(Split(Right),       "split-right",    "split right"),
        entry(Split(Down),        "split-down",     "split down"),
        entry(SplitWith,          "split-with",     "split, other sandbox"),
        entry(Focus(Left),        "focus-left",     "focus left"),
        entry(Focus(Right),       "focus-right",    "focus right"),
        entry(Focus(Up),          "focus-up",       "focus up"),
        entry(Focus(Down),        "focus-down",     "focus down"),
        entry(NextPane,           "next-pane",      "focus the next pane"),
        entry(Resize(Left),       "resize-left",    "move the divider left"),
        entry(Resize(Right),      "resize-right",   "move the divider right"),
        entry(Resize(Up),         "resize-up",      "move the divider up"),
        entry(Resize(Down),       "resize-down",    "move the divider down"),
        entry(Zoom,               "zoom",           "zoom the pane"),
        entry(ClosePane,          "close-pane",     "close pane, end shell"),
        entry(Scroll,             "scroll",         "scroll, search, copy"),
        entry(PickUrl,            "pick-url",       "open or copy a URL"),
        entry(Broadcast,          "broadcast",      "type into all panes"),

        entry(Search(Down),       "search-down",    "search down"),
        entry(Search(Up),         "search-up",      "search up"),
        entry(NextMatch,          "next-match",     "next match"),
        entry(PreviousMatch,      "previous-match", "previous match"),
        entry(Select,             "select",         "select"),
        entry(SelectLines,        "select-lines",   "select lines"),
        entry(Copy,               "copy",           "copy and leave"),
        entry(Leave,              "leave",          "leave"),
    ]
};

fn named(name: &str) -> Option<&'static Entry> {
    ENTRIES.iter().find(|entry| entry.name == name)
}

/// The actions of a context, in the order of the key map.
pub fn entries(keymap: &Keymap, context: Context) -> impl Iterator<Item = &'static Entry> {
    keymap.actions(context).filter_map(named)
}

impl Action {
    /// Whether `--read-only` removes it. A shell can change anything, so opening and closing one count.
    pub fn changes_things(self) -> bool {
        use Action::*;
        matches!(
            self,
            New | Apply(_) | Extend | ExtendExpiring | Snapshots | AddAccount | Work(Chore::RunCommand)
        ) || matches!(self, Inspect(Inspection::Port(Purpose::Expose | Purpose::Unexpose)))
            || matches!(self, Tile | NewTab | Split(_) | SplitWith | ClosePane | Broadcast)
    }

    pub fn of_key(keymap: &Keymap, context: Context, key: Key) -> Option<Self> {
        keymap.action(context, key).and_then(named).map(|entry| entry.action)
    }

    pub fn keys(self, keymap: &Keymap, context: Context) -> &[Key] {
        ENTRIES
            .iter()
            .find(|entry| entry.action == self)
            .map_or(&[], |entry| keymap.keys(context, entry.name))
    }

    /// What to press for it, prefix included.
    pub fn shortcut(self, keymap: &Keymap, context: Context) -> Option<String> {
        let key = self.keys(keymap, context).first()?;
        Some(if context == Context::Prefixed { format!("{} {key}", keymap.prefix) } else { key.to_string() })
    }
}

/// The actions worth a hint, and their words, the most useful first.
pub fn hinted(context: Context) -> &'static [(Action, &'static str)] {
    use Action::*;
    match context {
        Context::Dashboard => &[
            (Shell, "shell"),
            (NextWaiter, "waiter"),
            (Tile, "tile"),
            (New, "new"),
            (Apply(Verb::Start), "start"),
            (Apply(Verb::Stop), "stop"),
            (Apply(Verb::Pause), "pause"),
            (Apply(Verb::Delete), "delete"),
            (Extend, "extend"),
            (Inspect(Inspection::Port(Purpose::Open)), "open"),
            (Work(Chore::Browse), "files"),
            (Filter, "filter"),
            (Inspect(Inspection::Log), "log"),
            (Clear, "clear"),
            (Mark, "mark"),
            (Sort, "sort"),
            (Palette, "palette"),
            (Quit, "quit"),
        ],
        Context::Prefixed => &[
            (NextWaiter, "waiter"),
            (NewTab, "tab"),
            (Split(Direction::Right), "split"),
            (Split(Direction::Down), "below"),
            (Zoom, "zoom"),
            (ClosePane, "close"),
            (Scroll, "scroll"),
            (PickTab, "tabs"),
            (Quit, "quit"),
            (PickUrl, "url"),
            (Broadcast, "type in all"),
            (RenameTab, "rename"),
            (Palette, "palette"),
        ],
        Context::Scroll => &[
            (Leave, "leave"),
            (Search(Direction::Up), "search"),
            (NextMatch, "next"),
            (Select, "select"),
            (Copy, "copy"),
            (Move(Motion::Top), "top"),
            (Move(Motion::Bottom), "bottom"),
        ],
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::config::Config;

    #[test]
    fn the_key_map_and_the_table_name_the_same_actions() {
        let keymap = Config::parse("", "", false).unwrap().keymap;
        let bound: BTreeSet<_> =
            Context::ALL.into_iter().flat_map(|context| keymap.actions(context)).collect();
        assert_eq!(bound, ENTRIES.iter().map(|entry| entry.name).collect());
    }
}
