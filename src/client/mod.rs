//! The dashboard's own process. The server reads its terminal and draws on it, and this does what only a process
//! in the user's surroundings can: terminal modes, signals, the editor, the browser, the clipboard and token commands.

mod attachment;
mod clipboard;
mod connection;
mod desktop;
mod mailbox;
mod panes;
mod relay;
mod tokens;
pub mod tty;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use self::attachment::{Attachment, Parting};
pub use self::connection::Connection;
pub use self::desktop::browse;
pub use self::panes::{Panes, text_too_long};
pub use self::tokens::Tokens;
use crate::config::{Environment, Folders, OsText};
use crate::model::{Error, NamedSandbox, Result};
use crate::server::protocol::Origin;

/// `server restart` starts the next server, which may be of a newer build than this process.
const RESTART_TIMEOUT: Duration = Duration::from_secs(15);
const RESTART_POLL: Duration = Duration::from_millis(20);
/// A server that dies this often, each time sooner than [`STEADY`], will not do better next time.
const MAX_QUICK_LOSSES: usize = 10;
const STEADY: Duration = Duration::from_secs(1);

pub struct Client {
    pub folders: Folders,
    pub environment: Arc<Environment>,
    pub tokens: Tokens,
    pub is_read_only: bool,
}

pub fn origin(folders: &Folders, environment: &Environment) -> Origin {
    Origin { config_file: OsText::new(&folders.config_file), environment: environment.clone() }
}

impl Client {
    /// Runs until the user quits, and leaves the terminal as it was found. Returns what the user should be told then.
    pub async fn run(&self, mut connection: Connection, mut open: Vec<NamedSandbox>) -> Result<Vec<String>> {
        connection.check_protocol()?;
        let mut attachment = Attachment::new(self)?;
        let mut quick_losses = 0;
        loop {
            let began = Instant::now();
            connection = match attachment.run(connection, std::mem::take(&mut open)).await? {
                Parting::Ended(message) => {
                    return Ok(attachment.problems.into_iter().chain(message).collect());
                }
                Parting::Restarting => self.await_next_server().await?,
                Parting::Lost => {
                    quick_losses = if began.elapsed() < STEADY { quick_losses + 1 } else { 1 };
                    if quick_losses >= MAX_QUICK_LOSSES {
                        let log = self.folders.log_file("server");
                        return Err(Error::Failed(format!("the server keeps ending; see {}", log.display())));
                    }
                    attachment.problems.push("the server ended unexpectedly, and was started again".into());
                    Connection::open_or_start(&self.folders, &self.environment).await?
                }
            };
        }
    }

    async fn await_next_server(&self) -> Result<Connection> {
        let give_up = Instant::now() + RESTART_TIMEOUT;
        while Instant::now() < give_up {
            if let Some(connection) = Connection::open(&self.folders, &self.environment).await? {
                return Ok(connection);
            }
            sleep(RESTART_POLL).await;
        }
        Connection::open_or_start(&self.folders, &self.environment).await
    }
}
