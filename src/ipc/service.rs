//! A process that starts on demand, runs once for each data folder, and listens on a private socket.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

use crate::config::{Environment, Folders, create_private_folder};
use crate::model::{Error, Result};

/// The line that a new process prints once it is ready. Any other line says why it gave up.
const LISTENING: &str = "listening";
const START_TIMEOUT: Duration = Duration::from_secs(30);
const LOCK_POLL: Duration = Duration::from_millis(10);
const LOCK_ATTEMPTS: usize = 2000;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Service {
    /// Also names its socket, its lock and its log.
    pub name: &'static str,
    /// The hidden command that runs it.
    pub command: &'static str,
    /// What killing it does, such as `ends it and its shells`.
    pub killing: &'static str,
}

impl Service {
    /// `None` if it is not running.
    pub async fn connect(&self, folders: &Folders) -> Result<Option<UnixStream>> {
        let connect = async { UnixStream::connect(&SocketPath::new(self, folders)?.path).await };
        match connect.await {
            Ok(stream) => Ok(Some(stream)),
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::ConnectionRefused => Ok(None),
                // So many callers wait for it that the kernel takes no more.
                ErrorKind::WouldBlock => Err(Error::Unreachable(self.no_answer(None))),
                _ => Err(Error::Failed(format!("cannot reach the {}: {error}", self.name))),
            },
        }
    }

    /// It outlives its starter, so it gets no variables but those that find its files and programs.
    pub async fn start(&self, folders: &Folders, environment: &Environment) -> Result<()> {
        let passed = Folders::VARIABLES.into_iter().chain(["PATH"]);
        let mut process = environment
            .command(environment.program()?)
            .arg(self.command)
            .env_clear()
            .envs(passed.filter_map(|name| Some((name, environment.os_variable(name)?))))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(folders.open_log(self.name)?)
            .spawn()?;
        // It closes its output without a line if another is running.
        let stdout = process.stdout.take().ok_or_else(|| self.start_failure(folders))?;
        let mut lines = BufReader::new(stdout).lines();
        match timeout(START_TIMEOUT, lines.next_line()).await {
            Ok(Ok(Some(line))) if line != LISTENING => {
                Err(Error::Failed(format!("cannot start a {}: {line}", self.name)))
            }
            Ok(_) => Ok(()),
            Err(_) => Err(self.start_failure(folders)),
        }
    }

    pub fn start_failure(&self, folders: &Folders) -> Error {
        let log = folders.log_file(self.name);
        Error::Failed(format!("the {} did not start; see {}", self.name, log.display()))
    }

    pub fn no_answer(&self, pid: Option<i32>) -> String {
        let Self { name, command, killing } = self;
        let Some(pid) = pid else {
            return format!(
                "the {name} does not answer; end the process `sandbar {command}`, which keeps all files"
            );
        };
        format!(
            "the {name} (pid {pid}) does not answer; `kill -CONT {pid}` wakes it if it is suspended, and \
             `kill -KILL {pid}` {killing}"
        )
    }

    /// Makes this process the only one, for as long as it keeps the file open. `None` if another is serving.
    /// One that is still starting or stopping is waited for.
    pub async fn lock(&self, folders: &Folders) -> io::Result<Option<File>> {
        create_private_folder(&folders.run())?;
        let path = self.lock_file(folders);
        let mut lock = File::options().create(true).append(true).open(&path)?;
        for _ in 0..LOCK_ATTEMPTS {
            if lock.try_lock().is_ok() {
                // Nothing depends on the pid, since a full disk has no room for it.
                let _ = lock.set_len(0).and_then(|()| write!(lock, "{}", std::process::id()));
                return Ok(Some(lock));
            }
            if let Ok(Some(_)) = self.connect(folders).await {
                return Ok(None);
            }
            sleep(LOCK_POLL).await;
        }
        let holder = std::fs::read_to_string(path).ok().and_then(|pid| pid.parse().ok());
        Err(io::Error::other(self.no_answer(holder)))
    }

    /// Returns whether the process that holds the lock has ended in time.
    pub async fn await_end(&self, folders: &Folders, limit: Duration) -> bool {
        let path = self.lock_file(folders);
        let holder = || std::fs::read(&path).ok();
        let first_holder = holder();
        let is_held = || File::open(&path).is_ok_and(|lock| lock.try_lock_shared().is_err());
        let ending = async {
            // The next one may take the lock at once.
            while is_held() && holder() == first_holder {
                sleep(LOCK_POLL).await;
            }
        };
        timeout(limit, ending).await.is_ok()
    }

    fn lock_file(&self, folders: &Folders) -> PathBuf {
        folders.run().join(self.name).with_extension("lock")
    }

    /// For the holder of the lock.
    pub fn listen(&self, folders: &Folders) -> io::Result<Listener> {
        let place = SocketPath::new(self, folders)?;
        let _ = std::fs::remove_file(&place.path);
        Ok(Listener { socket: UnixListener::bind(&place.path)?, place })
    }
}

/// Lets [`Service::start`] return, in the process that started this one.
pub fn announce_listening() {
    let _ = writeln!(io::stdout(), "{LISTENING}");
    tracing::info!(version = env!("CARGO_PKG_VERSION"), pid = std::process::id(), "started");
}

pub fn is_same_user(stream: &UnixStream) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
}

/// Dropping it removes the socket.
pub struct Listener {
    socket: UnixListener,
    place: SocketPath,
}

impl Listener {
    /// The next client of the same user. Safe to cancel.
    pub async fn accept(&self) -> UnixStream {
        loop {
            match self.socket.accept().await {
                Ok((stream, _)) if is_same_user(&stream) => return stream,
                Ok(_) => tracing::warn!("refused a client of another user"),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a client");
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.place.path);
    }
}

/// A path to a socket that is good while this value lives.
struct SocketPath {
    path: PathBuf,
    _folder: File,
}

impl SocketPath {
    fn new(service: &Service, folders: &Folders) -> io::Result<Self> {
        let folder = File::open(folders.run())?;
        // A socket's address holds only about 100 bytes, which a deep SANDBAR_HOME can exceed.
        let short: PathBuf = if cfg!(target_os = "linux") {
            format!("/proc/self/fd/{}", folder.as_raw_fd()).into()
        } else {
            folders.run()
        };
        Ok(Self { path: short.join(service.name).with_extension("sock"), _folder: folder })
    }
}
