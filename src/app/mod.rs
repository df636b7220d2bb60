//! The dashboard's state, and how events change it. No I/O happens here and no clock is read:
//! [`App::update`] takes the time, and returns what has to be done as plain data.
//!
//! `App` only routes. Each part owns its state and its methods, and gets [`Shared`] and perhaps the [`View`].

pub mod action;
pub mod dialogs;
pub mod effect;
mod event;
pub mod features;
mod field;
mod input;
pub mod inventory;
mod routing;
pub mod shared;
pub mod table;
pub mod tabs;
mod view;

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use ratatui::layout::{Position, Rect};

pub use self::effect::Effect;
pub use self::event::Event;
use self::features::commands::Commands;
use self::features::create::Creations;
use self::features::expiry::Expiry;
use self::features::files::Files;
use self::features::image;
use self::features::inspect::Inspector;
use self::features::ports::Ports;
pub use self::input::Prefix;
use self::inventory::{AccountStatus, Inventory};
use self::shared::Shared;
use self::view::View;
use crate::config::{Config, Theme};
use crate::fleet::Listing;
use crate::terminal::input::Input;

pub struct App {
    pub theme: Theme,
    pub shared: Shared,
    pub view: View,
    pub prefix: Prefix,
    pub commands: Commands,
    pub expiry: Expiry,
    pub files: Files,
    pub inspector: Inspector,
    pub ports: Ports,
    creations: Creations,
    last_click: Option<(Position, Timestamp)>,
    /// Quitting was refused once, because something was still under way.
    has_warned_of_quitting: bool,
}

impl App {
    pub fn new(config: Config, accounts: Vec<AccountStatus>, area: Rect, now: Timestamp) -> Self {
        let Config { keymap, theme, terminal: settings, agents, presets, .. } = config;
        let shared = Shared {
            now,
            area,
            keymap,
            settings,
            agents,
            is_read_only: false,
            has_focus: true,
            inventory: Inventory::new(accounts),
            notice: None,
            needs_drawing: true,
            effects: Vec::new(),
            last_op: 0,
            in_flight: HashSet::new(),
        };
        Self {
            theme,
            shared,
            view: View::default(),
            prefix: Prefix::Off,
            commands: Commands::default(),
            expiry: Expiry::default(),
            files: Files::default(),
            inspector: Inspector::default(),
            ports: Ports::default(),
            creations: Creations::new(presets),
            last_click: None,
            has_warned_of_quitting: false,
        }
    }

    pub fn update(&mut self, event: Event, now: Timestamp) -> Vec<Effect> {
        let Self { view, shared, .. } = self;
        shared.now = now;
        shared.needs_drawing |= shared.notice.take_if(|notice| notice.until <= now).is_some();
        // Input for a pane changes nothing until it is echoed, and drawing first would delay that.
        shared.needs_drawing |= !matches!(event, Event::Input(_) | Event::Examine);
        let is_key = matches!(event, Event::Input(Input::Key(_)));
        match event {
            Event::Input(input) => self.on_input(input),
            Event::Resized(area) => shared.area = area,
            Event::Tick => {}
            Event::Examine => view.workspace.examine_panes(shared),
            Event::Restored(saved) => view.workspace.restore(saved, shared),
            Event::Opened(targets) => {
                let keys: Vec<_> =
                    targets.into_iter().map(|it| shared.inventory.put(&it.account, it.sandbox)).collect();
                view.workspace.open_shells(&keys, shared);
            }
            Event::Listed(account, ticket, listing) => {
                let has_ended = matches!(listing, Listing::Ended(Ok(_)));
                shared.inventory.on_listed(&account, ticket, listing);
                if has_ended {
                    view.workspace.follow_sandboxes(shared);
                }
            }
            Event::Op(op, update) => self.on_update(op, update),
            Event::Session(pane, report) => view.workspace.on_session(pane, report, shared),
            Event::Edited(draft, Ok(Some(edited))) => self.files.save_edit(*draft, edited, view, shared),
            Event::Edited(_, Ok(None)) => shared.show_info("nothing changed"),
            Event::Edited(_, Err(error)) => shared.show_error(format!("cannot save it: {error}")),
            Event::LookedForImage(pasted, size) => image::on_looked_for(pasted, size, view, shared),
            Event::Problem(text) => shared.show_error(text),
        }
        // Typing costs the same however many panes and rows there are.
        if !is_key || self.shared.needs_drawing {
            self.follow_changes();
        }
        std::mem::take(&mut self.shared.effects)
    }

    fn follow_changes(&mut self) {
        let Self { view, shared, .. } = self;
        let has_list_changed = shared.inventory.take_has_changed();
        view.table.arrange(has_list_changed, shared);
        view.workspace.update_activity(shared);
        self.expiry.watch(has_list_changed, view, shared);
        self.inspector.follow_selection(view, shared);
        self.ports.follow_sandboxes(shared);
        view.workspace.fit_panes(shared);
        view.workspace.report_focus(!view.dialogs.is_empty(), shared);
    }

    /// Whether anything on screen has changed since this was last asked.
    pub fn take_needs_drawing(&mut self) -> bool {
        std::mem::take(&mut self.shared.needs_drawing)
    }

    /// How long until the mere passing of time changes the screen.
    pub fn next_tick(&self) -> Option<SignedDuration> {
        let Self { view, shared, .. } = self;
        let shows_times = view.workspace.current().is_none() && !view.table.shown().is_empty();
        let counts_down = view.current_row(shared).is_some_and(|row| row.sandbox.deadline.is_some());
        let has_clock = shows_times || counts_down || !self.expiry.expiring().is_empty();
        let clock = has_clock.then_some(SignedDuration::from_secs(1));
        let moments = shared.notice.iter().map(|notice| notice.until).chain(self.expiry.next);
        moments.map(|moment| moment.duration_since(shared.now)).chain(clock).min()
    }

    /// Whether anybody can see the list.
    pub fn is_list_watched(&self) -> bool {
        self.shared.has_focus && self.view.workspace.current().is_none()
    }
}
