//! The flags of every command that makes a sandbox.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueHint;
use jiff::SignedDuration;

use super::Usage;
use super::output::show_error;
use crate::config::{EnvFile, Environment};
use crate::model::{Field, KeyPolicy, Spec, parse_duration};

#[derive(clap::Args)]
pub struct Options {
    /// The image or template
    #[arg(long)]
    image: Option<String>,
    /// shell, claude-code, codex, openclaw, or one from the config
    #[arg(long)]
    pub preset: Option<String>,
    /// Start from this snapshot
    #[arg(long, value_name = "ID")]
    snapshot: Option<String>,
    /// Its main command, quoted as in a shell
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    entrypoint: Option<String>,
    /// How many CPUs, such as 2 or 0.5
    #[arg(long, value_name = "COUNT", alias = "cpus")]
    cpu: Option<String>,
    /// How much memory, such as 512m or 2GiB
    #[arg(long, value_name = "SIZE")]
    memory: Option<String>,
    /// How much disk
    #[arg(long, value_name = "SIZE")]
    disk: Option<String>,
    /// A git URL to clone
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// Where shells start
    #[arg(long, value_name = "DIR")]
    workdir: Option<String>,
    /// How long it runs, such as 30m
    #[arg(long, value_name = "DURATION")]
    ttl: Option<String>,
    /// Set a variable. A bare NAME takes the value from here, which keeps it out of `ps`
    #[arg(long, short, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Read variables from a dotenv file. --env wins over it
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    env_file: Vec<PathBuf>,
    /// Add a label
    #[arg(long, value_name = "NAME=VALUE")]
    label: Vec<String>,
    /// Share a folder at /workspace, where shells then start
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    mount: Option<String>,
    /// Make the mount's git data, config and hooks read-only, so that it cannot commit
    #[arg(long)]
    protect_git: bool,
    /// Let it read a folder of yours, at its own path
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    share: Vec<String>,
    /// Keep the toolchains on your PATH out of a local sandbox
    #[arg(long)]
    no_toolchains: bool,
    /// Let it use a key that it cannot read: anthropic, openai, or one from the config
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    secret: Vec<String>,
    /// In a task or fork, pass the preset's keys as plain variables
    #[arg(long)]
    plain_keys: bool,
    /// Run the preset's install again, even if it is cached
    #[arg(long)]
    refresh: bool,
    /// Attach a volume: NAME, NAME/FOLDER for a part of it, or /PATH on the provider's host
    #[arg(long, value_name = "SOURCE:/PATH[:ro]")]
    volume: Vec<String>,
    /// Give a port an endpoint from the start
    #[arg(long)]
    port: Vec<String>,
    /// private, none, or host for all that this machine can reach
    #[arg(long)]
    network: Option<String>,
    /// Let it reach these hosts and no others, such as example.org, *.github.com or localhost:11434
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// Run with no isolation at all, where bubblewrap cannot
    #[arg(long)]
    unconfined: bool,
    /// Set one of the provider's own options
    #[arg(long, value_name = "NAME=VALUE")]
    option: Vec<String>,
    /// Pass on a setting that the provider's server defines
    #[arg(long, value_name = "NAME=VALUE")]
    extension: Vec<String>,
    /// Send the ignored files that .worktreeinclude names without asking, even to another machine
    #[arg(long)]
    pub send_included: bool,
    /// How long to wait until it is usable, such as 30s or 20m. Then the status is 124
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub wait: Option<SignedDuration>,
}

impl Options {
    pub fn spec(&self, name: Option<&str>, environment: &Environment) -> Result<Spec> {
        let mut spec = Spec {
            unconfined: self.unconfined,
            protect_git: self.protect_git,
            hides_toolchains: self.no_toolchains,
            refreshes_install: self.refresh,
            key_policy: if self.plain_keys { KeyPolicy::Plain } else { KeyPolicy::Unchanged },
            ..Spec::default()
        };
        for file in &self.env_file {
            read_env_file(file, &mut spec, environment).with_context(|| file.display().to_string())?;
        }
        let name = name.map(String::from);
        let env = self.env.iter().map(|text| assignment(text)).collect::<Result<Vec<_>, _>>()?;
        let fields = [
            (Field::Name, name.as_slice()),
            (Field::Image, self.image.as_slice()),
            (Field::Snapshot, self.snapshot.as_slice()),
            (Field::Entrypoint, self.entrypoint.as_slice()),
            (Field::Cpu, self.cpu.as_slice()),
            (Field::Memory, self.memory.as_slice()),
            (Field::Disk, self.disk.as_slice()),
            (Field::Repo, self.repo.as_slice()),
            (Field::Workdir, self.workdir.as_slice()),
            (Field::Ttl, self.ttl.as_slice()),
            (Field::Env, &env),
            (Field::Label, &self.label),
            (Field::Mount, self.mount.as_slice()),
            (Field::Share, &self.share),
            (Field::Secret, &self.secret),
            (Field::Volume, &self.volume),
            (Field::Port, &self.port),
            (Field::Network, self.network.as_slice()),
            (Field::AllowHost, &self.allow_host),
            (Field::Extension, &self.extension),
        ];
        for (field, texts) in fields {
            texts.iter().try_for_each(|text| spec.set(field, text)).map_err(Usage)?;
        }
        for option in &self.option {
            let (name, value) = option.split_once('=').ok_or(Usage("--option takes NAME=VALUE".into()))?;
            spec.options.insert(name.trim().to_owned(), value.trim().to_owned());
        }
        Ok(spec)
    }
}

/// The two parts of `ACCOUNT[/NAME]`.
pub fn split_place(place: &str) -> (&str, Option<&str>) {
    let place = place.trim();
    place.split_once('/').map_or((place, None), |(account, name)| (account, Some(name)))
}

/// The message does not repeat the text, which may be a secret that lost its name.
pub fn assignment(text: &str) -> Result<String, Usage> {
    if text.contains('=') {
        return Ok(text.to_owned());
    }
    let value = std::env::var(text)
        .map_err(|_| Usage("--env takes NAME=VALUE, or the NAME of a variable that is set here".into()))?;
    Ok(format!("{text}={value}"))
}

fn read_env_file(path: &Path, spec: &mut Spec, environment: &Environment) -> Result<()> {
    let file = EnvFile::load(path, &spec.env, environment)?;
    for warning in &file.warnings {
        show_error(format_args!("{}: {warning}", path.display()));
    }
    for (name, value) in &file.variables {
        spec.set(Field::Env, &format!("{name}={value}")).map_err(anyhow::Error::msg)?;
    }
    Ok(())
}
