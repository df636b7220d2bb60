//! Which folders to save of a sandbox that is about to lose its files.

use std::path::Path;

use tokio_util::sync::CancellationToken;

use crate::fleet::Resolved;
use crate::model::{Error, Result};

/// Absolute paths. Neither lies in the other, or in a mount.
#[derive(Debug, PartialEq)]
pub struct OwnFolders {
    /// Where shells start.
    pub start: Option<String>,
    pub home: Option<String>,
    /// Work may then be anywhere, and the whole system cannot be copied.
    pub starts_at_root: bool,
}

impl Resolved {
    pub async fn own_folders(&self, cancel: &CancellationToken) -> Result<OwnFolders> {
        let (start, home) = self.with_files(cancel, async |remote| remote.start_and_home().await).await?;
        let folders = choose(start, home, &self.sandbox.mounts);
        if folders.start.is_none() && folders.home.is_none() {
            let problem = "neither its home nor its starting folder is a folder of its own";
            return Err(Error::Failed(format!("{problem}; download what you need by name")));
        }
        Ok(folders)
    }
}

fn choose(start: String, home: Option<String>, mounts: &[String]) -> OwnFolders {
    let is_within = |path: &String, folder: &String| Path::new(path).starts_with(folder);
    let is_own = |path: &String| path != "/" && !mounts.iter().any(|mount| is_within(path, mount));
    let starts_at_root = start == "/";
    let (start, home) = match (Some(start).filter(is_own), home.filter(is_own)) {
        (Some(start), Some(home)) if is_within(&home, &start) => (Some(start), None),
        (Some(start), Some(home)) if is_within(&start, &home) => (None, Some(home)),
        apart => apart,
    };
    OwnFolders { start, home, starts_at_root }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_is_saved_once_and_no_mount_or_whole_system_is() {
        let cases = [
            ("/home/user", "/home/user", None, [Some("/home/user"), None]),
            ("/workspace", "/root", None, [Some("/workspace"), Some("/root")]),
            ("/home/devbox/workspace", "/home/devbox", None, [None, Some("/home/devbox")]),
            ("/workspace/web", "/root", Some("/workspace"), [None, Some("/root")]),
            ("/workspace2", "/root", Some("/workspace"), [Some("/workspace2"), Some("/root")]),
            ("/app", "/root", Some("/root"), [Some("/app"), None]),
            ("/", "/root", None, [None, Some("/root")]),
            ("/app", "/", None, [Some("/app"), None]),
        ];
        for (start, home, mount, expected) in cases {
            let mounts: Vec<_> = mount.into_iter().map(String::from).collect();
            let chosen = choose(start.into(), Some(home.into()), &mounts);
            assert_eq!([chosen.start.as_deref(), chosen.home.as_deref()], expected, "{start} {home}");
        }
    }
}
