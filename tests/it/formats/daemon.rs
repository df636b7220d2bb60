//! What a client and the real daemon say to each other, overheard on their socket.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read};
use std::net::TcpStream;
use std::process::Stdio;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::{Message, WebSocket};

use super::{CREATE_WITH_EVERY_FLAG, assert_pinned, home_with_repository, id_of, run_all};
use crate::support::{Home, runtime, wait_until};

type Recording = Arc<Mutex<Vec<u8>>>;
/// What the client sent and what the daemon sent, for each connection.
type Recordings = Arc<Mutex<Vec<[Recording; 2]>>>;

/// Takes the running daemon's place, and passes everything on to it.
fn record_connections(home: &Home) -> Recordings {
    let socket = home.data().join("run/daemon.sock");
    let moved = socket.with_extension("moved");
    std::fs::rename(&socket, &moved).unwrap();
    let _inside = runtime().enter();
    let listener = UnixListener::bind(socket).unwrap();
    let recordings = Recordings::default();
    let all = recordings.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await
            && let Ok(daemon) = UnixStream::connect(&moved).await
        {
            let (from_client, to_client) = client.into_split();
            let (from_daemon, to_daemon) = daemon.into_split();
            let [sent, answered]: [Recording; 2] = Default::default();
            all.lock().push([sent.clone(), answered.clone()]);
            tokio::spawn(pass_on(from_client, to_daemon, sent));
            tokio::spawn(pass_on(from_daemon, to_client, answered));
        }
    });
    recordings
}

async fn pass_on(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin, recording: Recording) {
    let mut buffer = vec![0; 16 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer).await {
        recording.lock().extend(&buffer[..length]);
        if to.write_all(&buffer[..length]).await.is_err() {
            break;
        }
    }
}

/// The first line of the HTTP head, and the text frames that follow it.
fn parse(recording: &Recording, reader: Role) -> (String, Vec<String>) {
    let bytes = recording.lock().clone();
    let frames = memchr::memmem::find(&bytes, b"\r\n\r\n").map_or(bytes.len(), |end| end + 4);
    let mut socket = WebSocket::from_partially_read(io::empty(), bytes[frames..].to_vec(), reader, None);
    let mut texts = Vec::new();
    while let Ok(message) = socket.read() {
        if let Message::Text(text) = message {
            texts.push(text.to_string());
        }
    }
    (String::from_utf8_lossy(&bytes[..frames]).lines().next().unwrap_or_default().to_owned(), texts)
}

/// Each connection since the last call, as its target and its messages.
fn take_exchanges(recordings: &Recordings) -> BTreeSet<String> {
    let describe = |[sent, answered]: [Recording; 2]| {
        let (target, requests) = parse(&sent, Role::Server);
        let (_, answers) = parse(&answered, Role::Client);
        let requests: String = requests.iter().map(|text| format!("> {text}\n")).collect();
        let answers: String = answers.iter().map(|text| format!("< {text}\n")).collect();
        format!("{target}\n{requests}{answers}\n")
    };
    std::mem::take(&mut *recordings.lock()).into_iter().map(describe).collect()
}

/// Asks for a port on which nothing listens.
fn try_a_tunnel(home: &Home) {
    let mut command = home.command(&["forward", "box", "0:9"]);
    let mut forward = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let url = BufReader::new(forward.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let _ = TcpStream::connect(url.trim_start_matches("http://")).unwrap().read_to_end(&mut Vec::new());
    forward.kill().unwrap();
    forward.wait().unwrap();
}

#[test]
fn every_request_and_its_answer() {
    let home = home_with_repository();
    run_all(&home, &["create local/first"]);
    let first = id_of(&home, "local/first");
    let recordings = record_connections(&home);
    let mut transcript = String::new();
    let mut step = |act: &dyn Fn()| {
        act();
        // Every command reads the status, as often as its timing has it.
        transcript.extend(take_exchanges(&recordings).into_iter().filter(|it| !it.contains(r#""status""#)));
    };

    step(&|| run_all(&home, &[CREATE_WITH_EVERY_FLAG]));
    step(&|| _ = home.fails(&["create", "local/box"], "box"));
    for line in ["extend box 5m", "pause box", "resume box", "stop first"] {
        step(&|| run_all(&home, &[line]));
    }
    step(&|| assert_eq!(home.run_with_input(&["exec", "box", "--", "cat"], b"input").stdout, "input"));
    step(&|| assert_eq!(home.run_with_input(&["shell", "box"], b"exit 3\n").status, 3));
    step(&|| try_a_tunnel(&home));
    step(&|| run_all(&home, &["start first", "rm first --yes"]));

    // The dashboard measures what it shows, and ends the session of a pane that is closed.
    let terminal = home.terminal(&["open", "box"]);
    terminal.sees_prompt().prefixed("x").sees("memory");
    wait_until("the shell has ended", || home.ok(&["daemon", "status"]).contains("0 shells"));
    terminal.quit();
    let exchanges = take_exchanges(&recordings);
    for request in [r#""end_session""#, r#""measure""#] {
        transcript += exchanges.iter().find(|it| it.contains(request) && it.contains("\n< ")).unwrap();
    }

    let id = id_of(&home, "local/box");
    for line in ["daemon status", "daemon stop"] {
        recordings.lock().clear();
        run_all(&home, &[line]);
        transcript.extend(take_exchanges(&recordings).into_iter().filter(|it| it.contains("\n< ")).take(1));
    }
    let mark = regex_lite::Regex::new("[0-9a-f]{32}").unwrap();
    assert_pinned("daemon", &home, &[&first, &id], &mark.replace_all(&transcript, "[mark]"));
}
