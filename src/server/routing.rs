//! Which part of the server gets an event, and what follows from it.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::links::LinkId;
use super::{Event, Server, instant_of};
use crate::app;
use crate::ops::{Caller, WorkStore};
use crate::provider::Input;
use crate::session::{self, Effect, PaneId};
use crate::terminal::Appearance;
use crate::terminal::link::Report;

const PAUSE_BETWEEN_EXAMINATIONS: Duration = Duration::from_millis(300);
/// For a pane that a script is waiting for.
const PAUSE_WHILE_AWAITED: Duration = Duration::from_millis(25);

impl Server {
    pub(super) fn handle(&mut self, event: Event) {
        let Self { dashboards, services, .. } = self;
        match event {
            Event::Greeted => self.first_client_due = None,
            Event::Called(call) => self.on_call(*call),
            Event::Message(id, message) if let Some(it) = dashboards.get_mut(&id) => {
                it.on_message(message, services)
            }
            Event::Closed(id) if let Some(it) = dashboards.get_mut(&id) => it.on_connection_lost(services),
            Event::Terminal(id, activity) if let Some(it) = dashboards.get_mut(&id) => {
                it.on_terminal(activity, services)
            }
            Event::Closed(id) => self.end_script(id),
            Event::Message(..) | Event::Terminal(..) => {}
            Event::Link(pane, link, report) => self.on_report(pane, link, report),
            Event::Op(op, update) => match dashboards.values_mut().find(|dashboard| dashboard.app.owns(op)) {
                Some(dashboard) => dashboard.update(app::Event::Op(op, update), services),
                None => self.update_sessions(session::Event::Op(op, update)),
            },
            Event::Sessions(event) => self.update_sessions(event),
            // With no client, the request is dropped, and its account runs the command itself.
            Event::Token(request) => {
                if let Some(newest) = dashboards.values_mut().rev().find_map(|it| it.client.as_mut()) {
                    newest.ask_for_token(request);
                }
            }
            Event::Notice(level, text) => services.sessions.notify(level, text),
            Event::Time => self.on_time(Instant::now()),
        }
    }

    fn on_report(&mut self, pane: PaneId, link: LinkId, report: Report) {
        let sessions = &self.services.sessions;
        match report {
            Report::Output => {
                for dashboard in self.dashboards.values_mut() {
                    dashboard.on_output(pane, sessions);
                }
            }
            Report::Echoed => {
                for client in self.dashboards.values_mut().filter_map(|it| it.client.as_mut()) {
                    client.display.pacer.hurry();
                }
            }
            Report::Unexamined if sessions.is_awaited(pane) => self.examine_within(PAUSE_WHILE_AWAITED),
            Report::Unexamined => self.examine_within(PAUSE_BETWEEN_EXAMINATIONS),
            report if self.links.is_current(pane, link) => {
                self.update_sessions(session::Event::Session(pane, report))
            }
            _ => {}
        }
    }

    fn examine_within(&mut self, pause: Duration) {
        let latest = Instant::now() + pause;
        self.examination_due = Some(self.examination_due.map_or(latest, |due| due.min(latest)));
    }

    fn on_time(&mut self, now: Instant) {
        let take_due = |due: &mut Option<Instant>| due.take_if(|due| *due <= now).is_some();
        take_due(&mut self.first_client_due);
        if take_due(&mut self.tick_due) {
            self.update_sessions(session::Event::Tick);
        }
        if take_due(&mut self.examination_due) {
            self.update_sessions(session::Event::Examine);
        }
        for dashboard in self.dashboards.values_mut() {
            dashboard.on_time(now, &mut self.services);
        }
    }

    fn update_sessions(&mut self, event: session::Event) {
        self.services.sessions.update(event, Timestamp::now());
        self.schedule();
    }

    fn schedule(&mut self) {
        self.tick_due = self.services.sessions.next_tick().map(instant_of);
        if self.services.sessions.is_any_pane_settling() {
            self.examine_within(PAUSE_BETWEEN_EXAMINATIONS);
        }
    }

    /// Passes on what the last event has changed, and draws.
    pub(super) fn settle(&mut self) {
        for dashboard in self.dashboards.values_mut() {
            dashboard.follow_display(&mut self.services);
        }
        self.poll_scripts();
        if self.services.sessions.has_changed() {
            self.spread_changes();
        }
        for effect in self.services.sessions.take_effects() {
            self.perform(effect);
        }
        self.publish_appearance();
        self.pollers.set_watched(self.dashboards.values().any(|it| it.app.is_list_watched()));
        let displays = self.dashboards.values_mut().filter_map(|it| Some(&mut it.client.as_mut()?.display));
        self.alerts.deliver(&self.services.sessions.agents, &self.services.fleet.environment, displays);
        let now = Instant::now();
        for dashboard in self.dashboards.values_mut() {
            dashboard.draw_if_due(now, &mut self.services);
        }
        self.dashboards.retain(|_, dashboard| dashboard.is_worth_keeping());
    }

    fn spread_changes(&mut self) {
        self.services.sessions.settle(Timestamp::now());
        self.schedule();
        self.broadcast(|| app::Event::Tick);
        let sessions = &mut self.services.sessions;
        self.links.replaces_shells.send_replace(sessions.has_viewer_who_types());
        self.pollers.follow(sessions, &self.services.fleet);
        self.store.save_later(sessions.saved());
    }

    /// Programs get the colours of the terminal that told them last. With no terminal, none are waited for.
    fn publish_appearance(&mut self) {
        let told = self
            .dashboards
            .values_mut()
            .filter_map(|it| it.client.as_mut()?.display.take_appearance())
            .last();
        let is_unknowable = || self.services.sessions.viewer_count() == 0 && !self.links.tasks.is_empty();
        if told.is_some() {
            self.links.appearance.send_replace(told);
        } else if self.links.appearance.borrow().is_none() && is_unknowable() {
            self.links.appearance.send_replace(Some(Appearance::default()));
        }
    }

    fn broadcast(&mut self, event: impl Fn() -> app::Event) {
        for dashboard in self.dashboards.values_mut().filter(|dashboard| dashboard.client.is_some()) {
            dashboard.update(event(), &mut self.services);
        }
    }

    pub(super) fn load_work(&mut self) {
        // `sandbar work` names the records that cannot be read.
        let (records, _) = WorkStore::new(&self.services.fleet.folders.state()).all();
        self.services.sessions.set_work(records);
    }

    fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Start(id, op) => {
                let fleet = &self.services.fleet;
                let caller = Caller { environment: fleet.environment.clone(), is_read_only: false };
                self.services.runner.start(id, *op, fleet, &caller);
            }
            Effect::Refresh(account, ticket) => self.pollers.refresh(&account, ticket),
            Effect::LoadWork => self.load_work(),
            Effect::Connect(pane, plan) => self.links.connect(pane, plan),
            Effect::Send(pane, bytes) => self.links.send(pane, Input::Bytes(bytes.into())),
            Effect::Resize(pane, size) => self.links.send(pane, Input::Resize(size)),
            Effect::Disconnect(pane) => self.links.disconnect(pane),
            Effect::EndShell(pane, key, session) => self.links.end_shell(pane, key, session),
            Effect::Alert(alert) => self.alerts.push(&alert, &self.services.sessions.agents),
            Effect::Notice(notice) => self.broadcast(|| app::Event::Notice(notice.clone())),
            Effect::Expiring(row) => self.broadcast(|| app::Event::Expiring(row.clone())),
            Effect::Bell(pane) => self.broadcast(|| app::Event::Bell(pane)),
            Effect::Clipboard(pane, text) => self.broadcast(|| app::Event::Clipboard(pane, text.clone())),
        }
    }
}
