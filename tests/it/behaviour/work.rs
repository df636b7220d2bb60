//! A repository in, and its work out.

use super::files::{AWKWARD, random_bytes};
use super::{Backend, Rig};
use crate::support::wait_until;

impl<B: Backend> Rig<B> {
    /// `None` if it takes no commands.
    fn with_copy(&mut self) -> Option<String> {
        self.home.enter_project();
        self.home.write(format!("project/{AWKWARD}"), random_bytes(300_000));
        self.home.on_host("echo mine >> README; echo secret > .env");
        let plain = self.create("plain", &[]);
        self.can(&plain, "exec").then(|| self.create("copy", &["--from", "."]))
    }
}

pub fn a_repository_goes_in_and_a_branch_comes_out<B: Backend>(mut rig: Rig<B>) {
    let Some(sandbox) = rig.with_copy() else { return };
    let home = &rig.home;
    let state = "git log --format='%H %an'; git status --porcelain; git ls-files -z -co --exclude-standard | xargs -0 git hash-object --";
    assert_eq!(home.inside(&sandbox, state), home.on_host(state));
    assert_eq!(home.inside(&sandbox, "test -e .env || git branch --show-current"), "main");
    assert_eq!(home.ok(&["fs", "cat", &format!("{sandbox}:README")]), "one\nmine");
    assert_eq!(home.ok(&["diff", &sandbox]), "");

    home.inside(
        &sandbox,
        "echo fixed > src/lib; git commit -qm Fix src/lib; head -c 600000 /dev/urandom > blob",
    );
    let stat = home.ok(&["diff", &sandbox, "--stat"]);
    assert_eq!(stat, "blob     binary\nsrc/lib  +1 −1\n+1 −1 in 2 files");
    assert!(home.ok(&["diff", &sandbox]).contains("-broken\n+fixed"));
    let branch = home.ok(&["pull", &sandbox]);
    assert_eq!(
        home.on_host(&format!("git log -2 --format='%an: %s' {branch}")),
        "Ada: Uncommitted changes\nAda: Fix"
    );
    assert_eq!(
        home.on_host(&format!("git rev-parse {branch}:blob")),
        home.inside(&sandbox, "git hash-object blob")
    );

    home.on_host("echo new > NEWS; git add NEWS; git commit -qm News");
    home.ok(&["push", &sandbox]);
    assert_eq!(home.inside(&sandbox, "git show host/main:NEWS"), "new");
    assert_eq!(
        home.inside(
            &sandbox,
            r#"ls -A "${TMPDIR:-/tmp}" . .. | grep -c -e sandbar-part -e sandbar-git || true"#
        ),
        "0"
    );
}

pub fn work_is_rescued_after_a_turn_and_before_a_delete<B: Backend>(mut rig: Rig<B>) {
    let Some(sandbox) = rig.with_copy() else { return };
    let home = &rig.home;
    if rig.can(&sandbox, "shell") {
        let turn = r"printf '\033]7501;state=working\007'; echo turn > first; printf '\033]7501;state=done\007'; sleep 600";
        home.ok(&["spawn", &sandbox, "--", "sh", "-c", turn]);
        wait_until("the turn's work is here", || home.rescued("first").is_some());
    }
    home.inside(&sandbox, "echo late > second");
    let deleted = home.run(&["rm", &sandbox, "--yes"]);
    assert!(deleted.status == 0 && deleted.stderr.contains("never pulled"), "{deleted:?}");
    assert_eq!(home.json(&["work", "--gone", "--json"])[0]["ref"], sandbox);
    let branch = home.ok(&["pull", &sandbox]);
    assert_eq!(home.on_host(&format!("git show {branch}:second")), "late");
}

pub fn a_task_ends_in_a_branch<B: Backend>(mut rig: Rig<B>) {
    rig.home.enter_project();
    let agent = r#"[presets.agent]
        launch = """sh -c 'echo "$0" > answer; git add answer; git commit -qm Answer; echo $((6*7))done'""""#;
    rig.home.configure(&format!("{agent}\n[accounts.{}]\n{}", B::ACCOUNT, rig.backend.account()));
    let flags = rig.backend.create_flags();
    let task = ["task", "Find the answer", "--on", B::ACCOUNT, "--preset", "agent"];
    let sandbox = rig.home.ok(&task.into_iter().chain(flags.iter().map(String::as_str)).collect::<Vec<_>>());
    rig.home.ok(&["wait", &sandbox, "--text", "42done"]);
    let branch = rig.home.ok(&["pull", &sandbox]);
    assert_eq!(rig.home.on_host(&format!("git show {branch}:answer")), "Find the answer");
}
