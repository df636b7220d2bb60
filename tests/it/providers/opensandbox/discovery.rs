//! Finding the server and its key where the vendor's `osb` command does.

use super::OnDocker;
use super::double::KEY_HEADER;
use crate::behaviour::{Backend, TOKEN};
use crate::support::Home;

fn user_and_server() -> (Home, OnDocker) {
    let (mut home, server) = (Home::new(), OnDocker::start());
    home.variables.remove("DOCKER_HOST");
    home.write_config("");
    server.seed(&["found".into()]);
    (home, server)
}

fn write_vendor_file(home: &Home, server: &OnDocker, more: &str) {
    let domain = server.server.relay.address;
    home.write(".opensandbox/config.toml", format!("[connection]\ndomain = '{domain}'\n{more}"));
}

#[test]
fn variables_win_over_the_vendors_file() {
    let ((mut home, filed), (_, named)) = (user_and_server(), user_and_server());
    home.write(".opensandbox/config.toml", "[connection]\n# domain = 'localhost:8080'\n");
    assert_eq!(home.list().len(), 0);
    write_vendor_file(&home, &filed, &format!("api_key = '{TOKEN}'\n[defaults]\nimage = 'tools:7'"));
    assert_eq!(home.find(&home.ok(&["create", "opensandbox"])).unwrap()["image"], "tools:7");

    home.set("OPEN_SANDBOX_API_KEY", "another-key");
    home.fails(&["ls"], "rejected (from OPEN_SANDBOX_API_KEY)");
    home.set("OPEN_SANDBOX_API_KEY", TOKEN);
    home.set("OPEN_SANDBOX_DOMAIN", format!("{}/v1/", named.server.url));
    assert_eq!(home.list().len(), 1);
}

#[test]
fn a_server_without_a_key_is_found_by_its_address() {
    let (mut home, server) = user_and_server();
    write_vendor_file(&home, &server, "");
    home.fails(&["ls"], "asks for a key");
    server.cluster.lock().is_keyless = true;
    assert!(home.find("opensandbox/found").is_some());

    std::fs::remove_dir_all(home.path().join(".opensandbox")).unwrap();
    home.set("OPEN_SANDBOX_DOMAIN", server.server.relay.address);
    home.set("OPEN_SANDBOX_USE_SERVER_PROXY", "off");
    assert!(home.ok(&["endpoints", "opensandbox/found", "3000"]).contains("/gateway/"));
}

#[test]
fn a_key_that_was_found_for_one_server_is_not_sent_to_another() {
    let ((home, filed), (_, other)) = (user_and_server(), user_and_server());
    write_vendor_file(&home, &filed, &format!("api_key = '{TOKEN}'"));
    let configure =
        |url: &str| home.configure(&format!("[accounts.work]\nprovider = 'opensandbox'\nurl = '{url}'"));
    configure(&filed.server.url);
    assert!(home.find("work/found").is_some());
    configure(&other.server.url);
    home.fails(&["ls"], "asks for a key");
    assert!(other.server.exchanges().iter().all(|it| !it.headers.contains_key(KEY_HEADER)));
}
