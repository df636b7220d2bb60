//! Reaching a sandbox's ports, and what is done with a URL.

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::action::Action;
use super::commands::READ_ONLY;
use super::dialog::Dialog;
use super::inspect::{InspectDialog, Inspection, Job, Task};
use super::inventory::Row;
use super::port_prompt::PortPrompt;
use super::{App, Effect};
use crate::config::Context;
use crate::fleet::{Forward, Mapping, Served};
use crate::model::{Endpoint, Result, SandboxKey, Service, plural, web_url};

/// What the user wants of a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Open,
    Copy,
    CopyPassword,
    Forward,
    StopForwarding,
    Expose,
    Unexpose,
}

impl Purpose {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Copy => "copy the URL of",
            Self::CopyPassword => "copy the password of",
            Self::Forward => "forward",
            Self::StopForwarding => "stop forwarding",
            Self::Expose => "expose",
            Self::Unexpose => "unexpose",
        }
    }
}

pub enum Reached {
    Endpoint(Endpoint),
    Forward(Served),
    /// It has no endpoint until it is exposed.
    Unexposed,
}

pub struct Forwarding {
    pub key: SandboxKey,
    pub served: Served,
    pub(super) job: Job,
}

impl App {
    pub fn forwards_of(&self, key: &SandboxKey) -> impl Iterator<Item = &Served> {
        self.inspector.forwards.iter().filter(move |it| it.key == *key).map(|it| &it.served)
    }

    pub(super) fn check_purpose(&self, purpose: Purpose, row: &Row) -> Result<(), String> {
        let (sandbox, can) = (&row.sandbox, &row.sandbox.capabilities);
        let possible = match purpose {
            Purpose::StopForwarding => {
                return self
                    .forwards_of(&row.key)
                    .next()
                    .map(drop)
                    .ok_or("none of its ports is forwarded".into());
            }
            Purpose::Open | Purpose::Copy if can.endpoints => Ok(()),
            Purpose::Open | Purpose::Copy | Purpose::CopyPassword | Purpose::Forward => {
                Forward::check(sandbox)
            }
            Purpose::Expose | Purpose::Unexpose => sandbox.check_usable(can.expose),
        };
        possible.map_err(|reason| format!("cannot {} a port of {}: {reason}", purpose.verb(), sandbox.name))
    }

    /// Where there is one port to choose from and nothing is changed, there is no question.
    pub(super) fn offer_ports(&mut self, key: &SandboxKey, purpose: Purpose) {
        let (Some(row), Some(findings)) = (self.inventory.get(key), &self.inspector.findings) else { return };
        if let (Purpose::Open | Purpose::Copy, Some(Err(error))) = (purpose, &findings.endpoints) {
            return self.complain(format!("cannot list its endpoints: {error}"));
        }
        let prompt = PortPrompt::new(row, purpose, findings, self.forwards_of(key));
        match (purpose, &prompt.suggestions[..]) {
            (Purpose::Open | Purpose::Copy | Purpose::StopForwarding, [only]) => {
                self.reach(key, purpose, Mapping { local: None, service: only.service })
            }
            _ => self.ask_for_port(prompt),
        }
    }

    fn ask_for_port(&mut self, prompt: PortPrompt) {
        if self.is_resting_on_list() {
            self.dialog = Some(Dialog::Inspect(InspectDialog::Port(prompt)));
        }
    }

    /// An endpoint is always fetched afresh, since its URL may be signed and short-lived.
    pub(super) fn reach(&mut self, key: &SandboxKey, purpose: Purpose, mapping: Mapping) {
        let is_meant = |it: &Forwarding| {
            let is_there = mapping.local.is_none_or(|local| local == it.served.address.port());
            it.key == *key && it.served.service == mapping.service && is_there
        };
        match (purpose, self.inspector.forwards.iter().position(is_meant)) {
            (Purpose::StopForwarding, Some(index)) => {
                let Forwarding { job, served, .. } = self.inspector.forwards.remove(index);
                self.cancel(Some(job));
                self.tell(format!("stopped forwarding {}", served.service));
            }
            (Purpose::StopForwarding, None) => self.tell(format!("{} is not forwarded", mapping.service)),
            (Purpose::Open | Purpose::Copy | Purpose::Forward, Some(index)) => {
                self.use_forward(purpose, &self.inspector.forwards[index].served.clone())
            }
            _ => {
                self.tell(format!("asking for {}", mapping.service));
                self.start_task(key, Task::Reach(purpose, mapping));
            }
        }
    }

    pub(super) fn on_reached(
        &mut self,
        job: Job,
        key: SandboxKey,
        purpose: Purpose,
        Mapping { service, .. }: Mapping,
        result: Result<Reached>,
    ) {
        if matches!(purpose, Purpose::Expose | Purpose::Unexpose) {
            self.end_watch();
        }
        match (result, purpose) {
            (Err(error), _) => self.complain(format!("cannot {} {service}: {error}", purpose.verb())),
            (Ok(Reached::Forward(served)), _) => {
                self.use_forward(purpose, &served);
                self.inspector.forwards.push(Forwarding { key, served, job });
            }
            (Ok(Reached::Unexposed), Purpose::Unexpose) => {
                self.tell(format!("{service} is no longer exposed"))
            }
            (Ok(Reached::Unexposed), _) => self.propose_exposing(&key, service),
            (Ok(Reached::Endpoint(_)), Purpose::Expose) if service == Service::CodeServer => {
                self.reach(&key, Purpose::Open, Mapping::CODE_SERVER)
            }
            (Ok(Reached::Endpoint(endpoint)), Purpose::Expose) => {
                self.tell(format!("exposed {service} at {} ({})", endpoint.shown_url(), endpoint.access()))
            }
            (Ok(Reached::Endpoint(endpoint)), Purpose::CopyPassword) => match endpoint.password {
                Some(password) => {
                    self.effects.push(Effect::Copy(password.expose_secret().to_owned()));
                    self.tell(format!("copied the password of {service}"));
                }
                None => self.tell(format!("{service} has no password that sandbar knows")),
            },
            (Ok(Reached::Endpoint(endpoint)), _) => match endpoint.url.clone() {
                Some(url) => self.use_url(purpose, url, &endpoint.shown_url(), endpoint.password.as_ref()),
                None => self.tell(format!("{service} has no URL")),
            },
        }
    }

    fn propose_exposing(&mut self, key: &SandboxKey, service: Service) {
        if self.is_read_only {
            return self.tell(format!("{service} is not exposed, and {READ_ONLY}"));
        }
        self.tell(format!("{service} is not exposed"));
        if let Some(row) = self.inventory.get(key) {
            self.ask_for_port(PortPrompt::for_exposing(row, service));
        }
    }

    fn use_forward(&mut self, purpose: Purpose, served: &Served) {
        match web_url(&served.to_string()).filter(|_| purpose != Purpose::Forward) {
            Some(url) => self.use_url(purpose, url, &served.to_string(), served.password.as_ref()),
            None => self.tell(format!("forwarding {} at {served}", served.service)),
        }
    }

    fn use_url(&mut self, purpose: Purpose, url: Url, shown: &str, password: Option<&SecretString>) {
        let key = Action::Inspect(Inspection::CopyPassword).shortcut(&self.keymap, Context::Dashboard);
        let hint = password.and(key).map(|key| format!("; {key} copies its password")).unwrap_or_default();
        let (done, effect) = match purpose {
            Purpose::Copy => ("copied", Effect::Copy(url.into())),
            _ => ("opening", Effect::Browse(url)),
        };
        self.tell(format!("{done} {shown}{hint}"));
        self.effects.push(effect);
    }

    pub(super) fn browse(&mut self, url: Url) {
        self.tell(format!("opening {url}"));
        self.effects.push(Effect::Browse(url));
    }

    /// A terminal never confirms a copy, so a short text is shown too.
    pub(super) fn copy(&mut self, text: String) {
        match text.lines().count() {
            0 => return self.tell("there is nothing to copy"),
            1 => self.tell(format!("copied {}", text.chars().take(200).collect::<String>())),
            lines => self.tell(format!("copied {}", plural(lines, "line", "lines"))),
        }
        self.effects.push(Effect::Copy(text));
    }
}
