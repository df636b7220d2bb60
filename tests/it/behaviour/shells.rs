//! Terminals, in panes and on the command line.

use super::{Backend, Rig};
use crate::support::eventually;

pub fn a_pane_is_a_working_terminal<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("pane", &[]);
    if !rig.can(&sandbox, "shell") {
        return;
    }
    let terminal = rig.open(&sandbox);
    assert_eq!(terminal.ask("stty size"), "28 100");
    assert_eq!(terminal.ask(r"printf '\346\227\245\303\251'"), "日é");
    terminal.resize(90, 26);
    eventually("the size follows", || {
        Some(terminal.ask("stty size")).filter(|size| size == "24 90").ok_or(())
    });

    terminal.keys("sh -c 'echo $((6*7))nap; exec sleep 600'\r").sees("42nap").keys("\x03").sees_prompt();
    assert_eq!(terminal.ask("echo $?"), "130");

    let lines: String = (1..=3000).map(|number| format!("{number}\n")).collect();
    // BusyBox asks where the cursor is at each prompt, and `read` takes an answer that comes late.
    terminal
        .keys("stty -echo; echo $((6*7))go; read -r _; head -n 3000 >pasted; stty echo; echo $((6*7))got\r")
        .sees("42go");
    terminal.keys("\r").paste(&lines).sees("42got").sees_prompt();
    assert_eq!(terminal.ask("seq 3000 | cmp - pasted && echo same"), "same");

    terminal.keys("exit\r").sees("the shell exited");
    terminal.keys("\r").sees_no("the shell exited").sees_prompt();
    assert_eq!(terminal.ask("echo again"), "again");
}

pub fn quitting_ends_nothing_and_closing_ends_the_shell<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("lasting", &[]);
    if !rig.can(&sandbox, "shell") {
        return;
    }
    let terminal = rig.open(&sandbox);
    let first = terminal.ask("echo $$");
    let has_tmux = terminal.ask("echo $SANDBAR_TMUX") == "yes";
    terminal.quit();
    assert_eq!(rig.listed(&sandbox)["state"], "running");
    assert_eq!(rig.home.terminal(&[]).sees(&format!("<{first}>")).ask("echo $$"), first);

    let stopped = rig.home.run(&["server", "stop", "--yes"]);
    let comes_back = rig.can(&sandbox, "reattach") || has_tmux;
    assert_eq!(stopped.stderr.contains("would not come back"), !comes_back, "{stopped:?}");
    let terminal = rig.home.terminal(&[]);
    let waits = terminal.wait("the shell or a question", |screen| {
        let text = screen.contents();
        (text.contains("presses Enter") || text.contains(['$', '#'])).then(|| text.contains("presses Enter"))
    });
    waits.then(|| terminal.keys("\r").sees_no("presses Enter"));
    let second = terminal.sees_prompt().ask("echo $$");
    if comes_back {
        assert_eq!(second, first);
    } else {
        terminal.sees("this is a new one");
    }

    let answer = format!("<{second}>");
    terminal.prefixed("c").sees_no(&answer).sees_prompt();
    assert_ne!(terminal.ask("echo $$"), second);
    terminal.prefixed("1").sees(&answer).prefixed("x").sees_no(&answer).prefixed("1").sees_prompt();
    // A zombie has ended too, whether or not anything reaps it.
    let is_alive = format!("grep -s '^State' /proc/{second}/status | grep -vc zombie");
    eventually("the closed shell ends", || {
        Some(terminal.ask(&is_alive)).filter(|count| count == "0").ok_or(())
    });
    assert!(rig.backend.token().is_none_or(|token| !rig.home.logs_and_state().contains(&token)));
}

pub fn the_shell_command_passes_bytes_through<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("plain", &[]);
    if !rig.can(&sandbox, "shell") {
        return;
    }
    let mut terminal = rig.home.terminal(&["shell", &sandbox]);
    assert_eq!(terminal.sees_prompt().ask("stty size"), "30 100");
    terminal.keys("printf '\\033]777;%s\\a' through; exit 7\r");
    let status = terminal.exit().code();
    if status != Some(7) {
        assert_eq!(status, Some(0), "{}", terminal.text());
        terminal.sees("does not say with what status");
    }
    // The last output may still be on its way to the test.
    eventually("the sequence arrives", || {
        terminal.written().contains("\x1b]777;through\x07").then_some(()).ok_or_else(|| terminal.written())
    });
    assert!(terminal.is_cooked());
}

pub fn a_script_drives_panes_and_runs_a_command_on_a_terminal<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("scripted", &[]);
    if !rig.can(&sandbox, "shell") {
        return;
    }
    let home = &rig.home;
    let agent = r#"report() { printf '\033]7501;state=%s\007' "$1"; }
        report idle; read -r task; report working; echo "$0 <$task>"; report blocked; read -r _; report error; read -r _"#;
    let pane = home.ok(&["spawn", &sandbox, "--", "sh", "-c", agent, "it's"]);
    assert_eq!(home.ok(&["send", &pane, "a task", "--wait"]), format!("{pane} waiting"));
    let wakeups = rig.backend.wakeups();
    assert!(home.ok(&["screen", &sandbox]).contains("it's <a task>"));
    assert_eq!(home.pane(&pane)["state"], "waiting");
    assert_eq!(rig.backend.wakeups(), wakeups);
    home.ok(&["press", &pane, "enter"]);
    assert_eq!(home.ok(&["wait", &pane, "--for", "failed"]), format!("{pane} failed"));
    home.ok(&["close", &pane]);

    let ran =
        home.run(&["exec", "-t", &sandbox, "--", "sh", "-c", r#"[ -t 1 ] && echo "$0"; exit 3"#, "a b"]);
    assert_eq!((ran.status, ran.stdout.trim()), (3, "a b"), "{ran:?}");
}
