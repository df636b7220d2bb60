//! Allowed hosts and variables, and changing them while the sandbox runs. Every server here is the test's own.

use axum::Router;

use crate::support::{Home, Server};

#[test]
fn a_private_host_is_reached_only_by_its_exact_name_and_port() {
    let home = Home::new();
    let [named, other] = [(); 2].map(|()| Server::start(Router::new().fallback(async || "mirror")));
    let address = named.relay.address.to_string();
    home.ok(&["create", "local/box", "--allow-host", &address]);
    let get =
        |url: &str| home.inside("box", &format!("curl -s {url} || true; curl -s --noproxy '' {url} || true"));
    assert_eq!(get(&named.url), "mirrormirror");
    assert!(get(&other.url).contains("not among the allowed hosts") && other.exchanges().is_empty());
    assert!(!home.ok(&["settings", "box"]).contains("refused"), "a private host is never suggested");

    let by_name = format!("localhost:{}", other.relay.address.port());
    home.ok(&["settings", "box", "set", "host", &by_name]);
    home.ok(&["settings", "box", "rm", "host", &address]);
    for _ in 0..2 {
        assert_eq!(get(&format!("http://{by_name}")), "mirrormirror");
        assert!(!get(&named.url).contains("mirror"));
        home.ok(&["stop", "box"]);
        home.ok(&["start", "box"]);
    }
    home.fails(&["settings", "box", "rm", "host", &by_name], "it is the last one");
    home.fails(
        &["create", "local/wide", "--allow-host", "*.corp.test:80"],
        "a port goes only with an exact name",
    );

    home.fails(&["create", "local/low", "--allow-host", "localhost:80"], "a port from 1024 up");
    home.fails(&["settings", "box", "set", "host", "localhost:80"], "a port from 1024 up");

    home.ok(&["create", "local/open"]);
    home.ok(&["settings", "open", "set", "host", &address]);
    let hosts: Vec<_> = home
        .json(&["settings", "open", "ls", "--json"])
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["name"].clone())
        .collect();
    assert_eq!(hosts, ["*", &address]);
}

#[test]
fn a_refused_host_shows_in_the_dashboard_and_one_key_allows_it() {
    let home = Home::new();
    home.ok(&["create", "local/box", "--allow-host", "allowed.invalid"]);
    let terminal = home.terminal(&[]);
    terminal.sees("running");
    home.inside("box", "curl -s http://wanted.invalid");
    terminal.sees("box was refused wanted.invalid; H in the list allows it");
    terminal.keys("H").sees("box can now reach wanted.invalid");
    home.inside("box", "curl -s http://one.invalid http://two.invalid");
    terminal
        .sees("one.invalid, two.invalid")
        .keys("H")
        .sees("Allow a refused host")
        .keys("two\r")
        .sees("can now reach two");
    let listed = home.ok(&["settings", "box"]).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        listed.ends_with("wanted.invalid allowed host two.invalid allowed host one.invalid refused"),
        "{listed}"
    );
}

#[test]
fn ssh_inside_goes_through_the_proxy() {
    let home = Home::new();
    let listener = std::net::TcpListener::bind("127.0.0.3:0").unwrap();
    let address = listener.local_addr().unwrap();
    home.ok(&["create", "local/box", "--allow-host", &address.to_string()]);
    home.fails(
        &["exec", "box", "--", "git", "ls-remote", "git@shell.invalid:app"],
        "refused shell.invalid:22",
    );
    let answering = std::thread::spawn(move || {
        let mut client = listener.accept().unwrap().0;
        std::io::copy(&mut client.try_clone().unwrap(), &mut client).unwrap();
    });
    let connect = format!("echo both ways | /run/sandbar/init __connect 127.0.0.3 {}", address.port());
    assert_eq!(home.inside("box", &connect), "both ways");
    answering.join().unwrap();
}

#[test]
fn variables_change_at_once_and_last() {
    let home = Home::new();
    home.ok(&["create", "local/box", "--env", "KEY=old-value", "--env", "GONE=1"]);
    assert_eq!(home.run_with_input(&["settings", "box", "set", "secret", "KEY"], b"new-value\n").status, 0);
    home.ok(&["settings", "box", "set", "variable", "LANG", "C"]);
    home.ok(&["settings", "box", "rm", "variable", "GONE"]);
    for _ in 0..2 {
        assert_eq!(home.inside("box", "echo $KEY $LANG $GONE"), "new-value C");
        home.ok(&["stop", "box"]);
        home.ok(&["start", "box"]);
    }
    let shown = home.ok(&["settings", "box"]) + &home.ok(&["logs", "box"]);
    assert!(shown.contains("(hidden)") && !shown.contains("-value"), "{shown}");
    home.ok(&["settings", "box", "rm", "variable", "LANG"]);
    assert_eq!(home.inside("box", "echo $LANG"), "C.UTF-8");
    home.fails(&["settings", "box", "set", "service", "web", "true"], "this provider has no service");
}
