//! The server's socket, spoken to by hand. Other releases send these same messages.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};

use serde_json::{Value, json};

use crate::dashboard::one_pane;
use crate::support::{Home, PATIENCE, skip, wait_until};

fn frame(message: &Value) -> Vec<u8> {
    let json = message.to_string();
    [&(json.len() as u32).to_le_bytes()[..], json.as_bytes()].concat()
}

/// `None` once the other side has closed the connection.
fn receive(mut socket: &UnixStream) -> Option<Value> {
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut length = [0; 4];
    socket
        .read_exact(&mut length)
        .inspect_err(|error| assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock))
        .ok()?;
    let mut json = vec![0; u32::from_le_bytes(length) as usize];
    socket.read_exact(&mut json).unwrap();
    Some(serde_json::from_slice(&json).unwrap())
}

fn hello(protocol: u32) -> Vec<u8> {
    frame(&json!({ "protocol": protocol, "build": "another", "features": ["from-the-future"] }))
}

/// Returns what the server says after its hello, before it closes the connection.
fn exchange(home: &Home, bytes: &[u8]) -> Vec<Value> {
    let mut socket = UnixStream::connect(home.server_socket()).unwrap();
    let greeting = receive(&socket).unwrap();
    assert!(greeting["protocol"] == 1 && greeting["build"].is_string() && greeting["features"].is_array());
    socket.write_all(bytes).unwrap();
    std::iter::from_fn(|| receive(&socket)).collect()
}

#[test]
fn a_request_that_is_malformed_oversized_or_unknown_ends_only_its_connection() {
    let (home, terminal) = one_pane();
    let _silent = UnixStream::connect(home.server_socket()).unwrap();
    let wrong_type = frame(&json!({ "type": "stop", "is_restart": "a-secret" }));
    for bytes in [b"\x03\0\0\0{{{".to_vec(), u32::MAX.to_le_bytes().into(), wrong_type] {
        assert!(exchange(&home, &bytes).is_empty());
        assert!(exchange(&home, &[hello(1), bytes].concat()).is_empty());
    }
    assert!(exchange(&home, &hello(2)).is_empty());
    let answer = |request: Value| exchange(&home, &[hello(1), frame(&request)].concat()).remove(0);
    let unknown = answer(json!({ "type": "teleport" }));
    assert!(unknown["type"] == "error" && unknown["message"].as_str().unwrap().contains("server restart"));
    let size = json!({ "cols": 0, "rows": 0 });
    let attach = json!({ "type": "attach", "config_file": "/", "environment": {}, "size": size, "read_only": false, "open": [] });
    assert!(answer(attach)["message"].as_str().unwrap().starts_with("no terminal came"));

    let expected = json!({
        "type": "status", "version": env!("CARGO_PKG_VERSION"), "pid": home.server_pid().as_raw_pid(),
        "dashboards": 1, "panes": 1, "connected": 1, "pane_commands": 0, "operations": [], "fragile_shells": [],
    });
    assert_eq!(answer(json!({ "type": "status", "added_later": true })), expected);
    assert_eq!(terminal.ask("echo alive"), "alive");
    let log = home.logs_and_state();
    assert!(log.contains("malformed") && !log.contains("a-secret"));
}

/// Stands in for a server, for one connection.
fn greet(listener: &UnixListener, protocol: u32) -> UnixStream {
    let (mut socket, _) = listener.accept().unwrap();
    socket.write_all(&hello(protocol)).unwrap();
    assert_eq!(receive(&socket).unwrap()["protocol"], 1);
    socket
}

fn listen_as_server(home: &Home) -> UnixListener {
    std::fs::create_dir(home.data().join("run")).unwrap();
    UnixListener::bind(home.server_socket()).unwrap()
}

#[test]
fn a_client_says_what_to_do_about_a_server_of_another_protocol() {
    let home = Home::new();
    let listener = listen_as_server(&home);
    let mut terminal = home.terminal(&[]);
    assert_eq!(receive(&greet(&listener, 2)), None);
    assert!(!terminal.exit().success());
    terminal.sees("`sandbar server restart` replaces it");
}

#[test]
fn a_clients_messages_keep_their_shape() {
    let mut home = Home::new();
    home.set("EDITOR", "true");
    let listener = listen_as_server(&home);
    let mut terminal = home.terminal(&["--read-only"]);
    let mut socket = greet(&listener, 1);
    let mut attach = receive(&socket).unwrap();
    let environment = attach["environment"].take();
    assert_eq!(environment["variables"]["EDITOR"], "true");
    assert_eq!(
        (&environment["directory"], &environment["program"]),
        (&json!(home.path()), &json!(home.binary))
    );
    let size = json!({ "cols": 100, "rows": 30 });
    let config_file = home.data().join("config.toml");
    let expected = json!({ "type": "attach", "config_file": config_file, "environment": null, "size": size, "read_only": true, "open": [], "focus": null });
    assert_eq!(attach, expected);

    let resume = json!({ "type": "resume", "size": size });
    for (message, answers) in [
        (json!({ "type": "from_the_future" }), vec![]),
        (
            json!({ "type": "token", "id": 7, "words": ["echo", "t"] }),
            vec![json!({ "type": "token", "id": 7, "result": { "Ok": "t" } })],
        ),
        (
            json!({ "type": "edit", "file": "/none" }),
            vec![json!({ "type": "edited", "error": null }), resume.clone()],
        ),
        (json!({ "type": "suspend" }), vec![resume]),
    ] {
        socket.write_all(&frame(&message)).unwrap();
        for answer in answers {
            assert_eq!(receive(&socket), Some(answer));
        }
    }
    terminal.resize(90, 20);
    assert_eq!(receive(&socket), Some(json!({ "type": "resize", "size": { "cols": 90, "rows": 20 } })));
    terminal.signal(rustix::process::Signal::TERM);
    assert_eq!(receive(&socket), Some(json!({ "type": "detach" })));
    socket
        .write_all(&frame(&json!({ "type": "detached", "message": "goodbye", "is_restart": false })))
        .unwrap();
    assert!(terminal.exit().success());
    terminal.sees("goodbye");
}

#[test]
fn no_sandbox_sees_the_socket() {
    let (home, terminal) = one_pane();
    assert_eq!(home.data().join("run").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let is_there = format!("test -e {} && echo yes || echo no", home.server_socket().display());
    assert_eq!(terminal.ask(&is_there), "no");
    home.fails(
        &["create", "local/nosy", "--mount", home.data().join("run").to_str().unwrap()],
        "sandbar's own",
    );
}

#[test]
fn another_user_is_refused_even_if_they_can_open_the_socket() {
    let mut home = Home::of_ordinary_user();
    if home.user.is_none() {
        return skip("only root can be two users");
    }
    let terminal = home.terminal(&[]);
    terminal.sees("No sandboxes yet");
    assert_eq!(receive(&UnixStream::connect(home.server_socket()).unwrap()), None);
    wait_until("it is logged", || home.logs_and_state().contains("refused a client of another user"));
    let owner = home.user.take();
    home.fails(&["server", "status"], "belongs to another user");
    home.user = owner;
}
