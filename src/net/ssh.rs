//! An SSH client that offers one key, and reads nothing from the user's own SSH set-up.

use std::sync::Arc;
use std::time::Duration;

use russh::Sig;
use russh::client::{self, Config, Handle, Handler, Msg};
use russh::keys::{HashAlg, PrivateKeyWithHashAlg, PublicKeyOrCertificate, decode_secret_key};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::watch;
use tokio::time::timeout;

use super::Duplex;
use crate::model::{Error, Result, Size, clean};

/// For connecting, logging in, and each answer to a request.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);
/// Packets that wait for a slow reader before the socket is left unread.
const QUEUED_PACKETS: usize = 8;

pub type Channel = russh::Channel<Msg>;

/// A server that has proved that it holds a host key, and has been told nothing yet.
pub struct Unauthenticated {
    handle: Handle<HostKeyReader>,
    /// Such as `SHA256:…`, as `ssh-keygen -l` prints it.
    pub fingerprint: String,
}

/// The link stays up for as long as this, or any of its channels, exists.
pub struct Client(Handle<HostKeyReader>);

struct HostKeyReader(watch::Sender<String>);

impl Handler for HostKeyReader {
    type Error = russh::Error;

    /// The caller judges the key before it logs in.
    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, russh::Error> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = offered else { return Ok(false) };
        self.0.send_replace(key.fingerprint(HashAlg::Sha256).to_string());
        Ok(true)
    }
}

/// The link is given up once it has answered no keepalive for `silence_limit`.
pub async fn connect(host: &str, port: u16, silence_limit: Duration) -> Result<Unauthenticated> {
    // It ends one interval after the last unanswered one.
    let unanswered = silence_limit.as_secs() / KEEPALIVE_INTERVAL.as_secs() - 1;
    let config = Config {
        keepalive_interval: Some(KEEPALIVE_INTERVAL),
        keepalive_max: unanswered as usize,
        channel_buffer_size: QUEUED_PACKETS,
        nodelay: true,
        ..Config::default()
    };
    let (reader, fingerprint) = watch::channel(String::new());
    let connecting = client::connect(Arc::new(config), (host, port), HostKeyReader(reader));
    let problem = |cause: &str| clean(&format!("cannot reach {host}:{port} by SSH: {cause}"));
    match timeout(ANSWER_TIMEOUT, connecting).await {
        Ok(Ok(handle)) => Ok(Unauthenticated { handle, fingerprint: fingerprint.borrow().clone() }),
        Ok(Err(russh::Error::NoCommonAlgo { .. })) => {
            Err(Error::Failed(problem("it must offer an Ed25519 host key, Curve25519 and ChaCha20")))
        }
        Ok(Err(error)) => Err(Error::Unreachable(problem(&error.to_string()))),
        Err(_) => Err(Error::Unreachable(problem("it did not answer"))),
    }
}

impl Unauthenticated {
    /// `key` is an unencrypted Ed25519 key in PEM. `None` if the server refuses it.
    pub async fn log_in(mut self, user: &str, key: &SecretString) -> Result<Option<Client>> {
        let key = decode_secret_key(key.expose_secret(), None)
            .map_err(|_| Error::Failed("the SSH key is not an unencrypted Ed25519 key".into()))?;
        let key = PrivateKeyWithHashAlg::new(Arc::new(key), None);
        let outcome = answer(self.handle.authenticate_publickey(user, key)).await?;
        Ok(outcome.success().then(|| Client(self.handle)))
    }
}

impl Client {
    /// Starts nothing, so it is safe to try again.
    pub async fn channel(&self) -> Result<Channel> {
        answer(self.0.channel_open_session()).await
    }

    /// One TCP connection to a port of the server's own loopback.
    pub async fn tunnel(&self, port: u16) -> Result<Box<dyn Duplex>> {
        let opening = async {
            match self.0.channel_open_direct_tcpip("localhost", port.into(), "127.0.0.1", 0).await {
                Err(russh::Error::ChannelOpenFailure(_)) => Ok(None),
                opened => opened.map(Some),
            }
        };
        match answer(opening).await? {
            Some(channel) => Ok(Box::new(channel.into_stream())),
            None => Err(Error::Unreachable(format!("nothing accepts connections on port {port}"))),
        }
    }
}

/// Hands `line` to the user's shell, on a terminal if there is a size.
///
/// The server's consent is not awaited, as a gateway may let output overtake it. A refusal arrives on the
/// channel as [`russh::ChannelMsg::Failure`].
pub async fn start(channel: &Channel, line: &str, terminal: Option<Size>) -> Result<()> {
    answer(async {
        if let Some(size) = terminal {
            let columns = size.columns().into();
            let rows = size.rows().into();
            channel.request_pty(true, "xterm-256color", columns, rows, 0, 0, &[]).await?;
        }
        channel.exec(true, line).await
    })
    .await
}

/// Such as `TERM`. OpenSSH has no name for a signal outside the protocol's own list.
pub fn signal_name(signal: Sig) -> String {
    match signal {
        Sig::Custom(name) => name.split('@').next().unwrap_or_default().to_owned(),
        standard => format!("{standard:?}"),
    }
}

async fn answer<T>(request: impl Future<Output = Result<T, russh::Error>>) -> Result<T> {
    match timeout(ANSWER_TIMEOUT, request).await {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(_)) => Err(Error::Unreachable("the SSH server hung up".into())),
        Err(_) => Err(Error::Unreachable("the SSH server did not answer".into())),
    }
}
