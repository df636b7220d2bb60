//! Nothing changes when the user leaves.

use rustix::process::Signal;

use super::NOTIFY_COMMAND;
use crate::behaviour::links::history;
use crate::dashboard::{home_with, one_pane, one_pane_with};
use crate::support::{Home, Terminal, wait_until};

#[test]
fn a_pane_keeps_its_screen_history_modes_and_title_at_a_new_width() {
    let (home, mut terminal) = one_pane();
    // The spinner prints far more than the daemon replays.
    let spinner = r"i=0; while [ $((i+=1)) -le 9000 ]; do printf '\r\033[K\033[38;2;1;2;3mthinking %05d\033[m' $i; done";
    terminal.keys(format!(
        "clear; seq 100; printf '\\033]0;my task\\a\\033[?2004h'; {spinner}; stty raw; head -c 14 >pasted; stty sane\r"
    ));
    terminal.sees("thinking 09000").signal(Signal::KILL);
    terminal.exit();
    terminal.wait("the ordinary screen", |screen| (!screen.alternate_screen()).then_some(()));

    let terminal = Terminal::start(&home, &[], 60, 20);
    terminal.sees("100\nthinking 09000").sees("my task");
    let numbers: Vec<u32> = history(&terminal).lines().filter_map(|line| line.parse().ok()).collect();
    assert_eq!(numbers, (1..=100).collect::<Vec<_>>());
    terminal.paste("hi").sees_prompt();
    assert_eq!(home.reads("pasted"), "\x1b[200~hi\x1b[201~");
    assert_eq!(terminal.ask("stty size"), "18 60");
}

#[test]
fn queries_are_answered_with_the_last_terminals_colours() {
    let (home, terminal) = one_pane();
    let ask = home
        .later(&terminal, r"stty raw -echo; printf '\033]11;?\a\033[c'; head -c 33 >part; mv part answer");
    terminal.quit();
    ask();
    assert_eq!(home.reads("answer"), "\x1b]11;rgb:fafa/fbfb/fcfc\x07\x1b[?62;22c");
}

#[test]
fn notify_command_hears_of_a_question_and_of_the_end_of_work() {
    let (home, terminal) = one_pane_with(&format!("[agents]\n{NOTIFY_COMMAND}"));
    let agent = r"printf '\033]0;\342\240\220 Task\a'; until rm go 2>/dev/null; do sleep 0.05; done; printf '\033]0;\342\234\263 Task\a'; read";
    let ask = home.later(&terminal, &format!("read -p 'Go on? [y''/N] '; {agent}"));
    terminal.quit();
    ask();
    assert_eq!(home.is_alerted("waiting"), "local/box|%1|waiting|box is waiting: Go on? [y/N]");

    let terminal = home.terminal(&[]);
    terminal.sees("◆ 1 waiting").keys("y\r").sees("● working").prefixed("0").sees("NAME");
    terminal.quit();
    ask();
    assert_eq!(home.is_alerted("done"), "local/box|%1|done|box is done: Task");
    home.terminal(&[]).sees_row(&["box", "✓ done"]);
}

#[test]
fn a_notify_command_that_is_wrong_or_fails_is_reported() {
    let (home, terminal) = one_pane_with("[agents]\nnotify_command = ['no-such-notifier']");
    let ring = home.later(&terminal, r"printf '\a'");
    terminal.quit();
    ring();
    // A bell in a pane that is in view raises no alert.
    home.ok(&["wait", "box", "--for", "waiting"]);
    home.terminal(&[]).sees("cannot run notify_command: No such file");
    home.configure("[agents]\nnotify_command = ['notifier --loudly']");
    home.fails(&["ls"], "expected a list of words");
}

#[test]
fn alerts_that_come_together_are_all_delivered() {
    let home = home_with(&["one", "two", "box"]);
    home.configure("[agents]\nnotify = ['terminal']");
    let terminal = home.terminal(&["open", "one", "two", "box"]);
    terminal.sees("3 box");
    for number in 1..=3 {
        terminal.prefixed(&number.to_string()).sees_active_tab(number).sees_prompt();
        terminal.keys("echo $((6*7))set; sleep 2; printf '\\a'\r").sees("42set");
    }
    terminal.prefixed("0");
    for name in ["one", "two", "box"] {
        wait_until(name, || terminal.written().contains(&format!("{name} is waiting")));
    }
}

#[test]
fn a_deadline_is_announced_and_moved_for_a_working_agent() {
    let home = Home::new();
    home.configure(&format!("[agents]\nextend_while_working = '1h'\n{NOTIFY_COMMAND}"));
    home.ok(&["create", "local/box", "--ttl", "4m"]);
    let deadline = || home.find("local/box").unwrap()["expires_at"].clone();
    let before = deadline();
    let terminal = home.terminal(&["open", "box"]);
    let work = home.later(terminal.sees_prompt(), "echo esc to inter''rupt; read");
    terminal.quit();
    assert!(home.is_alerted("expiring").starts_with("local/box|%1|expiring|box expires in 3m"));
    assert_eq!(deadline(), before);
    work();
    wait_until("it is extended", || deadline() != before);
    home.terminal(&[]).sees("while you were away: extended box");
}

#[test]
fn alerts_arrive_while_an_editor_is_open() {
    let mut home = home_with(&["box"]);
    home.configure("[agents]\nnotify = ['terminal']");
    home.set("EDITOR", "printf 'editing> '; read line; :");
    home.ok(&["exec", "box", "--", "sh", "-c", "echo words >zz"]);
    let terminal = home.terminal(&["open", "box"]);
    let ask = home.later(terminal.sees_prompt(), "read -p 'Go on? [y''/N] '");
    terminal
        .prefixed("0")
        .sees("NAME")
        .keys("f")
        .sees("▸ .")
        .keys("G")
        .sees("words")
        .keys("e")
        .sees("editing>");
    ask();
    wait_until("the user is told", || terminal.written().contains("\x1b]9;sandbar: box is waiting"));
    terminal.keys("\r").sees("nothing changed").sees("1 waiting");
}

#[test]
fn a_create_and_its_set_up_run_on_and_a_failure_is_told() {
    let home = home_with(&[]);
    let setup = "echo begun >begun; until [ -e go ]; do sleep 0.05; done; exit 3";
    home.configure(&format!("[agents]\n{NOTIFY_COMMAND}\n[presets.mine]\nsetup = '{setup}'"));
    let mut terminal = home.terminal(&[]);
    terminal.sees("No sandboxes yet").keys("n").sees("New sandbox").keys("\x1b[C").sees("‹ mine ›");
    terminal.keys("box\r").prefixed("d").sees("1 change goes on in the background");
    terminal.exit();
    home.reads("begun");
    home.server_says("under way: SetUp local/box");
    home.ok(&["exec", "box", "--", "touch", "go"]);
    assert!(home.is_alerted("|failed|").contains("status 3"));
    let terminal = home.terminal(&[]);
    terminal.sees("while you were away").sees("status 3");
    terminal.quit();
    home.server_says("not running");
}
