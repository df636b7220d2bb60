//! Keys, settings and folders come from the client, not from whoever started the server.

use crate::behaviour::{Backend, Rig, TOKEN};
use crate::dashboard::one_pane;
use crate::providers::e2b::E2b;
use crate::support::Home;

fn configure_token(home: &Home, backend: &E2b, line: &str) {
    let account = backend.account().replace(&format!("token = \"{TOKEN}\""), line);
    assert!(account.contains(line));
    home.configure(&format!("[accounts.work]\n{account}"));
}

#[test]
fn each_client_brings_its_accounts_and_keys() {
    let (mut home, terminal) = one_pane();
    terminal.quit();
    let server = home.server_pid();
    let backend = E2b::start();
    backend.seed(&["cloudy".into()]);
    configure_token(&home, &backend, "token_env = 'WORK_KEY'");
    home.set("WORK_KEY", "a-stale-key");
    home.terminal(&[]).sees("1 box").prefixed("0").sees("token rejected");

    home.set("WORK_KEY", TOKEN);
    let with_key = home.terminal(&[]);
    with_key.sees("1 box").prefixed("0").sees_row(&["cloudy", "running"]).sees_no("token rejected");

    // A client that lacks the key does not take the account from one that has it.
    home.variables.remove("WORK_KEY");
    let without = home.terminal(&[]);
    without.sees("cloudy");
    backend.seed(&["later".into()]);
    with_key.keys("r").sees_row(&["later", "running"]);
    assert_eq!(home.server_pid(), server);
    assert!(!home.logs_and_state().contains(TOKEN));
    if let Ok(variables) = std::fs::read(format!("/proc/{server}/environ")) {
        assert!(!String::from_utf8_lossy(&variables).contains("TMPDIR"));
    }
}

#[test]
fn a_token_command_runs_once_and_on_the_clients_terminal() {
    let rig = Rig::<E2b>::new();
    let sandbox = rig.create("box", &[]);
    let script = format!("true </dev/tty && echo ran >>runs && echo {TOKEN}");
    configure_token(&rig.home, &rig.backend, &format!("token_command = ['sh', '-c', '{script}']"));
    let runs = || std::fs::read_to_string(rig.home.path().join("runs")).unwrap();
    rig.open(&sandbox).quit();
    assert_eq!(runs(), "ran\n");
    let terminal = rig.home.terminal(&[]);
    assert_eq!(terminal.sees("1 box").new_tab(2).ask("echo in"), "in");
    assert_eq!(runs(), "ran\nran\n");
}

#[test]
fn a_relative_path_counts_from_each_clients_own_folder() {
    let (mut home, first) = one_pane();
    first.ask("echo content >zz");
    home.write("elsewhere/.keep", "");
    let sandbar = std::mem::replace(&mut home.binary, "/bin/sh".into());
    let second = home.terminal(&["-c", "cd elsewhere && exec \"$0\"", sandbar.to_str().unwrap()]);
    home.binary = sandbar;
    for (terminal, copy) in [(&second, "elsewhere/out/zz"), (&first, "out/zz")] {
        terminal.sees("1 box").prefixed("0").sees("NAME").keys("f").sees("▸ .").keys("Gdout\r").sees("saved");
        assert_eq!(std::fs::read_to_string(home.path().join(copy)).unwrap(), "content\n");
    }
}
