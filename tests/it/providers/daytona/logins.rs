//! Finding the vendor's logins, and sending each to its own server only.

use serde_json::{Value, json};

use super::common::{SIGN_IN_TOKEN, last_posted};
use super::v0::double::{self as v0, ORGANIZATION};
use super::v2::double::{self as v2, PROJECT};
use crate::behaviour::{Backend, TOKEN};
use crate::support::{Fault, Home};

/// A user with discovery on, and a sandbox on each platform.
fn start() -> (Home, v0::Double, v2::Double) {
    let (mut home, older, newer) = (Home::new(), v0::Double::start(), v2::Double::start());
    home.write_config("");
    home.set("DAYTONA_CONFIG_DIR", home.path().join("cli").display());
    older.add("older", json!({}));
    newer.add("newer", json!({}));
    (home, older, newer)
}

/// Discovery also finds the container engine that `Home` names, which is not there.
fn references(home: &Home) -> Vec<String> {
    let outcome = home.run(&["ls", "--json"]);
    assert!(outcome.stderr.lines().all(|line| line.contains("no-engine")), "{}", outcome.stderr);
    let listed: Vec<Value> = serde_json::from_str(&outcome.stdout).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    listed.iter().map(|it| format!("{}/{}", text(&it["account"]), text(&it["name"]))).collect()
}

fn write_profile(home: &Home, api: Value) {
    let other = json!({ "id": "other", "api": { "url": "http://127.0.0.1:1", "key": "not-this-one" } });
    let active = json!({ "id": "active", "activeOrganizationId": ORGANIZATION, "api": api });
    home.write(
        "cli/config.json",
        json!({ "activeProfile": "active", "profiles": [other, active] }).to_string(),
    );
}

/// The flag is refused before any request, so nothing is sent even if the account does exist.
#[track_caller]
fn assert_no_account(home: &Home, account: &str) {
    home.fails(&["create", account, "--unconfined"], "there is no account");
}

#[test]
fn one_key_or_sign_in_token_finds_both_platforms() {
    let (mut home, older, newer) = start();
    home.set("DAYTONA_V0_API_URL", format!("{}/api", older.server.url));
    home.set("DAYTONA_V2_API_URL", &newer.server.url);
    home.set("DAYTONA_JWT_TOKEN", SIGN_IN_TOKEN);
    home.set("DAYTONA_ORGANIZATION_ID", ORGANIZATION);
    home.set("DAYTONA_PROJECT_ID", PROJECT);
    assert_eq!(references(&home), ["daytona/older", "daytona-v2/newer"]);
    home.set("DAYTONA_JWT_TOKEN", "");
    home.set("DAYTONA_API_KEY", TOKEN);
    assert_eq!(references(&home), ["daytona/older", "daytona-v2/newer"]);

    older.server.fail_all(Fault::Answer(401, Vec::new(), String::new()));
    assert!(home.fails(&["ls"], "only one of Daytona's platforms").stdout.contains("newer"));
    home.write_config("[accounts.mine]\nprovider = \"daytona-v2\"\n");
    assert_eq!(references(&home), ["mine/newer"]);
}

#[test]
fn a_self_hosted_servers_key_is_not_tried_on_the_cloud() {
    let (mut home, older, _) = start();
    home.set("DAYTONA_API_KEY", TOKEN);
    for name in ["DAYTONA_SERVER_URL", "DAYTONA_API_URL"] {
        home.set("DAYTONA_SERVER_URL", "http://127.0.0.1:1/api");
        home.set(name, format!("{}/api", older.server.url));
        assert_no_account(&home, "daytona-v2");
        assert_eq!(references(&home), ["daytona/older"]);
    }
    home.set("DAYTONA_API_URL", &older.server.url);
    home.fails(&["ls"], "is the URL right?");
}

#[test]
fn the_clis_active_profile_goes_to_its_own_server() {
    let (mut home, older, newer) = start();
    home.set("DAYTONA_API_URL", &newer.server.url);
    home.set("DAYTONA_V2_API_URL", &newer.server.url);
    let url = format!("{}/api", older.server.url);
    let browser_login = json!({ "url": url, "key": null, "token": { "accessToken": SIGN_IN_TOKEN } });
    for api in [json!({ "url": url, "key": TOKEN }), browser_login] {
        write_profile(&home, api);
        assert_eq!(references(&home), ["daytona/older"]);
    }
    let terminal = home.terminal(&[]);
    terminal.sees("older");
    write_profile(&home, json!({ "url": newer.server.url, "key": "another-servers-key" }));
    older.server.fail(|_| true, 1, Fault::Answer(401, Vec::new(), String::new()));
    terminal.keys("r").sees("rejected").keys("r").sees("holds none");
    assert!(
        older.server.exchanges().iter().all(|it| it.headers["authorization"] != "Bearer another-servers-key")
    );
    assert_eq!(newer.server.exchanges().len(), 0);
}

/// The flag is refused before any request, so the cloud is never asked.
#[test]
fn a_cloud_profiles_key_opens_both_platforms() {
    let (home, ..) = start();
    write_profile(&home, json!({ "url": "https://app.daytona.io/api", "key": TOKEN }));
    for account in ["daytona", "daytona-v2"] {
        home.fails(&["create", account, "--unconfined"], "cannot honour");
    }
}

#[test]
fn an_account_without_a_token_gets_only_a_login_to_its_own_server() {
    let (mut home, older, newer) = start();
    let url = format!("{}/api", older.server.url);
    home.configure(&format!(
        "[accounts.old]\nprovider = \"daytona\"\nurl = \"{url}\"\n\
         [accounts.new]\nprovider = \"daytona-v2\"\nurl = \"{}\"\n",
        newer.server.url
    ));
    write_profile(&home, json!({ "url": "https://app.daytona.io/api", "key": TOKEN }));
    home.fails(&["ls"], "holds none for http://127.0.0.1");
    home.set("DAYTONA_API_KEY", TOKEN);
    home.fails(&["ls"], "holds none for http://127.0.0.1");
    home.set("DAYTONA_API_KEY", "another-servers-key");
    home.set("DAYTONA_API_URL", "http://127.0.0.1:2/api");
    home.fails(&["ls"], "holds none for http://127.0.0.1");
    assert_eq!(older.server.exchanges().len() + newer.server.exchanges().len(), 0);

    let profile = |id: &str, url: &str| json!({ "id": id, "api": { "url": url, "key": if id == "own" { TOKEN } else { id } } });
    let profiles = [profile("active", "http://127.0.0.1:1/api"), profile("own", &url)];
    home.write("cli/config.json", json!({ "activeProfile": "active", "profiles": profiles }).to_string());
    assert!(home.run(&["ls"]).stdout.contains("older"));
}

#[test]
fn a_variable_that_holds_a_self_hosted_profiles_key_stays_with_that_server() {
    let (mut home, older, _) = start();
    write_profile(&home, json!({ "url": format!("{}/api", older.server.url), "key": TOKEN }));
    home.set("DAYTONA_API_KEY", TOKEN);
    assert_no_account(&home, "daytona-v2");
    assert_eq!(references(&home), ["daytona/older"]);
}

#[test]
fn a_browser_login_that_has_expired_is_named() {
    let (home, older, _) = start();
    let token = json!({ "accessToken": "eyJ.stale.token", "expiresAt": "2020-01-02T03:04:05.678+01:00" });
    write_profile(&home, json!({ "url": format!("{}/api", older.server.url), "key": null, "token": token }));
    home.fails(&["ls"], "expired at 2020-01-02T02:04:05Z");
}

#[test]
fn the_region_comes_from_the_option_or_else_the_variable() {
    let (mut home, older, _) = start();
    home.configure(&format!("[accounts.work]\n{}", older.account()));
    home.set("DAYTONA_TARGET", "eu");
    for (flags, region) in [(&[][..], "eu"), (&["--option", "region=asia"], "asia")] {
        home.ok(&[&["create", "work"], flags].concat());
        assert_eq!(last_posted(&older.server, "/api/sandbox")["target"], region);
    }
}

#[test]
fn a_config_file_of_another_shape_is_no_login() {
    let (home, ..) = start();
    home.write("cli/config.json", r#"{"version":2,"profiles":{"default":{}}}"#);
    assert_no_account(&home, "daytona");
    assert_no_account(&home, "daytona-v2");
}
