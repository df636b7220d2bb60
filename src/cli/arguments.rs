//! The grammar of the command line. Its comments are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use jiff::SignedDuration;

use super::completions::NAMES_COMMAND;
use crate::local::{CONNECT_COMMAND, DAEMON_COMMAND, INIT_COMMAND};
use crate::model::{Size, parse_duration};
use crate::ops::SSH_COMMAND;
use crate::server::protocol::SERVER_COMMAND;

const AFTER_HELP: &str = "With no command, sandbar opens the dashboard.\n\
    REF is ACCOUNT/NAME, ACCOUNT/ID, or a name that only one sandbox has.\n\
    PANE is an id such as %7, or a REF for the pane that its preset launched, or else its only pane.";

#[derive(Parser)]
#[command(name = "sandbar", version, about, after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Refuse everything that changes a sandbox
    #[arg(long, global = true)]
    pub read_only: bool,
}

// Building every command's flags would take a millisecond of each start.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Open the dashboard with a tab for each sandbox
    Open(References),
    #[command(flatten)]
    Work(super::work::Command),
    /// List the sandboxes of every account
    #[command(visible_alias = "list")]
    Ls(super::list::Arguments),
    /// Create a sandbox, wait until it is usable, and print its REF
    Create(Box<super::create::Arguments>),
    /// Run a preset's set-up again, after it failed or was interrupted
    Setup(super::setup::Arguments),
    /// Start stopped sandboxes
    Start(Change),
    /// Stop sandboxes; asks first if that loses files
    Stop(Change),
    /// Freeze sandboxes, keeping their processes
    Pause(Change),
    /// Let paused sandboxes run on
    Resume(Change),
    /// Move stopped sandboxes to cheaper storage, from which start brings them back
    Archive(Change),
    /// Get failed sandboxes running again; asks first
    Recover(Change),
    /// Delete sandboxes and their files; asks first
    #[command(visible_alias = "delete")]
    Rm(Change),
    /// Delete old or idle sandboxes; shows its plan and asks first
    Prune(super::prune::Arguments),
    /// Move a sandbox's deadline later
    Extend {
        #[arg(value_name = "REF")]
        reference: String,
        /// How much later, such as 30m or 2h
        #[arg(value_parser = parse_duration)]
        duration: SignedDuration,
    },
    /// Take, list, delete and restore a sandbox's snapshots
    #[command(subcommand)]
    Snapshot(super::snapshot::Action),
    /// Run one shell in this terminal, with bytes passed straight through
    Shell {
        #[arg(value_name = "REF")]
        reference: String,
    },
    /// Run one command, with stdout and stderr kept apart
    Exec(super::exec::Arguments),
    /// Open the sandbox's files in your editor, over SSH
    Edit {
        #[arg(value_name = "REF")]
        reference: String,
    },
    /// Print a block for ~/.ssh/config, after which NAME.sandbar is an SSH host
    SshConfig,
    #[command(flatten)]
    Pane(super::panes::Command),
    /// Let an agent use sandboxes and panes, through the Model Context Protocol on stdio
    Mcp(super::mcp::Permissions),
    /// Copy files and folders into a sandbox, out of one, or between two
    Cp(super::cp::Arguments),
    /// List, read and change a sandbox's files
    #[command(subcommand)]
    Fs(super::fs::Action),
    /// List a sandbox's endpoints, or print the URL of one
    Endpoints(super::endpoints::Arguments),
    /// Give a port a URL, or start code-server, and print the URL
    Expose(super::endpoints::NewExposure),
    /// Take a port's URL away
    Unexpose(super::endpoints::Exposure),
    /// List the TCP ports that something listens on in a sandbox
    Ports(Query),
    /// Serve a sandbox's port on 127.0.0.1, and print the URL
    Forward(super::forward::Arguments),
    /// Print how much CPU and memory a sandbox uses
    Metrics(Query),
    /// Print a sandbox's log
    Logs(super::logs::Arguments),
    /// List or change the variables, secrets, hosts, files, volumes, services and keys stored for a sandbox
    Settings(super::settings::Arguments),
    /// Check a key, from a prompt or stdin, and save it in the config
    Login(super::login::Arguments),
    /// Remove the key that login saved for an account
    Logout { account: String },
    /// Show each account, where its key comes from, and whether it works
    Doctor,
    /// Look at, restart or stop the server that keeps panes connected and watched
    #[command(subcommand)]
    Server(ServerAction),
    /// Look at or stop the daemon that runs local sandboxes
    #[command(subcommand)]
    Daemon(DaemonAction),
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
    /// Print the manual page
    Man,
    #[command(name = NAMES_COMMAND, hide = true)]
    Names { words: Vec<String> },
    #[command(name = DAEMON_COMMAND, hide = true)]
    RunDaemon,
    #[command(name = SERVER_COMMAND, hide = true)]
    RunServer,
    #[command(name = INIT_COMMAND, hide = true)]
    RunInit,
    #[command(name = SSH_COMMAND, hide = true)]
    ServeSsh { host: String },
    #[command(name = CONNECT_COMMAND, hide = true)]
    Connect { host: String, port: u16 },
}

#[derive(Args)]
pub struct References {
    #[arg(value_name = "REF", required = true)]
    pub references: Vec<String>,
}

#[derive(Args)]
pub struct Query {
    #[arg(value_name = "REF")]
    pub reference: String,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Change {
    #[command(flatten)]
    pub targets: References,
    /// Do not ask, even if files are lost
    #[arg(long, short)]
    pub yes: bool,
    /// How long to wait for the outcome, such as 30s or 20m. Then the status is 124
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub wait: Option<SignedDuration>,
}

#[derive(Subcommand)]
pub enum ServerAction {
    /// Say whether it runs, and what it holds
    Status,
    /// Replace it with this build, and reconnect its panes
    Restart {
        /// Go ahead even if a shell would not come back
        #[arg(short, long)]
        yes: bool,
    },
    /// Stop it. Sandboxes and local shells run on
    Stop {
        /// Go ahead even if a shell would not come back
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub enum DaemonAction {
    /// Say whether it runs, and what it holds
    Status,
    /// Stop it and every local sandbox, keeping their files
    Stop,
}
