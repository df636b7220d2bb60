//! The session server: it keeps every pane connected and watched, and draws a dashboard on each client's terminal.
//!
//! It runs on one thread, and never waits for a terminal, a client or the network.

mod alerts;
mod connection;
mod dashboard;
mod display;
mod editor;
mod keyboard;
mod links;
mod pacer;
mod painter;
mod pollers;
pub mod protocol;
mod requests;
mod routing;
mod scripts;
mod store;
mod terminal;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use jiff::Timestamp;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::{JoinSet, yield_now};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use self::alerts::Alerts;
use self::connection::{Call, Outbox};
use self::dashboard::{Dashboard, Services};
use self::links::{LinkId, Links};
use self::pollers::Pollers;
use self::protocol::{FromClient, FromServer, Hello, SERVER};
use self::store::Store;
use self::terminal::Activity;
use crate::config::{Environment, Folders, TokenRequest};
use crate::fleet::Fleet;
use crate::ipc::{Listener, announce_listening};
use crate::net::until;
use crate::ops::{OpId, Runner, Update};
use crate::session::script::Scripts;
use crate::session::{self, ClientId, Level, PaneId, Sessions};
use crate::terminal::link::Report;

/// How long a new server waits for the client that started it.
const FIRST_CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
const DETACH_TIMEOUT: Duration = Duration::from_secs(2);

enum Event {
    /// A client has said hello.
    Greeted,
    Called(Box<Call>),
    Message(ClientId, FromClient),
    Closed(ClientId),
    Terminal(ClientId, Activity),
    Link(PaneId, LinkId, Report),
    Op(OpId, Update),
    Sessions(session::Event),
    Token(TokenRequest),
    Notice(Level, String),
    /// Something may be due.
    Time,
}

type Events = UnboundedSender<Event>;

struct Ending {
    is_restart: bool,
}

struct Server {
    hello: Hello,
    services: Services,
    /// The newest last.
    dashboards: BTreeMap<ClientId, Dashboard>,
    scripts: Scripts,
    script_outboxes: BTreeMap<ClientId, Outbox>,
    links: Links,
    pollers: Pollers,
    alerts: Alerts,
    store: Store,
    connections: JoinSet<()>,
    last_client: ClientId,
    events: Events,
    incoming: UnboundedReceiver<Event>,
    token_requests: UnboundedSender<TokenRequest>,
    incoming_token_requests: UnboundedReceiver<TokenRequest>,
    first_client_due: Option<Instant>,
    tick_due: Option<Instant>,
    examination_due: Option<Instant>,
    ending: Option<Ending>,
}

/// Runs until it is stopped or has nothing to keep. `environment` only tells which build this is.
pub async fn run(folders: Folders, environment: &Environment) -> io::Result<()> {
    let Some(_lock) = SERVER.lock(&folders).await? else { return Ok(()) };
    let mut server = Server::new(&folders, Hello::new(environment))?;
    let listener = SERVER.listen(&folders)?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    // Past a limit on the size of files, a write must fail as on a full disk, and not end the process.
    let _file_too_large = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    announce_listening();
    tokio::select! {
        () = server.serve(&listener) => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    drop(listener);
    server.shut_down().await;
    tracing::info!("stopped");
    Ok(())
}

impl Server {
    /// It has no accounts until a client brings some.
    fn new(folders: &Folders, hello: Hello) -> io::Result<Self> {
        let (events, incoming) = mpsc::unbounded_channel();
        let (token_requests, incoming_token_requests) = mpsc::unbounded_channel();
        let fleet = Arc::new(Fleet::empty(folders));
        let mut sessions = Sessions::default();
        sessions.now = Timestamp::now();
        Ok(Self {
            hello,
            dashboards: BTreeMap::new(),
            scripts: Scripts::default(),
            script_outboxes: BTreeMap::new(),
            links: Links::new(fleet.clone(), events.clone()),
            pollers: Pollers::new(events.clone()),
            alerts: Alerts::new(),
            store: Store::open(folders, &mut sessions)?,
            services: Services { sessions, runner: Runner::new(&CancellationToken::new()).paced(), fleet },
            connections: JoinSet::new(),
            last_client: 0,
            events,
            incoming,
            token_requests,
            incoming_token_requests,
            first_client_due: Some(Instant::now() + FIRST_CLIENT_TIMEOUT),
            tick_due: None,
            examination_due: None,
            ending: None,
        })
    }

    async fn serve(&mut self, listener: &Listener) {
        while self.ending.is_none() && self.has_anything_to_keep() {
            let event = self.next_event(listener).await;
            // The hook has logged the panic, and every other pane and client can go on.
            let _ = catch_unwind(AssertUnwindSafe(|| self.handle(event)));
            let _ = catch_unwind(AssertUnwindSafe(|| self.settle()));
        }
    }

    fn has_anything_to_keep(&self) -> bool {
        !self.connections.is_empty()
            || self.first_client_due.is_some()
            || !self.links.tasks.is_empty()
            || self.services.runner.under_way().next().is_some()
            || self.services.sessions.has_anything_to_keep()
            || !self.alerts.is_idle()
            || !self.store.is_up_to_date()
            || !self.incoming.is_empty()
    }

    async fn next_event(&mut self, listener: &Listener) -> Event {
        let clients = self.dashboards.values().filter_map(|dashboard| dashboard.client.as_ref()?.due());
        let scripts_due = self.scripts.due().map(instant_of);
        let own =
            [self.first_client_due, self.tick_due, self.examination_due, self.alerts.due(), scripts_due];
        let due = own.into_iter().flatten().chain(clients).min();
        let is_unsettled = self.services.sessions.has_changed() || self.services.sessions.has_effects();
        let notice =
            |notice: Option<_>| notice.map_or(Event::Time, |(level, text)| Event::Notice(level, text));
        tokio::select! {
            event = std::future::poll_fn(|context| poll_terminals(&mut self.dashboards, context)) => event,
            Some(event) = self.incoming.recv() => event,
            (op, update) = self.services.runner.next() => Event::Op(op, update),
            Some(request) = self.incoming_token_requests.recv() => Event::Token(request),
            () = until(due) => Event::Time,
            () = yield_now(), if is_unsettled => Event::Time,
            stream = listener.accept() => {
                self.last_client += 1;
                self.connections.spawn(connection::serve(stream, self.last_client, self.hello.clone(), self.events.clone()));
                Event::Time
            }
            problem = self.store.next_write() => notice(problem),
            Some(Ok(ended)) = self.alerts.commands.join_next() => notice(ended.err().map(|it| (Level::Warning, it))),
            Some(_) = self.links.tasks.join_next() => Event::Time,
            Some(_) = self.connections.join_next() => Event::Time,
        }
    }

    /// Stops no sandbox, and ends no shell but those of panes that were closed.
    async fn shut_down(mut self) {
        let is_restart = self.ending.as_ref().is_some_and(|ending| ending.is_restart);
        for dashboard in self.dashboards.values_mut() {
            let message = Some("the server was stopped".to_owned());
            dashboard.close(FromServer::Detached { message, is_restart }, &mut self.services);
        }
        self.script_outboxes.clear();
        let Services { sessions, runner, .. } = self.services;
        self.store.save_later(sessions.saved());
        let saving = self.store.finish(sessions.panes().any(|pane| pane.has_link()));
        let detaching = timeout(DETACH_TIMEOUT, self.links.detach_all());
        let closing =
            timeout(DETACH_TIMEOUT, async { while self.connections.join_next().await.is_some() {} });
        let _ = tokio::join!(saving, detaching, closing, runner.shut_down());
    }
}

/// Begins with a different terminal each time, so that none can keep another from being read.
fn poll_terminals(dashboards: &mut BTreeMap<ClientId, Dashboard>, context: &mut Context<'_>) -> Poll<Event> {
    let count = dashboards.len();
    let first = fastrand::usize(..count.max(1));
    for places in [first..count, 0..first] {
        for (id, dashboard) in dashboards.iter_mut().take(places.end).skip(places.start) {
            if let Some(Poll::Ready(activity)) =
                dashboard.client.as_mut().map(|client| client.display.poll(context))
            {
                return Poll::Ready(Event::Terminal(*id, activity));
            }
        }
    }
    Poll::Pending
}

fn instant_of(time: Timestamp) -> Instant {
    // A day is as good as for ever, and fits any clock.
    let wait = Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default();
    Instant::now() + wait.min(Duration::from_hours(24))
}
