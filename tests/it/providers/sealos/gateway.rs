//! The SSH gateway, and the sshd of each pod behind it.
//!
//! Like the real one, it picks the devbox by the key, accepts a login before it has reached the pod, and
//! drops what a command writes to stderr.

use std::os::unix::process::ExitStatusExt;
use std::sync::{Arc, LazyLock};

use russh::keys::PrivateKey;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::server::{Auth, ChannelOpenHandle, Config, Handler, Msg, Session, VerifiedPublicKey, run_stream};
use russh::{Channel, ChannelId, ChannelMsg, ChannelOpenFailure, Error};
use rustix::process::Signal;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::double::Shared;
use crate::support::{Machine, Relay, ShellEvent};

pub fn new_key() -> PrivateKey {
    Ed25519Keypair::from_seed(&std::array::from_fn(|_| fastrand::u8(..))).into()
}

/// A real sshd can log in only the user who runs it.
pub fn user() -> &'static str {
    static USER: LazyLock<String> = LazyLock::new(|| {
        let output = std::process::Command::new("id").arg("-un").output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    });
    &USER
}

pub fn start(cluster: Shared) -> Relay {
    Relay::through(move || {
        let config = Config { keys: vec![cluster.lock().host_key.clone()], ..Config::default() };
        let visit = Visit { cluster: cluster.clone(), pod: None };
        async move {
            let (outside, inside) = tokio::net::UnixStream::pair()?;
            tokio::spawn(async move { run_stream(Arc::new(config), inside, visit).await?.await });
            Ok(outside)
        }
    })
}

struct Visit {
    cluster: Shared,
    pod: Option<Arc<Machine>>,
}

impl Handler for Visit {
    type Error = Error;

    async fn auth_publickey(&mut self, name: &str, key: VerifiedPublicKey<'_>) -> Result<Auth, Error> {
        let mut cluster = self.cluster.lock();
        cluster.logins += 1;
        let is_early = cluster.early_logins > 0;
        cluster.early_logins -= usize::from(is_early);
        let mut devboxes = cluster.devboxes.values();
        let devbox = devboxes.find(|it| it.key.public_key().key_data() == key.public_key.key_data());
        self.pod = devbox.and_then(|devbox| devbox.pod()).filter(|_| !is_early && name == user());
        Ok(if devbox.is_some() { Auth::Accept } else { Auth::reject() })
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Error> {
        let pod = self.pod.clone().ok_or(Error::Disconnect)?;
        reply.accept().await;
        tokio::spawn(serve(channel, pod));
        Ok(())
    }

    async fn exec_request(
        &mut self,
        channel: ChannelId,
        _: &[u8],
        session: &mut Session,
    ) -> Result<(), Error> {
        session.channel_success(channel)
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
    ) -> Result<(), Error> {
        self.pod.as_ref().filter(|_| host == "localhost").ok_or(Error::Disconnect)?;
        let Ok(mut stream) = TcpStream::connect(("127.0.0.1", port as u16)).await else {
            reply.reject(ChannelOpenFailure::ConnectFailed).await;
            return Ok(());
        };
        reply.accept().await;
        tokio::spawn(
            async move { tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut stream).await },
        );
        Ok(())
    }
}

async fn serve(mut channel: Channel<Msg>, pod: Arc<Machine>) -> Option<()> {
    let mut terminal = None;
    let line = loop {
        match channel.wait().await? {
            ChannelMsg::RequestPty { col_width, row_height, .. } => {
                terminal = Some((col_width as u16, row_height as u16));
            }
            ChannelMsg::Exec { command, .. } => break String::from_utf8(command).unwrap(),
            _ => {}
        }
    };
    match terminal {
        Some(size) => on_terminal(channel, &pod, &line, size).await,
        None => on_pipes(channel, &pod, &line).await,
    }
}

async fn on_terminal(channel: Channel<Msg>, pod: &Machine, line: &str, size: (u16, u16)) -> Option<()> {
    let shell = pod.on_terminal(&["sh", "-c", line], &[], size.0, size.1);
    let ((mut reader, writer), (printed, mut events)) = (channel.split(), shell.attach());
    let typing = async {
        loop {
            match reader.wait().await {
                Some(ChannelMsg::Data { data }) => shell.write(&data),
                Some(ChannelMsg::WindowChange { col_width, row_height, .. }) => {
                    shell.resize(col_width as u16, row_height as u16);
                }
                Some(ChannelMsg::Close) | None => return None,
                Some(_) => {}
            }
        }
    };
    let printing = async {
        writer.data_bytes(printed).await.ok()?;
        loop {
            match events.recv().await? {
                ShellEvent::Output(bytes) => writer.data_bytes(bytes).await.ok()?,
                ShellEvent::Exit(status) => break writer.exit_status(status as u32).await.ok()?,
            }
        }
        writer.close().await.ok()
    };
    let ended = tokio::select! { ended = typing => ended, ended = printing => ended };
    shell.signal(Signal::HUP);
    ended
}

/// A command without a terminal outlives its channel.
async fn on_pipes(channel: Channel<Msg>, pod: &Machine, line: &str) -> Option<()> {
    let mut command = pod.command(&["sh", "-c", line]);
    let mut child = command.kill_on_drop(false).stderr(std::process::Stdio::null()).spawn().unwrap();
    let ((mut reader, writer), mut stdin) = (channel.split(), child.stdin.take());
    tokio::spawn(async move {
        while let Some(message) = reader.wait().await {
            match (message, &mut stdin) {
                (ChannelMsg::Data { data }, Some(stdin)) => _ = stdin.write_all(&data).await,
                (ChannelMsg::Eof, _) => stdin = None,
                _ => {}
            }
        }
    });
    writer.data(child.stdout.take()?).await.ok()?;
    writer.eof().await.ok()?;
    let status = child.wait().await.ok()?;
    writer.exit_status(status.code().or(status.signal().map(|signal| 128 + signal))? as u32).await.ok()?;
    writer.close().await.ok()
}
