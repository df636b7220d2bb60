//! Keeps the terminal in the dashboard's modes while the server uses it, and gives it up when asked.

use std::ffi::OsStr;
use std::io;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, sleep};

use super::mailbox::Mailbox;
use super::relay::{Relay, descriptor_for_server};
use super::tty::{self, ExitSignals, FullScreen};
use super::{Client, Connection, desktop, origin};
use crate::model::{Error, NamedSandbox, Result};
use crate::net::until;
use crate::server::protocol::{Attach, FromClient, FromServer, Request};
use crate::session::Focus;

/// How long a signal waits for the server to let go of the terminal.
const DETACH_TIMEOUT: Duration = Duration::from_secs(2);
const SIGNALS_SETTLE: Duration = Duration::from_millis(20);

pub enum Parting {
    /// With a message for the user.
    Ended(Option<String>),
    Restarting,
    Lost,
}

pub struct Attachment<'a> {
    client: &'a Client,
    /// For the next server's status line, or else for the user's shell.
    pub problems: Vec<String>,
    focus: Option<Focus>,
    screen: Option<FullScreen>,
    exits: ExitSignals,
    resizes: Signal,
    stops: Signal,
    continues: Signal,
    /// Set once a signal has asked this process to end.
    exit_due: Option<Instant>,
}

impl<'a> Attachment<'a> {
    pub fn new(client: &'a Client) -> io::Result<Self> {
        Ok(Self {
            client,
            problems: Vec::new(),
            exits: ExitSignals::catch()?,
            resizes: signal(SignalKind::window_change())?,
            stops: signal(SignalKind::from_raw(libc::SIGTSTP))?,
            continues: signal(SignalKind::from_raw(libc::SIGCONT))?,
            exit_due: None,
            focus: None,
            screen: Some(FullScreen::enter()?),
        })
    }

    pub async fn run(&mut self, connection: Connection, open: Vec<NamedSandbox>) -> Result<Parting> {
        let Client { folders, environment, tokens, is_read_only } = self.client;
        let (terminal, mut relay) = descriptor_for_server()?;
        let attach = Attach {
            origin: origin(folders, environment),
            size: tty::size(),
            read_only: *is_read_only,
            open,
            focus: self.focus,
        };
        match connection.send(&Request::Attach(attach), &[terminal]).await {
            Err(Error::Unreachable(_)) => return Ok(Parting::Lost),
            sent => sent?,
        }
        let mut mailbox = Mailbox::open(connection.channel, environment.clone(), tokens.clone());
        if !self.problems.is_empty() {
            self.problems.dedup();
            mailbox.send(FromClient::Problem { text: std::mem::take(&mut self.problems).join("; ") });
        }
        loop {
            let message = self.next_message(&mut mailbox, &mut relay).await;
            if let Some(relay) = &relay {
                relay.flush();
            }
            match message {
                Some(FromServer::Suspend) => {
                    self.screen = None;
                    tty::stop_job();
                    self.resume(&mailbox)?;
                }
                Some(FromServer::Focus(focus)) => self.focus = Some(focus),
                Some(FromServer::Edit { file }) => self.edit(file.as_os_str(), &mailbox).await?,
                Some(FromServer::Error { message }) => return Err(Error::Failed(message)),
                Some(FromServer::Detached { is_restart: true, .. }) if self.exit_due.is_none() => {
                    return Ok(Parting::Restarting);
                }
                Some(FromServer::Detached { message, .. }) => return Ok(Parting::Ended(message)),
                Some(_) => {}
                None if self.exit_due.is_some() => return Ok(Parting::Ended(None)),
                None => return Ok(Parting::Lost),
            }
        }
    }

    /// Passes signals on meanwhile. `None` if the server is gone, or is not waited for any longer.
    async fn next_message(&mut self, mailbox: &mut Mailbox, relay: &mut Option<Relay>) -> Option<FromServer> {
        loop {
            let relaying = async {
                match relay.as_mut().filter(|_| self.exit_due.is_none()) {
                    Some(relay) => relay.run().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                message = mailbox.incoming.recv() => return message,
                () = until(self.exit_due) => return None,
                () = relaying => self.begin_to_exit(mailbox),
                () = self.exits.next() => self.begin_to_exit(mailbox),
                _ = self.resizes.recv() => mailbox.send(FromClient::Resize { size: tty::size() }),
                _ = self.stops.recv() => mailbox.send(FromClient::Suspend),
                // A terminal that has hung up sends this too, and has no modes to set.
                _ = self.continues.recv() => if self.resume(mailbox).is_err() {
                    self.begin_to_exit(mailbox);
                },
            }
        }
    }

    fn begin_to_exit(&mut self, mailbox: &Mailbox) {
        self.exit_due.get_or_insert(Instant::now() + DETACH_TIMEOUT);
        mailbox.send(FromClient::Detach);
    }

    fn resume(&mut self, mailbox: &Mailbox) -> io::Result<()> {
        if !self.screen.as_ref().is_some_and(FullScreen::is_intact) {
            self.screen = None;
            self.screen = Some(FullScreen::enter()?);
        }
        mailbox.send(FromClient::Resume { size: tty::size() });
        Ok(())
    }

    async fn edit(&mut self, file: &OsStr, mailbox: &Mailbox) -> io::Result<()> {
        let mut termination = signal(SignalKind::terminate())?;
        self.screen = None;
        let mut editing = std::pin::pin!(desktop::edit(file, &self.client.environment));
        let edited = loop {
            tokio::select! {
                edited = &mut editing => break edited,
                // The user's shell gets the terminal back only if this process stops with the editor.
                _ = self.stops.recv() => tty::stop_job(),
            }
        };
        // Ctrl-C in the editor has reached us too, and was not meant for us. It may not be delivered yet.
        sleep(SIGNALS_SETTLE).await;
        self.exits = ExitSignals::catch()?;
        if !mailbox.is_connected() {
            self.problems.push(format!("the file was not saved; your version is in {}", file.display()));
        }
        mailbox.send(FromClient::Edited { error: edited.err() });
        if termination.recv().now_or_never().is_some() {
            self.begin_to_exit(mailbox);
        }
        self.resume(mailbox)
    }
}
