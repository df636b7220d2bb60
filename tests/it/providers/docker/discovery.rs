//! Finding the engine. Every place that is looked at belongs to the test.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::double::Double;
use crate::behaviour::Backend;
use crate::support::Home;

fn user() -> Home {
    let mut home = Home::new();
    assert_eq!(
        home.variables["SANDBAR_SYSTEM_SOCKETS"], "",
        "this machine's own engine must stay out of reach"
    );
    home.variables.remove("DOCKER_HOST");
    home.write_config("");
    home
}

fn engine(container: &str) -> Double {
    let engine = Double::start();
    engine.seed(&[container.into()]);
    engine
}

fn address(engine: &Double) -> String {
    format!("unix://{}", engine.socket().display())
}

fn link(home: &Home, path: &str, engine: &Double) {
    let path = home.path().join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(engine.socket(), path).unwrap();
}

fn add_context(home: &Home, name: &str, host: &str) {
    let meta = json!({ "Name": name, "Endpoints": { "docker": { "Host": host } } });
    home.write(format!(".docker/contexts/meta/hash-of-{name}/meta.json"), meta.to_string());
}

fn listed(home: &Home) -> Vec<String> {
    let reference =
        |it: &serde_json::Value| ["account", "name"].map(|key| it[key].as_str().unwrap()).join("/");
    home.list().iter().map(reference).collect()
}

#[test]
fn each_place_wins_over_the_weaker_ones() {
    let mut home = user();
    let [desktop, rootless, system, current, chosen, named] =
        ["desktop", "rootless", "system", "current", "chosen", "named"].map(engine);
    assert_eq!(listed(&home).len(), 0);
    link(&home, ".docker/run/docker.sock", &desktop);
    assert_eq!(listed(&home), ["docker/desktop"]);
    link(&home, "runtime/podman/podman.sock", &rootless);
    home.set("XDG_RUNTIME_DIR", home.path().join("runtime").display());
    assert_eq!(listed(&home), ["docker/rootless"]);
    let sockets = format!("{}/absent.sock:{}", home.path().display(), system.socket().display());
    home.set("SANDBAR_SYSTEM_SOCKETS", sockets);
    assert_eq!(listed(&home), ["docker/system"]);

    add_context(&home, "current", &address(&current));
    add_context(&home, "chosen", &address(&chosen));
    home.write(".docker/config.json", r#"{"auths":{},"currentContext":"current"}"#);
    assert_eq!(listed(&home), ["docker/current"]);
    home.set("DOCKER_CONTEXT", "default");
    assert_eq!(listed(&home), ["docker/system"]);
    home.set("DOCKER_CONTEXT", "chosen");
    assert_eq!(listed(&home), ["docker/chosen"]);
    home.set("DOCKER_HOST", named.server.url.replace("http://", "tcp://"));
    assert_eq!(listed(&home), ["docker/named"]);

    home.write_config(format!("[accounts.own]\n{}", desktop.account()));
    assert_eq!(listed(&home), ["own/desktop", "docker/named"]);
    home.set("DOCKER_HOST", address(&desktop));
    assert_eq!(listed(&home), ["own/desktop"]);
}

#[test]
fn an_engine_that_cannot_be_used_fails_only_its_own_account() {
    let (mut home, plain) = (user(), engine("plain"));
    let check = |home: &Home, words: &str| {
        assert_eq!(home.fails(&["ls"], words).status, 1);
        home.ok(&["ls", "--account", "local"]);
    };
    home.set("DOCKER_CONTEXT", "nonesuch");
    check(&home, "no context `nonesuch`");
    home.set("DOCKER_HOST", "ssh://-oProxyCommand=x");
    check(&home, "expected ssh://");
    home.set("DOCKER_HOST", format!("unix://{}/absent.sock", home.path().display()));
    check(&home, "absent.sock");
    home.set("DOCKER_HOST", plain.server.url.replace("http://", "tcp://"));
    home.set("DOCKER_TLS_VERIFY", "1");
    check(&home, "cannot connect securely");
    assert_eq!(plain.server.exchanges().len(), 0);
}

#[test]
fn a_wrong_url_names_its_line() {
    let home = user();
    home.configure("[accounts.work]\nprovider = 'docker'\nurl = 'engine.sock'\n");
    home.fails(&["ls"], "config.toml:4: `accounts.work.url`: expected an address that starts with unix://");
}
