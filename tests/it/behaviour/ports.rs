//! Seeing what listens in a sandbox, and reaching it.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;
use tokio_tungstenite::tungstenite::{self, Message};

use super::{Backend, Rig};
use crate::support::{Home, PATIENCE, Terminal, eventually, skip};

/// A double's sandboxes share this machine's loopback.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Returns whether the sandbox has what it takes.
pub fn start_site(home: &Home, sandbox: &str, address: &str, port: u16) -> bool {
    if home.run(&["exec", sandbox, "--", "sh", "-c", "command -v python3"]).status != 0 {
        skip(&format!("{sandbox} has no python3 to serve with"));
        return false;
    }
    let (script, log) =
        (r#"setsid python3 -c "$1" "$2" "$3" >"site-$3" 2>&1 </dev/null &"#, format!("site-{port}"));
    let wait = r#"until [ -s "site-$3" ]; do sleep 0.1; done"#;
    let (source, script) = (include_str!("site.py"), format!("{script} {wait}"));
    home.ok(&["exec", sandbox, "--", "sh", "-c", &script, "sh", source, address, &port.to_string()]);
    assert_eq!(home.ok(&["exec", sandbox, "--", "cat", &log]), "listening");
    true
}

/// A forward on this machine's loopback.
pub struct Forwarded(pub u16);

impl Forwarded {
    /// The one whose URL a terminal shows.
    pub fn shown_by(terminal: &Terminal) -> Self {
        terminal.wait("a forward's URL", |screen| {
            let text = screen.contents();
            let after = text.rsplit_once("http://127.0.0.1:")?.1;
            let port = after.split(|it: char| !it.is_ascii_digit()).next().filter(|it| it.len() == 5)?;
            port.parse().ok().map(Self)
        })
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.0)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// All that comes back, head included. HTTP/1.0 keeps the body in one piece.
    pub fn exchange(&self, line: &str, headers: &str, body: &[u8]) -> Vec<u8> {
        let (mut stream, mut answer) = (self.connect(), Vec::new());
        let head = format!("{line} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
        let _ = stream.write_all(&[head.as_bytes(), body].concat());
        let _ = stream.read_to_end(&mut answer);
        answer
    }

    pub fn host(&self) -> String {
        format!("Host: 127.0.0.1:{}\r\n", self.0)
    }

    pub fn get(&self, path: &str) -> String {
        String::from_utf8_lossy(&self.exchange(&format!("GET {path}"), &self.host(), b"")).into_owned()
    }

    #[track_caller]
    pub fn echoes_on_a_websocket(&self) {
        let url = format!("ws://127.0.0.1:{}/socket", self.0);
        let (mut socket, _) = tungstenite::client(url, self.connect()).unwrap();
        for message in [Message::text("one"), Message::binary(vec![0, 255])] {
            socket.send(message.clone()).unwrap();
            assert_eq!(socket.read().unwrap(), message);
        }
    }
}

pub fn a_listening_port_is_listed<B: Backend>(rig: Rig<B>) {
    let (sandbox, port) = (rig.create("listener", &[]), free_port());
    if !rig.can(&sandbox, "exec") {
        rig.home.fails(&["ports", &sandbox], "does not support");
        return;
    }
    let listed = || {
        let all: Vec<Value> = serde_json::from_str(&rig.home.ok(&["ports", &sandbox, "--json"])).unwrap();
        all.into_iter().find(|listener| listener["port"] == port)
    };
    assert_eq!(listed(), None);
    if start_site(&rig.home, &sandbox, "127.0.0.1", port) {
        let listener = eventually("the port is listed", || listed().ok_or(()));
        assert_eq!((&listener["address"], &listener["program"]), (&"127.0.0.1".into(), &"python3".into()));
    }
}

pub fn a_server_is_reached_through_forward<B: Backend>(rig: Rig<B>) {
    let (port, command) = (free_port(), rig.create_command("site"));
    let number = port.to_string();
    let created =
        rig.home.run(&command.iter().map(String::as_str).chain(["--port", &number]).collect::<Vec<_>>());
    let sandbox = if created.stderr.contains("cannot honour --port") {
        rig.create("site", &[])
    } else {
        created.stdout.trim().to_owned()
    };
    let (is_raw, mapping) = (rig.can(&sandbox, "tunnel"), format!("0:{port}"));
    if !is_raw && !rig.can(&sandbox, "endpoints") {
        rig.home.fails(&["forward", &sandbox, &mapping], "does not support");
        return;
    }
    // A real server's gateway comes from outside the sandbox's loopback.
    let address = if is_raw || rig.backend.server().is_some() { "127.0.0.1" } else { "0.0.0.0" };
    if !rig.can(&sandbox, "exec") || !start_site(&rig.home, &sandbox, address, port) {
        return;
    }
    if !is_raw {
        let is_known = rig.home.run(&["endpoints", &sandbox, &number]).status == 0;
        let url = rig.home.ok(&[if is_known { "endpoints" } else { "expose" }, &sandbox, &number]);
        if url::Url::parse(&url).unwrap().host_str() != Some("127.0.0.1") {
            return skip(&format!("{url} is not on loopback"));
        }
    }
    let mut terminal = rig.home.terminal(&["forward", &sandbox, &mapping]);
    let forward = Forwarded::shown_by(&terminal);
    let page = forward.get("/a%20b?c=d");
    assert!(page.contains(" 200 ") && page.contains("the site got /a%20b?c=d"), "{page}");
    let body: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(1 << 20).collect();
    assert!(forward.exchange("POST /", &forward.host(), &body).ends_with(&body));
    forward.echoes_on_a_websocket();
    terminal.keys("\x03");
    assert!(terminal.exit().success());
}
