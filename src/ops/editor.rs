//! Opening the user's editor on a sandbox, which it reaches as an SSH host.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::time::timeout;
use url::Url;

use super::runner::Context;
use super::ssh::{check_running, check_streams};
use crate::config::Environment;
use crate::fleet::Resolved;
use crate::model::{Error, Result, check_name, clean};
use crate::provider::support::files::Remote;

/// The hidden subcommand that ssh runs, and the ending of the hosts that it is for.
pub const SSH_COMMAND: &str = "__ssh";
pub const SSH_DOMAIN: &str = ".sandbar";

const LIKE_VS_CODE: [&str; 5] = ["code", "cursor", "windsurf", "codium", "code-insiders"];
const LIKE_ZED: [&str; 2] = ["zed", "zeditor"];
/// An editor that has not failed by then is taken to be open.
const START_TIME: Duration = Duration::from_secs(2);

fn program_name(program: &str) -> &str {
    Path::new(program).file_name().and_then(OsStr::to_str).unwrap_or(program)
}

/// The config's, or else the first that can open a remote folder among `VISUAL`, `EDITOR` and the `PATH`.
fn choose(configured: Option<&Vec<String>>, environment: &Environment) -> Result<Vec<String>> {
    let is_installed = |program: &str| {
        let program = environment.expand_home(program.as_ref());
        which::which_in(program, environment.os_variable("PATH"), "/").is_ok()
    };
    if let Some(words) = configured {
        let missing = || Error::Invalid(format!("the editor `{}` is not installed", clean(&words[0])));
        return is_installed(&words[0]).then(|| words.clone()).ok_or_else(missing);
    }
    let known = [&LIKE_VS_CODE[..], &LIKE_ZED].concat();
    let usual = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| environment.variable(name));
    let usual = usual.filter_map(|line| shlex::split(&line)?.into_iter().next());
    let mut programs =
        usual.filter(|it| known.contains(&program_name(it))).chain(known.iter().map(|it| it.to_string()));
    programs.find(|program| is_installed(program)).map(|program| vec![program]).ok_or_else(|| {
        Error::Invalid(format!(
            "no editor was found; install one of {}, or set `editor` in the config",
            known.join(", ")
        ))
    })
}

fn arguments(words: &[String], host: &str, folder: &str) -> Result<Vec<String>> {
    let mut url = Url::parse(&format!("ssh://{host}")).map_err(|error| Error::Invalid(error.to_string()))?;
    url.set_path(&folder.replace('%', "%25"));
    let fill = |word: &String| word.replace("{host}", host).replace("{path}", url.path());
    let mut arguments: Vec<_> = words[1..].iter().map(fill).collect();
    if arguments != words[1..] {
        return Ok(arguments);
    }
    if LIKE_VS_CODE.contains(&program_name(&words[0])) {
        arguments.extend(["--folder-uri".into(), format!("vscode-remote://ssh-remote+{host}{}", url.path())]);
    } else {
        arguments.push(url.into());
    }
    Ok(arguments)
}

async fn is_ssh_configured(host: &str, environment: &Environment) -> bool {
    let settings = environment.command("ssh").args(["-G", host]).stdin(Stdio::null()).output().await;
    settings.is_ok_and(|settings| String::from_utf8_lossy(&settings.stdout).contains(SSH_COMMAND))
}

impl Resolved {
    /// Editors write a host's name in lower case.
    fn ssh_host(&self) -> Result<String> {
        let is_plain = |word: &&String| check_name(word).is_ok() && !word.contains(char::is_uppercase);
        let name = [&self.sandbox.name, &self.sandbox.id].into_iter().find(is_plain);
        let name =
            name.ok_or_else(|| Error::Invalid("neither its name nor its id can be a host's name".into()))?;
        Ok(format!("{name}.{}{SSH_DOMAIN}", self.account.name.to_lowercase()))
    }

    /// Returns what was done.
    pub(super) async fn open_editor(&self, context: &Context) -> Result<String> {
        let environment = &context.environment;
        let words = choose(context.fleet.editor.as_ref(), environment)?;
        check_running(self)?;
        check_streams(self)?;
        let host = self.ssh_host()?;
        let locate = |remote: Remote| async move { remote.start_and_home().await };
        let (folder, _) = self.with_files(&context.cancel, locate).await?;
        if !is_ssh_configured(&host, environment).await {
            context.warn(format!("ssh does not know {host}; run `sandbar ssh-config >> ~/.ssh/config` once"));
        }
        let name = program_name(&words[0]);
        let mut command = environment.command(environment.expand_home(words[0].as_ref()));
        command.args(arguments(&words, &host, &folder)?).process_group(0);
        let mut editor = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        match timeout(START_TIME, editor.wait()).await {
            Ok(Ok(status)) if !status.success() => Err(Error::Failed(format!("{name} ended with {status}"))),
            _ => Ok(clean(&format!("opened {folder} of {} in {name}", self.reference()))),
        }
    }
}
