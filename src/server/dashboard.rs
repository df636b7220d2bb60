//! One dashboard: its state, its client, and carrying out what it asks for.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use ratatui::layout::Rect;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::connection::Outbox;
use super::display::Display;
use super::editor::{self, Editing};
use super::instant_of;
use super::protocol::{FromClient, FromServer};
use super::terminal::Activity;
use crate::app::{App, Effect, Event};
use crate::config::{OsText, TokenRequest};
use crate::fleet::Fleet;
use crate::model::{Size, plural};
use crate::ops::{Caller, Draft, Runner};
use crate::session::{Focus, Level, Notice, PaneId, Sessions};
use crate::terminal::input::Input;

/// What the server shares among its dashboards.
pub struct Services {
    pub sessions: Sessions,
    pub runner: Runner,
    pub fleet: Arc<Fleet>,
}

pub struct Dashboard {
    pub app: App,
    caller: Caller,
    /// `None` once it has quit. It lives on for as long as its operations do.
    pub client: Option<Client>,
    /// A panic may have left its state in any shape.
    is_broken: bool,
}

pub struct Client {
    pub display: Display,
    outbox: Outbox,
    tick_due: Option<Instant>,
    editing: Option<Editing>,
    token_answers: HashMap<u64, oneshot::Sender<Result<String, String>>>,
    last_token: u64,
    told_focus: Option<Focus>,
}

pub fn area_of(size: Size) -> Rect {
    // One that came over the socket has not been checked.
    let size = Size::new(size.columns(), size.rows());
    Rect::new(0, 0, size.columns(), size.rows())
}

impl Client {
    pub fn new(display: Display, outbox: Outbox) -> Self {
        Self {
            display,
            outbox,
            tick_due: None,
            editing: None,
            token_answers: HashMap::new(),
            last_token: 0,
            told_focus: None,
        }
    }

    pub fn due(&self) -> Option<Instant> {
        self.display.due().into_iter().chain(self.tick_due).min()
    }

    pub fn ask_for_token(&mut self, TokenRequest { words, answer }: TokenRequest) {
        self.token_answers.retain(|_, answer| !answer.is_closed());
        self.last_token += 1;
        self.token_answers.insert(self.last_token, answer);
        self.outbox.send(FromServer::Token { id: self.last_token, words });
    }

    fn draw(&mut self, app: &App) {
        let focus = app.view.focus();
        if self.told_focus.replace(focus) != Some(focus) {
            self.outbox.send(FromServer::Focus(focus));
        }
        self.display.draw(app);
    }

    fn suspend(&mut self) {
        self.display.lend();
        self.outbox.send(FromServer::Suspend);
    }
}

impl Dashboard {
    pub fn new(app: App, caller: Caller, client: Client) -> Self {
        Self { app, caller, client: Some(client), is_broken: false }
    }

    pub fn is_worth_keeping(&self) -> bool {
        self.client.is_some() || (!self.is_broken && self.app.has_anything_to_hand_over())
    }

    pub fn update(&mut self, event: Event, services: &mut Services) {
        let is_input = matches!(event, Event::Input(_));
        let updated = self.with_app(services, |app, _| {
            let effects = app.update(event, Timestamp::now());
            (effects, app.take_needs_drawing().then(|| app.next_tick()))
        });
        let Some((effects, redraw)) = updated else { return };
        if let Some((client, next_tick)) = self.client.as_mut().zip(redraw) {
            client.tick_due = next_tick.map(instant_of);
            client.display.note_change(true);
            if is_input {
                client.display.pacer.hurry();
            }
        }
        for effect in effects {
            self.perform(effect, services);
        }
    }

    /// A panic in `work` ends this dashboard and nothing else.
    pub(super) fn with_app<T>(
        &mut self,
        services: &mut Services,
        work: impl FnOnce(&mut App, Option<&mut Client>) -> T,
    ) -> Option<T> {
        if self.is_broken {
            return None;
        }
        let result = self.app.with_sessions(&mut services.sessions, |app| work(app, self.client.as_mut()));
        if result.is_none() {
            self.is_broken = true;
            let log = services.fleet.folders.log_file("server");
            let message = format!("a bug ended the dashboard, but not your shells; see {}", log.display());
            self.close(FromServer::Error { message }, services);
        }
        result
    }

    fn perform(&mut self, effect: Effect, services: &mut Services) {
        match (effect, &mut self.client) {
            (Effect::Start(id, op), _) => services.runner.start(id, *op, &services.fleet, &self.caller),
            (Effect::Cancel(id), _) => services.runner.cancel(id),
            (_, None) => {}
            (Effect::Edit(draft), Some(_)) => self.edit(draft, services),
            (Effect::LookForImage(pasted), Some(_)) => {
                let file = self.caller.environment.expand_home(&pasted.file).metadata().ok();
                let size = file.filter(|file| file.is_file()).map(|file| file.len());
                self.update(Event::LookedForImage(pasted, size), services);
            }
            (Effect::Copy(text), Some(client)) => {
                client.display.copy(&text);
                client.outbox.send(FromServer::Copy { text });
            }
            (Effect::Browse(url), Some(client)) => client.outbox.send(FromServer::Open { url }),
            (Effect::Bell, Some(client)) => client.display.ring(),
            (Effect::Suspend, Some(client)) => client.suspend(),
            (Effect::Quit, Some(_)) => self.quit(services),
        }
    }

    fn edit(&mut self, draft: Box<Draft>, services: &mut Services) {
        match (editor::write_copy(&draft, &self.caller.environment), &mut self.client) {
            (Ok(file), Some(client)) => {
                client.display.lend();
                client.outbox.send(FromServer::Edit { file: OsText::new(&file) });
                client.editing = Some(Editing { draft, file });
            }
            (Ok(_), None) => {}
            (Err(error), _) => self.update(Event::Edited(draft, Err(error.into())), services),
        }
    }

    fn quit(&mut self, services: &mut Services) {
        let count = self.app.changes_under_way();
        let changes = plural(count, "change goes", "changes go");
        let message =
            (count > 0).then(|| format!("{changes} on in the background; see `sandbar server status`"));
        self.close(FromServer::Detached { message, is_restart: false }, services);
    }

    /// `last` tells the client that the terminal is its own again.
    pub fn close(&mut self, last: FromServer, services: &mut Services) {
        if let Some(Client { display, outbox, .. }) = self.detach(services) {
            drop(display);
            outbox.send(last);
        }
    }

    pub fn on_connection_lost(&mut self, services: &mut Services) {
        if let Some(client) = self.detach(services) {
            client.display.restore_modes();
        }
    }

    fn detach(&mut self, services: &mut Services) -> Option<Client> {
        let client = self.client.take()?;
        tracing::info!(client = self.app.shared.client, "detached");
        services.sessions.remove_viewer(self.app.shared.client);
        if self.is_broken {
            for op in self.app.looking_ops() {
                services.runner.cancel(op);
            }
        }
        self.update(Event::Detached, services);
        Some(client)
    }

    pub fn on_message(&mut self, message: FromClient, services: &mut Services) {
        let Some(client) = &mut self.client else { return };
        match message {
            FromClient::Resize { size } => {
                client.display.forget_screen();
                self.update(Event::Resized(area_of(size)), services);
            }
            FromClient::Resume { size } if client.editing.is_none() => {
                client.display.take_back();
                self.update(Event::Resized(area_of(size)), services);
            }
            FromClient::Suspend if client.editing.is_none() => client.suspend(),
            FromClient::Detach => self.quit(services),
            FromClient::Edited { error } if let Some(editing) = client.editing.take() => {
                let edited = editing.finish(error);
                self.update(Event::Edited(editing.draft, edited), services);
            }
            FromClient::Token { id, result } if let Some(answer) = client.token_answers.remove(&id) => {
                let _ = answer.send(result);
            }
            FromClient::Problem { text } => {
                self.update(Event::Notice(Notice { level: Level::Error, text }), services)
            }
            _ => {}
        }
    }

    pub fn on_terminal(&mut self, activity: Activity, services: &mut Services) {
        let Some(client) = &mut self.client else { return };
        match activity {
            Activity::Input(bytes) => {
                for input in client.display.decode(&bytes) {
                    self.on_input(input, services);
                }
            }
            Activity::Drained => {}
            Activity::TakenAway => client.display.lend(),
            Activity::HungUp => self.quit(services),
        }
    }

    /// Keys that follow a quit or a suspension were not meant for the dashboard.
    fn on_input(&mut self, input: Input, services: &mut Services) {
        if self.client.as_ref().is_some_and(|client| !client.display.is_lent()) {
            self.update(Event::Input(input), services);
        }
    }

    pub fn on_time(&mut self, now: Instant, services: &mut Services) {
        let Some(client) = &mut self.client else { return };
        let is_tick_due = client.tick_due.take_if(|due| *due <= now).is_some();
        if let Some(key) = client.display.on_time(now) {
            self.on_input(key, services);
        }
        if is_tick_due {
            self.update(Event::Tick, services);
        }
    }

    pub fn on_output(&mut self, pane: PaneId, sessions: &Sessions) {
        let Some(client) = &mut self.client else { return };
        if sessions.shown_to(self.app.shared.client).contains(&pane) {
            client.display.note_change(!self.app.view.workspace.is_in_current_tab(pane));
        } else if !sessions.is_shown(pane) {
            // Its tab gets a badge.
            client.display.note_change(true);
        }
    }

    /// Tells the app when its terminal has been lent or has stalled, and when that is over.
    pub fn follow_display(&mut self, services: &mut Services) {
        let is_away = self.client.as_ref().map(|client| client.display.is_out_of_sight());
        if let Some(is_away) = is_away.filter(|is_away| *is_away != self.app.shared.is_away) {
            self.update(Event::Away(is_away), services);
        }
    }

    pub fn draw_if_due(&mut self, now: Instant, services: &mut Services) {
        if self.client.as_mut().is_some_and(|client| client.display.take_frame(now)) {
            self.with_app(services, |app, client| client.map(|client| client.draw(app)));
        }
    }
}
