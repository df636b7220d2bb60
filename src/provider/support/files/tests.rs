//! Every route, with GNU tools and with BusyBox, on a provider that is as limited as any can be.

use std::process::Stdio;

use async_trait::async_trait;
use futures_util::{TryStreamExt, stream};
use tempfile::TempDir;

use super::*;
use crate::model::{Capabilities, Spec, State, Touch, Verb};
use crate::provider::{Connection, FileTransfer, Page, Progress, SessionRequest};

/// Its commands take no input, and their two channels come merged, as at most 1 MiB of text.
struct LimitedProvider {
    root: TempDir,
    path: String,
    /// The only folder that its native transfer reaches.
    reach: &'static str,
    loses_a_line: bool,
    native_transfers: Mutex<usize>,
}

impl LimitedProvider {
    fn new(busybox: bool, reach: &'static str) -> Self {
        let root = tempfile::tempdir().unwrap();
        for name in ["home", "tmp", "bin"] {
            std::fs::create_dir(root.path().join(name)).unwrap();
        }
        let mut path = "/usr/bin:/bin".to_owned();
        if busybox {
            path = root.path().join("bin").display().to_string();
            let install =
                std::process::Command::new("/bin/busybox").args(["--install", "-s", &path]).status();
            assert!(install.unwrap().success());
        }
        Self { root, path, reach, loses_a_line: false, native_transfers: Mutex::new(0) }
    }

    fn remote(self: &Arc<Self>, transfer: bool) -> Remote {
        let exec = Some(Exec { stdin: false, exact_output: false, touch: Touch::Free });
        let capabilities = Capabilities { exec, transfer, ..Capabilities::default() };
        let sandbox = Sandbox { state: State::Running, capabilities, ..Sandbox::default() };
        Remote::new(self.clone(), &sandbox, &CancellationToken::new()).unwrap()
    }

    fn admit(&self, path: &str) -> Result<()> {
        if !std::path::Path::new(path).starts_with(self.root.path().join(self.reach)) {
            return Err(Error::Invalid("out of reach".into()));
        }
        *self.native_transfers.lock() += 1;
        Ok(())
    }
}

#[async_trait]
impl Provider for LimitedProvider {
    async fn list(&self, _: Option<&str>) -> Result<Page> {
        unreachable!()
    }

    async fn get(&self, _: &str) -> Result<Sandbox> {
        unreachable!()
    }

    async fn create(&self, _: &Spec, _: Progress<'_>) -> Result<Sandbox> {
        unreachable!()
    }

    async fn apply(&self, _: &Sandbox, _: Verb) -> Result<()> {
        unreachable!()
    }

    async fn connect(&self, _: &Sandbox, _: &SessionRequest) -> Result<Connection> {
        unreachable!()
    }

    async fn end_session(&self, _: &str, _: &str, _: Option<Connection>) -> Result<()> {
        unreachable!()
    }

    async fn exec(&self, _: &Sandbox, command: Command) -> Result<Execution> {
        let mut shell = tokio::process::Command::new("/bin/sh");
        shell.args(["-c", &format!("exec 2>&1; {}", command.whole_line())]).stdin(Stdio::null());
        shell.env_clear().env("PATH", &self.path).env("TMPDIR", self.root.path().join("tmp"));
        let output = shell.current_dir(self.root.path().join("home")).output().await?;
        let text = String::from_utf8_lossy(&output.stdout[..output.stdout.len().min(1 << 20)]);
        let kept = text.lines().enumerate().filter(|(number, _)| !self.loses_a_line || *number != 3);
        let text = kept.map(|(_, line)| line).collect::<Vec<_>>().join("\r\n");
        let (execution, _, to_user) = Execution::pair();
        let _ = to_user.send(ExecOutput::Stdout(text.into())).await;
        let _ = to_user.send(ExecOutput::Exit(output.status.code().unwrap())).await;
        Ok(execution)
    }

    fn file_transfer(&self) -> Option<&dyn FileTransfer> {
        Some(self)
    }
}

#[async_trait]
impl FileTransfer for LimitedProvider {
    async fn read_file(&self, _: &Sandbox, path: &str) -> Result<Chunks> {
        self.admit(path)?;
        Ok(stream::iter([Ok(std::fs::read(path)?.into())]).boxed())
    }

    async fn write_file(&self, _: &Sandbox, path: &str, content: Chunks, _: u64) -> Result<()> {
        self.admit(path)?;
        Ok(std::fs::write(path, content.try_collect::<Vec<_>>().await?.concat())?)
    }
}

async fn bytes_cross_by_every_route(busybox: bool) {
    let content: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(700_001).collect();
    for (transfer, reach) in [(false, ""), (true, ""), (true, "home"), (true, "nowhere")] {
        let limited = Arc::new(LimitedProvider::new(busybox, reach));
        let remote = limited.remote(transfer);
        let chunks = stream::iter([Ok(content.clone().into())]).boxed();
        let destination = Destination { path: "-a\n'b", name: None };
        remote.write(destination, chunks, &Attributes::default()).await.unwrap();
        assert!(remote.read_to_end("-a\n'b", Range::default()).await.unwrap() == content);
        assert_eq!(*limited.native_transfers.lock(), if transfer && reach != "nowhere" { 2 } else { 0 });
        let missing = remote.read_to_end("missing", Range::default()).await;
        assert_eq!(missing, Err(Error::Failed("no such file or folder".into())));

        assert!(remote.clean_up().await);
        let (_, entries) = remote.list("").await.unwrap();
        assert_eq!(entries.iter().map(Entry::name).collect::<Vec<_>>(), ["-a\n'b"]);
        assert_eq!(limited.root.path().join("tmp").read_dir().unwrap().count(), 0);
    }
}

#[tokio::test]
async fn bytes_cross_by_every_route_with_the_systems_tools() {
    bytes_cross_by_every_route(false).await;
}

#[tokio::test]
async fn bytes_cross_by_every_route_with_busybox() {
    if !std::path::Path::new("/bin/busybox").exists() {
        return eprintln!("skipped: there is no /bin/busybox");
    }
    bytes_cross_by_every_route(true).await;
}

#[tokio::test]
async fn a_lost_line_is_an_error() {
    let limited = Arc::new(LimitedProvider { loses_a_line: true, ..LimitedProvider::new(false, "") });
    std::fs::write(limited.root.path().join("home/file"), [7; 1000]).unwrap();
    let read = limited.remote(false).read_to_end("file", Range::default()).await;
    assert!(read.unwrap_err().to_string().contains("did not arrive whole"));
}
