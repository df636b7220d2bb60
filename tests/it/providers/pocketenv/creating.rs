//! Templates, backends and their keys.

use axum::http::Method;

use super::{Rig, rig_with};

#[test]
fn each_backend_gets_its_key_sealed() {
    let mut rig = Rig::new();
    let needs: [(&str, &[(&str, &str)]); 8] = [
        (
            "daytona",
            &[("DAYTONA_API_KEY", "daytonaApiKey"), ("DAYTONA_ORGANIZATION_ID", "daytonaOrganizationId")],
        ),
        ("deno", &[("DENO_DEPLOY_TOKEN", "denoDeployToken")]),
        (
            "vercel",
            &[
                ("VERCEL_API_TOKEN", "vercelApiToken"),
                ("VERCEL_PROJECT_ID", "vercelProjectId"),
                ("VERCEL_TEAM_ID", "vercelTeamId"),
            ],
        ),
        ("sprites", &[("SPRITE_TOKEN", "spriteToken")]),
        ("modal", &[("MODAL_TOKEN_SECRET", "modalTokenSecret"), ("MODAL_TOKEN_ID", "modalTokenId")]),
        ("e2b", &[("E2B_API_KEY", "e2bApiKey")]),
        ("hopx", &[("HOPX_API_KEY", "hopxApiKey")]),
        ("runloop", &[("RUNLOOP_API_KEY", "runloopApiKey")]),
    ];
    for (backend, variables) in needs {
        let (target, option) = (format!("work/{backend}"), format!("backend={backend}"));
        let create = ["create", &target, "--option", &option, "--option", "share-key=yes"];
        for (variable, _) in variables {
            rig.home.fails(&create, variable);
            rig.home.set(variable, format!("value-of-{variable}"));
        }
        rig.home.fails(&create[..4], "share-key=yes");
        assert_eq!(rig.home.ok(&create), target);
        let record = rig.backend.record(backend);
        assert_eq!((&*record.backend, &*record.status), (backend, "RUNNING"));
        for (name, field) in variables.iter() {
            assert_eq!(record.credentials[*field], format!("value-of-{name}"));
        }
        assert!(!rig.traffic().contains(&format!("value-of-{}", variables[0].0)));
    }
    assert_eq!(rig.backend.server.count(Method::POST, "createSandbox"), needs.len());
    assert!(!rig.home.logs_and_state().contains("value-of-"));
}

#[test]
fn a_key_in_the_account_wins_and_needs_no_agreement() {
    let mut rig = Rig::new();
    rig.home.set("E2B_API_KEY", "for-another-tool");
    rig.add_to_account("backends.e2b.token_command = ['echo', 'for-pocketenv']");
    rig.create("own", &["--option", "backend=e2b"]);
    assert_eq!(rig.backend.record("own").credentials["e2bApiKey"], "for-pocketenv");
}

#[test]
fn what_would_fail_or_be_dropped_is_refused_before_anything_exists() {
    let rig = rig_with(&["cloudflare"]);
    let refusals: [(&[&str], &str); 11] = [
        (&["work", "--port", "8080", "--port", "9090"], "choose 8080 or 9090"),
        (&["work", "--option", "keep-alive=maybe"], "expected yes or no"),
        (
            &["work", "--option", "backend=e2b", "--option", "keep-alive=yes"],
            "cannot honour --option keep-alive",
        ),
        (&["work/cloudflare"], "is taken"),
        (&["work", "--option", "backend=sprite"], "did you mean `sprites`"),
        (&["work", "--option", "backend=e2b", "--image", "codex"], "only the template openclaw"),
        (&["work", "--option", "backend=e2b", "--port", "8080"], "cannot honour --port"),
        (&["work", "--port", "3000"], "port 3000"),
        (&["work", "--cpu", "8"], "cannot honour --cpu"),
        (&["work", "--repo", "https://example.test/a b"], "unquoted"),
        (&["work", "--repo", "https://token@example.test/a"], "is published"),
    ];
    for (arguments, words) in refusals {
        rig.home.fails(&[&["create"], arguments].concat(), words);
    }
    assert_eq!(rig.backend.server.count(Method::POST, ""), 0);
    rig.home.fails(&["create", "work", "--image", "claude"], "did you mean `claude-code`");
}

#[test]
fn a_template_is_reached_through_its_own_worker() {
    let rig = Rig::new();
    let sandbox = rig.create("agent", &["--image", "claude-code", "--port", "8080"]);
    assert_eq!(rig.open(&sandbox).ask("echo here"), "here");
    assert!(rig.home.ok(&["endpoints", &sandbox, "8080"]).starts_with("https://8080-"));
}

#[test]
fn a_repo_is_cloned_once_into_a_sandbox_of_its_own() {
    let rig = Rig::new();
    rig.add_to_account("backends.deno.token = 'key'");
    for (name, backend) in [("first", "cloudflare"), ("second", "cloudflare"), ("third", "deno")] {
        rig.create(name, &["--repo", "github:me/project", "--option", &format!("backend={backend}")]);
        assert_eq!(rig.backend.record(name).clones, ["https://github.com/me/project"]);
    }
    assert_eq!(rig.home.list().len(), 3);
}

#[test]
fn keeping_alive_outlasts_a_restart() {
    let rig = Rig::new();
    rig.create("sleepy", &[]);
    rig.add_to_account("keep_alive = true");
    let sandbox = rig.create("wakeful", &[]);
    assert!(rig.backend.record("wakeful").keeps_alive);
    rig.home.ok(&["stop", &sandbox, "--yes"]);
    rig.home.ok(&["start", &sandbox]);
    assert_eq!(["sleepy", "wakeful"].map(|name| rig.backend.record(name).keeps_alive), [false, true]);
}

#[test]
fn a_failure_after_the_sandbox_exists_says_so() {
    let rig = Rig::new();
    rig.backend.world().has_lost_its_session = true;
    let outcome = rig.home.fails(&["create", "work/half"], "it exists");
    assert!(outcome.stderr.contains("sandbar login"), "{outcome:?}");
    assert_eq!(rig.home.list().len(), 1);
}

#[test]
fn no_sandbox_is_made_without_an_owner() {
    let rig = Rig::new();
    rig.backend.world().lacks_bluesky_profile = true;
    rig.home.fails(&["create", "work"], "no owner");
    assert!(rig.backend.world().records.is_empty());

    rig.backend.world().lacks_bluesky_profile = false;
    rig.create("first", &[]);
    rig.backend.world().lacks_bluesky_profile = true;
    rig.create("second", &[]);
    assert_eq!(rig.home.list().len(), 2);
}

#[test]
fn the_short_life_of_an_e2b_machine_is_told() {
    let rig = Rig::new();
    rig.add_to_account("backends.e2b.token = 'key'");
    let created = rig.home.run(&["create", "work/brief", "--option", "backend=e2b"]);
    assert!(created.status == 0 && created.stderr.contains("lost 5m after"), "{created:?}");
    rig.home.terminal(&[]).sees("lost 5m after");
}
