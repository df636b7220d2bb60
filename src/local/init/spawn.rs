//! Starting shells and commands. Each leads its own process group.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::fs::{Access, access};
use rustix::process::Pid;
use rustix::termios::{InputModes, OptionalActions, tcgetattr, tcsetattr};

use crate::model::{PROMPT_MARKS, Size};

const PLAIN_SHELL: &str = "/bin/sh";

type Started = io::Result<(Pid, Vec<OwnedFd>)>;

/// The PTY is made in here, so that the user's own terminal never enters the sandbox.
pub fn shell(preferred: Option<String>, size: Size, env: &BTreeMap<String, String>) -> Started {
    let is_program = |path: &String| Path::new(path).is_file() && access(path, Access::EXEC_OK).is_ok();
    let shell = preferred.filter(is_program).unwrap_or_else(|| PLAIN_SHELL.to_owned());
    let (master, terminal) = pty_process::blocking::open().map_err(io::Error::other)?;
    master.resize(pty_process::Size::new(size.rows(), size.columns())).map_err(io::Error::other)?;
    let mut settings = tcgetattr(&terminal)?;
    // Lets Backspace erase a whole character when a program reads plain lines.
    settings.input_modes |= InputModes::IUTF8;
    tcsetattr(&terminal, OptionalActions::Now, &settings)?;
    let command = pty_process::blocking::Command::new(&shell).env_clear().env("SHELL", &shell);
    let spawned = command.envs(PROMPT_MARKS).envs(env).spawn(terminal);
    let child = spawned.map_err(|error| io::Error::other(format!("cannot start {shell}: {error}")))?;
    Ok((Pid::from_child(&child), vec![master.into()]))
}

pub fn command<'a>(
    argv: &[String],
    env: impl Iterator<Item = (&'a String, &'a String)>,
    directory: Option<String>,
) -> Started {
    let directory = directory.unwrap_or_else(|| ".".into());
    if !Path::new(&directory).is_dir() {
        return Err(io::Error::other(format!("{directory} is not a folder in the sandbox")));
    }
    // The shell only looks the program up, and fails with 126 or 127 as callers expect. Arguments stay words.
    let mut command = Command::new(PLAIN_SHELL);
    command.args(["-c", "exec \"$@\"", "sandbar"]).args(argv).env_clear().envs(env).current_dir(directory);
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    let pipes = [
        child.stdin.take().map(OwnedFd::from),
        child.stdout.take().map(OwnedFd::from),
        child.stderr.take().map(OwnedFd::from),
    ];
    Ok((Pid::from_child(&child), pipes.into_iter().flatten().collect()))
}
