//! Snapshots and buckets, which are all that outlives a container.

use serde_json::{Value, json};

use super::double_storage::{BINDING, BUCKET_SECRET};
use super::{Cloudflare, rig};
use crate::behaviour::{Backend, Rig};
use crate::support::Fault;

impl Rig<Cloudflare> {
    fn mounts(&self, sandbox: &str) -> Value {
        let id = self.id(sandbox);
        json!(*self.backend.worker.lock().containers[&id].mounts.lock())
    }

    fn script(&self, sandbox: &str, script: &str) -> String {
        self.home.ok(&["exec", sandbox, "--", "sh", "-c", script])
    }
}

#[test]
fn a_snapshot_outlives_a_stop_leaves_buckets_out_and_goes_with_its_sandbox() {
    let rig = rig();
    let sandbox = rig.create("kept", &["--volume", &format!("{BINDING}:/workspace/data")]);
    rig.script(&sandbox, "echo saved >note; mkdir data; touch data/large");
    rig.home.ok(&["snapshot", "take", &sandbox, "--name", "first"]);
    rig.home.ok(&["stop", &sandbox, "--yes"]);
    assert!(rig.home.ok(&["snapshot", "ls", &sandbox]).contains("first"));
    rig.home.fails(&["snapshot", "restore", &sandbox, "first", "--yes"], "it is stopped");
    assert_eq!(rig.boots(), 1);

    rig.home.ok(&["start", &sandbox]);
    rig.script(&sandbox, "touch newer");
    rig.home.fails(&["snapshot", "restore", &sandbox, "first"], "other files and its processes stay");
    rig.home.ok(&["snapshot", "restore", &sandbox, "first", "--yes"]);
    assert_eq!(rig.script(&sandbox, "cat note; ls"), "saved\nnewer\nnote");
    assert!(rig.home.logs_and_state().contains("ustar"));
    rig.home.ok(&["rm", &sandbox, "--yes"]);
    assert!(!rig.home.logs_and_state().contains("ustar"));
}

#[test]
fn a_snapshot_that_could_not_be_restored_is_not_kept() {
    let rig = rig();
    let sandbox = rig.create("large", &[]);
    rig.backend.server.fail(|it| it.uri().path().ends_with("persist"), 1, Fault::CutBody);
    assert_ne!(rig.home.run(&["snapshot", "take", &sandbox]).status, 0);
    rig.script(&sandbox, "truncate -s 32M large");
    rig.home.fails(&["snapshot", "take", &sandbox], "32 MiB that the bridge can restore");
    assert_eq!(rig.home.ok(&["snapshot", "ls", &sandbox, "--json"]), "[]");
    rig.home.fails(&["create", "work", "--snapshot", "../nonesuch"], "no snapshot");
    assert_eq!(rig.boots(), 1);
}

#[test]
fn a_bucket_is_mounted_at_every_start() {
    let rig = rig();
    let sandbox = rig.create("stored", &["--volume", &format!("{BINDING}/team:/data:ro")]);
    let options = json!({ "readOnly": true, "prefix": "/team/" });
    let expected = json!({ "/data": { "binding": BINDING, "mountPath": "/data", "options": options } });
    assert_eq!(rig.mounts(&sandbox), expected);
    rig.home.fails(&["stop", &sandbox], "the mounted folder is kept");
    rig.home.ok(&["stop", &sandbox, "--yes"]);

    let refusal = Fault::json(502, json!({ "error": "mount failed: no fuse", "code": "mount_error" }));
    rig.backend.server.fail(|it| it.uri().path().ends_with("mount"), 1, refusal);
    rig.home.fails(&["start", &sandbox], "no fuse");
    assert_eq!(rig.listed(&sandbox)["state"], "unknown");
    rig.home.ok(&["start", &sandbox]);
    rig.leave_idle(&rig.id(&sandbox), 11);
    rig.home.ok(&["start", &sandbox]);
    assert_eq!((rig.mounts(&sandbox), rig.boots()), (expected, 2));
}

#[test]
fn a_buckets_key_goes_to_the_bridge_and_nowhere_else() {
    let mut rig = rig();
    let bucket = "[accounts.work.buckets.logs]\nendpoint = 'https://s3.example.test'\naccess_key_id = 'id'\n";
    let account = format!("[accounts.work]\n{}{bucket}", rig.backend.account());
    rig.home.configure(&account);
    rig.home.fails(&["ls"], "together with its secret");
    rig.home.configure(&format!("{account}token_env = 'BUCKET_KEY'\ncredential_proxy = true"));

    rig.home.set("BUCKET_KEY", "an-outdated-secret");
    let refused = rig.home.fails(&["create", "work/logged", "--volume", "logs:/logs"], "was refused");
    assert!(!refused.stderr.contains("outdated"), "{refused:?}");
    assert!(rig.home.list().is_empty() && rig.backend.worker.lock().containers.is_empty());

    rig.home.set("BUCKET_KEY", BUCKET_SECRET);
    let mounts = rig.mounts(&rig.create("logged", &["--volume", "logs:/logs"]));
    assert_eq!(mounts["/logs"]["options"]["endpoint"], "https://s3.example.test");
    assert_eq!(mounts["/logs"]["options"]["credentialProxy"], true);
    assert!(!rig.home.logs_and_state().contains(BUCKET_SECRET));
    rig.home.fails(&["create", "work", "--volume", "logs:/workspace"], "cannot be mounted");
    rig.home.fails(&["create", "work", "--volume", "/host:/logs"], "cannot honour a host path");
}
