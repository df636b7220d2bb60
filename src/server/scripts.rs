//! Scripts' connections: starting their requests, and sending the answers.

use jiff::Timestamp;

use super::connection::Outbox;
use super::protocol::{FromServer, PanesCall};
use super::{Server, store};
use crate::model::{Error, NamedSandbox, Result};
use crate::ops::Access;
use crate::session::ClientId;
use crate::session::script::{Answer, PaneRequest};

const MAX_SCRIPTS: usize = 512;

impl Server {
    /// A script may be what has started the server, which then has no accounts and no links yet.
    pub(super) fn prepare_for_script(&mut self, call: &PanesCall) -> Result<()> {
        if self.script_outboxes.len() >= MAX_SCRIPTS {
            return Err(Error::Invalid(format!("at most {MAX_SCRIPTS} pane commands can run at once")));
        }
        if call.request.changes_things() {
            Access::Changes.permit(call.read_only)?;
        }
        let fleet = &self.services.fleet;
        let is_unattended = self.services.sessions.viewer_count() == 0;
        let needs_accounts = match &call.request {
            PaneRequest::MostUrgent | PaneRequest::Forget { .. } => return Ok(()),
            PaneRequest::WorkChanged { expires_at: None, .. } => return Ok(()),
            PaneRequest::Spawn { sandbox: NamedSandbox { key, .. }, .. }
            | PaneRequest::WorkChanged { sandbox: key, .. } => {
                is_unattended || !fleet.account(&key.account).is_ok_and(|it| !it.lacks_credential)
            }
            PaneRequest::Reconnect { .. } | PaneRequest::Resume { .. } => is_unattended,
            _ => fleet.accounts().is_empty(),
        };
        if needs_accounts {
            self.reconfigure(&call.origin)?;
            store::import_workspaces(&self.services.fleet.folders, &mut self.services.sessions);
        }
        if !call.read_only && !self.services.sessions.may_connect() {
            self.services.sessions.reconnect_all();
        }
        Ok(())
    }

    pub(super) fn start_script(&mut self, client: ClientId, request: PaneRequest, outbox: Outbox) {
        match self.scripts.start(client, request, &mut self.services.sessions) {
            Ok(()) => _ = self.script_outboxes.insert(client, outbox),
            Err(problem) => outbox.send(FromServer::Reply(problem.into())),
        }
    }

    pub(super) fn end_script(&mut self, client: ClientId) {
        self.script_outboxes.remove(&client);
        self.scripts.cancel(client, &mut self.services.sessions);
    }

    pub(super) fn poll_scripts(&mut self) {
        if self.script_outboxes.is_empty() {
            return;
        }
        for Answer { client, reply, is_last } in
            self.scripts.poll(&mut self.services.sessions, Timestamp::now())
        {
            let is_sent =
                self.script_outboxes.get(&client).is_some_and(|it| it.try_send(FromServer::Reply(reply)));
            // A reader that is far behind is cut off, so that it never misses an event unawares.
            if is_last || !is_sent {
                self.end_script(client);
            }
        }
        // One that a panic has ended must not leave its client waiting.
        self.script_outboxes.retain(|client, _| self.scripts.is_running(*client));
    }
}
