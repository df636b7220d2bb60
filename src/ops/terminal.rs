//! A shell, or a command in its place, for a caller that passes its bytes straight through.

use std::time::Duration;

use futures_util::StreamExt;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::staging::{line_for, replacing_line};
use crate::fleet::Resolved;
use crate::model::{Error, Result, Size};
use crate::net::Chunks;
use crate::provider::support::exit_scanner::ExitScanner;
use crate::provider::{Attached, Command, Connection, End, Input, Output, SessionRequest};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BYTES_BEFORE_START: usize = 1 << 20;

/// A script that runs a command on a terminal, and reports its start and its status there.
pub struct TerminalScript {
    session: String,
    pub text: String,
}

impl TerminalScript {
    /// Not every provider tells a shell's status, or passes its last output on once it has ended.
    pub fn new(command: Command) -> Self {
        let session = SessionRequest::new_id();
        let text = format!(
            "trap : INT QUIT\nprintf '\\033]7717;start;{session}\\007'\n({})\n\
            printf '\\033]7717;exit;{session}-job;%d\\007' $?\nsleep 5",
            line_for(command)
        );
        Self { session, text }
    }
}

/// Nobody else knows its session, so [`Self::close`] ends it.
pub struct Terminal {
    found: Resolved,
    session: String,
    connection: Connection,
    /// What comes before the connection's own output.
    waiting: Vec<Output>,
    /// Present while a command takes the shell's place.
    scanner: Option<ExitScanner>,
    has_shell_exited: bool,
}

impl Terminal {
    /// `staged` is a script, and the path at which the sandbox has it.
    pub async fn open(
        found: &Resolved,
        size: Size,
        staged: Option<(TerminalScript, String)>,
    ) -> Result<Self> {
        let Resolved { account, sandbox } = found;
        let id = staged.as_ref().map_or_else(SessionRequest::new_id, |(script, _)| script.session.clone());
        let request = SessionRequest {
            id: id.clone(),
            size,
            resumes: false,
            offset: None,
            lasting: false,
            bookmark: Default::default(),
        };
        sandbox.check_usable(sandbox.capabilities.shells.is_some())?;
        let mut connection = account.provider.connect(sandbox, &request).await?;
        let session = connection.renamed.take().unwrap_or(request.id);
        let mut terminal = Self {
            found: found.clone(),
            session,
            connection,
            waiting: account.setup_warning(sandbox).map(Output::Notice).into_iter().collect(),
            scanner: None,
            has_shell_exited: false,
        };
        if let Some(line) = account.entering_line(&sandbox.id) {
            terminal.type_line(&line).await;
        }
        let Some((_, path)) = staged else {
            if let Attached::Replay(bytes) | Attached::Missed(bytes) =
                std::mem::take(&mut terminal.connection.attached)
            {
                terminal.waiting.push(Output::Bytes(bytes.into()));
            }
            return Ok(terminal);
        };
        terminal.type_line(&replacing_line(&path)).await;
        terminal.scanner = Some(ExitScanner::new(&format!("{id}-job")));
        if timeout(START_TIMEOUT, terminal.skip_to_start(&id)).await != Ok(true) {
            terminal.close().await;
            return Err(Error::Failed("the sandbox's shell did not start the command".into()));
        }
        Ok(terminal)
    }

    async fn type_line(&self, line: &str) {
        let _ = self.connection.input.send(Input::Bytes(format!("{line}\r").into())).await;
    }

    /// Drops the shell's greeting, its prompt and its echo. Returns whether the command has started.
    async fn skip_to_start(&mut self, id: &str) -> bool {
        let start = format!("\x1b]7717;start;{id}\x07");
        let mut printed = Vec::new();
        while printed.len() < MAX_BYTES_BEFORE_START {
            match self.connection.output.next().await {
                Output::Bytes(bytes) => printed.extend_from_slice(&bytes),
                notice @ Output::Notice(_) => self.waiting.push(notice),
                Output::End(_) => break,
            }
            if let Some(at) = memchr::memmem::find(&printed, start.as_bytes()) {
                self.connection.output.begin_with(printed.split_off(at + start.len()).into());
                return true;
            }
        }
        false
    }

    pub fn input(&self) -> mpsc::Sender<Input> {
        self.connection.input.clone()
    }

    /// With a command, the end is that command's. Safe to cancel.
    pub async fn next(&mut self) -> Output {
        if !self.waiting.is_empty() {
            return self.waiting.remove(0);
        }
        match (self.connection.output.next().await, &mut self.scanner) {
            (Output::Bytes(bytes), Some(scanner)) => {
                let (shown, status) = scanner.scan(bytes);
                self.waiting.extend(status.map(|_| Output::End(End::Exited(status))));
                Output::Bytes(shown)
            }
            (output, scanner) => {
                self.has_shell_exited = scanner.is_none() && matches!(output, Output::End(End::Exited(_)));
                output
            }
        }
    }

    /// Types all of `input`. A terminal has no end of input, so what a user would type in its place comes last.
    pub fn type_all(&self, mut input: Chunks) -> impl Future<Output = ()> + Send + use<> {
        let keyboard = self.input();
        let is_shell = self.scanner.is_none();
        async move {
            let mut ends_its_line = true;
            while let Some(Ok(bytes)) = input.next().await {
                ends_its_line = bytes.ends_with(b"\n");
                let _ = keyboard.send(Input::Bytes(bytes)).await;
            }
            let last = match (is_shell, ends_its_line) {
                (true, true) => "exit\n",
                (true, false) => "\nexit\n",
                (false, true) => "\x04",
                (false, false) => "\x04\x04",
            };
            let _ = keyboard.send(Input::Bytes(last.into())).await;
        }
    }

    pub async fn close(self) {
        let Resolved { account, sandbox } = &self.found;
        if !self.has_shell_exited {
            let _ = account.provider.end_session(&sandbox.id, &self.session, Some(self.connection)).await;
        }
    }
}
