//! `sandbar settings`. Secrets come from a prompt, stdin or a file, and never from arguments.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand, ValueHint};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::output::{print_json, print_table, show_info};
use super::{Cli, Usage};
use crate::model::{
    NewSetting, ServiceAction, Setting, SettingKind, check_name, clean, host_pattern, is_variable_name,
};
use crate::ops::{Access, Outcome, SandboxOp, SettingsOp};

const MAX_INPUT_BYTES: u64 = 1 << 20;

#[derive(Args)]
pub struct Arguments {
    #[arg(value_name = "REF")]
    reference: String,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List them, without the values of secrets (the default)
    Ls {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Add or replace one
    #[command(subcommand)]
    Set(Set),
    /// Remove one; asks first for a volume
    Rm {
        /// variable, secret, host, file, volume, service or keep-alive
        kind: SettingKind,
        /// Its name, or a file's path
        name: Option<String>,
        /// Do not ask, even if files are lost
        #[arg(long, short)]
        yes: bool,
    },
    /// Apply them to the running sandbox, without stopping it
    Apply,
    /// Start a service
    Start { service: String },
    /// Stop a service
    Stop { service: String },
    /// Stop a service and start it again
    Restart { service: String },
}

#[derive(Subcommand)]
enum Set {
    /// An environment variable that can be read back
    Variable {
        name: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// An environment variable that cannot be read back, from a prompt or stdin
    Secret {
        name: String,
        #[command(flatten)]
        source: Source,
    },
    /// A host that it may reach, such as example.org, or a private one with its port
    Host { host: String },
    /// A text file that is written at every start, from stdin
    File {
        /// Its absolute path in the sandbox
        path: String,
        #[command(flatten)]
        source: Source,
    },
    /// A folder whose files outlive a stop
    Volume {
        name: String,
        /// Its absolute path in the sandbox
        path: String,
    },
    /// A command that runs from every start
    Service {
        name: String,
        /// One line for a shell
        command: String,
        /// Give this port a public URL
        #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
        port: Vec<u16>,
    },
    /// The OpenSSH private key with which the sandbox reaches git hosts, from stdin
    SshKey(Source),
    /// The auth key with which the sandbox joins a tailnet, from a prompt or stdin
    TailscaleKey(Source),
    /// Whether it is kept from sleeping, and so from losing its files. Remembered on this machine
    KeepAlive {
        #[arg(value_parser = ["yes", "no"], ignore_case = true)]
        choice: String,
    },
}

#[derive(Args)]
struct Source {
    /// Read it from this file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    from: Option<PathBuf>,
    /// Caught here, because the parser's own complaint would repeat the secret.
    #[arg(hide = true)]
    misplaced: Vec<String>,
}

pub async fn run(cli: &Cli, Arguments { reference, action }: Arguments) -> Result<()> {
    let action = action.unwrap_or(Action::Ls { json: false });
    let access = if matches!(action, Action::Ls { .. }) { Access::Looks } else { Access::Changes };
    let target = cli.find(&reference, access).await?;
    let reference = target.reference();
    target.sandbox.check_settings().with_context(|| format!("{reference} has no stored settings"))?;
    let perform = async |op, doing: String| {
        let outcome = cli.perform::<Outcome>(&target, SandboxOp::Settings(op)).await;
        outcome.with_context(|| format!("cannot {doing}"))
    };
    let control = async |service: String, action: ServiceAction, done: &str| {
        let what = describe(SettingKind::Service, &service, &reference);
        perform(SettingsOp::Control(service, action), format!("{} {what}", action.as_str())).await?;
        show_info(format_args!("{done} {what}"));
        anyhow::Ok(())
    };
    match action {
        Action::Ls { json } => {
            let listed = perform(SettingsOp::List, format!("list the settings of {reference}")).await?;
            print(&listed.take::<Vec<Setting>>()?, json)?;
        }
        Action::Set(set) => {
            let setting = set.read()?;
            let what = describe(setting.kind(), setting.name(), &reference);
            let effect = perform(SettingsOp::Store(setting), format!("store {what}")).await?;
            show_info(format_args!("stored {what}; {}", effect.take::<Vec<String>>()?.concat()));
        }
        Action::Rm { kind, name, yes } => {
            ensure!(name.is_some() || !kind.is_named(), Usage(format!("say which {kind} to remove")));
            let name = name.unwrap_or_default();
            let what = describe(kind, &name, &reference);
            if kind == SettingKind::Volume && !yes {
                show_info(format_args!("remove {what}: its files are lost"));
                super::lifecycle::ask_to_go_ahead()?;
            }
            perform(SettingsOp::Remove(kind, name), format!("remove {what}")).await?;
            show_info(format_args!("removed {what}"));
        }
        Action::Apply => {
            let effects = perform(SettingsOp::Apply, format!("apply the settings of {reference}")).await?;
            show_info(format_args!("{reference} is applying its settings"));
            for effect in effects.take::<Vec<String>>()? {
                show_info(effect);
            }
        }
        Action::Start { service } => control(service, ServiceAction::Start, "started").await?,
        Action::Stop { service } => control(service, ServiceAction::Stop, "stopped").await?,
        Action::Restart { service } => control(service, ServiceAction::Restart, "restarted").await?,
    }
    Ok(())
}

fn describe(kind: SettingKind, name: &str, reference: &str) -> String {
    if kind.is_named() {
        format!("{kind} {name} of {reference}")
    } else {
        format!("the {kind} of {reference}")
    }
}

fn print(settings: &[Setting], json: bool) -> io::Result<()> {
    let object = |it: &Setting| json!({ "kind": it.kind, "name": it.name, "value": it.value });
    let row = |it: &Setting| [it.kind, &it.name, it.value.as_deref().unwrap_or("(hidden)")].map(clean);
    if json {
        print_json(&settings.iter().map(object).collect::<Vec<_>>())
    } else {
        print_table(["KIND", "NAME", "VALUE"], settings.iter().map(row))
    }
}

impl Set {
    fn read(self) -> Result<NewSetting> {
        let named = |name: &str| check_name(name).map(String::from).map_err(Usage);
        Ok(match self {
            Self::Variable { name, value } => NewSetting::Variable { name: variable_name(name)?, value },
            Self::Secret { name, source } => {
                let name = variable_name(name)?;
                NewSetting::Secret { value: source.line(&format!("Value of {name}"))?, name }
            }
            Self::Host { host } => NewSetting::Host(host_pattern(host.trim()).map_err(Usage)?),
            Self::File { path, source } => {
                NewSetting::File { path: absolute(path)?, content: source.text()? }
            }
            Self::Volume { name, path } => NewSetting::Volume { name: named(&name)?, path: absolute(path)? },
            Self::Service { name, command, port } => {
                ensure!(!command.trim().is_empty(), Usage("the command is empty".into()));
                NewSetting::Service { name: named(&name)?, command, ports: port }
            }
            Self::KeepAlive { choice } => NewSetting::KeepAlive(choice.eq_ignore_ascii_case("yes")),
            Self::SshKey(source) => ssh_key(&source.text()?)?,
            Self::TailscaleKey(source) => {
                NewSetting::TailscaleKey(source.line("Auth key")?.expose_secret().trim().into())
            }
        })
    }
}

/// The message does not repeat the text, which may be `NAME=SECRET`.
fn variable_name(name: String) -> Result<String, Usage> {
    is_variable_name(&name)
        .then_some(name)
        .ok_or(Usage("a variable's name has only letters, digits and _, and no digit first".into()))
}

fn absolute(path: String) -> Result<String, Usage> {
    path.starts_with('/').then_some(path).ok_or(Usage("the path in the sandbox must start with /".into()))
}

fn ssh_key(text: &SecretString) -> Result<NewSetting> {
    // OpenSSH reads no key with CRLF, or without a final newline.
    let private = format!("{}\n", text.expose_secret().trim().replace("\r\n", "\n"));
    let key =
        russh::keys::PrivateKey::from_openssh(&private).ok().context("that is not an OpenSSH private key")?;
    ensure!(!key.is_encrypted(), "the key has a passphrase, which nobody could type in the sandbox");
    Ok(NewSetting::SshKey { public: key.public_key().to_openssh()?, private: private.into() })
}

impl Source {
    fn check(&self) -> Result<(), Usage> {
        let problem = "a secret in an argument is seen by `ps` and the shell's history; use stdin or --from";
        if self.misplaced.is_empty() { Ok(()) } else { Err(Usage(problem.into())) }
    }

    /// Without the line ending that `echo` and editors add.
    fn line(&self, prompt: &str) -> Result<SecretString> {
        self.check()?;
        let text = if self.from.is_none() && io::stdin().is_terminal() {
            rpassword::prompt_password(format!("{prompt}: "))?.into()
        } else {
            self.text()?
        };
        let value = text.expose_secret().trim_start_matches('\u{feff}');
        let value = value.strip_suffix("\r\n").or(value.strip_suffix('\n')).unwrap_or(value);
        ensure!(!value.is_empty(), "the value is empty");
        Ok(value.into())
    }

    fn text(&self) -> Result<SecretString> {
        self.check()?;
        let from_file = |path: &Path| read_text(std::fs::File::open(path)?);
        match &self.from {
            Some(path) => from_file(path).with_context(|| path.display().to_string()),
            None if io::stdin().is_terminal() => {
                Err(Usage("pipe it in, or name a file with --from".into()).into())
            }
            None => read_text(io::stdin()),
        }
    }
}

fn read_text(source: impl Read) -> Result<SecretString> {
    let mut bytes = Vec::new();
    source.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_INPUT_BYTES, "it is larger than {} MiB", MAX_INPUT_BYTES >> 20);
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    Ok(text.context("only UTF-8 text can be stored")?.into())
}
