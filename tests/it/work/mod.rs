//! Copies of a repository in local sandboxes. The behaviour suite has what every provider must do.

mod copying;
mod dashboard;
mod forks;
mod pulling;
mod random_trees;
mod rescue;
pub mod submodules;
mod tasks;
mod untrusted;

use crate::support::Home;

const PROJECT: &str = "
git init -q -b main .
mkdir src; echo one > README; echo broken > src/lib; printf '.env\\nbuild/\\n' > .gitignore
git add -A; git commit -qm First; git commit -q --allow-empty -m Second
";

impl Home {
    /// Makes the repository `~/project`, with two commits, and runs later commands there.
    pub fn enter_project(&mut self) {
        self.write(
            ".gitconfig",
            "[user]\nname = Ada\nemail = ada@example.com\n[protocol.file]\nallow = always\n",
        );
        self.folder = "project".into();
        std::fs::create_dir(self.current_folder()).unwrap();
        self.on_host(PROJECT);
    }

    /// A file of the work that has been fetched, going by git alone.
    pub fn rescued(&self, path: &str) -> Option<String> {
        let show = format!(
            "git show \"$(git for-each-ref --format='%(refname)' 'refs/sandbar/*/work'):{path}\" || true"
        );
        Some(self.on_host(&show)).filter(|content| !content.is_empty())
    }

    /// All of the user's that only `--apply` may change.
    fn own_state(&self) -> String {
        self.on_host("cksum < .git/index; cat .git/HEAD .git/config; git for-each-ref refs/tags refs/stash refs/heads/main
                 find . -name .git -prune -o -type f -exec cksum {} + | sort")
    }
}

pub fn project() -> Home {
    let mut home = Home::new();
    home.enter_project();
    home
}

/// With the sandbox `box`, which has a copy.
fn one_copy() -> Home {
    let home = project();
    home.ok(&["create", "local/box", "--from", "."]);
    home
}

/// The same, where `~/bin` in the sandbox comes first on its `PATH`.
fn copy_with_own_programs() -> Home {
    let home = project();
    home.ok(&["create", "local/box", "--from", ".", "--env", "PATH=/home/sandbar/bin:/usr/bin:/bin"]);
    home
}

/// Makes the git of `box` run `script` first.
fn wrap_git(home: &Home, script: &str) {
    let wrapper = format!("#!/bin/sh\n{script}\nexec /usr/bin/git \"$@\"\n");
    home.ok(&["fs", "mkdir", "box:~/bin"]);
    assert_eq!(
        home.run_with_input(&["fs", "write", "box:~/bin/git", "--mode", "755"], wrapper.as_bytes()).status,
        0
    );
}
