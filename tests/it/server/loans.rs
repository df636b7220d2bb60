//! The daemon lends a local shell's PTY to the server.

use std::os::unix::net::UnixStream;

use rustix::process::{Pid, Signal, kill_process};
use tokio_tungstenite::tungstenite::{self, Message};

use crate::dashboard::one_pane;
use crate::support::{Home, wait_until};

fn daemon_pid(home: &Home) -> Pid {
    let pid = std::fs::read_to_string(home.data().join("run/daemon.lock")).unwrap();
    Pid::from_raw(pid.parse().unwrap()).unwrap()
}

/// Attaches as the first release does, and returns the replay and what `command` then prints, up to `end`.
fn take_over(home: &Home, command: &str, end: &str) -> String {
    wait_until("the tab is saved", || home.has_saved("session"));
    let saved = std::fs::read_to_string(home.data().join("state/sessions.json")).unwrap();
    let session = &regex_lite::Regex::new(r#""session": "([^"]+)""#).unwrap().captures(&saved).unwrap()[1];
    let sandbox = home.find("local/box").unwrap()["id"].as_str().unwrap().to_owned();
    let stream = UnixStream::connect(home.data().join("run/daemon.sock")).unwrap();
    stream.set_read_timeout(Some(crate::support::PATIENCE)).unwrap();
    let url = format!("ws://daemon/ws/pty?sandbox={sandbox}&sessionId={session}");
    let (mut socket, _) = tungstenite::client(url, stream).unwrap();
    socket.send(Message::binary(format!("{command}\r"))).unwrap();
    let mut output = String::new();
    while !output.contains(end) {
        if let Message::Binary(bytes) = socket.read().unwrap() {
            output += &String::from_utf8_lossy(&bytes);
        }
    }
    output
}

#[test]
fn keys_and_their_echo_do_not_pass_through_the_daemon() {
    let (home, terminal) = one_pane();
    terminal.ask("echo ready");
    let daemon = daemon_pid(&home);
    kill_process(daemon, Signal::STOP).unwrap();
    let answer = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| terminal.ask("echo $((6 * 7))")));
    kill_process(daemon, Signal::CONT).unwrap();
    assert_eq!(answer.unwrap(), "42");
}

#[test]
fn the_next_client_gets_all_that_the_server_read_and_the_shell_to_itself() {
    let (home, terminal) = one_pane();
    terminal.keys("seq 100001 120000; echo half$((6 * 7))\r").sees("half42");
    let output = take_over(&home, "seq 120001 140000; echo end$((6 * 7))", "end42");
    // The first line of a command's output begins with the shell's own marks.
    let line = regex_lite::Regex::new(r"(\d{6})\r\n").unwrap();
    let numbers: Vec<u32> = line.captures_iter(&output).map(|found| found[1].parse().unwrap()).collect();
    let first_wrong = numbers.iter().zip(100001..).find(|(found, expected)| *found != expected);
    assert_eq!((first_wrong, numbers.len()), (None, 40000));
    terminal.sees("took this shell over");
}

#[test]
fn a_server_that_is_stopped_cannot_keep_a_shell_from_the_next_client() {
    let (home, terminal) = one_pane();
    terminal.ask("echo ready");
    wait_until("the tab is saved", || home.has_saved("session"));
    let server = home.server_pid();
    kill_process(server, Signal::STOP).unwrap();
    let output = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        take_over(&home, "echo end$((6 * 7))", "end42")
    }));
    kill_process(server, Signal::CONT).unwrap();
    assert!(output.unwrap().contains("<ready>"));
    assert!(!terminal.sees("took this shell over").text().contains("end42"));
}
