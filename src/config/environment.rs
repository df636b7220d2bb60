//! The variables and the current folder of whoever sandbar works for, who may be in another process.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, OsString};
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::process::Command;
use tokio::sync::{mpsc, oneshot};

/// Long enough to unlock a password manager.
const TOKEN_COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_USER_ENTRY_BYTES: usize = 16 * 1024;

/// It holds secrets, so it has no `Debug`. Its JSON is a wire format, and can only gain optional fields.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    variables: BTreeMap<String, OsText>,
    directory: Option<OsText>,
    program: Option<OsText>,
    /// Leads to a process that has the user's terminal, on which a password manager may ask.
    #[serde(skip)]
    pub token_requests: Option<mpsc::UnboundedSender<TokenRequest>>,
}

/// Asks for [`Environment::run_token_command`]. If `answer` is dropped, the asker runs the command itself.
pub struct TokenRequest {
    pub words: Vec<String>,
    pub answer: oneshot::Sender<Result<String, String>>,
}

/// A JSON string cannot hold what is not UTF-8, so that is a list of bytes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum OsText {
    Unicode(String),
    Bytes(Vec<u8>),
}

impl OsText {
    pub fn new(text: impl Into<OsString>) -> Self {
        text.into().into_string().map_or_else(|text| Self::Bytes(text.into_vec()), Self::Unicode)
    }

    pub fn as_os_str(&self) -> &OsStr {
        match self {
            Self::Unicode(text) => text.as_ref(),
            Self::Bytes(bytes) => OsStr::from_bytes(bytes),
        }
    }
}

impl Environment {
    /// A variable whose name is not UTF-8 is left out, because no JSON key could hold it.
    pub fn of_this_process() -> Self {
        let mut variables = BTreeMap::new();
        for (name, value) in std::env::vars_os() {
            if let Ok(name) = name.into_string() {
                variables.entry(name).or_insert(OsText::new(value));
            }
        }
        Self {
            variables,
            directory: std::env::current_dir().ok().map(OsText::new),
            program: std::env::current_exe().ok().map(OsText::new),
            token_requests: None,
        }
    }

    /// With only these variables, in either case.
    pub fn reduced_to(&self, names: &[&str]) -> Self {
        let mut reduced = Self { directory: self.directory.clone(), ..Self::default() };
        let is_named = |name: &String| names.iter().any(|it| it.eq_ignore_ascii_case(name));
        reduced.variables.extend(self.variables.clone().into_iter().filter(|(name, _)| is_named(name)));
        reduced
    }

    /// Trimmed, with an empty one counting as unset.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.untrimmed(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// One that is not UTF-8 counts as unset.
    pub fn untrimmed(&self, name: &str) -> Option<String> {
        self.os_variable(name)?.to_str().map(String::from)
    }

    pub fn os_variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(name).map(OsText::as_os_str)
    }

    /// The current folder, unless it has been deleted.
    pub fn directory(&self) -> io::Result<&Path> {
        let gone = || io::Error::new(ErrorKind::NotFound, "the current folder no longer exists");
        let directory = Path::new(self.directory.as_ref().ok_or_else(gone)?.as_os_str());
        // The dot makes this fail for a folder that cannot be entered too.
        match directory.join(".").metadata() {
            Ok(_) => Ok(directory),
            Err(error) if error.kind() == ErrorKind::NotFound => Err(gone()),
            Err(error) => {
                Err(io::Error::new(error.kind(), format!("cannot use the current folder: {error}")))
            }
        }
    }

    /// The sandbar binary. That of a long-lived process may have been replaced since it started.
    pub fn program(&self) -> io::Result<&Path> {
        let program = self.program.as_ref().map(|program| Path::new(program.as_os_str()));
        program.ok_or_else(|| io::Error::other("the path of sandbar's own program is unknown"))
    }

    pub fn home(&self) -> Option<PathBuf> {
        match self.os_variable("HOME").filter(|home| !home.is_empty()) {
            Some(home) => self.absolute(home.as_ref()).ok(),
            None => home_in_user_database(),
        }
    }

    pub fn temp_dir(&self) -> PathBuf {
        let named = self.os_variable("TMPDIR").and_then(|folder| self.absolute(folder.as_ref()).ok());
        named.unwrap_or_else(|| "/tmp".into())
    }

    /// For a path that no shell has seen, such as one in the config or a form.
    pub fn expand_home(&self, path: &Path) -> PathBuf {
        let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(self.home()?.join(rest)));
        in_home.unwrap_or_else(|| path.to_owned())
    }

    /// It expands no `~`, and keeps a final `/` or `/.`, which means something to a copy.
    pub fn absolute(&self, path: &Path) -> io::Result<PathBuf> {
        if path.is_absolute() {
            return Ok(path.to_owned());
        }
        // Joining would turn it into the whole folder.
        if path.as_os_str().is_empty() {
            return Err(io::Error::from_raw_os_error(libc::ENOENT));
        }
        Ok(self.directory()?.join(path))
    }

    /// [`Self::expand_home`], and then [`Self::absolute`].
    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        self.absolute(&self.expand_home(path))
    }

    pub fn read_to_string(&self, path: &Path) -> io::Result<String> {
        std::fs::read_to_string(self.absolute(path)?)
    }

    /// It has exactly these variables, and is searched for on their `PATH`. Without a folder, it runs in `/`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables.iter().map(|(name, value)| (name, value.as_os_str())));
        command.current_dir(self.directory().unwrap_or(Path::new("/")));
        command
    }

    /// Through [`Self::token_requests`] if anything answers there, and otherwise here.
    pub(super) async fn token_from_command(&self, words: &[String]) -> Result<String, String> {
        within_token_timeout(async {
            let (answer, answered) = oneshot::channel();
            if let Some(requests) = &self.token_requests
                && requests.send(TokenRequest { words: words.to_vec(), answer }).is_ok()
                && let Ok(result) = answered.await
            {
                return result;
            }
            self.run_token_command(words).await
        })
        .await
    }

    /// Takes the first line, as password managers keep notes below it.
    pub async fn run_token_command(&self, words: &[String]) -> Result<String, String> {
        let (program, arguments) = words.split_first().ok_or("it names no program")?;
        let mut command = self.command(program);
        command.args(arguments).stdin(Stdio::null()).kill_on_drop(true);
        let running = async { command.output().await.map_err(|error| error.to_string()) };
        let output = within_token_timeout(running).await?;
        if !output.status.success() {
            return Err(format!("it ended with {}", output.status));
        }
        Ok(String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().to_owned())
    }
}

async fn within_token_timeout<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    tokio::time::timeout(TOKEN_COMMAND_TIMEOUT, work).await.map_err(|_| "it did not finish in time")?
}

/// The standard library's `home_dir` would take this process's own `HOME` first.
#[expect(unsafe_code, reason = "only the C library can ask the system's user database")]
fn home_in_user_database() -> Option<PathBuf> {
    let user = rustix::process::getuid().as_raw();
    let mut entry = MaybeUninit::<libc::passwd>::uninit();
    let mut texts = vec![0; MAX_USER_ENTRY_BYTES];
    let mut found = std::ptr::null_mut();
    // SAFETY: Each pointer is valid for writing. `found` ends up null or pointing to the filled `entry`, whose
    // strings end in a NUL and lie in `texts`. Both outlive `home`.
    let home = unsafe {
        libc::getpwuid_r(user, entry.as_mut_ptr(), texts.as_mut_ptr(), texts.len(), &mut found);
        CStr::from_ptr(found.as_ref().filter(|entry| !entry.pw_dir.is_null())?.pw_dir)
    };
    Some(OsStr::from_bytes(home.to_bytes()).into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_keeps_what_is_not_utf8() {
        let odd = OsStr::from_bytes(b"/\xff");
        let sent = Environment {
            variables: [("ODD".into(), OsText::new(odd)), ("PLAIN".into(), OsText::new(" é "))].into(),
            directory: Some(OsText::new("/work")),
            program: Some(OsText::new(odd)),
            token_requests: None,
        };
        let text = serde_json::to_string(&sent).unwrap();
        let expected =
            r#"{"variables":{"ODD":[47,255],"PLAIN":" é "},"directory":"/work","program":[47,255]}"#;
        assert_eq!(text, expected);
        let received: Environment = serde_json::from_str(&text).unwrap();
        assert_eq!(received.os_variable("ODD"), Some(odd));
        assert_eq!(received.variable("PLAIN").unwrap(), "é");
        assert_eq!(received.program().unwrap(), odd);
    }

    #[tokio::test]
    async fn a_command_has_only_this_environment_and_outlives_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap();
        std::os::unix::fs::symlink("/bin/sh", path.join("own-shell")).unwrap();
        let environment: Environment =
            serde_json::from_value(json!({ "variables": { "PATH": path }, "directory": path })).unwrap();
        let run = async |shell: &str| {
            environment.run_token_command(&[shell, "-c", "echo $HOME$PWD"].map(String::from)).await.unwrap()
        };
        assert_eq!(Path::new(&run("own-shell").await), path);
        drop(folder);
        assert_eq!(run("/bin/sh").await, "/");
        assert!(environment.absolute("/a".as_ref()).is_ok());
        let error = environment.absolute("a".as_ref()).unwrap_err();
        assert_eq!(error.to_string(), "the current folder no longer exists");
    }

    #[tokio::test]
    async fn a_token_command_runs_here_unless_it_is_answered() {
        let (requests, mut received) = mpsc::unbounded_channel();
        let environment = Environment { token_requests: Some(requests), ..Environment::default() };
        let words = ["/bin/sh", "-c", "echo here"].map(String::from);
        tokio::spawn(async move {
            let request: TokenRequest = received.recv().await.unwrap();
            request.answer.send(Ok(request.words[0].clone())).unwrap();
            received.recv().await;
        });
        for expected in ["/bin/sh", "here", "here"] {
            assert_eq!(environment.token_from_command(&words).await.unwrap(), expected);
        }
    }
}
