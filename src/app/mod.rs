//! One dashboard's state, and how events change it. No I/O happens here and no clock is read:
//! [`App::update`] takes the time, and returns what has to be done as plain data.
//!
//! `App` only routes. Each part owns its state and its methods, and gets [`Shared`] and perhaps the [`View`].

pub mod action;
pub mod dialogs;
pub mod effect;
mod event;
pub mod features;
mod field;
mod handover;
mod input;
pub mod regions;
mod routing;
pub mod shared;
pub mod table;
pub mod tabs;
mod view;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::{SignedDuration, Timestamp};
use ratatui::layout::{Position, Rect};

pub use self::effect::Effect;
pub use self::event::Event;
use self::features::commands::Commands;
use self::features::create::Creations;
use self::features::files::Files;
use self::features::inspect::Inspector;
use self::features::ports::Ports;
use self::features::tasks::Tasks;
use self::features::{expiry, image};
pub use self::input::Prefix;
use self::shared::Shared;
use self::view::View;
use crate::config::{Config, Theme};
use crate::session::{ClientId, Sessions};
use crate::terminal::input::Input;

pub struct App {
    pub theme: Theme,
    pub shared: Shared,
    pub view: View,
    pub prefix: Prefix,
    pub commands: Commands,
    pub files: Files,
    pub inspector: Inspector,
    pub ports: Ports,
    pub tasks: Tasks,
    creations: Creations,
    last_click: Option<(Position, Timestamp)>,
    is_attached: bool,
}

impl App {
    pub fn new(client: ClientId, config: Config, area: Rect, is_read_only: bool) -> Self {
        let Config { keymap, theme, terminal: settings, presets, task, .. } = config;
        let shared = Shared {
            client,
            sessions: Sessions::default(),
            now: Timestamp::default(),
            area,
            keymap,
            settings,
            is_read_only,
            has_focus: true,
            is_away: false,
            notice: None,
            notice_until: Timestamp::default(),
            needs_drawing: true,
            effects: Vec::new(),
            ops: HashMap::new(),
        };
        Self {
            theme,
            shared,
            view: View::default(),
            prefix: Prefix::Off,
            commands: Commands::default(),
            files: Files::default(),
            inspector: Inspector::default(),
            ports: Ports::default(),
            tasks: Tasks::new(presets.clone(), task),
            creations: Creations::new(presets),
            last_click: None,
            is_attached: false,
        }
    }

    /// All dashboards share the sessions, and each has them in turn while it updates or draws.
    /// They are given back even if `work` panics, which makes the result `None`.
    pub fn with_sessions<T>(
        &mut self,
        sessions: &mut Sessions,
        work: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        std::mem::swap(&mut self.shared.sessions, sessions);
        let result = catch_unwind(AssertUnwindSafe(|| work(self)));
        std::mem::swap(&mut self.shared.sessions, sessions);
        result.ok()
    }

    pub fn update(&mut self, event: Event, now: Timestamp) -> Vec<Effect> {
        let Self { view, shared, .. } = self;
        shared.now = now;
        shared.sessions.now = now;
        view.workspace.follow_tabs(&shared.sessions);
        shared.needs_drawing |= shared.notice.take_if(|_| shared.notice_until <= now).is_some();
        // Input for a pane changes nothing until it is echoed, and drawing first would delay that.
        shared.needs_drawing |= !matches!(event, Event::Input(_) | Event::Bell(_));
        let is_key = matches!(event, Event::Input(Input::Key(_)));
        match event {
            Event::Attached(opened) => {
                self.is_attached = true;
                view.workspace.go_to_last_viewed(&shared.sessions);
                view.workspace.open_shells(opened, shared);
                handover::mention_changes(shared);
                expiry::repeat_warning(shared);
            }
            Event::Returned(focus) => view.return_to(focus, shared),
            Event::Detached => self.detach(),
            Event::Away(is_away) => shared.is_away = is_away,
            Event::Input(input) => self.on_input(input),
            Event::Resized(area) => shared.area = area,
            Event::Tick => {}
            Event::Op(op, update) => self.on_update(op, update),
            Event::Notice(notice) => shared.show(notice),
            Event::Expiring(row) => expiry::warn_of(&row, shared),
            Event::Bell(pane) => view.workspace.ring(pane, shared),
            Event::Clipboard(pane, text) => view.workspace.copy_from(pane, &text, shared),
            Event::Edited(draft, Ok(Some(edited))) => self.files.save_edit(*draft, edited, view, shared),
            Event::Edited(_, Ok(None)) => shared.show_info("nothing changed"),
            Event::Edited(_, Err(error)) => shared.show_error(format!("cannot save it: {error}")),
            Event::LookedForImage(pasted, size) => image::on_looked_for(pasted, size, view, shared),
        }
        if !self.is_attached {
            self.pass_notice_on();
        } else if !is_key || self.shared.needs_drawing {
            // Typing skips this, and so costs the same however many panes and rows there are.
            self.follow_changes();
        }
        std::mem::take(&mut self.shared.effects)
    }

    fn follow_changes(&mut self) {
        let Self { view, shared, .. } = self;
        view.workspace.follow_tabs(&shared.sessions);
        view.answering.take_if(|_| view.workspace.current().is_some());
        view.table.arrange(view.answering.is_some(), shared);
        self.inspector.follow_selection(view, shared);
        self.ports.follow_sandboxes(shared);
        view.workspace.fit_panes(shared);
        view.workspace.share_changed_view(shared);
        shared.sessions.update_viewer(shared.client, view.viewer(shared));
    }

    /// Whether anything on screen has changed since this was last asked.
    pub fn take_needs_drawing(&mut self) -> bool {
        std::mem::take(&mut self.shared.needs_drawing)
    }

    /// When the mere passing of time next changes the screen.
    pub fn next_tick(&self) -> Option<Timestamp> {
        let Self { view, shared, .. } = self;
        let shows_times = view.workspace.current().is_none() && !view.table.shown().is_empty();
        let counts_down = view.current_row(shared).is_some_and(|row| row.sandbox.deadline.is_some());
        let has_clock = shows_times || counts_down || !shared.sessions.expiry.expiring().is_empty();
        let clock = (has_clock && !shared.is_away).then_some(shared.now + SignedDuration::from_secs(1));
        clock.into_iter().chain(shared.notice.as_ref().map(|_| shared.notice_until)).min()
    }

    /// Whether anybody can see the list.
    pub fn is_list_watched(&self) -> bool {
        let Self { view, shared, .. } = self;
        self.is_attached && shared.has_focus && !shared.is_away && view.workspace.current().is_none()
    }
}
