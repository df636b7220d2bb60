//! An engine on another host, by way of the system's ssh, as the `docker` command reaches one.
//!
//! Each connection to a socket of ours becomes `docker system dial-stdio` over there. They share one login.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::config::{Environment, create_private_folder};
use crate::model::{Error, Result, abridge};
use crate::net::Response;
use crate::provider::support::fingerprint;

/// Marks the answer that stands in for the engine's when ssh has failed.
const FAILURE_HEADER: &str = "sandbar-ssh-failure";
const MAX_STDERR_BYTES: u64 = 4096;
/// Nobody could answer a question: the server has no terminal, and a dashboard's is in use.
const OPTIONS: [&str; 7] = [
    "BatchMode=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=10",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "RemoteCommand=none",
    "RequestTTY=no",
];

#[derive(Clone)]
pub struct Destination {
    pub url: Url,
    /// ssh's last arguments.
    words: Vec<String>,
}

impl Destination {
    pub fn parse(text: &str) -> Result<Self, String> {
        let malformed = || "expected ssh://[USER@]HOST[:PORT][/SOCKET], with no password".to_owned();
        let url = Url::parse(text).ok().filter(|url| url.password().is_none()).ok_or_else(malformed)?;
        let host = url.host_str().map(|host| host.trim_matches(['[', ']'])).ok_or_else(malformed)?;
        let user = url.username().replace("%40", "@");
        let is_plain = |word: &str| {
            !word.starts_with('-')
                && word.chars().all(|it| it.is_ascii_alphanumeric() || "-_.:@/".contains(it))
        };
        if host.is_empty() || ![host, &user, url.path()].into_iter().all(is_plain) {
            return Err(malformed());
        }
        let mut words = Vec::new();
        if !user.is_empty() {
            words.extend(["-l".into(), user]);
        }
        words.extend(url.port().into_iter().flat_map(|port| ["-p".into(), port.to_string()]));
        words.extend(["--", host, "docker"].map(String::from));
        if url.path().len() > 1 {
            words.push(format!("--host=unix://{}", url.path()));
        }
        words.extend(["system", "dial-stdio"].map(String::from));
        Ok(Self { url, words })
    }
}

pub struct Link {
    pub destination: Destination,
    /// It exists once [`Self::listen`] has been called.
    pub socket: PathBuf,
    run_folder: PathBuf,
    environment: Arc<Environment>,
    serving: OnceCell<AbortOnDropHandle<()>>,
}

impl Link {
    pub fn new(destination: Destination, run_folder: PathBuf, environment: &Arc<Environment>) -> Self {
        let socket = run_folder.join(format!("engine-{:08x}.sock", fastrand::u32(..)));
        Self { destination, socket, run_folder, environment: environment.clone(), serving: OnceCell::new() }
    }

    pub async fn listen(&self) -> Result<()> {
        let start = async || {
            let arguments = self.arguments().await;
            create_private_folder(&self.run_folder)?;
            let listener = UnixListener::bind(&self.socket)
                .map_err(|error| Error::Failed(format!("{}: {error}", self.socket.display())))?;
            let environment = self.environment.clone();
            Ok::<_, Error>(AbortOnDropHandle::new(tokio::spawn(async move {
                while let Ok((client, _)) = listener.accept().await {
                    let mut ssh = environment.command("ssh");
                    ssh.args(&arguments);
                    tokio::spawn(relay(client, ssh));
                }
            })))
        };
        self.serving.get_or_try_init(start).await.map(drop)
    }

    /// If the user's own config shares connections, that is left as it is.
    async fn arguments(&self) -> Vec<String> {
        let Destination { url, words } = &self.destination;
        let mut options: Vec<_> = OPTIONS.map(String::from).into();
        let settings =
            self.environment.command("ssh").arg("-G").args(words).stdin(Stdio::null()).output().await;
        let settings =
            settings.map(|it| String::from_utf8_lossy(&it.stdout).into_owned()).unwrap_or_default();
        if !settings.lines().any(|line| line.starts_with("controlpath ")) {
            let control = self.run_folder.join(format!("ssh-{}", &fingerprint(&[url.authority()])[..10]));
            options.extend([
                "ControlMaster=auto".into(),
                "ControlPersist=10m".into(),
                control_path(&control),
            ]);
        }
        options.into_iter().flat_map(|option| ["-o".to_owned(), option]).chain(words.clone()).collect()
    }

    /// `None` if the answer is the engine's.
    pub fn failure(&self, response: &Response) -> Option<Error> {
        response.headers.get(FAILURE_HEADER)?;
        let said = abridge(&String::from_utf8_lossy(&response.body));
        let host = self.destination.url.authority();
        Some(if said.contains("Permission denied (") || said.contains("Host key verification") {
            Error::Auth(format!(
                "{}; `ssh ssh://{host} docker version` has to work without a question",
                said.trim_end_matches('.')
            ))
        } else {
            Error::Unreachable(format!("cannot reach the engine on {host}: {said}"))
        })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.socket);
    }
}

fn control_path(path: &Path) -> String {
    format!("ControlPath=\"{}\"", path.display().to_string().replace('%', "%%"))
}

/// Either side may finish sending and go on receiving, which is how a command's input ends.
async fn relay(mut client: UnixStream, mut ssh: tokio::process::Command) -> io::Result<()> {
    let (mut from_client, mut to_client) = client.split();
    ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut said = Vec::new();
    match ssh.spawn() {
        Err(error) => said = format!("cannot run ssh: {error}").into(),
        Ok(mut child) => {
            let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
            let ((mut stdin, stdout), stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
            let mut stdout = BufReader::new(stdout);
            let sending = async move {
                let _ = tokio::io::copy(&mut from_client, &mut stdin).await;
                drop(stdin);
                std::future::pending().await
            };
            let receiving = async {
                let start = stdout.fill_buf().await?;
                if !start.iter().zip(b"HTTP/").all(|(byte, expected)| byte == expected) {
                    let text = abridge(&String::from_utf8_lossy(start));
                    said = format!("the login there must print nothing, but it printed: {text}").into();
                } else if start.is_empty() {
                    stderr.take(MAX_STDERR_BYTES).read_to_end(&mut said).await?;
                } else {
                    tokio::io::copy(&mut stdout, &mut to_client).await?;
                }
                io::Result::Ok(())
            };
            tokio::select! {
                received = receiving => received?,
                () = sending => {}
            };
        }
    }
    // Without a word from ssh, the request may have arrived, and only its answer is missing.
    if said.is_empty() {
        return Ok(());
    }
    let head = format!(
        "HTTP/1.1 500 Failed\r\n{FAILURE_HEADER}: 1\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
        said.len()
    );
    to_client.write_all(&[head.as_bytes(), &said].concat()).await
}
