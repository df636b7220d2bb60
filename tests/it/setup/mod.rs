//! What a new local sandbox has of the user's, and what it does not.

mod agents;
mod hosts;
mod install;
mod keys;
mod presets;
mod storage;
mod tools;

use std::process::Command;

use crate::support::Home;

impl Home {
    /// In a sandbox's environment and processes, or in anything that sandbar has written but the config.
    #[track_caller]
    fn assert_hidden(&self, sandbox: &str, key: &str) {
        let inside =
            self.inside(sandbox, "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || true");
        assert!(!inside.contains(key));
        let mut grep = Command::new("grep");
        grep.args(["-rlsF", "-D", "skip", "--exclude=config.toml", "--exclude=init", key]).arg(self.data());
        assert_eq!(String::from_utf8_lossy(&grep.output().unwrap().stdout), "");
    }
}
