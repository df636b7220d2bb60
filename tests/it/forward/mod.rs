//! `sandbar forward`, beyond what the behaviour suite asks of every provider.

mod exposing;
mod gateway;

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener};
use std::os::unix::fs::PermissionsExt;

use crate::behaviour::ports::{Forwarded, free_port, start_site};
use crate::support::{Home, eventually};

#[test]
fn a_tunnel_carries_any_protocol_and_either_side_may_finish_first() {
    const GREETER: &str = "import socket
server = socket.create_server(('127.0.0.1', 7000)); print('ready', flush=True)
client = server.accept()[0]; client.sendall(b'hello '); client.sendall(client.makefile('rb').read()[::-1])";
    let home = Home::new();
    let sandbox = home.ok(&["create", "local/raw"]);
    let server = home.terminal(&["exec", &sandbox, "--", "python3", "-c", GREETER]);
    server.sees("ready");
    let terminal = home.terminal(&["forward", &sandbox, "0:7000"]);
    let (mut stream, mut greeting, mut rest) = (Forwarded::shown_by(&terminal).connect(), [0; 6], Vec::new());
    stream.read_exact(&mut greeting).unwrap();
    stream.write_all(b"\x00\xffab").unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    stream.read_to_end(&mut rest).unwrap();
    assert_eq!((&greeting, &rest[..]), (b"hello ", &b"ba\xff\x00"[..]));
}

#[test]
fn a_forward_outlasts_its_server_and_says_what_is_wrong() {
    let (home, port) = (Home::new(), free_port());
    let sandbox = home.ok(&["create", "local/fickle"]);
    let terminal = home.terminal(&["forward", &sandbox, &port.to_string()]);
    let forward = Forwarded::shown_by(&terminal);
    assert_eq!((forward.0, forward.get("/").as_str()), (port, ""));
    terminal.sees(&format!("nothing listens on port {port}"));
    home.ok(&["stop", &sandbox]);
    assert_eq!(forward.get("/"), "");
    terminal.sees("it is stopped");
    home.ok(&["start", &sandbox]);
    assert!(start_site(&home, &sandbox, "127.0.0.1", port));
    assert!(forward.get("/").contains("the site got /"));
}

#[test]
fn a_taken_port_is_an_error_only_if_it_was_asked_for() {
    let (home, taken) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (sandbox, port) = (home.ok(&["create", "local/crowded"]), taken.local_addr().unwrap().port());
    home.fails(&["forward", &sandbox, &format!("{port}:80")], "is taken");
    assert_ne!(Forwarded::shown_by(&home.terminal(&["forward", &sandbox, &port.to_string()])).0, port);
    for mapping in ["0", "70000", "x:80", "1:2:3", ""] {
        assert_eq!(home.fails(&["forward", &sandbox, mapping], "expected").status, 2);
    }
}

/// Gives a home a browser that writes down what it is asked to open.
fn fake_browser(home: &mut Home) -> impl Fn() -> String + use<> {
    let (script, opened) = (
        home.write("bin/xdg-open", "#!/bin/sh\necho \"$1\" >>\"$HOME/opened\"\n"),
        home.path().join("opened"),
    );
    std::fs::set_permissions(&script, std::fs::Permissions::from_mode(0o755)).unwrap();
    home.set("PATH", format!("{}:{}", script.parent().unwrap().display(), home.variables["PATH"]));
    move || {
        eventually("a page is opened", || {
            std::fs::read_to_string(&opened).ok().filter(|it| it.ends_with('\n')).ok_or(())
        })
    }
}

#[test]
fn the_dashboard_opens_a_port_through_a_forward_and_stops_it() {
    let (mut home, port) = (Home::new(), free_port());
    let (opened, sandbox) = (fake_browser(&mut home), home.ok(&["create", "local/site"]));
    assert!(start_site(&home, &sandbox, "127.0.0.1", port));
    let terminal = home.terminal(&[]);
    terminal.sees("site").keys("o").sees_row(&["forward", &format!("to port {port}")]);
    let forward = Forwarded::shown_by(&terminal);
    assert_eq!(opened(), format!("http://127.0.0.1:{}/\n", forward.0));
    assert!(forward.get("/").contains("the site got /"));
    terminal.keys("y").sees(&format!("copied http://127.0.0.1:{}", forward.0));

    let mut held = forward.connect();
    terminal.keys(":stop-forwarding\r").sees("stopped forwarding");
    assert!(matches!(
        held.read(&mut [0]).map_err(|error| error.kind()),
        Ok(0) | Err(ErrorKind::ConnectionReset)
    ));

    terminal.keys("F").sees("Forward which port of site?").keys("0:9\r").sees("forwarding port 9");
    assert_eq!(Forwarded::shown_by(&terminal).get("/"), "");
    terminal.sees("nothing listens on port 9");
}
