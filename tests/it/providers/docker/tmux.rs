//! Shells that tmux keeps, and those that it does not.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::Double;
use crate::behaviour::links::history;
use crate::behaviour::{Backend, Rig};
use crate::support::{Terminal, wait_until};

/// Prints all that arrives until a comma does.
const READ_KEYS: &str =
    r#"stty -echo -icanon; echo $((6*7))go; IFS= read -rd , got; stty sane; printf 'got<%q>\n' "$got""#;

fn configure(rig: &Rig<Double>, keys: &str) {
    rig.home.configure(&format!("[accounts.work]\n{}{keys}", rig.backend.account()));
}

/// `SANDBAR_TEST_TMUX` names a folder with another version of tmux.
fn create(rig: &Rig<Double>) -> String {
    let folder = std::env::var("SANDBAR_TEST_TMUX").unwrap_or("/usr/local/bin".into());
    rig.create("box", &["-e", &format!("PATH={folder}:/usr/bin:/bin")])
}

fn in_tmux() -> (Rig<Double>, Terminal) {
    let rig = Rig::<Double>::new();
    configure(&rig, "tmux = true");
    let terminal = rig.open(&create(&rig));
    assert_eq!(terminal.ask("echo $SANDBAR_TMUX"), "yes", "this test needs tmux");
    (rig, terminal)
}

fn during_a_cut(rig: &Rig<Double>, terminal: &Terminal, meanwhile: impl FnOnce()) {
    rig.backend.server.relay.go_down();
    terminal.sees("reconnecting");
    meanwhile();
    rig.backend.server.relay.heal();
    terminal.sees_no("reconnecting");
}

/// Runs `before` at once, and `missed` while the link is down.
fn miss(rig: &Rig<Double>, terminal: &Terminal, before: &str, missed: &str) {
    let folder = terminal.ask("rm -f go went; pwd");
    let tag = fastrand::u32(1000..10_000);
    let wait = "until [ -e go ]; do sleep 0.05; done";
    terminal.keys(format!("{before}; echo {tag}''set; {wait}; {missed}; touch went\r"));
    terminal.sees(&format!("{tag}set"));
    during_a_cut(rig, terminal, || {
        std::fs::write(Path::new(&folder).join("go"), "").unwrap();
        wait_until("it has printed", || Path::new(&folder).join("went").exists());
    });
}

fn numbered(terminal: &Terminal) -> Vec<u32> {
    history(terminal).lines().filter_map(|line| line.trim().strip_prefix('n')?.parse().ok()).collect()
}

fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| !status.contains("zombie"))
}

#[test]
fn shift_enter_reaches_a_program_also_after_a_cut() {
    let (rig, terminal) = in_tmux();
    terminal.keys(format!("printf '\\033[>1u'; {READ_KEYS}; printf '\\033[<u'\r")).sees("42go");
    during_a_cut(&rig, &terminal, || ());
    terminal.keys("\x1b[13;2u,").sees(r"got<$'\E[13;2u'>");
}

#[test]
fn a_large_paste_arrives_whole_and_in_its_brackets() {
    let (_rig, terminal) = in_tmux();
    let text: String = (0..30_000).map(|number| format!("{number} é;'日\n")).collect();
    let expected = format!("\x1b[200~{text}\x1b[201~");
    let file = terminal.ask("echo $PWD/pasted");
    let read = format!("echo $((6*7))go; head -c {} >pasted; stty sane; echo $((6*7))got", expected.len());
    terminal.keys(format!("printf '\\033[?2004h'; stty raw -echo; {read}\r")).sees("42go");
    terminal.paste(&text).sees("42got");
    assert!(std::fs::read_to_string(file).unwrap().replace('\r', "\n") == expected);
}

#[test]
fn a_notice_reaches_the_dashboard() {
    let (_rig, terminal) = in_tmux();
    let go = terminal.ask("echo $PWD/go");
    terminal.keys("until [ -e go ]; do sleep 0.05; done; printf '\\033]9;Build %s\\a' over\r");
    terminal.prefixed("0").sees("NAME");
    std::fs::write(go, "").unwrap();
    terminal.sees("1 waiting").keys("W").sees("Build over");
}

#[test]
fn each_query_gets_one_answer() {
    let (_rig, terminal) = in_tmux();
    let answers_to = |query: &str| {
        terminal.keys("clear\r").sees_no("42go").sees_prompt();
        // The pane has answered by the time that it shows what follows the query.
        terminal.keys(format!("stty -echo -icanon; printf '{query}'; {READ_KEYS}\r")).sees("42go").keys(",");
        terminal.wait("the answers", |screen| {
            let text = screen.contents();
            Some(text.split_once("\ngot<")?.1.split_once(">\n")?.0.to_owned())
        })
    };
    let csi = ["c", ">c", ">q", "5n", "6n", "?6n", "18t", "19t", "?2004$p", "?2026$p", "4$p", "?4m"];
    for query in csi {
        let answers = answers_to(&format!(r"\033[{query}"));
        assert_eq!(answers.replace(r"\E\\", "").matches(r"\E").count(), 1, "{query}: {answers}");
    }
    assert_eq!(answers_to(r"\033P$qm\033\\").matches("$r").count(), 1);
    assert_eq!(answers_to(r"\033[?u"), r"$'\E[?0u'");
    assert_eq!(answers_to(r"\033]11;?\a"), r"$'\E]11;rgb:fafa/fbfb/fcfc\a'");
    assert!(!answers_to(r"\033[?u\033[c").contains('u'), "an answer came out of order");
}

#[test]
fn what_was_printed_during_a_cut_comes_once() {
    let (rig, terminal) = in_tmux();
    miss(&rig, &terminal, "seq -f n%g 1 100", "seq -f n%g 101 3000");
    terminal.sees("n3000").sees_prompt();
    during_a_cut(&rig, &terminal, || ());
    miss(&rig, &terminal, "seq -f n%g 3001 3002", "seq -f n%g 3003 3005");
    terminal.sees("n3005").sees_prompt();
    assert_eq!(numbered(&terminal), (1..=3005).collect::<Vec<_>>());
    assert!(!history(&terminal).contains("missing"));
}

#[test]
fn a_gap_that_cannot_be_placed_is_marked_and_the_screen_is_right() {
    let (rig, terminal) = in_tmux();
    miss(&rig, &terminal, r"seq -f n%g 1 100; printf '\n\033[A'", "seq -f n%g 101 105");
    terminal.sees("n105").sees_prompt();
    let numbers = numbered(&terminal);
    assert!(numbers.is_sorted_by(|a, b| a < b) && numbers[0] == 1, "{numbers:?}");
    assert!(history(&terminal).contains("output may be missing here"));
}

#[test]
fn a_full_screen_program_may_start_and_end_during_a_cut() {
    let (rig, terminal) = in_tmux();
    miss(&rig, &terminal, "seq -f n%g 1 5", r"seq -f n%g 6 9; printf '\033[?1049h\033[Hfull%s\n' screen");
    terminal.sees("fullscreen").sees_no("n9").sees_prompt();
    miss(&rig, &terminal, "true", r"printf '\033[?1049l'; echo n10");
    terminal.sees("n10").sees_no("fullscreen").sees_prompt();
    assert_eq!(numbered(&terminal), (1..=10).collect::<Vec<_>>());
}

#[test]
fn a_pane_that_starts_empty_gets_history_title_and_modes() {
    let (rig, terminal) = in_tmux();
    let set_up = r"seq -f n%g 1 3000; printf '\033]2;my%s\a\033[?1h' title";
    terminal.keys(format!("{set_up}; {READ_KEYS}\r")).sees("42go");
    terminal.quit();
    rig.home.ok(&["server", "stop"]);
    let terminal = rig.home.terminal(&[]);
    terminal.sees("42go").sees("mytitle").keys("\x1b[A,").sees(r"got<$'\EOA'>");
    assert_eq!(numbered(&terminal), (1..=3000).collect::<Vec<_>>());
}

#[test]
fn an_exit_comes_after_the_last_output_and_with_its_status() {
    let (_rig, terminal) = in_tmux();
    terminal.keys("seq 200000; exit 7\r").sees_row(&["exited", "7"]).sees("\n200000");
    terminal.keys("\r").sees_no("exited").sees_prompt();
    assert_eq!(terminal.ask("echo $SANDBAR_TMUX"), "yes");
}

#[test]
fn the_users_own_tmux_starts_and_outlives_the_pane() {
    let (_rig, terminal) = in_tmux();
    assert_eq!(terminal.ask("echo $TERM$TMUX$TMUX_PANE$TERM_PROGRAM"), "xterm-256color");
    let outer = terminal.ask("echo $$");
    terminal.keys("tmux -f /dev/null new-session -s mine\r").sees("[mine]").sees_prompt();
    let inner = terminal.ask("echo $$");
    terminal.prefixed("x");
    wait_until("the pane's shell has ended", || !is_alive(&outer));
    assert!(is_alive(&inner));
}

#[test]
fn a_tmux_that_is_missing_old_or_broken_gives_a_plain_shell() {
    let broken = r#"[ "$1" = -V ] && echo tmux 3.4 || { echo no locale >&2; exit 1; }"#;
    let old = r#"[ "$1" = -V ] && echo tmux 2.7 || exec /usr/bin/tmux "$@""#;
    for script in ["exit 127", old, broken] {
        let rig = Rig::<Double>::new();
        configure(&rig, "tmux = true");
        let tmux = rig.home.write("tmux", format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(tmux, std::fs::Permissions::from_mode(0o755)).unwrap();
        let path = format!("PATH={}:/usr/bin:/bin", rig.home.path().display());
        let terminal = rig.open(&rig.create("box", &["-e", &path]));
        assert_eq!(terminal.ask("echo plain$SANDBAR_TMUX"), "plain");
        assert!(!terminal.written().contains("reconnecting"));
    }
}

#[test]
fn a_session_of_the_first_release_is_attached_even_on_a_local_engine() {
    let rig = Rig::<Double>::new();
    let terminal = rig.open(&create(&rig));
    let start = "tmux -u -L sandbar-$SANDBAR_SESSION -f /dev/null set -g status off \\; \
        new-session -d -P -F '#{pane_pid}' -s shell bash";
    let released = terminal.ask(start);
    during_a_cut(&rig, &terminal, || ());
    terminal.sees_no("new-session").sees_prompt();
    assert_eq!(terminal.ask("echo $$"), released);
    terminal.prefixed("x");
    wait_until("it has ended", || !is_alive(&released));
}

#[test]
fn a_local_engine_gets_no_tmux_and_a_reconnect_signals_nothing() {
    let rig = Rig::<Double>::new();
    let terminal = rig.open(&create(&rig));
    assert_eq!(terminal.ask("echo plain$SANDBAR_TMUX$TMUX"), "plain");
    let first = terminal.ask("echo $$");
    during_a_cut(&rig, &terminal, || ());
    let second = terminal.sees("this is a new one").sees_prompt().ask("echo $$");
    assert!(first != second && is_alive(&first));
    terminal.prefixed("x");
    wait_until("both have ended", || !is_alive(&first) && !is_alive(&second));
}
