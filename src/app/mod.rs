//! The dashboard's state, and how events change it. No I/O happens here and no clock is read:
//! [`App::update`] takes the time, and returns what has to be done as plain data.

pub mod accounts;
pub mod action;
pub mod attention;
mod commands;
pub mod dialog;
pub mod endpoints;
mod event;
pub mod expiry;
pub mod form;
pub mod help;
pub mod inspect;
pub mod inventory;
mod keyboard;
pub mod layout;
mod lifecycle;
mod links;
pub mod log_view;
mod mouse;
mod overview;
mod panes;
pub mod picker;
pub mod port_prompt;
pub mod saved;
pub mod scroll;
pub mod search;
pub mod snapshots;
pub mod tab_bar;
pub mod table;
pub mod work;
pub mod workspace;

use jiff::{SignedDuration, Timestamp};
use ratatui::layout::Rect;

use self::dialog::Dialog;
pub use self::event::{Effect, Event, SessionPlan};
use self::expiry::Expiry;
use self::inspect::Inspector;
use self::inventory::{Feed, Inventory};
use self::mouse::Pointer;
use self::table::Table;
use self::workspace::{PaneId, Workspace};
use crate::config::{Agents, Config, Keymap, Preset, TerminalConfig, Theme};
use crate::terminal::input::{Input, MAX_PASTE_BYTES};

const NOTICE_TIME: SignedDuration = SignedDuration::from_secs(4);
const PROBLEM_TIME: SignedDuration = SignedDuration::from_secs(10);
const WARNING_TIME: SignedDuration = SignedDuration::from_secs(30);
/// The tab bar.
const ROWS_ABOVE: u16 = 1;
/// The status line.
const ROWS_BELOW: u16 = 1;

pub struct App {
    pub keymap: Keymap,
    pub theme: Theme,
    pub settings: TerminalConfig,
    agents: Agents,
    presets: Vec<Preset>,
    pub is_read_only: bool,
    expiry: Expiry,
    /// Each provider that has no account, and where its login was looked for.
    pub missing_logins: Vec<(&'static str, Vec<String>)>,
    pub now: Timestamp,
    pub area: Rect,
    pub inventory: Inventory,
    pub table: Table,
    pub inspector: Inspector,
    pub work: work::Work,
    pub workspace: Workspace,
    pub dialog: Option<Dialog>,
    pub notice: Option<Notice>,
    pub prefix: Prefix,
    pointer: Pointer,
    /// Whether the outer terminal has the focus, and which pane was last told that it has.
    has_focus: bool,
    told_of_focus: Option<PaneId>,
    creations: Vec<u64>,
    last_creation: u64,
    /// How many snapshots are being taken, restored or deleted.
    snapshot_orders: usize,
    /// Quitting was refused once, because something was still under way.
    insists_on_quitting: bool,
    effects: Vec<Effect>,
    needs_drawing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prefix {
    Off,
    Pressed,
    /// Resizing keys go on working without it until then.
    Repeating(Timestamp),
}

pub struct Notice {
    pub text: String,
    pub tone: Tone,
    until: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Warning,
    Problem,
}

impl App {
    pub fn new(config: Config, feeds: Vec<Feed>, area: Rect, now: Timestamp) -> Self {
        let Config { keymap, theme, terminal: settings, agents, presets, .. } = config;
        Self {
            keymap,
            theme,
            settings,
            agents,
            presets,
            is_read_only: false,
            expiry: Expiry::default(),
            missing_logins: Vec::new(),
            now,
            area,
            inventory: Inventory::new(feeds),
            table: Table::default(),
            inspector: Inspector::default(),
            work: work::Work::default(),
            workspace: Workspace::default(),
            dialog: None,
            notice: None,
            prefix: Prefix::Off,
            pointer: Pointer::default(),
            has_focus: true,
            told_of_focus: None,
            creations: Vec::new(),
            last_creation: 0,
            snapshot_orders: 0,
            insists_on_quitting: false,
            effects: Vec::new(),
            needs_drawing: true,
        }
    }

    pub fn update(&mut self, event: Event, now: Timestamp) -> Vec<Effect> {
        self.now = now;
        self.needs_drawing |= self.notice.take_if(|notice| notice.until <= now).is_some();
        // Input for a pane changes nothing until it is echoed, and drawing first would delay that.
        self.needs_drawing |= !matches!(event, Event::Input(_) | Event::Examine);
        let is_key = matches!(event, Event::Input(Input::Key(_)));
        match event {
            Event::Input(input) => self.on_input(input),
            Event::Resized(area) => self.area = area,
            Event::Tick => {}
            Event::Examine => self.examine_panes(),
            Event::Creating { creation, line } => self.on_creating(creation, line),
            Event::Catalogue { account, images } => self.on_catalogue(account, images),
            Event::AccountAdded(result) => self.on_account_added(result),
            Event::Snapshots { key, result } => self.on_snapshots(&key, result),
            Event::SnapshotDone { order, result } => self.on_snapshot_done(&order, result),
            Event::Restored(saved) => self.restore(saved),
            Event::Opened(sandboxes) => self.open_all(sandboxes),
            Event::Listed { account, ticket, listing } => self.on_listed(&account, ticket, listing),
            Event::Applied { key, sandbox, verb, result } => self.on_applied(&key, &sandbox, verb, result),
            Event::Created { creation, account, result } => self.on_created(creation, &account, result),
            Event::Extended { key, name, result } => self.on_extended(&key, &name, result),
            Event::Inspected(answer) => self.on_inspected(answer),
            Event::Worked(job, answer) => self.on_worked(job, answer),
            Event::Session { pane, report } => self.on_session(pane, report),
            Event::Problem(text) => self.complain(text),
        }
        // Typing costs the same however many panes and rows there are.
        if !is_key || self.needs_drawing {
            self.follow_changes();
        }
        std::mem::take(&mut self.effects)
    }

    fn follow_changes(&mut self) {
        let table_height = self.table_height();
        let has_list_changed = self.inventory.take_has_changed();
        self.table.arrange(&self.inventory, has_list_changed, table_height, self.now);
        self.judge_panes();
        self.watch_deadlines(has_list_changed);
        self.ask_for_catalogue();
        self.follow_selection();
        self.fit_panes();
        self.report_focus();
    }

    fn on_input(&mut self, input: Input) {
        match input {
            Input::Key(key) => self.on_key(key),
            Input::Paste(text) => self.on_paste(&text),
            Input::Mouse(event) => self.on_mouse(event),
            Input::Focus(has_focus) => self.has_focus = has_focus,
            Input::OversizedPaste => {
                self.complain(format!("nothing was pasted: the limit is {} MiB", MAX_PASTE_BYTES >> 20))
            }
            Input::Foreground(_) | Input::Background(_) | Input::DeviceAttributes => {}
        }
    }

    /// Whether anything on screen has changed since this was last asked.
    pub fn take_needs_drawing(&mut self) -> bool {
        std::mem::take(&mut self.needs_drawing)
    }

    /// How long until the mere passing of time changes the screen.
    pub fn next_tick(&self) -> Option<SignedDuration> {
        let shows_times = self.workspace.current().is_none() && !self.table.shown().is_empty();
        let counts_down =
            self.workspace.focused().and_then(|pane| self.inventory.get(&pane.key)?.sandbox.deadline);
        let clock = (shows_times || counts_down.is_some() || !self.expiring().is_empty())
            .then_some(SignedDuration::from_secs(1));
        let moments = self.notice.iter().map(|notice| notice.until).chain(self.expiry.next);
        moments.map(|moment| moment.duration_since(self.now)).chain(clock).min()
    }

    /// Whether anybody can see the list.
    pub fn is_list_watched(&self) -> bool {
        self.has_focus && self.workspace.current().is_none()
    }

    /// What the tab bar and the status line leave.
    pub fn body(&self) -> Rect {
        let height = self.area.height.saturating_sub(ROWS_ABOVE + ROWS_BELOW);
        Rect { y: ROWS_ABOVE.min(self.area.height), height, ..self.area }
    }

    fn table_height(&self) -> usize {
        table::Regions::of(self.body(), self.inventory.problems().count()).rows().height.into()
    }

    pub fn shows_problem(&self) -> bool {
        self.notice.as_ref().is_some_and(|notice| notice.tone == Tone::Problem)
    }

    fn tell(&mut self, text: impl Into<String>) {
        self.show_notice(text.into(), Tone::Plain, NOTICE_TIME);
    }

    fn warn(&mut self, text: String) {
        self.show_notice(text, Tone::Warning, WARNING_TIME);
    }

    fn complain(&mut self, text: impl Into<String>) {
        self.show_notice(text.into(), Tone::Problem, PROBLEM_TIME);
    }

    fn show_notice(&mut self, text: String, tone: Tone, time: SignedDuration) {
        (self.notice, self.needs_drawing) = (Some(Notice { text, tone, until: self.now + time }), true);
    }
}
