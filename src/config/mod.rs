//! `config.toml`, and where sandbar keeps its files.

mod agents;
mod credential;
mod env_file;
mod environment;
mod folders;
mod keymap;
mod presets;
mod rule;
mod save;
mod secrets;
pub mod state_file;
mod table;
#[cfg(test)]
mod tests;
mod theme;
mod token;
mod work;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub use agents::{Agents, AlertMethod};
pub use credential::{Credential, json_text};
pub use env_file::EnvFile;
#[cfg(fuzzing)]
pub use env_file::fuzz::fuzz_env_file;
pub use environment::{Environment, OsText, TokenRequest};
pub use folders::{Folders, create_private_folder};
pub use keymap::{Context, Keymap};
pub use presets::Preset;
pub use rule::{Rule, RuleInput, RuleState, is_input_line};
pub use save::Draft;
pub use secrets::{Secret, Secrets};
pub use table::{ConfigError, Table};
pub use theme::Theme;
pub use token::Token;
pub use work::{TaskDefaults, WorkLimits};

use crate::model::check_name;

const MAX_SCROLLBACK_LINES: usize = 1_000_000;
const MAX_SCROLLBACK_MIB: usize = 1024;

pub struct Config {
    pub discover: bool,
    /// Roots to trust besides the system's.
    pub ca_file: Option<PathBuf>,
    /// Each account's name and settings, which only its provider understands.
    pub accounts: Vec<(String, Table)>,
    pub terminal: TerminalConfig,
    pub keymap: Keymap,
    pub theme: Theme,
    pub agents: Agents,
    pub presets: Vec<Preset>,
    pub secrets: Secrets,
    /// The program that `edit` opens, with its first arguments.
    pub editor: Option<Vec<String>>,
    pub task: TaskDefaults,
    pub work: WorkLimits,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TerminalConfig {
    pub scrollback_lines: usize,
    pub scrollback_bytes: usize,
    /// Whether a program in a pane may write to the user's clipboard.
    pub clipboard: bool,
    pub mouse: bool,
    /// Whether keys are drawn ahead of their echo over a slow link.
    pub predicts: bool,
}

impl Config {
    pub fn load(file: &Path, environment: &Environment) -> Result<Self, ConfigError> {
        Self::parse(&file.display().to_string(), &read_text(file)?, environment)
    }

    pub fn parse(file: &str, text: &str, environment: &Environment) -> Result<Self, ConfigError> {
        // TOML leaves line ends in a string of several lines as they are, and a shell would take the CR for text.
        let mut root = Table::parse(file, &text.replace("\r\n", "\n"))?;
        // One that cannot be made absolute fails only the requests that need it.
        let locate = |path: String| environment.resolve(path.as_ref()).unwrap_or(path.into());
        let config = Self {
            discover: root.boolean("discover")?.unwrap_or(true),
            ca_file: root.text("ca_file")?.map(locate),
            accounts: read_accounts(root.table("accounts")?)?,
            terminal: read_terminal(root.table("terminal")?)?,
            keymap: Keymap::read(root.table("keys")?)?,
            theme: Theme::read(root.table("theme")?, environment.variable("NO_COLOR").is_some())?,
            agents: Agents::read(root.table("agents")?)?,
            presets: Preset::read_all(root.table("presets")?)?,
            secrets: Secrets::read(root.table("secrets")?, environment)?,
            editor: root.command("editor", r#"["code", "--new-window"]"#)?,
            task: TaskDefaults::read(root.table("task")?)?,
            work: WorkLimits::read(root.table("work")?)?,
        };
        root.finish()?;
        Ok(config)
    }
}

/// A missing file is an empty one.
fn read_text(file: &Path) -> Result<String, ConfigError> {
    match std::fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        read => read.map_err(|error| ConfigError(format!("{}: {error}", file.display()))),
    }
}

fn read_accounts(mut accounts: Table) -> Result<Vec<(String, Table)>, ConfigError> {
    let names = accounts.keys();
    let read = |name: String| {
        check_name(&name).map_err(|problem| accounts.error(&name, problem))?;
        accounts.table(&name).map(|settings| (name, settings))
    };
    names.into_iter().map(read).collect()
}

fn read_terminal(mut table: Table) -> Result<TerminalConfig, ConfigError> {
    let terminal = TerminalConfig {
        scrollback_lines: table.number("scrollback", MAX_SCROLLBACK_LINES)?.unwrap_or(10_000),
        scrollback_bytes: table.number("scrollback_mib", MAX_SCROLLBACK_MIB)?.unwrap_or(16) << 20,
        clipboard: table.boolean("clipboard")?.unwrap_or(true),
        mouse: table.boolean("mouse")?.unwrap_or(true),
        predicts: match table.text("predict")?.as_deref() {
            None | Some("auto") => true,
            Some("off") => false,
            Some(_) => return Err(table.error("predict", r#"expected "auto" or "off""#)),
        },
    };
    table.finish()?;
    Ok(terminal)
}
