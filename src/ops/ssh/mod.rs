//! An SSH server for one client, on streams that only that client has. So it asks for no login.
//!
//! Each channel becomes a command, a shell, file operations or a tunnel of the provider's.

mod channel;
mod flow;
mod session;
mod sftp;

use russh::keys::PrivateKey;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::server::{Auth, ChannelOpenHandle, Config, Handler, Msg, Session};
use russh::{Channel, ChannelId, ChannelOpenFailure, MethodKind, Pty};
use tokio_util::task::TaskTracker;

use self::channel::Ends;
use self::flow::Flow;
use super::runner::Context;
use crate::fleet::Resolved;
use crate::model::{Error, Result, State, clean};
use crate::net::Duplex;

const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// An editor reconnects by itself, and must not wake a sandbox that the user has put to sleep.
pub(super) fn check_running(found: &Resolved) -> Result<()> {
    match &found.sandbox.state {
        State::Running => Ok(()),
        state => Err(Error::Invalid(format!("it is {state}, and connecting does not start it"))),
    }
}

/// What rsync, git and editors need.
pub(super) fn check_streams(found: &Resolved) -> Result<()> {
    if found.sandbox.capabilities.exec.is_some_and(|exec| exec.stdin && exec.exact_output) {
        return Ok(());
    }
    Err(Error::Invalid(format!("{} cannot stream a command's input and output", found.account.kind)))
}

pub(super) async fn serve(found: Resolved, streams: Box<dyn Duplex>, context: &Context) -> Result<()> {
    check_running(&found)?;
    let seed = ring::rand::generate(&ring::rand::SystemRandom::new());
    let seed = seed.map_err(|_| Error::Failed("this system has no random numbers".into()))?.expose();
    let config = Config {
        keys: vec![PrivateKey::from(Ed25519Keypair::from_seed(&seed))],
        methods: [MethodKind::None][..].into(),
        inactivity_timeout: None,
        ..Config::default()
    };
    let mut context = context.clone();
    context.cancel = context.cancel.child_token();
    let server =
        Server { found, context: context.clone(), flow: Flow::default(), channels: TaskTracker::new() };
    let channels = server.channels.clone();
    let streams = server.flow.throttle(streams);
    let serving = async { russh::server::run_stream(config.into(), streams, server).await?.await };
    let served = context.cancel.run_until_cancelled(serving).await;
    context.cancel.cancel();
    channels.close();
    channels.wait().await;
    match served {
        // A client may leave without a word.
        None | Some(Ok(()) | Err(russh::Error::Disconnect | russh::Error::IO(_) | russh::Error::HUP)) => {
            Ok(())
        }
        Some(Err(error)) => Err(Error::Failed(error.to_string())),
    }
}

#[derive(Clone)]
struct Server {
    found: Resolved,
    context: Context,
    flow: Flow,
    channels: TaskTracker,
}

impl Server {
    fn refuse(&self, what: &str) {
        self.context.warn(format!("{what} is not carried to {}", self.found.reference()));
    }

    async fn tunnel(&self, host: &str, port: u32) -> Result<Box<dyn Duplex>> {
        let Resolved { account, sandbox } = &self.found;
        let port = u16::try_from(port).ok().filter(|_| LOOPBACK_NAMES.contains(&host));
        let port =
            port.ok_or_else(|| Error::Invalid("a forward leads only to the sandbox's own localhost".into()))?;
        if !sandbox.capabilities.tunnel {
            return Err(Error::Invalid(format!("{} cannot carry a local forward", account.kind)));
        }
        account.provider.tunnel(sandbox, port).await
    }
}

type Handled<T = ()> = std::result::Result<T, russh::Error>;

/// Requests also reach their channel's task, which acts on them. Here they are only answered.
impl Handler for Server {
    type Error = russh::Error;

    async fn auth_none(&mut self, _user: &str) -> Handled<Auth> {
        Ok(Auth::Accept)
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Handled {
        let ends = Ends::new(channel, &self.flow, &self.context.cancel);
        self.channels.spawn(session::serve(self.found.clone(), ends, self.context.clone()));
        reply.accept().await;
        Ok(())
    }

    async fn channel_open_direct_tcpip(
        &mut self,
        channel: Channel<Msg>,
        host: &str,
        port: u32,
        _: &str,
        _: u32,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Handled {
        let server = self.clone();
        let host = host.to_owned();
        self.channels.spawn(async move {
            match server.context.cancel.run_until_cancelled(server.tunnel(&host, port)).await {
                Some(Ok(stream)) => {
                    let ends = Ends::new(channel, &server.flow, &server.context.cancel);
                    reply.accept().await;
                    ends.splice(stream).await;
                }
                Some(Err(error)) => {
                    server.context.warn(format!("cannot forward to {}:{port}: {error}", clean(&host)));
                    reply.reject(ChannelOpenFailure::ConnectFailed).await;
                }
                None => {}
            }
        });
        Ok(())
    }

    async fn channel_open_direct_streamlocal(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        _: ChannelOpenHandle,
        _: &mut Session,
    ) -> Handled {
        self.refuse("a forward to a Unix socket");
        Ok(())
    }

    async fn pty_request(
        &mut self,
        channel: ChannelId,
        _: &str,
        _: u32,
        _: u32,
        _: u32,
        _: u32,
        _: &[(Pty, u32)],
        session: &mut Session,
    ) -> Handled {
        session.channel_success(channel)
    }

    async fn env_request(&mut self, channel: ChannelId, _: &str, _: &str, session: &mut Session) -> Handled {
        session.channel_failure(channel)
    }

    async fn shell_request(&mut self, channel: ChannelId, session: &mut Session) -> Handled {
        session.channel_success(channel)
    }

    async fn exec_request(&mut self, channel: ChannelId, _: &[u8], session: &mut Session) -> Handled {
        session.channel_success(channel)
    }

    async fn subsystem_request(&mut self, channel: ChannelId, _: &str, session: &mut Session) -> Handled {
        session.channel_success(channel)
    }

    async fn x11_request(
        &mut self,
        channel: ChannelId,
        _: bool,
        _: &str,
        _: &str,
        _: u32,
        session: &mut Session,
    ) -> Handled {
        self.refuse("X11");
        session.channel_failure(channel)
    }

    async fn agent_request(&mut self, _: ChannelId, _: &mut Session) -> Handled<bool> {
        self.refuse("your SSH agent");
        Ok(false)
    }

    async fn tcpip_forward(&mut self, _: &str, _: &mut u32, _: &mut Session) -> Handled<bool> {
        self.refuse("a remote forward");
        Ok(false)
    }

    async fn streamlocal_forward(&mut self, _: &str, _: &mut Session) -> Handled<bool> {
        self.refuse("a remote forward");
        Ok(false)
    }
}
