//! What the real binary cannot be made to show: panics, and hours of waiting.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::mpsc::Receiver;

use super::connection::{Call, Outbox};
use super::protocol::{Attach, FromServer, Hello, Origin, Request, SERVER};
use super::{Event, Server};
use crate::config::{Environment, Folders, OsText};
use crate::fleet::Account;
use crate::ipc::Listener;
use crate::model::{Capabilities, Consequence, Result, Sandbox, Shells, Size, Spec, State, Verb};
use crate::provider::{Attached, Connection, Page, Progress, Provider, SessionRequest};
use crate::session::inventory::AccountStatus;
use crate::session::{ClientId, Pane};
use crate::terminal::link::{Down, Link};

/// Has the sandboxes `bad` and `good`. Every verb panics, and so does a shell in `bad`.
#[derive(Default)]
struct Buggy {
    listings: AtomicUsize,
}

#[async_trait]
impl Provider for Buggy {
    async fn list(&self, _cursor: Option<&str>) -> Result<Page> {
        self.listings.fetch_add(1, Ordering::Relaxed);
        Ok(Page { sandboxes: vec![self.get("bad").await?, self.get("good").await?], ..Page::default() })
    }

    async fn get(&self, id: &str) -> Result<Sandbox> {
        let pause = Some(Consequence::KeepsEverything);
        let capabilities = Capabilities { shells: Some(Shells::default()), pause, ..Capabilities::default() };
        Ok(Sandbox {
            id: id.into(),
            name: id.into(),
            state: State::Running,
            capabilities,
            ..Sandbox::default()
        })
    }

    async fn create(&self, _spec: &Spec, _progress: Progress<'_>) -> Result<Sandbox> {
        panic!("on purpose")
    }

    async fn apply(&self, _sandbox: &Sandbox, _verb: Verb) -> Result<()> {
        panic!("on purpose")
    }

    async fn connect(&self, sandbox: &Sandbox, _request: &SessionRequest) -> Result<Connection> {
        assert_eq!(sandbox.id, "good", "on purpose");
        let (connection, mut input, output) = Connection::pair(Attached::New);
        tokio::spawn(async move {
            while input.recv().await.is_some() {}
            drop(output);
        });
        Ok(connection)
    }

    async fn end_session(&self, _sandbox: &str, _session: &str, _live: Option<Connection>) -> Result<()> {
        Ok(())
    }
}

struct Rig {
    server: Server,
    listener: Listener,
    folders: Folders,
    _folder: tempfile::TempDir,
}

impl Rig {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let folders = Folders::inside(folder.path().to_owned());
        std::fs::write(&folders.config_file, "discover = false").unwrap();
        let _lock = SERVER.lock(&folders).await.unwrap();
        let server = Server::new(&folders, Hello::new(&Environment::default())).unwrap();
        Self { server, listener: SERVER.listen(&folders).unwrap(), folders, _folder: folder }
    }

    /// Returns its terminal, and what the server says to it.
    fn attach(&mut self, client: ClientId) -> (UnixStream, Receiver<FromServer>) {
        let (terminal, servers_end) = UnixStream::pair().unwrap();
        let (outbox, messages) = Outbox::new();
        let origin = Origin {
            config_file: OsText::new(&self.folders.config_file),
            environment: Environment::default(),
        };
        let request = Request::Attach(Attach {
            origin,
            size: Size::default(),
            read_only: false,
            open: Vec::new(),
            focus: None,
        });
        let hello = self.server.hello.clone();
        let call = Call { client, hello, request, descriptors: vec![servers_end.into()], outbox };
        self.server.handle(Event::Called(call.into()));
        (terminal, messages)
    }

    async fn add_account(&mut self, name: &str) -> Arc<Buggy> {
        let provider = Arc::new(Buggy::default());
        let services = &mut self.server.services;
        let local = services.fleet.account("local").unwrap();
        let account = Account {
            name: name.into(),
            provider: provider.clone(),
            kind: local.kind,
            source: None,
            lacks_credential: false,
            create_fields: &[],
            http: local.http.clone(),
            rates: local.rates,
            state_folder: local.state_folder.clone(),
            changes: tokio::sync::Semaphore::new(1),
            wait_limit: None,
            mistake: None,
        };
        services.sessions.inventory.add_account(AccountStatus::of(&account));
        services.fleet.add(account.into());
        self.run_until(|server| server.services.sessions.inventory.rows().any(|row| row.key.account == name))
            .await;
        provider
    }

    async fn run_until(&mut self, condition: impl Fn(&Server) -> bool) {
        let running = async {
            self.server.settle();
            while !condition(&self.server) {
                let event = self.server.next_event(&self.listener).await;
                self.server.handle(event);
                self.server.settle();
            }
        };
        tokio::time::timeout(Duration::from_hours(2), running).await.unwrap();
    }
}

fn has_pane(server: &Server, name: &str, is_meant: impl Fn(&Link) -> bool) -> bool {
    server.services.sessions.panes().any(|pane: &Pane| pane.name == name && is_meant(&pane.link))
}

fn is_good_live(server: &Server) -> bool {
    has_pane(server, "good", |link| *link == Link::Live)
}

#[tokio::test(start_paused = true)]
async fn a_panic_ends_one_pane_one_operation_or_one_dashboard() {
    let mut rig = Rig::new().await;
    let (mut first, mut first_messages) = rig.attach(1);
    rig.add_account("work").await;
    first.write_all(b"\r\x1c0j\r").unwrap();
    let has_failed = |link: &Link| matches!(link, Link::Down(Down::Failed(why)) if why.contains("a bug"));
    rig.run_until(|server| has_pane(server, "bad", has_failed) && is_good_live(server)).await;

    first.write_all(b"\x1c0p").unwrap();
    let notice = |server: &Server| server.dashboards[&1].app.shared.notice.as_ref().map(|it| it.text.clone());
    rig.run_until(|server| {
        notice(server).is_some_and(|text| text == "cannot pause good: a bug in sandbar ended it")
    })
    .await;

    let _second = rig.attach(2);
    let dashboard = rig.server.dashboards.get_mut(&1).unwrap();
    dashboard.with_app(&mut rig.server.services, |_, _| panic!("on purpose"));
    rig.run_until(|server| server.dashboards.len() == 1).await;
    let last = std::iter::from_fn(|| first_messages.try_recv().ok()).last();
    assert!(matches!(last, Some(FromServer::Error { message }) if message.contains("server.log")));
    assert!(rig.server.dashboards[&2].client.is_some() && is_good_live(&rig.server));
}

#[tokio::test(start_paused = true)]
async fn with_no_dashboard_only_accounts_with_a_link_are_polled() {
    let mut rig = Rig::new().await;
    let (mut terminal, _messages) = rig.attach(1);
    let linked = rig.add_account("linked").await;
    let other = rig.add_account("other").await;
    terminal.write_all(b"j\r\x1cd").unwrap();
    rig.run_until(|server| server.dashboards.is_empty() && is_good_live(server)).await;
    let listings = |provider: &Buggy| provider.listings.load(Ordering::Relaxed);
    let before = listings(&other);
    let goal = listings(&linked) + 30;
    rig.run_until(|_| listings(&linked) >= goal).await;
    assert_eq!(listings(&other), before);
}
