//! `sandbar ssh-config`, the command that it names, and `sandbar edit`.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::{Context, Result};
use tokio::net::unix::pipe;

use super::Cli;
use super::output::{print_line, show_error, show_info};
use super::stdio::cancel_on_signal;
use crate::config::Environment;
use crate::model::clean;
use crate::ops::{Access, SSH_COMMAND, SSH_DOMAIN, SandboxOp, Target, Update};

pub fn print_config() -> Result<()> {
    let environment = Environment::of_this_process();
    let mut words = Vec::new();
    if let Some(home) = environment.variable("SANDBAR_HOME") {
        words.extend([
            "env".into(),
            format!("SANDBAR_HOME={}", environment.absolute(home.as_ref())?.display()),
        ]);
    }
    words.extend([environment.program()?.display().to_string(), SSH_COMMAND.into(), "--".into()]);
    let command = shlex::try_join(words.iter().map(String::as_str))?.replace('%', "%%");
    // A quote in a host's name would end the one around `%n`. No network lies between the two ends, so there
    // is no host to verify, and the host key is new each time.
    Ok(print_line(format!(
        r#"Host *{SSH_DOMAIN} "!*'*"
  ProxyCommand {command} '%n'
  User sandbar
  StrictHostKeyChecking no
  UserKnownHostsFile /dev/null
  LogLevel ERROR
  ForwardAgent no
  ForwardX11 no
  Ciphers aes256-gcm@openssh.com,chacha20-poly1305@openssh.com"#
    ))?)
}

pub async fn serve(cli: &Cli, host: &str) -> Result<()> {
    let target = find_host(cli, host).await?;
    let stdin = pipe::Receiver::from_owned_fd_unchecked(without_blocking(io::stdin().as_fd())?);
    let stdout = pipe::Sender::from_owned_fd_unchecked(without_blocking(io::stdout().as_fd())?);
    let streams = stdin.and_then(|stdin| Ok(tokio::io::join(stdin, stdout?)));
    let streams = streams.context("this command is for ssh to run; see `sandbar ssh-config`")?;
    let show = async |update| {
        if let Update::Warning(text) = update {
            // ssh may have put the terminal in raw mode.
            eprint!("sandbar: {}\r\n", clean(&text));
        }
        Ok(())
    };
    let served =
        cli.follow(target.op(SandboxOp::ServeSsh(Box::new(streams))), &cancel_on_signal()?, show).await?;
    served.map(drop).with_context(|| format!("cannot connect to {}", target.reference()))
}

fn without_blocking(stream: BorrowedFd<'_>) -> io::Result<OwnedFd> {
    rustix::io::ioctl_fionbio(stream, true)?;
    stream.try_clone_to_owned()
}

/// It is `REF.sandbar`, or `NAME.ACCOUNT.sandbar` for programs that take a slash for a path.
async fn find_host(cli: &Cli, host: &str) -> Result<Target> {
    let reference = host.strip_suffix(SSH_DOMAIN).unwrap_or(host);
    let in_account = cli.fleet.accounts().into_iter().find_map(|account| {
        let (name, last) =
            reference.split_at_checked(reference.len().checked_sub(account.name.len() + 1)?)?;
        last.eq_ignore_ascii_case(&format!(".{}", account.name)).then(|| format!("{}/{name}", account.name))
    });
    cli.find(in_account.as_deref().filter(|_| !reference.contains('/')).unwrap_or(reference), Access::Changes)
        .await
}

pub async fn edit(cli: &Cli, reference: &str) -> Result<()> {
    let target = cli.find(reference, Access::Changes).await?;
    let show = async |update| {
        if let Update::Warning(text) = update {
            show_error(text);
        }
        Ok(())
    };
    let opened = cli.follow(target.op(SandboxOp::OpenEditor), &Default::default(), show).await?;
    show_info(opened.with_context(|| format!("cannot edit {}", target.reference()))?.take::<String>()?);
    Ok(())
}
