//! A real kube-apiserver and etcd, which the tests share, each with a namespace and a node of its own.
//!
//! sandbar has only the Role that the manual gives.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

use super::cases::{self, Cluster};
use super::controller::Admin;
use super::kubeconfig;
use super::node::Node;
use crate::behaviour::ports::{Forwarded, free_port};
use crate::behaviour::{Backend, Rig, TOKEN};
use crate::support::{Relay, Server, eventually, interop_folder, runtime, tls};

const USER_TOKEN: &str = "token-of-ada";

/// Ends when its input closes.
struct ApiServer {
    script: Child,
    port: u16,
    folder: TempDir,
}

impl ApiServer {
    fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<ApiServer>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock();
        let server = running.upgrade().unwrap_or_else(|| Self::start().into());
        *running = Arc::downgrade(&server);
        server
    }

    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let tokens = format!("{TOKEN},admin,1,system:masters\n{USER_TOKEN},ada,2\n");
        std::fs::write(folder.path().join("tokens"), tokens).unwrap();
        let mut command =
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/kubernetes/cluster"));
        command.args([folder.path(), &interop_folder("kubernetes")]);
        let mut script = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(script.stdout.take().unwrap()).lines().next().and_then(Result::ok);
        let port = said.and_then(|port| port.parse().ok());
        let port =
            port.unwrap_or_else(|| panic!("{}", std::fs::read_to_string(folder.path().join("log")).unwrap()));
        Self { script, port, folder }
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        let _ = self.script.wait();
    }
}

struct Real {
    _controller: AbortOnDropHandle<()>,
    admin: Admin,
    node: Node,
    relay: Relay,
    folder: TempDir,
    _kubelet: Server,
    _api_server: Arc<ApiServer>,
}

fn role_in_manual() -> Value {
    let manual = include_str!("../../../../docs/providers/kubernetes.md");
    let yaml = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    serde_norway::from_str(yaml).unwrap()
}

impl Backend for Real {
    fn start() -> Self {
        let api_server = ApiServer::shared();
        let name = format!("test-{:08x}", fastrand::u32(..));
        let admin = Admin::new(&format!("https://127.0.0.1:{}", api_server.port), &name);
        let node = Node::default();
        let kubelet = tls::with_secure_servers(|| Server::start(node.kubelet_routes()));
        let status = json!({
            "addresses": [{ "type": "InternalIP", "address": "127.0.0.1" }],
            "daemonEndpoints": { "kubeletEndpoint": { "Port": kubelet.relay.address.port() } },
        });
        let role = role_in_manual();
        let binding = json!({
            "metadata": { "name": "ada" }, "subjects": [{ "kind": "User", "name": "ada" }],
            "roleRef": { "kind": "Role", "name": role["metadata"]["name"] },
        });
        let rights = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{name}");
        for (path, object) in [
            ("/api/v1/namespaces", json!({ "metadata": { "name": name } })),
            ("/api/v1/nodes", json!({ "metadata": { "name": name }, "status": status })),
            (&format!("{rights}/roles"), role),
            (&format!("{rights}/rolebindings"), binding),
        ] {
            runtime().block_on(admin.send(Method::POST, path, object)).unwrap();
        }
        let relay = Relay::to(([127, 0, 0, 1], api_server.port).into());
        let authority = api_server.folder.path().join("certificates/apiserver.crt");
        let cluster =
            json!({ "server": format!("https://{}", relay.address), "certificate-authority": authority });
        let folder = TempDir::new().unwrap();
        for (file, token) in [("config", USER_TOKEN), ("admin", TOKEN)] {
            std::fs::write(
                folder.path().join(file),
                kubeconfig(cluster.clone(), json!({ "token": token }), &name),
            )
            .unwrap();
        }
        let controller = AbortOnDropHandle::new(runtime().spawn(admin.clone().control(node.clone())));
        Self {
            _controller: controller,
            admin,
            node,
            relay,
            folder,
            _kubelet: kubelet,
            _api_server: api_server,
        }
    }

    fn account(&self) -> String {
        format!("provider = 'kubernetes'\nkubeconfig = '{}/config'\n", self.folder.path().display())
    }

    fn server(&self) -> Option<&Server> {
        None
    }

    fn relays(&self) -> Vec<&Relay> {
        vec![&self.relay]
    }

    /// It refuses the names that the suite seeds. The benchmark lists 5,000.
    fn seed(&self, _names: &[String]) -> bool {
        false
    }

    fn wakeups(&self) -> Option<usize> {
        Some(*self.node.starts.lock())
    }
}

impl Cluster for Real {
    fn admin(&self) -> &Admin {
        &self.admin
    }
}

crate::behaviour_suite!(Real, "needs kube-apiserver; run by make test-interop");
cases::cases!(Real, "needs kube-apiserver; run by make test-interop");

#[test]
#[ignore = "needs kube-apiserver; run by make test-interop"]
fn kubectl_accepts_the_nodes_double() {
    let rig = Rig::<Real>::new();
    rig.create("box", &[]);
    let kubectl = |arguments: &[&str]| {
        let mut command = Command::new(interop_folder("kubernetes").join("bin/kubectl"));
        command
            .env_clear()
            .env("HOME", rig.home.path())
            .env("KUBECONFIG", rig.backend.folder.path().join("admin"));
        command.args(arguments).stdin(Stdio::null());
        command
    };
    let ran = kubectl(&["exec", "-i", "box", "--", "sh", "-c", "cat; echo out; echo err >&2; exit 7"])
        .output()
        .unwrap();
    assert!(
        ran.status.code() == Some(7) && ran.stdout == b"out\n" && ran.stderr.starts_with(b"err\n"),
        "{ran:?}"
    );
    assert_eq!(kubectl(&["logs", "box"]).output().unwrap().stdout, b"the container has started\n");

    let site = Server::start(axum::Router::new().fallback("the site"));
    *rig.backend.node.spdy_port.lock() = site.relay.address.port();
    let port = free_port();
    let mapping = format!("{port}:{}", site.relay.address.port());
    let mut forward = kubectl(&["port-forward", "--address=127.0.0.1", "box", &mapping])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = BufReader::new(forward.stdout.take().unwrap()).lines();
    let page = said.next().map(|_| Forwarded(port).get("/"));
    forward.kill().unwrap();
    forward.wait().unwrap();
    assert!(page.as_ref().is_some_and(|page| page.ends_with("the site")), "{page:?}");
}

#[test]
#[ignore = "needs kube-apiserver; run by make test-interop"]
fn the_real_servers_refusals_are_explained() {
    let rig = Rig::<Real>::new();
    let sandbox = rig.create("box", &[]);
    rig.home.fails(&["create", "work/bad", "--label", "not valid=x"], "metadata.labels");
    let Admin { namespace, .. } = &rig.backend.admin;
    let mut role = role_in_manual();
    role["rules"].as_array_mut().unwrap().truncate(1);
    let path = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/roles/sandbar");
    runtime().block_on(rig.backend.admin.send(Method::PATCH, &path, role)).unwrap();
    eventually("it is refused", || {
        let outcome = rig.home.run(&["exec", &sandbox, "--", "true"]);
        outcome.stderr.contains("you may not get pods/exec in the namespace").then_some(()).ok_or(outcome)
    });
    let admin = rig.backend.account().replace("/config'", "/admin'");
    rig.home.configure(&format!("[accounts.work]\n{admin}namespace = 'absent'"));
    rig.home.fails(&["create", "work/lost"], "the cluster has no namespace absent");
    rig.home.configure(&format!("[accounts.work]\n{admin}token = 'wrong'"));
    rig.home.fails(&["ls"], "token rejected");
}
