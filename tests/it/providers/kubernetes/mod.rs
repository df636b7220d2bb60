//! Kubernetes. No test has a real node or a real controller.

mod api;
mod cases;
mod controller;
mod interop;
mod logins;
mod node;
mod spdy;

use axum::http::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

use self::cases::Cluster;
use self::controller::{Admin, SEEDED, condition};
use self::node::Node;
use crate::behaviour::{Backend, Rig, TOKEN};
use crate::support::{Fault, Server, runtime, wait_until};

pub struct Double {
    server: Server,
    store: api::Shared,
    node: Node,
    admin: Admin,
    folder: TempDir,
    /// The controller's own way in, which is neither recorded nor made to fail.
    _inner: Server,
    _controller: AbortOnDropHandle<()>,
}

fn kubeconfig(cluster: Value, user: Value, namespace: &str) -> String {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{ "name": "test", "cluster": cluster }],
        "users": [{ "name": "ada", "user": user }],
        "contexts": [{ "name": "test", "context": { "cluster": "test", "user": "ada", "namespace": namespace } }],
    });
    serde_norway::to_string(&config).unwrap()
}

fn seeded(name: &str) -> Value {
    let ready =
        condition("Ready", true, "DependenciesReady", "", &json!({ "metadata": { "generation": 1 } }));
    json!({ "metadata": { "name": name, "labels": { SEEDED: "yes" } }, "status": { "conditions": [ready] } })
}

impl Backend for Double {
    fn start() -> Self {
        let store = api::Shared::default();
        let node = Node::default();
        let routes = api::routes(&store, node.pod_routes());
        let server = Server::start(api::guarded(routes.clone(), &store));
        let inner = Server::start(routes);
        let admin = Admin::new(&inner.url, "agents");
        let controller = AbortOnDropHandle::new(runtime().spawn(admin.clone().control(node.clone())));
        let folder = TempDir::new().unwrap();
        let config = kubeconfig(json!({ "server": server.url }), json!({ "token": TOKEN }), "agents");
        std::fs::write(folder.path().join("config"), config).unwrap();
        Self { server, store, node, admin, folder, _inner: inner, _controller: controller }
    }

    fn account(&self) -> String {
        format!("provider = 'kubernetes'\nkubeconfig = '{}/config'\n", self.folder.path().display())
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.server)
    }

    fn seed(&self, names: &[String]) -> bool {
        for name in names {
            self.store.lock().add("sandboxes", seeded(name));
        }
        true
    }

    fn wakeups(&self) -> Option<usize> {
        Some(*self.node.starts.lock())
    }
}

impl Cluster for Double {
    fn admin(&self) -> &Admin {
        &self.admin
    }
}

crate::behaviour_suite!(Double);
cases::cases!(Double);

#[test]
fn a_healthy_watch_needs_no_polling_and_a_410_leads_to_a_new_list() {
    let rig = Rig::<Double>::new();
    let Double { server, store, .. } = &rig.backend;
    rig.backend.seed(&["first".into()]);
    let terminal = rig.home.terminal(&[]);
    terminal.sees("first");
    wait_until("it watches sandboxes and pods", || store.lock().watch_count() == 2);
    let requests = server.exchanges().len();
    for name in ["second", "third"] {
        rig.backend.seed(&[name.into()]);
        terminal.sees(name);
    }
    assert_eq!(server.exchanges().len(), requests);

    let lists = || server.count(Method::GET, "sandboxes?limit");
    let before = lists();
    store.lock().compact(|_| {});
    rig.backend.seed(&["resumed".into()]);
    terminal.sees("resumed");
    store.lock().compact(|store| _ = store.add("sandboxes", seeded("missed")));
    terminal.sees("missed");
    assert!(lists() > before);
    server.relay.cut();
    rig.backend.seed(&["after-cut".into()]);
    terminal.sees("after-cut");
}

#[test]
fn states_follow_the_ready_condition_once_the_controller_has_seen_the_change() {
    let rig = Rig::<Double>::new();
    let cases = [
        ("stale", "Running", 0, "DependenciesReady", "starting"),
        ("asked", "Suspended", 0, "DependenciesReady", "stopping"),
        ("expired", "Running", 1, "SandboxExpired", "stopped"),
        ("finished", "Running", 1, "PodSucceeded", "stopped"),
        ("broken", "Running", 1, "ReconcilerError", "failed"),
        ("novel", "Running", 1, "SomethingNew", "unknown"),
    ];
    for (name, mode, generation, reason, _) in cases {
        let mut sandbox = seeded(name);
        let seen = json!({ "metadata": { "generation": generation } });
        sandbox["spec"] = json!({ "operatingMode": mode });
        sandbox["status"]["conditions"] = json!([
            condition("Finished", true, "Lingering", "", &seen),
            condition("Ready", reason == "DependenciesReady", reason, "", &seen)
        ]);
        rig.backend.store.lock().add("sandboxes", sandbox);
    }
    for (name, .., state) in cases {
        assert_eq!(rig.listed(&format!("work/{name}"))["state"], state, "{name}");
    }
}

#[test]
fn a_missing_crd_or_permission_is_named_with_its_remedy() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("box", &[]);
    rig.backend.store.lock().denied =
        vec!["get pods/exec", "patch sandboxes", "list pods", "watch sandboxes"];
    rig.home.fails(
        &["exec", &sandbox, "--", "true"],
        "you may not get pods/exec in the namespace agents; ask for the Role",
    );
    rig.home.fails(&["stop", &sandbox, "--yes"], "you may not patch sandboxes");
    let terminal = rig.home.terminal(&[]);
    terminal.sees("running");
    rig.backend.seed(&["polled".into()]);
    terminal.sees("polled");
    rig.backend.server.fail_all(Fault::Answer(404, Vec::new(), "404 page not found\n".into()));
    rig.home.fails(&["ls"], "no sandboxes in agents.x-k8s.io/v1beta1; install agent-sandbox");
}

#[test]
fn a_command_and_its_variables_stay_out_of_the_url_and_a_runtime_class_forwards_by_command() {
    let rig = Rig::<Double>::new();
    let sandbox = rig.create("box", &["--option", "runtime=gvisor"]);
    let printed = rig.home.ok(&["exec", &sandbox, "--env", "KEY=hush\n'two'", "--", "printenv", "KEY"]);
    assert_eq!(printed, "hush\n'two'");
    let site = Server::start(axum::Router::new().fallback("the site"));
    let terminal = rig.home.terminal(&["forward", &sandbox, &format!("0:{}", site.relay.address.port())]);
    assert!(crate::behaviour::ports::Forwarded::shown_by(&terminal).get("/").ends_with("the site"));
    let server = &rig.backend.server;
    assert_eq!(server.count(Method::GET, "hush") + server.count(Method::GET, "portforward"), 0);
}
