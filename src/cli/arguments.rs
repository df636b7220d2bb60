//! The grammar of the command line. Its comments are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueHint};
use jiff::SignedDuration;

use crate::local::{DAEMON_COMMAND, INIT_COMMAND};
use crate::model::{Size, parse_duration};

const AFTER_HELP: &str = "With no command, sandbar opens the dashboard.\n\
    REF is ACCOUNT/NAME, ACCOUNT/ID, or a name that only one sandbox has.";

#[derive(Parser)]
#[command(name = "sandbar", version, about, after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Open the dashboard with a tab for each sandbox
    Open(References),
    /// List the sandboxes of every account
    #[command(visible_alias = "list")]
    Ls {
        /// List only this account
        #[arg(long)]
        account: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Create a sandbox, wait until it is usable, and print its REF
    Create(Create),
    /// Start stopped sandboxes
    Start(Change),
    /// Stop sandboxes; asks first if that loses files
    Stop(Change),
    /// Freeze sandboxes, keeping their processes
    Pause(Change),
    /// Let paused sandboxes run on
    Resume(Change),
    /// Delete sandboxes and their files; asks first
    #[command(visible_alias = "delete")]
    Rm(Change),
    /// Move a sandbox's deadline later
    Extend {
        #[arg(value_name = "REF")]
        reference: String,
        /// How much later, such as 30m or 2h
        #[arg(value_parser = parse_duration)]
        duration: SignedDuration,
    },
    /// Run one shell in this terminal, with bytes passed straight through
    Shell {
        #[arg(value_name = "REF")]
        reference: String,
    },
    /// Run one command, with stdout and stderr kept apart
    Exec(Exec),
    /// List a sandbox's endpoints, or print the URL of one
    Endpoints {
        #[arg(value_name = "REF")]
        reference: String,
        /// A port, or a label such as code-server
        selector: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Look at or stop the daemon that runs local sandboxes
    Daemon {
        #[command(subcommand)]
        action: DaemonAction,
    },
    /// Feed recorded bytes to a pane's emulator and print the last screen
    Replay {
        /// The size of the screen
        #[arg(long, value_name = "COLSxROWS", default_value = "80x24")]
        size: Size,
        /// Print the rows and the cursor as JSON
        #[arg(long)]
        json: bool,
        /// The recording, or - for stdin
        file: PathBuf,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(name = DAEMON_COMMAND, hide = true)]
    RunDaemon,
    #[command(name = INIT_COMMAND, hide = true)]
    RunInit,
}

#[derive(Args)]
pub struct References {
    #[arg(value_name = "REF", required = true)]
    pub references: Vec<String>,
}

#[derive(Args)]
pub struct Change {
    #[command(flatten)]
    pub targets: References,
    /// Do not ask, even if files are lost
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Args)]
pub struct Create {
    /// Where to create it, and its name
    #[arg(value_name = "ACCOUNT[/NAME]")]
    pub target: String,
    /// The image or template
    #[arg(long)]
    pub image: Option<String>,
    /// A git URL to clone
    #[arg(long)]
    pub repo: Option<String>,
    /// Set a variable. A bare NAME takes the value from here, which keeps it out of `ps`
    #[arg(long, short, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// How long it runs, such as 30m
    #[arg(long, value_name = "DURATION")]
    pub ttl: Option<String>,
    /// Share a folder at /workspace, where shells then start
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub mount: Option<String>,
    /// private, or host for all that this machine can reach
    #[arg(long)]
    pub network: Option<String>,
    /// Run with no isolation at all, where bubblewrap cannot
    #[arg(long)]
    pub unconfined: bool,
}

#[derive(Args)]
pub struct Exec {
    #[arg(value_name = "REF")]
    pub reference: String,
    /// The program and its arguments. No shell reads them
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    pub argv: Vec<String>,
}

#[derive(Subcommand)]
pub enum DaemonAction {
    /// Say whether it runs, and what it holds
    Status,
    /// Stop it and every local sandbox, keeping their files
    Stop,
}
