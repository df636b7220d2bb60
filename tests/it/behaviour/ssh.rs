//! A sandbox as a host for OpenSSH's programs.

use super::files::random_bytes;
use super::{Backend, Rig};
use crate::support::skip;

impl<B: Backend> Rig<B> {
    /// Returns its REF, and sets `HOST` for scripts.
    fn ssh_host(&mut self) -> String {
        let sandbox = self.create("host", &[]);
        self.home.set_up_ssh();
        let (account, name) = sandbox.split_once('/').unwrap();
        self.home.set("HOST", format!("{name}.{account}.sandbar"));
        sandbox
    }

    /// Whether a command's input and output stream. If not, a command with input has been refused by name.
    fn streams(&self) -> bool {
        let output = self.home.try_on_host("echo streamed | ssh $HOST cat");
        let stderr = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            assert!(stderr.contains("cannot stream a command's input"), "{stderr}");
            skip("its commands do not stream");
        }
        output.stdout == b"streamed\n"
    }
}

pub fn openssh_runs_commands_and_copies_files<B: Backend>(mut rig: Rig<B>) {
    let sandbox = rig.ssh_host();
    if !rig.can(&sandbox, "exec") {
        return;
    }
    let home = &rig.home;
    let ran = home.try_on_host("ssh -n $HOST 'echo out; echo err >&2; exit 7'");
    assert_eq!((ran.status.code(), &*ran.stdout, &*ran.stderr), (Some(7), &b"out\n"[..], &b"err\n"[..]));
    assert!(
        home.on_host("ssh -tt $HOST 'test -t 0 && echo on-a-terminal' < /dev/null").contains("on-a-terminal")
    );

    home.write("tree/in it/blob", random_bytes(700_000));
    home.on_host(
        "chmod 750 'tree/in it/blob'; scp -rp tree $HOST:there; scp -rp $HOST:there back; diff -r tree back",
    );
    assert_eq!(home.on_host("stat -c %a 'back/in it/blob'"), "750");
    if rig.streams() {
        home.on_host("ssh $HOST cat < 'tree/in it/blob' | cmp - 'tree/in it/blob'");
    }
}

pub fn rsync_and_git_work_over_ssh<B: Backend>(mut rig: Rig<B>) {
    let sandbox = rig.ssh_host();
    if !rig.can(&sandbox, "exec") || !rig.streams() {
        return;
    }
    rig.home.enter_project();
    let home = &rig.home;
    home.write("project/blob", random_bytes(700_000));
    home.on_host(
        "rsync -rlt . $HOST:synced/; rsync -rlt $HOST:synced/ ../back; diff -r . ../back
        ssh $HOST 'cd synced && git add blob && git -c user.name=A -c user.email=a@example.com commit -qm Blob'
        git fetch -q $HOST:synced main; git show FETCH_HEAD:blob | cmp - blob",
    );
    home.on_host(r"printf 'mkdir made\nput blob made/a\nrename made/a made/b\nget made/b got\n' | sftp -b - $HOST; cmp blob got");
}
