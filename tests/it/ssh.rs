//! SSH into a local sandbox, and `edit`. The behaviour suite has what every provider must do.

use std::net::TcpListener;
use std::process::{Command, Stdio};

use crate::behaviour::files::random_bytes;
use crate::dashboard::home_with;
use crate::support::{Home, eventually, wait_until};

impl Home {
    pub fn install_program(&mut self, name: &str, script: &str) {
        self.write(format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        self.set("PATH", format!("{}/bin:/usr/local/bin:/usr/bin:/bin", self.path().display()));
        self.on_host(&format!("chmod +x ~/bin/{name}"));
    }

    pub fn set_up_ssh(&mut self) {
        self.add_ssh_config(&self.ok(&["ssh-config"]));
    }

    /// OpenSSH finds its config by the user database, so each program is told of this home's.
    pub fn add_ssh_config(&mut self, block: &str) {
        let earlier = std::fs::read_to_string(self.path().join("ssh_config")).unwrap_or_default();
        self.write("ssh_config", format!("{earlier}{block}\n"));
        for name in ["ssh", "scp", "sftp"] {
            self.install_program(name, &format!(r#"exec /usr/bin/{name} -F ~/ssh_config "$@""#));
        }
    }

    fn ssh_fails(&self, script: &str, words: &str) {
        let output = self.try_on_host(script);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && stderr.contains(words), "{script}: {stderr}");
    }
}

fn one_host() -> Home {
    let mut home = home_with(&["box"]);
    home.set_up_ssh();
    home
}

#[test]
fn a_host_is_a_name_or_a_ref_and_a_shell_needs_no_terminal() {
    let home = one_host();
    for host in ["box.sandbar", "box.local.sandbar", "local/box.sandbar", "anyone@box.sandbar"] {
        assert_eq!(
            home.on_host(&format!("echo 'echo $PWD; hostname' | ssh -T {host}")),
            "/home/sandbar\nbox"
        );
    }
    assert!(home.on_host("echo 'echo $((6*7))typed; exit 0' | ssh -tt box.sandbar").contains("42typed"));
    assert_eq!(home.try_on_host("ssh -tt box.sandbar 'exit 9' < /dev/null").status.code(), Some(9));
    home.ssh_fails("ssh missing.sandbar true", "there is no sandbox `missing`");
}

#[test]
fn connecting_starts_nothing_and_what_is_not_carried_is_named() {
    let home = one_host();
    home.ssh_fails(
        "ssh -o ExitOnForwardFailure=yes -R 7000:localhost:7000 box.sandbar true",
        "a remote forward is not carried",
    );
    home.ssh_fails("ssh -s box.sandbar netconf", "the subsystem netconf is not carried");
    home.ssh_fails("ssh -W elsewhere.invalid:80 box.sandbar", "only to the sandbox's own localhost");
    let with_agent = "ssh-agent sh -c \"ssh -A box.sandbar 'echo [\\$SSH_AUTH_SOCK]'\" 2>&1";
    let printed = home.on_host(with_agent);
    assert!(printed.contains("[]") && printed.contains("your SSH agent is not carried"), "{printed}");
    home.ok(&["stop", "box"]);
    home.ssh_fails("ssh box.sandbar true", "it is stopped, and connecting does not start it");
    assert_eq!(home.find("local/box").unwrap()["state"], "stopped");
}

#[test]
fn a_local_forward_reaches_a_server_inside_and_leaving_ends_the_command() {
    let home = one_host();
    home.inside("box", "echo inside > page");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let forward = format!("127.0.0.1:{port}:localhost:8000");
    let mut ssh = Command::new("ssh");
    ssh.env_clear().envs(&home.variables).args([
        "-L",
        &forward,
        "box.sandbar",
        "python3 -m http.server 8000",
    ]);
    let mut ssh = ssh.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("it answers", || {
        home.try_on_host(&format!("curl -s 127.0.0.1:{port}/page")).stdout == b"inside\n"
    });
    ssh.kill().unwrap();
    ssh.wait().unwrap();
    wait_until("the command has ended", || home.ok(&["ports", "box", "--json"]) == "[]");
}

#[test]
fn input_waits_for_a_slow_command_and_output_for_a_slow_reader() {
    let home = one_host();
    home.write("blob", random_bytes(12 << 20));
    home.on_host("ssh box.sandbar 'head -c 9000000 /dev/zero; cat' < blob | tail -c +9000001 | cmp - blob");
    assert_eq!(home.on_host("ssh box.sandbar echo ignored < blob"), "ignored");
}

#[test]
fn sftp_changes_files_as_a_server_would() {
    let home = one_host();
    home.write("long", "0123456789");
    home.write("-odd 'name' $(x)", "odd");
    home.on_host("printf 01234 > short; chmod 444 short; touch -d 2020-02-02T02:02:02Z long");
    let batch = "put short file\nchmod 644 file\nreput long file\nput short read-only\nput -p long kept\n\
        ln -s kept link\nmkdir folder\nput ./-odd* folder\nrename file folder/moved\nmkdir gone\nrmdir gone\n\
        put long over\nput short over\nput long removed\nrm removed\nget folder/moved got\nls -l";
    home.write("batch", batch);
    let listing = home.on_host("sftp -b batch box.sandbar");
    assert!(listing.lines().any(|line| line.starts_with('l') && line.ends_with(" link")), "{listing}");
    assert_eq!(home.on_host("cat got"), "0123456789");
    assert_eq!(
        home.inside("box", "ls; cat over folder/-odd*; readlink link; stat -c %a read-only; stat -c %Y kept"),
        "folder\nkept\nlink\nover\nread-only\n01234oddkept\n444\n1580608922"
    );
    home.on_host("scp short box.sandbar:kept");
    assert_eq!(home.inside("box", "cat kept"), "01234");
    home.ssh_fails("scp box.sandbar:missing .", "No such file");
    home.ssh_fails("scp long box.sandbar:/usr/long", "Permission denied");
    home.ssh_fails("scp long box.sandbar:/dev/full", "Failure");
}

#[test]
fn edit_opens_the_editor_on_the_sandboxs_folder() {
    let mut home = crate::work::project();
    home.set_up_ssh();
    home.ok(&["create", "local/box", "--from", ".", "--workdir", "/srv/my app"]);
    home.fails(&["edit", "box"], "no editor was found");
    let opened =
        |home: &Home| eventually("it has opened", || std::fs::read_to_string(home.path().join("opened")));
    for name in ["zed", "code", "own"] {
        home.install_program(name, r#"echo "${0##*/} $*" > ~/opening; mv ~/opening ~/opened"#);
    }
    assert!(!home.run(&["edit", "box"]).stderr.contains("ssh-config"));
    assert_eq!(
        opened(&home),
        "code --folder-uri vscode-remote://ssh-remote+box.local.sandbar/srv/my%20app\n"
    );
    home.set("VISUAL", "zed --wait");
    home.on_host("rm ~/opened");
    home.terminal(&[]).sees("running").keys("V").sees("opened /srv/my app of local/box in zed");
    assert_eq!(opened(&home), "zed ssh://box.local.sandbar/srv/my%20app\n");

    home.configure("editor = ['own', 'scp://{host}/{path}']");
    home.write("ssh_config", "");
    assert!(home.run(&["edit", "box"]).stderr.contains("sandbar ssh-config >> ~/.ssh/config"));
    assert_eq!(opened(&home), "own scp://box.local.sandbar//srv/my%20app\n");
    home.configure("editor = ['absent']");
    home.fails(&["edit", "box"], "the editor `absent` is not installed");
}
