//! A shell whose link is cut, stalled and muted while it prints.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Backend, Rig};
use crate::support::{Relay, Terminal, eventually, skip};

const FAULTS: usize = 12;
/// Counts until a key arrives. A line that is typed into it is printed, so that the test would see it.
const COUNTER: &str = "clear; stty -echo; i=0; until read -t 0 && read typed && [ -n \"$typed\" ]; \
    do i=$((i+1)); echo n$i.; sleep 0.03; done; stty echo; echo got-$typed-$i\r";

pub fn output_survives_a_bad_network<B: Backend>(rig: Rig<B>) {
    let (sandbox, relays) = (rig.create("counting", &[]), rig.backend.relays());
    if relays.is_empty() || !rig.can(&sandbox, "shell") {
        return skip("no network lies between sandbar and this shell");
    }
    let terminal = rig.open(&sandbox);
    let (shell, replays) = (terminal.ask("echo $$"), rig.can(&sandbox, "replay"));
    let in_tmux = terminal.ask("echo $SANDBAR_TMUX") == "yes";
    if !rig.can(&sandbox, "reattach") && !in_tmux {
        for relay in &relays {
            relay.cut();
        }
        terminal.sees("this is a new one").sees(&format!("<{shell}>"));
        return;
    }
    let all = |fault: fn(&Relay)| {
        for relay in &relays {
            fault(relay);
        }
    };
    terminal.keys("bash --norc\r").keys(COUNTER);
    let mut random = fastrand::Rng::with_seed(std::any::type_name::<B>().bytes().map(u64::from).sum());
    for fault in 0..FAULTS {
        await_counting(&terminal, random.u32(2..8));
        match (fault, random.u8(..3)) {
            (0, _) => {
                all(Relay::go_down);
                terminal.sees("reconnecting").keys("unseen\r").sees("dropped what you typed");
                all(Relay::heal);
            }
            // A cut that sandbar noticed late would drop the keys that stop the counter.
            _ if fault == FAULTS - 1 => {
                all(Relay::go_down);
                terminal.sees("reconnecting");
                all(Relay::heal);
            }
            (1, _) => all(Relay::mute),
            (_, 0) => {
                all(Relay::stall);
                terminal.prefixed("?").sees("Keys").escape().sees_no("Keys");
                all(Relay::heal);
            }
            _ => all(Relay::cut),
        }
        // Whatever was already on its way has been drawn once help has come and gone.
        terminal.prefixed("?").sees("Keys").escape().sees_no("Keys");
    }
    await_counting(&terminal, 2);
    let is_marked =
        !replays && (terminal.text().contains("missing") || history(&terminal).contains("missing"));
    assert!(replays || in_tmux || is_marked);
    terminal.keys("stop\r").sees("got-stop-");

    let history = history(&terminal);
    let numbers: Vec<_> = history.lines().filter_map(number).collect();
    assert!(numbers.is_sorted_by(|a, b| a < b), "a line is doubled: {history}");
    assert!(is_marked || numbers.iter().copied().eq(1..=numbers.len() as u32), "a line is lost: {history}");
    terminal.keys("exit\r");
    assert_eq!(terminal.sees("exit").sees_prompt().ask("echo $$"), shell);
}

fn number(line: &str) -> Option<u32> {
    line.trim().strip_prefix('n')?.strip_suffix('.')?.parse().ok()
}

/// Waits for some more lines, and reconnects where that is the user's to do.
fn await_counting(terminal: &Terminal, more: u32) {
    let newest = |text: &str| text.lines().filter_map(number).max().unwrap_or(0);
    let goal = newest(&terminal.text()) + more;
    while terminal.wait("more lines", |screen| {
        let text = screen.contents();
        let waits = text.contains("presses Enter");
        (waits || (newest(&text) >= goal && !text.contains("reconnecting"))).then_some(waits)
    }) {
        terminal.keys("\r").sees_no("presses Enter");
    }
}

/// All of the focused pane's history, as the user would copy it.
pub fn history(terminal: &Terminal) -> String {
    let copies = || terminal.written().split("\x1b]52;c;").skip(1).map(String::from).collect::<Vec<_>>();
    let before = copies().len();
    terminal.prefixed("[").keys("gVGy");
    eventually("the history is copied", || {
        let encoded = copies().get(before).and_then(|rest| Some(rest.split_once('\x07')?.0.to_owned()));
        encoded
            .map(|it| String::from_utf8(BASE64_STANDARD.decode(it).unwrap()).unwrap())
            .ok_or_else(|| terminal.text())
    })
}
