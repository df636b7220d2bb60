//! What holds against the double and against a real API server alike.

use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};

use super::controller::{Admin, owner};
use crate::behaviour::{Backend, Rig};
use crate::support::{runtime, wait_until};

pub trait Cluster: Backend {
    fn admin(&self) -> &Admin;

    fn call(&self, method: Method, path: &str, body: Value) -> Result<Value, String> {
        runtime().block_on(self.admin().call(method, path, body))
    }
}

pub fn flags_reach_the_pod_which_gets_no_token<B: Cluster>(rig: Rig<B>) {
    let flags = "--image node:22 --cpu 0.5 --memory 2g --disk 10g --env A=$(HOME)$$ --label team=x --ttl 1h \
        --volume data/part:/data:ro --option storage-class=fast --option user=1000 --option pull-secret=registry";
    let sandbox = rig.create("full", &flags.split_whitespace().collect::<Vec<_>>());
    let listed = rig.listed(&sandbox);
    let sizes = ["cpus", "memory_bytes", "disk_bytes"].map(|key| listed[key].as_f64().unwrap());
    assert_eq!(sizes, [0.5, 2.0 * f64::from(1 << 30), 10.0 * f64::from(1 << 30)]);
    assert_eq!([&listed["image"], &listed["labels"]["team"], &listed["on_expiry"]], ["node:22", "x", "stop"]);
    assert_eq!(rig.home.inside(&sandbox, "printenv A"), "$(HOME)$$");
    let pod = rig.backend.call(Method::GET, "pods/full", json!({})).unwrap()["spec"].clone();
    assert_eq!(
        (&pod["automountServiceAccountToken"], &pod["securityContext"]["runAsUser"]),
        (&json!(false), &json!(1000))
    );
    let data = json!({ "name": "volume-1", "mountPath": "/data", "subPath": "part", "readOnly": true });
    assert_eq!(
        pod["containers"][0]["volumeMounts"],
        json!([{ "name": "work", "mountPath": "/workspace" }, data])
    );
    rig.home.fails(&["stop", &sandbox], "files outside its volumes are lost");
    rig.home.fails(&["create", &sandbox], "exists already");
    rig.home.fails(&["create", "work/Upper"], "lower-case");
    rig.home.fails(&["create", "work/offline", "--network", "none"], "cannot honour --network");
}

pub fn a_failure_has_the_pods_reason_and_a_start_replaces_the_pod<B: Cluster>(rig: Rig<B>) {
    let terminal = rig.home.terminal(&[]);
    let words = "ImagePullBackOff: Back-off pulling image \"missing\"; check the image's name";
    rig.home.fails(&["create", "work/typo", "--image", "missing"], words);
    terminal.sees_row(&["typo", "failed"]).sees("ImagePullBackOff");
    rig.home.fails(&["create", "work/brief", "--entrypoint", "false"], "is failed: Error with status 1");
    assert!(rig.home.list().iter().all(|listed| listed["state"] == "failed"));

    let containers = json!([{ "name": "sandbox", "image": "mended" }]);
    let mended = json!({ "spec": { "podTemplate": { "spec": { "containers": containers } } } });
    rig.backend.call(Method::PATCH, "sandboxes/typo", mended).unwrap();
    wait_until("it has been noticed", || rig.listed("work/typo")["state"] == "failed");
    rig.home.ok(&["start", "work/typo"]);
    terminal.sees_row(&["typo", "running"]);
}

pub fn a_sandbox_that_has_expired_or_been_stopped_starts_with_a_new_deadline<B: Cluster>(rig: Rig<B>) {
    let sandbox = rig.create("brief", &["--ttl", "1h"]);
    let past = json!({ "spec": { "shutdownTime": "2020-01-01T00:00:00Z" } });
    rig.backend.call(Method::PATCH, "sandboxes/brief", past).unwrap();
    wait_until("it has expired", || rig.listed(&sandbox)["state"] == "stopped");
    for _ in 0..2 {
        assert!(rig.listed(&sandbox)["expires_at"].is_null());
        rig.home.ok(&["start", &sandbox]);
        let deadline: Timestamp = rig.listed(&sandbox)["expires_at"].as_str().unwrap().parse().unwrap();
        assert!((55..=60).contains(&deadline.duration_since(Timestamp::now()).as_mins()));
        rig.home.inside(&sandbox, "test ! -e note; touch note");
        rig.home.ok(&["stop", &sandbox, "--yes"]);
    }
}

pub fn a_pool_is_hidden_and_its_sandbox_is_extended_and_deleted_through_the_claim<B: Cluster>(rig: Rig<B>) {
    let Rig { home, backend } = &rig;
    home.fails(&["create", "work/none", "--option", "pool=warm"], "no warm pool `warm`");
    let pool = json!({
        "apiVersion": "extensions.agents.x-k8s.io/v1beta1", "kind": "SandboxWarmPool", "metadata": { "name": "warm" },
        "spec": { "replicas": 1, "sandboxTemplateRef": { "name": "template" } },
    });
    let pool = backend.call(Method::POST, "sandboxwarmpools", pool).unwrap();
    let annotations = json!({ "agents.x-k8s.io/pod-name": "other-pod" });
    let warm = json!({
        "apiVersion": "agents.x-k8s.io/v1beta1", "kind": "Sandbox",
        "metadata": { "name": "warm-x1", "annotations": annotations, "ownerReferences": owner("SandboxWarmPool", &pool) },
        "spec": { "podTemplate": { "spec": { "containers": [{ "name": "main", "image": "pooled" }] } } },
    });
    backend.call(Method::POST, "sandboxes", warm).unwrap();
    assert!(home.list().is_empty());
    home.fails(
        &["create", "work/none", "--option", "pool=warm", "--env", "A=b"],
        "does not allow variables), and the claim was deleted",
    );
    home.fails(&["create", "work/none", "--option", "pool=warm", "--cpu", "1"], "a pool sets all but");

    let terminal = home.terminal(&[]);
    let sandbox = rig.create("mine", &["--option", "pool=warm", "--ttl", "10m", "--preset", "shell"]);
    let listed = rig.listed(&sandbox);
    assert_eq!([&listed["name"], &listed["id"], &listed["on_expiry"]], ["mine", "warm-x1", "delete"]);
    assert_eq!(home.inside(&sandbox, "echo claimed"), "claimed");
    home.ok(&["extend", &sandbox, "5h"]);
    terminal.sees_row(&["mine", "5h"]);
    home.ok(&["rm", &sandbox, "--yes"]);
    assert!(home.list().is_empty() && backend.call(Method::GET, "sandboxclaims/mine", json!({})).is_err());
}

macro_rules! cases {
    ($backend:ty $(, $reason:literal)?) => {
        $crate::providers::kubernetes::cases::cases!(@each $backend, [$(#[ignore = $reason])?],
            flags_reach_the_pod_which_gets_no_token
            a_failure_has_the_pods_reason_and_a_start_replaces_the_pod
            a_sandbox_that_has_expired_or_been_stopped_starts_with_a_new_deadline
            a_pool_is_hidden_and_its_sandbox_is_extended_and_deleted_through_the_claim
        );
    };
    (@each $backend:ty, $attributes:tt, $($case:ident)*) => {
        $($crate::providers::kubernetes::cases::cases!(@one $backend, $attributes, $case);)*
    };
    (@one $backend:ty, [$(#[$attribute:meta])?], $case:ident) => {
        #[test]
        $(#[$attribute])?
        fn $case() {
            $crate::providers::kubernetes::cases::$case($crate::behaviour::Rig::<$backend>::new());
        }
    };
}

pub(super) use cases;
