//! An engine on another host: over SSH, over TLS, and with the user's logins to registries.

use std::net::TcpStream;
use std::process::{Child, Command};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use serde_json::{Value, json};

use super::IMAGE;
use super::double::Double;
use super::interop::PrivateEngine;
use crate::behaviour::ports::free_port;
use crate::behaviour::{Backend, Rig};
use crate::support::tls::MutualTls;
use crate::support::{Home, Server, wait_until};

/// Passes its streams on to a socket, as `docker system dial-stdio` does at the other end.
const DIAL: &str = "
import os, socket, sys, threading
engine = socket.socket(socket.AF_UNIX)
engine.connect(sys.argv[1])
def send():
    while data := os.read(0, 65536):
        engine.sendall(data)
    engine.shutdown(socket.SHUT_WR)
threading.Thread(target=send, daemon=True).start()
while data := engine.recv(65536):
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
";

#[test]
fn ssh_is_the_systems_and_its_complaint_is_passed_on() {
    let engine = Double::start();
    let mut home = crate::work::project();
    home.write("dial.py", DIAL);
    let dial = format!(
        "[ $1 = -G ] || {{ echo \"$@\" > ~/asked; exec python3 ~/dial.py {}; }}",
        engine.socket().display()
    );
    home.install_program("ssh", &dial);
    let meta = json!({ "Name": "far", "Endpoints": { "docker": { "Host": "ssh://ada@big.invalid:2222/run/own.sock" } } });
    home.write(".docker/contexts/meta/hash/meta.json", meta.to_string());
    home.configure("[accounts.far]\nprovider = 'docker'\ncontext = 'far'");
    home.ok(&["create", "far/box", "--image", IMAGE]);
    assert_eq!(home.run_with_input(&["exec", "box", "--", "cat"], b"to its end").stdout, "to its end");
    let asked = home.on_host("cat ~/asked");
    assert!(
        asked.ends_with("-l ada -p 2222 -- big.invalid docker --host=unix:///run/own.sock system dial-stdio"),
        "{asked}"
    );
    assert!(asked.contains("BatchMode=yes") && asked.contains("ControlMaster=auto"), "{asked}");
    home.fails(&["create", "far/mounted", "--mount", "."], "--from sends a copy");
    assert_eq!(home.on_host("ls $SANDBAR_HOME/run | grep -c engine- || true"), "0");

    home.install_program("ssh", "echo 'ada@big: Permission denied (publickey).' >&2; exit 255");
    home.fails(&["ls"], "Permission denied (publickey); `ssh ssh://ada@big.invalid:2222 docker version`");
    home.install_program("ssh", "[ $1 = -G ] || { read -r request; echo Welcome; }");
    home.fails(&["ls"], "big.invalid:2222: the login there must print nothing, but it printed: Welcome");
    home.install_program("ssh", "echo 'sh: docker: not found' >&2; exit 127");
    home.fails(&["create", "far/other"], "sh: docker: not found");
}

#[test]
fn client_certificates_come_from_variables_a_context_or_the_account() {
    let engine = Double::start();
    let front = MutualTls::in_front_of(engine.server.relay.address, "127.0.0.1");
    let address = format!("tcp://{}", front.relay.address);
    let mut home = Home::new();
    let folder = ".docker/contexts/tls/hash/docker";
    for (name, pem) in
        [("ca", &front.authority), ("cert", &front.client_certificate), ("key", &front.client_key)]
    {
        home.write(format!("{folder}/{name}.pem"), pem);
    }
    home.configure(&format!(
        "[accounts.far]\nprovider = 'docker'\nurl = '{address}'\ncert_path = '~/{folder}'"
    ));
    home.ok(&["create", "far/box", "--image", IMAGE]);
    assert_eq!(home.run_with_input(&["exec", "box", "--", "cat"], b"to its end").stdout, "to its end");

    home.write_config("");
    home.variables.remove("DOCKER_HOST");
    home.write(
        ".docker/contexts/meta/hash/meta.json",
        json!({ "Name": "far", "Endpoints": { "docker": { "Host": address } } }).to_string(),
    );
    home.set("DOCKER_CONTEXT", "far");
    assert!(home.find("docker/box").is_some());
    home.set("DOCKER_HOST", &address);
    home.set("DOCKER_TLS_VERIFY", "1");
    home.set("DOCKER_CERT_PATH", folder);
    assert!(home.find("docker/box").is_some());
    home.on_host(&format!("rm {folder}/key.pem"));
    home.fails(&["ls"], "needs both cert.pem and key.pem");
    home.on_host(&format!("rm {folder}/cert.pem"));
    home.fails(&["ls"], "wants a client certificate");
}

#[test]
fn a_pull_has_the_login_for_its_registry_and_no_other() {
    let mut rig = Rig::<Double>::new();
    rig.home.install_program(
        "docker-credential-own",
        r#"read -r server; printf '{"Username":"<token>","Secret":"for %s"}' "$server""#,
    );
    let saved = json!({ "auth": BASE64_STANDARD.encode("ada:hush:hush") });
    let config = json!({
        "auths": { "https://index.docker.io/v1/": saved },
        "credHelpers": { "corp.invalid:5000": "own", "gone.invalid": "absent" },
    });
    rig.home.write(".docker/config.json", config.to_string());
    let sent_with = |image: &str| -> Value {
        rig.home.ok(&["create", "work", "--image", image]);
        let pull =
            rig.backend.server.exchanges().into_iter().rfind(|it| it.uri.path() == "/images/create").unwrap();
        let login = pull.headers.get("x-registry-auth").map(|it| BASE64_URL_SAFE.decode(it).unwrap());
        login.map_or(Value::Null, |it| serde_json::from_slice(&it).unwrap())
    };
    let hub = sent_with("private/tools");
    assert_eq!([&hub["username"], &hub["password"]], ["ada", "hush:hush"]);
    assert_eq!(sent_with("corp.invalid:5000/private")["identitytoken"], "for corp.invalid:5000");
    assert_eq!(
        [sent_with("other.invalid/public"), sent_with("gone.invalid/public")],
        [Value::Null, Value::Null]
    );
    rig.home.fails(
        &["create", "work", "--image", "gone.invalid/private"],
        "as docker-credential-absent cannot be run",
    );
    assert!(!rig.home.logs_and_state().contains("hush"));
}

/// A real engine behind a real sshd, which is reached through a jump host that is the same sshd.
struct OverSsh {
    sshd: Child,
    port: u16,
    engine: PrivateEngine,
}

impl Backend for OverSsh {
    fn start() -> Self {
        let engine = PrivateEngine::start("docker", &[]);
        let folder = engine.folder.path().display();
        let port = free_port();
        let key = format!("{folder}/key");
        assert!(
            Command::new("ssh-keygen")
                .args(["-q", "-t", "ed25519", "-N", "", "-f", &key])
                .status()
                .unwrap()
                .success()
        );
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\nPidFile none\n\
            PermitUserRC no\nSetEnv HOME={folder} DOCKER_HOST=unix://{folder}/engine.sock\n"
        );
        std::fs::write(format!("{folder}/sshd_config"), config).unwrap();
        std::fs::create_dir_all("/run/sshd").unwrap();
        // In a namespace of its own, its sessions end with it.
        let mut sshd = Command::new("unshare");
        sshd.args(["--pid", "--fork", "--kill-child", "/usr/sbin/sshd", "-D"]);
        let sshd = sshd
            .args(["-f", &format!("{folder}/sshd_config"), "-E", &format!("{folder}/sshd.log")])
            .spawn()
            .unwrap();
        wait_until("it listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { sshd, port, engine }
    }

    fn prepare(&self, home: &mut Home) {
        home.add_ssh_config(&format!(
            "Host big\nProxyJump jump\nHost big jump\nHostName 127.0.0.1\nPort {}\nIdentityFile {}/key\n\
            StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR",
            self.port,
            self.engine.folder.path().display()
        ));
    }

    fn account(&self) -> String {
        "provider = 'docker'\nurl = 'ssh://big'\n".into()
    }

    fn token(&self) -> Option<String> {
        None
    }

    fn server(&self) -> Option<&Server> {
        None
    }

    fn create_flags(&self) -> Vec<String> {
        vec![format!("--image={IMAGE}")]
    }

    fn seed(&self, _names: &[String]) -> bool {
        false
    }

    fn wakeups(&self) -> Option<usize> {
        None
    }
}

impl Drop for OverSsh {
    fn drop(&mut self) {
        let _ = self.sshd.kill();
        let _ = self.sshd.wait();
    }
}

crate::behaviour_suite!(OverSsh, "needs a container engine and sshd; run by make test-interop");

#[test]
#[ignore = "needs a container engine and sshd; run by make test-interop"]
fn later_commands_reuse_the_connection() {
    let rig = Rig::<OverSsh>::new();
    let logins = || {
        let log = std::fs::read_to_string(rig.backend.engine.folder.path().join("sshd.log")).unwrap();
        log.matches("Accepted publickey").count()
    };
    let sandbox = rig.create("box", &[]);
    assert_eq!(logins(), 2, "the jump host, and the host");
    for _ in 0..3 {
        assert_eq!(rig.home.inside(&sandbox, "echo again"), "again");
    }
    assert_eq!(logins(), 2);
}
