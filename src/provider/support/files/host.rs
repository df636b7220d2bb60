//! This machine as a place to run a copy's scripts.

use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use async_trait::async_trait;

use super::script::{PRELUDE, collect};
use super::{Channel, Shell};
use crate::config::Environment;
use crate::model::Result;

pub struct Host<'a>(pub &'a Environment);

#[async_trait]
impl Shell for Host<'_> {
    async fn run_script(&self, script: &str, arguments: &[&OsStr]) -> Result<Vec<u8>> {
        let mut shell = self.0.command("/bin/sh");
        shell.args(["-c", &[PRELUDE, script].concat(), "sh"]).args(arguments);
        // In a group of its own, it does not get the terminal's Ctrl-C.
        let output = shell.env_remove("CDPATH").stdin(Stdio::null()).process_group(0).output().await?;
        let signal = output.status.signal().unwrap_or_default();
        collect(|printer| async move {
            let _ = printer.send((Channel::Stdout, output.stdout.into())).await;
            let _ = printer.send((Channel::Stderr, output.stderr.into())).await;
            Ok(output.status.code().unwrap_or(128 + signal))
        })
        .await
    }
}
