//! Reaching a sandbox's ports, and what is done with a URL.

use std::collections::HashMap;

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::inspect::{Findings, Inspector};
use crate::app::action::Action;
use crate::app::dialogs::Dialog;
use crate::app::dialogs::port_prompt::{PortPrompt, Suggestion};
use crate::app::effect::Effect;
use crate::app::shared::{READ_ONLY, Shared, require};
use crate::app::view::View;
use crate::config::Context;
use crate::model::{Endpoint, SandboxKey, Service, web_url};
use crate::ops::{Forward, InspectOp, Mapping, OpId, Outcome, PortAction, SandboxOp, Served, Update};

#[derive(Default)]
pub struct Ports {
    requests: HashMap<OpId, Request>,
    /// The oldest first. Each lasts as long as its request.
    forwards: Vec<(OpId, SandboxKey, Served)>,
}

#[derive(Clone)]
struct Request {
    key: SandboxKey,
    action: PortAction,
    /// `None` while the ports to choose from are being listed.
    service: Option<Service>,
}

pub fn check_code_server(view: &View) -> Result<(), String> {
    let sandbox = &view.table.selected().ok_or("the list is empty")?.sandbox;
    let possible = sandbox.check_usable(sandbox.capabilities.code_server);
    possible.map_err(|reason| format!("cannot reach code-server in {}: {reason}", sandbox.name))
}

impl Ports {
    pub fn forwards_of(&self, key: &SandboxKey) -> impl Iterator<Item = &Served> {
        self.forwards.iter().filter(move |(_, owner, _)| owner == key).map(|(.., served)| served)
    }

    pub fn check(&self, action: PortAction, view: &View) -> Result<(), String> {
        let row = view.table.selected().ok_or("the list is empty")?;
        let sandbox = &row.sandbox;
        let possible = match action {
            PortAction::StopForwarding => {
                let is_forwarding = self.forwards_of(&row.key).next().is_some();
                return require(is_forwarding, "none of its ports is forwarded");
            }
            PortAction::Open | PortAction::Copy if sandbox.capabilities.endpoints => Ok(()),
            PortAction::Expose | PortAction::Unexpose => sandbox.check_usable(sandbox.capabilities.expose),
            _ => Forward::check(sandbox),
        };
        possible.map_err(|reason| format!("cannot {} a port of {}: {reason}", action.verb(), sandbox.name))
    }

    pub fn perform(&mut self, action: PortAction, findings: &Findings, view: &mut View, shared: &mut Shared) {
        let Some(target) = view.table.selected().map(|row| row.target()) else { return };
        if matches!(action, PortAction::Open | PortAction::Copy) {
            let op = shared.start(target.op(SandboxOp::Inspect(InspectOp::ListPorts)));
            self.requests.insert(op, Request { key: target.key(), action, service: None });
        } else {
            self.choose_port(action, findings, view, shared);
        }
    }

    /// Where there is one port to choose from and nothing is changed, there is no question.
    fn choose_port(&mut self, action: PortAction, findings: &Findings, view: &mut View, shared: &mut Shared) {
        let Some(row) = view.table.selected().cloned() else { return };
        let key = &row.key;
        if let (PortAction::Open | PortAction::Copy, Some(Err(error))) = (action, &findings.endpoints) {
            return shared.show_error(format!("cannot list its endpoints: {error}"));
        }
        let suggestions = self.suggestions(key, action, findings);
        match (action, &suggestions[..]) {
            (PortAction::Open | PortAction::Copy | PortAction::StopForwarding, [only]) => {
                self.reach(key, action, Mapping { local: None, service: only.service }, shared)
            }
            _ if view.is_idle_on_list() => {
                view.dialogs.push(Dialog::Port(PortPrompt::new(&row, action, suggestions)))
            }
            _ => {}
        }
    }

    fn suggestions(&self, key: &SandboxKey, action: PortAction, findings: &Findings) -> Vec<Suggestion> {
        let endpoints: Vec<_> = findings.endpoints.iter().flatten().flatten().collect();
        let forwarded = self.forwards_of(key).map(|served| (served.service, served.to_string()));
        let exposed = endpoints.iter().map(|it| {
            let is_code_server = Service::CodeServer.is_served_by(it);
            (if is_code_server { Service::CodeServer } else { Service::Port(it.port) }, it.shown_url())
        });
        let listeners = findings.listeners.iter().flatten().flatten();
        let unexposed = listeners
            .filter(|it| endpoints.iter().all(|endpoint| endpoint.port != it.port))
            .map(|it| (Service::Port(it.port), it.program.clone().unwrap_or_default()));
        let all: Vec<_> = match action {
            PortAction::StopForwarding => forwarded.collect(),
            PortAction::Expose => unexposed.collect(),
            PortAction::Unexpose => exposed.collect(),
            _ => forwarded.chain(exposed).chain(unexposed).collect(),
        };
        let mut suggestions: Vec<Suggestion> = Vec::new();
        for (service, detail) in all {
            if suggestions.iter().all(|earlier| earlier.service != service) {
                suggestions.push(Suggestion { service, detail });
            }
        }
        suggestions
    }

    /// An endpoint is always fetched afresh, since its URL may be signed and short-lived.
    pub fn reach(&mut self, key: &SandboxKey, action: PortAction, mapping: Mapping, shared: &mut Shared) {
        let service = mapping.service;
        let forward = self.forwards.iter().position(|(_, owner, served)| {
            let is_same_port = mapping.local.is_none_or(|port| port == served.address.port());
            owner == key && served.service == service && is_same_port
        });
        match (action, forward) {
            (PortAction::StopForwarding, Some(index)) => {
                self.stop_forwarding(self.forwards[index].0, shared);
                shared.show_info(format!("stopped forwarding {service}"));
            }
            (PortAction::StopForwarding, None) => shared.show_info(format!("{service} is not forwarded")),
            (PortAction::Open | PortAction::Copy | PortAction::Forward, Some(index)) => {
                use_forward(action, &self.forwards[index].2, shared)
            }
            _ => {
                let Some(target) = shared.sessions.inventory.get(key).map(|row| row.target()) else { return };
                shared.show_info(format!("asking for {service}"));
                let op = shared.start(target.op(SandboxOp::Port(action, mapping)));
                self.requests.insert(op, Request { key: key.clone(), action, service: Some(service) });
            }
        }
    }

    fn stop_forwarding(&mut self, op: OpId, shared: &mut Shared) {
        self.forwards.retain(|(other, ..)| *other != op);
        self.requests.remove(&op);
        shared.cancel([op]);
    }

    /// Stops the forwards of sandboxes that are gone.
    pub fn follow_sandboxes(&mut self, shared: &mut Shared) {
        let gone = self.forwards.iter().filter(|(_, key, _)| shared.sessions.inventory.get(key).is_none());
        for op in gone.map(|(op, ..)| *op).collect::<Vec<_>>() {
            self.stop_forwarding(op, shared);
        }
    }

    pub fn owns(&self, op: OpId) -> bool {
        self.requests.contains_key(&op)
    }

    pub fn on_update(
        &mut self,
        op: OpId,
        update: Update,
        inspector: &mut Inspector,
        view: &mut View,
        shared: &mut Shared,
    ) {
        let Some(Request { key, action, service }) = self.requests.get(&op).cloned() else { return };
        if let Update::Done(_) = update {
            self.requests.remove(&op);
            if matches!(action, PortAction::Expose | PortAction::Unexpose) {
                inspector.end_watch(shared);
            }
        }
        match (update, service) {
            (_, None) if !inspector.is_about(&key) => {}
            (Update::Finding(finding), _) => inspector.findings.add(finding),
            (Update::Done(_), None) => self.choose_port(action, &inspector.findings, view, shared),
            (Update::Forwarding(served), _) => {
                use_forward(action, &served, shared);
                self.forwards.push((op, key, served));
            }
            (Update::Warning(problem), _) => {
                let name = shared.sessions.inventory.get(&key).map_or(&key.id, |row| &row.sandbox.name);
                shared.show_error(format!("forwarding to {name}: {problem}"));
            }
            (Update::Done(result), Some(service)) => match result {
                Err(error) => shared.show_error(format!("cannot {} {service}: {error}", action.verb())),
                Ok(Outcome::Endpoint(_))
                    if service == Service::CodeServer && action == PortAction::Expose =>
                {
                    self.reach(&key, PortAction::Open, Mapping::CODE_SERVER, shared)
                }
                Ok(Outcome::Endpoint(endpoint)) => use_endpoint(action, service, &endpoint, shared),
                Ok(_) if action == PortAction::Unexpose => {
                    shared.show_info(format!("{service} is no longer exposed"))
                }
                Ok(_) => propose_exposing(&key, service, view, shared),
            },
            _ => {}
        }
    }
}

fn propose_exposing(key: &SandboxKey, service: Service, view: &mut View, shared: &mut Shared) {
    if shared.is_read_only {
        return shared.show_info(format!("{service} is not exposed, and {READ_ONLY}"));
    }
    shared.show_info(format!("{service} is not exposed"));
    if let Some(row) = shared.sessions.inventory.get(key).filter(|_| view.is_idle_on_list()) {
        let suggestions = vec![Suggestion { service, detail: String::new() }];
        view.dialogs.push(Dialog::Port(PortPrompt::new(row, PortAction::Expose, suggestions)));
    }
}

fn use_endpoint(action: PortAction, service: Service, endpoint: &Endpoint, shared: &mut Shared) {
    let shown = endpoint.shown_url();
    match (action, &endpoint.url, &endpoint.password) {
        (PortAction::Expose, ..) => {
            shared.show_info(format!("exposed {service} at {shown} ({})", endpoint.access()))
        }
        (PortAction::CopyPassword, _, Some(password)) => {
            shared.effects.push(Effect::Copy(password.expose_secret().to_owned()));
            shared.show_info(format!("copied the password of {service}"));
        }
        (PortAction::CopyPassword, ..) => {
            shared.show_info(format!("{service} has no password that sandbar knows"))
        }
        (_, Some(url), password) => use_url(action, url.clone(), &shown, password.as_ref(), shared),
        (_, None, _) => shared.show_info(format!("{service} has no URL")),
    }
}

fn use_forward(action: PortAction, served: &Served, shared: &mut Shared) {
    match web_url(&served.to_string()).filter(|_| action != PortAction::Forward) {
        Some(url) => use_url(action, url, &served.to_string(), served.password.as_ref(), shared),
        None => shared.show_info(format!("forwarding {} at {served}", served.service)),
    }
}

fn use_url(action: PortAction, url: Url, shown: &str, password: Option<&SecretString>, shared: &mut Shared) {
    let key = Action::CodeServer(PortAction::CopyPassword).shortcut(&shared.keymap, Context::Dashboard);
    let hint = password.and(key).map(|key| format!("; {key} copies its password")).unwrap_or_default();
    let (done, effect) = match action {
        PortAction::Copy => ("copied", Effect::Copy(url.into())),
        _ => ("opening", Effect::Browse(url)),
    };
    shared.show_info(format!("{done} {shown}{hint}"));
    shared.effects.push(effect);
}
