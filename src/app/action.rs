//! The one table of actions. Keys, hints, help and the palette are all read from it.

use crate::config::{Context, Keymap};
use crate::model::{Key, Verb};
use crate::ops::PortAction;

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

/// Grouped by the part of the app that performs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Move(Motion),
    Clear,
    Palette,
    Help,
    Quit,
    Suspend,

    /// A task in a repository, and otherwise a plain sandbox.
    New,
    NewSandbox,
    Work(WorkAction),
    AddAccount,
    /// `Start` stands for resume too.
    Apply(Verb),
    Extend,
    ExtendExpiring,
    Snapshots,
    RunCommand,
    OpenEditor,
    AllowHost,
    Inspect(InspectAction),
    Port(PortAction),
    CodeServer(PortAction),
    Files(FileAction),
    List(ListAction),
    Tab(TabAction),
    Dialog(DialogAction),

    Search(Direction),
    NextMatch,
    PreviousMatch,
    Select,
    SelectLines,
    Copy,
    Leave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkAction {
    ShowChanges,
    Pull,
    Push,
    Fork,
    /// To another sandbox.
    Relocate,
    ListRescued,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InspectAction {
    /// Reads what is otherwise left alone, because reading it could keep the sandbox awake.
    Probe,
    Log,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileAction {
    Browse,
    Save,
    /// Those of the sandbox that a warning of expiry names, or else of the one in view.
    SaveExpiring,
    ShowCopy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListAction {
    Filter,
    Mark,
    MarkAll,
    Sort,
    ReverseSort,
    Refresh,
    Details,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TabAction {
    Shell,
    Answer,
    Tile,
    NextWaiter,
    Overview,
    Explain,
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DialogAction {
    Submit,
    Cancel,
    /// Like `Cancel`, but it also stops waiting for a sandbox that is being created.
    Abort,
    Yes,
    No,
    SaveFirst,
    NextField,
    PreviousField,
    NextChoice,
    PreviousChoice,
    CopyOrNext,
    Open,
    Parent,
    Download,
    Upload,
    Edit,
    Background,
    Close,
    ScrollUp,
    ScrollDown,
    NextFile,
    PreviousFile,
}

/// A key and what the key map makes of it. Only a text field looks at the key itself.
#[derive(Clone, Copy)]
pub struct Press {
    pub key: Key,
    pub action: Option<Action>,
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
    use {Action::*, DialogAction::*, Direction::*, FileAction::*, InspectAction::*};
    use {ListAction::*, Motion::*, TabAction::*, WorkAction::*};
    &[
        entry(Move(Step(Down)),                      "down",            "move down"),
        entry(Move(Step(Up)),                        "up",              "move up"),
        entry(Move(Step(Left)),                      "left",            "move left"),
        entry(Move(Step(Right)),                     "right",           "move right"),
        entry(Move(Top),                             "top",             "go to the top"),
        entry(Move(Bottom),                          "bottom",          "go to the bottom"),
        entry(Move(PageDown),                        "page-down",       "a page down"),
        entry(Move(PageUp),                          "page-up",         "a page up"),
        entry(Move(HalfPageDown),                    "half-page-down",  "half a page down"),
        entry(Move(HalfPageUp),                      "half-page-up",    "half a page up"),
        entry(Move(WordForward),                     "word-forward",    "next word"),
        entry(Move(WordBack),                        "word-back",       "previous word"),
        entry(Move(WordEnd),                         "word-end",        "end of the word"),
        entry(Move(LineStart),                       "line-start",      "start of the line"),
        entry(Move(LineEnd),                         "line-end",        "end of the line"),
        entry(Clear,                                 "clear",           "clear, or go back"),
        entry(Palette,                               "palette",         "command palette"),
        entry(Help,                                  "help",            "help"),
        entry(Suspend,                               "suspend",         "go back to your shell, until `fg`"),
        entry(Quit,                                  "quit",            "quit; shells run on"),

        entry(Tab(Shell),                            "shell",           "open its shell"),
        entry(Tab(Answer),                           "answer",          "type into it from here"),
        entry(List(Details),                         "details",         "details or live screen"),
        entry(Tab(Tile),                             "tile",            "tile marked in one tab"),
        entry(New,                                   "new",             "new task, or sandbox"),
        entry(NewSandbox,                            "new-sandbox",     "new sandbox"),
        entry(Work(ShowChanges),                     "changes",         "review its changes"),
        entry(Work(Pull),                            "pull",            "pull it as a branch"),
        entry(Work(Push),                            "push",            "push your commits in"),
        entry(Work(Fork),                            "fork",            "fork its work"),
        entry(Work(Relocate),                        "move",            "move its work"),
        entry(Work(ListRescued),                     "rescued",         "rescued work"),
        entry(Apply(Verb::Start),                    "start",           "start or resume"),
        entry(Apply(Verb::Stop),                     "stop",            "stop"),
        entry(Apply(Verb::Pause),                    "pause",           "pause"),
        entry(Apply(Verb::Archive),                  "archive",         "archive"),
        entry(Apply(Verb::Recover),                  "recover",         "recover from a failure"),
        entry(Apply(Verb::Delete),                   "delete",          "delete"),
        entry(Extend,                                "extend",          "extend by 30 minutes"),
        entry(Port(PortAction::Open),                "open-endpoint",   "open an endpoint"),
        entry(Port(PortAction::Copy),                "copy-endpoint",   "copy an endpoint's URL"),
        entry(Port(PortAction::Forward),             "forward",         "forward a port"),
        entry(Port(PortAction::StopForwarding),      "stop-forwarding", "stop forwarding"),
        entry(Port(PortAction::Expose),              "expose",          "expose a port"),
        entry(Port(PortAction::Unexpose),            "unexpose",        "unexpose a port"),
        entry(CodeServer(PortAction::Open),          "code-server",     "open code-server"),
        entry(CodeServer(PortAction::CopyPassword),  "copy-password",   "code-server's password"),
        entry(Inspect(Probe),                        "probe",           "probe ports and usage"),
        entry(Inspect(Log),                          "logs",            "show its log"),
        entry(Files(Browse),                         "files",           "browse its files"),
        entry(OpenEditor,                            "open-editor",     "open in your editor"),
        entry(AllowHost,                             "allow-host",      "allow a refused host"),
        entry(Files(Save),                           "save-files",      "save its files here"),
        entry(Files(SaveExpiring),                   "save-expiring",   "save what expires next"),
        entry(RunCommand,                            "run-command",     "run a command in marked"),
        entry(Files(ShowCopy),                       "show-copy",       "show or cancel a copy"),
        entry(List(Filter),                          "filter",          "filter"),
        entry(List(Mark),                            "mark",            "mark or unmark"),
        entry(List(MarkAll),                         "mark-all",        "mark all shown"),
        entry(List(Sort),                            "sort",            "sort by next column"),
        entry(List(ReverseSort),                     "reverse-sort",    "reverse the sort"),
        entry(List(Refresh),                         "refresh",         "refresh"),
        entry(Snapshots,                             "snapshots",       "snapshots"),
        entry(AddAccount,                            "add-account",     "add an account"),

        entry(Tab(NextWaiter),                       "next-waiter",     "go to longest waiter"),
        entry(Tab(Overview),                         "overview",        "all panes at a glance"),
        entry(Tab(Explain),                          "explain",         "explain a pane's state"),
        entry(ExtendExpiring,                        "extend-expiring", "extend what expires"),

        entry(Tab(NextTab),                          "next-tab",        "next tab"),
        entry(Tab(PreviousTab),                      "previous-tab",    "previous tab"),
        entry(Tab(LastTab),                          "last-tab",        "last used tab"),
        entry(Tab(PickTab),                          "pick-tab",        "pick a tab by name"),
        entry(Tab(NewTab),                           "new-tab",         "new tab, same sandbox"),
        entry(Tab(RenameTab),                        "rename-tab",      "rename the tab"),
        entry(Tab(Split(Right)),                     "split-right",     "split right"),
        entry(Tab(Split(Down)),                      "split-down",      "split down"),
        entry(Tab(SplitWith),                        "split-with",      "split, other sandbox"),
        entry(Tab(Focus(Left)),                      "focus-left",      "focus left"),
        entry(Tab(Focus(Right)),                     "focus-right",     "focus right"),
        entry(Tab(Focus(Up)),                        "focus-up",        "focus up"),
        entry(Tab(Focus(Down)),                      "focus-down",      "focus down"),
        entry(Tab(NextPane),                         "next-pane",       "focus the next pane"),
        entry(Tab(Resize(Left)),                     "resize-left",     "move the divider left"),
        entry(Tab(Resize(Right)),                    "resize-right",    "move the divider right"),
        entry(Tab(Resize(Up)),                       "resize-up",       "move the divider up"),
        entry(Tab(Resize(Down)),                     "resize-down",     "move the divider down"),
        entry(Tab(Zoom),                             "zoom",            "zoom the pane"),
        entry(Tab(ClosePane),                        "close-pane",      "close pane, end shell"),
        entry(Tab(Scroll),                           "scroll",          "scroll, search, copy"),
        entry(Tab(PickUrl),                          "pick-url",        "open or copy a URL"),
        entry(Tab(Broadcast),                        "broadcast",       "type into all panes"),

        entry(Search(Down),                          "search-down",     "search down"),
        entry(Search(Up),                            "search-up",       "search up"),
        entry(NextMatch,                             "next-match",      "next match"),
        entry(PreviousMatch,                         "previous-match",  "previous match"),
        entry(Select,                                "select",          "select"),
        entry(SelectLines,                           "select-lines",    "select lines"),
        entry(Action::Copy,                          "copy",            "copy and leave"),
        entry(Leave,                                 "leave",           "leave"),

        entry(Dialog(Submit),                        "submit",          "submit, or choose"),
        entry(Dialog(Cancel),                        "cancel",          "cancel, or go back"),
        entry(Dialog(Abort),                         "abort",           "cancel, stop waiting"),
        entry(Dialog(Yes),                           "yes",             "yes"),
        entry(Dialog(No),                            "no",              "no"),
        entry(Dialog(SaveFirst),                     "save-first",      "save files first"),
        entry(Dialog(NextField),                     "next-field",      "next field"),
        entry(Dialog(PreviousField),                 "previous-field",  "previous field"),
        entry(Dialog(NextChoice),                    "next-choice",     "next choice"),
        entry(Dialog(PreviousChoice),                "previous-choice", "previous choice"),
        entry(Dialog(CopyOrNext),                    "copy-or-next",    "copy a URL, else down"),
        entry(Dialog(Open),                          "open",            "open"),
        entry(Dialog(Parent),                        "parent",          "up one folder"),
        entry(Dialog(Download),                      "download",        "download"),
        entry(Dialog(Upload),                        "upload",          "upload here"),
        entry(Dialog(Edit),                          "edit",            "edit in your editor"),
        entry(Dialog(Background),                    "background",      "go on in the background"),
        entry(Dialog(Close),                         "close",           "close, once it has ended"),
        entry(Dialog(ScrollUp),                      "scroll-up",       "scroll the output up"),
        entry(Dialog(ScrollDown),                    "scroll-down",     "scroll the output down"),
        entry(Dialog(NextFile),                      "next-file",       "next file"),
        entry(Dialog(PreviousFile),                  "previous-file",   "previous file"),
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
        use {Action::*, TabAction::*};
        matches!(
            self,
            New | NewSandbox | Apply(_) | Extend | ExtendExpiring | Snapshots | AddAccount | RunCommand
        ) || matches!(self, Work(WorkAction::Push | WorkAction::Fork | WorkAction::Relocate))
            || matches!(self, OpenEditor | AllowHost)
            || matches!(self, Port(PortAction::Expose | PortAction::Unexpose))
            || matches!(self, Dialog(DialogAction::Upload | DialogAction::Edit))
            || matches!(self, Tab(Tile | NewTab | Split(_) | SplitWith | ClosePane | Broadcast))
            || matches!(self, Tab(RenameTab | Resize(_) | Answer))
    }

    pub fn of_key(keymap: &Keymap, context: Context, key: Key) -> Option<Self> {
        let name = keymap.action(context, key).or_else(|| keymap.action(context, key.on_us_layout()));
        name.and_then(named).map(|entry| entry.action)
    }

    pub fn keys(self, keymap: &Keymap, context: Context) -> &[Key] {
        let entry = ENTRIES.iter().find(|entry| entry.action == self);
        entry.map_or(&[], |entry| keymap.keys(context, entry.name))
    }

    /// What to press for it, prefix included.
    pub fn shortcut(self, keymap: &Keymap, context: Context) -> Option<String> {
        let key = self.keys(keymap, context).first()?;
        Some(if context == Context::Prefixed { format!("{} {key}", keymap.prefix) } else { key.to_string() })
    }
}

impl Press {
    /// The first of `contexts` that binds the key decides.
    pub fn new(key: Key, contexts: &[Context], keymap: &Keymap) -> Self {
        Self { key, action: contexts.iter().find_map(|&context| Action::of_key(keymap, context, key)) }
    }

    pub fn in_dialog(self) -> Option<DialogAction> {
        if let Some(Action::Dialog(action)) = self.action { Some(action) } else { None }
    }

    pub fn cancels(self) -> bool {
        matches!(self.in_dialog(), Some(DialogAction::Cancel | DialogAction::Abort))
    }
}

impl Motion {
    /// Where it leads from `index`, in a list of `count` rows.
    pub fn applied_to(self, index: usize, count: usize, page: usize) -> usize {
        let moved = match self {
            Self::Step(Direction::Down) => index + 1,
            Self::Step(Direction::Up) => index.saturating_sub(1),
            Self::PageDown => index + page,
            Self::PageUp => index.saturating_sub(page),
            Self::Top => 0,
            Self::Bottom => count,
            _ => index,
        };
        moved.min(count.saturating_sub(1))
    }
}

/// The actions worth a hint, and their words, the most useful first.
pub fn hinted(context: Context) -> &'static [(Action, &'static str)] {
    use {Action::*, ListAction::*, TabAction::*};
    match context {
        Context::Dashboard => &[
            (Tab(Shell), "shell"),
            (Tab(Answer), "answer here"),
            (Tab(NextWaiter), "waiter"),
            (Tab(Tile), "tile"),
            (AllowHost, "allow host"),
            (New, "new"),
            (Work(WorkAction::ShowChanges), "changes"),
            (Work(WorkAction::Pull), "pull"),
            (Apply(Verb::Start), "start"),
            (Apply(Verb::Stop), "stop"),
            (Apply(Verb::Pause), "pause"),
            (Apply(Verb::Delete), "delete"),
            (Extend, "extend"),
            (List(Details), "details"),
            (Port(PortAction::Open), "open"),
            (Files(FileAction::Browse), "files"),
            (List(Filter), "filter"),
            (Inspect(InspectAction::Log), "log"),
            (Clear, "clear"),
            (List(Mark), "mark"),
            (List(Sort), "sort"),
            (Palette, "palette"),
            (Quit, "quit"),
        ],
        Context::Prefixed => &[
            (Tab(NextWaiter), "waiter"),
            (Tab(NewTab), "tab"),
            (Tab(Split(Direction::Right)), "split"),
            (Tab(Split(Direction::Down)), "below"),
            (Tab(Zoom), "zoom"),
            (Tab(ClosePane), "close"),
            (Tab(Scroll), "scroll"),
            (Tab(PickTab), "tabs"),
            (Quit, "quit"),
            (Tab(PickUrl), "url"),
            (Tab(Broadcast), "type in all"),
            (Tab(RenameTab), "rename"),
            (Palette, "palette"),
        ],
        Context::Scroll => &[
            (Leave, "leave"),
            (Search(Direction::Up), "search"),
            (NextMatch, "next"),
            (Select, "select"),
            (Action::Copy, "copy"),
            (Move(Motion::Top), "top"),
            (Move(Motion::Bottom), "bottom"),
        ],
        // A dialog chooses its own.
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use strum::IntoEnumIterator;

    use super::*;
    use crate::config::Config;

    #[test]
    fn the_key_map_and_the_table_name_the_same_actions() {
        let keymap = Config::parse("", "", &Default::default()).unwrap().keymap;
        let bound: BTreeSet<_> = Context::iter().flat_map(|context| keymap.actions(context)).collect();
        assert_eq!(bound, ENTRIES.iter().map(|entry| entry.name).collect());
    }
}
