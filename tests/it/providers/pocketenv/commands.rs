//! A command that is running when the network, the server or its sandbox fails.

use axum::http::Method;

use super::{Rig, rig_with};
use crate::support::{Fault, Outcome, wait_until};

const SCRIPT: &str = "echo ran >>runs; until [ -e go ]; do sleep 0.1; done; cat runs; exit 4";

fn run_through(rig: &Rig, backend: &str, trouble: impl FnOnce()) -> Outcome {
    let home = rig.backend.record(backend).machine().home();
    std::thread::scope(|scope| {
        let sandbox = format!("work/{backend}");
        let running = scope.spawn(move || rig.home.run(&["exec", &sandbox, "--", "sh", "-c", SCRIPT]));
        wait_until("it has begun", || home.join("runs").exists());
        trouble();
        let _ = std::fs::write(home.join("go"), "");
        running.join().unwrap()
    })
}

#[test]
fn a_command_rides_out_a_cut_and_server_errors_and_runs_once() {
    for backend in ["cloudflare", "daytona"] {
        let rig = rig_with(&[backend]);
        let server = &rig.backend.server;
        let outcome = run_through(&rig, backend, || {
            server.fail_all(Fault::Answer(500, Vec::new(), String::new()));
            server.relay.cut();
            wait_until("it has tried again", || {
                server.exchanges().iter().filter(|it| it.status == 500).count() > 1
            });
            server.recover();
        });
        assert_eq!((outcome.status, &*outcome.stdout), (4, "ran\n"), "{backend}: {outcome:?}");
    }
}

#[test]
fn a_result_that_is_lost_on_its_way_is_fetched_again_and_then_removed() {
    let rig = rig_with(&["cloudflare"]);
    rig.backend.server.fail(|it| it.method() == Method::POST, 2, Fault::CutBody);
    assert_eq!(
        rig.home.ok(&["exec", "work/cloudflare", "--", "sh", "-c", "echo ran >>runs; cat runs"]),
        "ran"
    );
    let temporary = rig.backend.record("cloudflare").machine().home().with_file_name("tmp");
    assert_eq!(std::fs::read_dir(temporary).unwrap().count(), 0);
}

#[test]
fn a_command_that_ends_with_its_sandbox_says_how() {
    for (verb, words) in [("stop", "is stopped"), ("rm", "was deleted")] {
        let rig = rig_with(&["cloudflare"]);
        let outcome = run_through(&rig, "cloudflare", || {
            rig.home.ok(&[verb, "work/cloudflare", "--yes"]);
        });
        assert!(outcome.stderr.contains(words), "{outcome:?}");
    }
    let rig = rig_with(&["cloudflare"]);
    let outcome = run_through(&rig, "cloudflare", || {
        wait_until("its start is answered", || rig.backend.server.count(Method::POST, "exec") > 0);
        rig.backend.record("cloudflare").lose_machine();
    });
    assert!(outcome.stderr.contains("an empty one took its place"), "{outcome:?}");
}

#[test]
fn a_signal_gives_128_plus_its_number() {
    let rig = rig_with(&["cloudflare", "e2b", "deno"]);
    for sandbox in ["work/cloudflare", "work/e2b", "work/deno"] {
        assert_eq!(rig.home.run(&["exec", sandbox, "--", "sh", "-c", "kill -USR1 $$"]).status, 138);
    }
}
