//! What clients ask of the server.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::connection::{Call, Outbox};
use super::dashboard::{Client, Dashboard, area_of};
use super::display::Display;
use super::protocol::{Attach, FromServer, Hello, Origin, Request, Status};
use super::terminal::Terminal;
use super::{Ending, Server, store};
use crate::app::{self, App};
use crate::config::Config;
use crate::fleet::Fleet;
use crate::git::Worktree;
use crate::model::{Error, Result};
use crate::ops::Caller;
use crate::session::inventory::AccountStatus;
use crate::session::{ClientId, Level, Notice};
use crate::terminal::link::Link;

const MAX_DASHBOARDS: usize = 64;
/// Drawing the first frame would hold up those requests, and a local shell is often there by then.
const TIME_TO_ASK_FOR_SHELLS: Duration = Duration::from_millis(5);
const OTHER_BUILD: &str = "the server is of another build; `sandbar server restart` replaces it";

impl Server {
    pub(super) fn on_call(&mut self, Call { client, hello, request, descriptors, outbox }: Call) {
        self.services.sessions.now = Timestamp::now();
        match request {
            Request::Attach(attach) => match self.prepare(&attach, descriptors) {
                Ok((config, terminal)) => {
                    let mut display = Display::new(terminal, &attach.origin.environment);
                    if !attach.open.is_empty() {
                        display.pacer.hold_until(Instant::now() + TIME_TO_ASK_FOR_SHELLS);
                    }
                    self.attach(client, attach, config, Client::new(display, outbox));
                    self.mention_other_build(client, &hello);
                }
                Err(error) => self.refuse(&error, &hello, &outbox),
            },
            Request::Restore(origin) => match self.reconfigure(&origin) {
                Ok(_) => {
                    store::import_workspaces(&self.services.fleet.folders, &mut self.services.sessions);
                    self.services.sessions.reconnect_all();
                    outbox.send(FromServer::Status(self.status()));
                }
                Err(error) => self.refuse(&error, &hello, &outbox),
            },
            Request::Panes(call) => match self.prepare_for_script(&call) {
                Ok(()) => self.start_script(client, call.request, outbox),
                Err(error) => self.refuse(&error, &hello, &outbox),
            },
            Request::Status => outbox.send(FromServer::Status(self.status())),
            Request::Stop { is_restart } => self.ending = Some(Ending { is_restart }),
            Request::Unknown => {
                self.refuse(&Error::Invalid("the server does not know that request".into()), &hello, &outbox)
            }
        }
    }

    /// The cause may be a request, or a key in the config, that this build does not know yet.
    fn refuse(&self, error: &Error, hello: &Hello, outbox: &Outbox) {
        let advice =
            if hello.build == self.hello.build { String::new() } else { format!(" ({OTHER_BUILD})") };
        outbox.send(FromServer::Error { message: format!("{error}{advice}") });
    }

    fn mention_other_build(&mut self, client: ClientId, hello: &Hello) {
        if let Some(dashboard) = self.dashboards.get_mut(&client).filter(|_| hello.build != self.hello.build)
        {
            let notice = Notice { level: Level::Warning, text: OTHER_BUILD.into() };
            dashboard.update(app::Event::Notice(notice), &mut self.services);
        }
    }

    fn prepare(&mut self, attach: &Attach, mut descriptors: Vec<OwnedFd>) -> Result<(Config, Terminal)> {
        if self.services.sessions.viewer_count() >= MAX_DASHBOARDS {
            return Err(Error::Invalid(format!("at most {MAX_DASHBOARDS} dashboards can be open")));
        }
        let descriptor =
            descriptors.pop().ok_or_else(|| Error::Invalid("no terminal came with the request".into()))?;
        let terminal = Terminal::new(descriptor)?;
        Ok((self.reconfigure(&attach.origin)?, terminal))
    }

    fn attach(&mut self, id: ClientId, attach: Attach, config: Config, client: Client) {
        let Attach { size, read_only, open, focus, .. } = attach;
        tracing::info!(client = id, read_only, "attached");
        let mut app = App::new(id, config, area_of(size), read_only);
        let folder = attach.origin.environment.directory().ok();
        app.tasks.repository =
            folder.and_then(|folder| Some((Worktree::top_above(folder)?.into(), folder.into())));
        let sessions = &mut self.services.sessions;
        sessions.add_viewer(id, read_only);
        store::import_workspaces(&self.services.fleet.folders, sessions);
        if !read_only {
            sessions.reconnect_all();
            for (_, detached) in self.dashboards.extract_if(.., |_, other| other.client.is_none()) {
                app.take_over(detached.app);
            }
        }
        let caller = Caller { environment: self.services.fleet.environment.clone(), is_read_only: read_only };
        let dashboard = self.dashboards.entry(id).or_insert(Dashboard::new(app, caller, client));
        dashboard.update(app::Event::Attached(open), &mut self.services);
        if let Some(focus) = focus {
            dashboard.update(app::Event::Returned(focus), &mut self.services);
        }
    }

    /// Reads the config and opens the accounts again, as this client would.
    pub(super) fn reconfigure(&mut self, origin: &Origin) -> Result<Config> {
        let mut environment = origin.environment.clone();
        environment.token_requests = Some(self.token_requests.clone());
        let environment = Arc::new(environment);
        let mut folders = self.services.fleet.folders.clone();
        folders.config_file = Path::new(origin.config_file.as_os_str()).to_owned();
        let config = Config::load(&folders.config_file, &environment)?;
        let fleet = Arc::new(Fleet::open(&config, &folders, &environment, None));
        let sessions = &mut self.services.sessions;
        // A client that lacks a key, such as one over SSH, must not take an account from those who use it.
        for account in self.services.fleet.accounts() {
            let is_in_use = sessions.viewer_count() > 0 || sessions.needs_account(&account.name);
            if is_in_use && !fleet.account(&account.name).is_ok_and(|new| !new.lacks_credential) {
                fleet.add(account);
            }
        }
        sessions.configure(&config);
        sessions.inventory.set_accounts(fleet.accounts().iter().map(|it| AccountStatus::of(it)).collect());
        sessions.inventory.missing_logins.clone_from(&fleet.missing_logins);
        self.pollers.stop_all();
        self.links.fleet.send_replace(fleet.clone());
        self.services.fleet = fleet;
        self.load_work();
        Ok(config)
    }

    fn status(&self) -> Status {
        let sessions = &self.services.sessions;
        let live = || sessions.panes().filter(|pane| pane.link == Link::Live);
        let fragile = live().filter(|pane| !pane.properties.can_reattach).map(|pane| {
            let tab = sessions.tab_index_of(pane.id).map_or(0, |index| index + 1);
            format!("{} (tab {tab})", pane.reference())
        });
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            dashboards: sessions.viewer_count(),
            panes: sessions.panes().count(),
            connected: live().count(),
            pane_commands: self.script_outboxes.len(),
            operations: self.services.runner.under_way().map(String::from).collect(),
            fragile_shells: fragile.collect(),
            expiring_work: sessions.copies.expiring().map(|work| work.reference()).collect(),
        }
    }
}
