//! A local sandbox's network. Every request here is aimed at a listener of the test's own, by its address.

use std::net::TcpListener;

use crate::support::Home;

/// Prints the status line with which the sandbox's proxy answers a request line.
const ASK_PROXY: &str = r#"address=${https_proxy#http://}; exec 3<>"/dev/tcp/${address%:*}/${address#*:}"
printf '%s HTTP/1.1\r\n\r\n' "$1" >&3; head -n 1 <&3"#;

fn listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

fn ask_proxy(home: &Home, sandbox: &str, line: &str) -> String {
    home.ok(&["exec", sandbox, "--", "bash", "-c", ASK_PROXY, "bash", line])
}

#[test]
fn the_proxy_is_on_by_default_and_keeps_this_machine_out_of_reach() {
    let (home, (listener, address)) = (Home::new(), listener());
    let sandbox = home.ok(&["create", "local/online"]);
    for restarts in 0..2 {
        for line in [format!("CONNECT {address}"), format!("GET http://{address}/")] {
            assert_eq!(ask_proxy(&home, &sandbox, &line), "HTTP/1.1 403 Forbidden");
        }
        assert_eq!(home.ok(&["ports", &sandbox, "--json"]), "[]", "the proxy is not the sandbox's own");
        home.ok(&["stop", &sandbox]);
        let refusal = format!("refused {address}: 127.0.0.1 is not a public address");
        assert_eq!(home.ok(&["logs", &sandbox]).matches(&refusal).count(), 2 + 2 * restarts);
        home.ok(&["start", &sandbox]);
    }
    assert!(listener.accept().is_err());
}

#[test]
fn allowed_hosts_narrow_it_and_no_network_removes_it() {
    let (home, (_listener, address)) = (Home::new(), listener());
    let narrow = home.ok(&["create", "local/narrow", "--allow-host", "*.example.test"]);
    assert_eq!(ask_proxy(&home, &narrow, &format!("CONNECT {address}")), "HTTP/1.1 403 Forbidden");
    assert!(home.ok(&["logs", &narrow]).contains("it is not among the allowed hosts"));

    let offline = home.ok(&["create", "local/offline", "--network", "none"]);
    let sockets = |sandbox| home.ok(&["exec", sandbox, "--", "cat", "/proc/net/tcp"]).matches(" 0A ").count();
    assert_eq!((sockets(&narrow), sockets(&offline)), (1, 0));
    assert!(!home.ok(&["exec", &offline, "--", "env"]).to_lowercase().contains("proxy"));

    for flags in [["--network", "none"], ["--allow-host", "example.test"]] {
        home.fails(&["create", "local/open", "--unconfined", flags[0], flags[1]], "whole network");
    }
}

#[test]
fn the_users_proxy_is_that_of_each_start_and_its_password_stays_out() {
    let (mut home, (_listener, address)) = (Home::new(), listener());
    let sandbox = home.ok(&["create", "local/chained"]);
    home.ok(&["stop", &sandbox]);
    assert!(!home.ok(&["logs", &sandbox]).contains("your proxy"));
    home.set("https_proxy", format!("http://me:hush-hush@{address}"));
    home.ok(&["start", &sandbox]);
    assert!(home.ok(&["logs", &sandbox]).ends_with("through your proxy"));
    assert!(!home.ok(&["exec", &sandbox, "--", "env"]).contains("hush-hush"));
    let search = std::process::Command::new("grep").args(["-rqs", "hush-hush"]).arg(home.data()).status();
    assert!(!search.unwrap().success());
}
