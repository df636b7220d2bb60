//! What programs and people expect of a terminal.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{one_pane, one_pane_with};
use crate::support::{Terminal, wait_until};

/// Has a program print `setup`, and returns the next `length` bytes that it reads, with ESC shown as `E`.
fn program_reads(terminal: &Terminal, setup: &str, length: usize, act: impl FnOnce()) -> String {
    let script =
        format!("clear; stty raw -echo; printf '{setup}%s' $((6*7))go; head -c {length} >read; reset\r");
    terminal.keys(script).wait("the program", |screen| (!screen.contents().contains("stty")).then_some(()));
    if !setup.contains("[c") {
        terminal.sees("42go");
    }
    act();
    terminal.sees_no("42go").sees_prompt().ask(r"tr '\033\007\r' EBR <read")
}

fn copies(terminal: &Terminal, text: &str) {
    let sequence = format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text));
    wait_until("it is copied", || terminal.written().contains(&sequence));
}

#[test]
fn keys_arrive_as_each_program_asked() {
    let (_home, terminal) = one_pane();
    let cases = [
        ("", "\x1b[13;2u\x1b[A", "RE[A"),
        (r"\033[?1h", "\x1b[A", "EOA"),
        (r"\033[>1u", "\x1b[27;2;13~", "E[13;2u"),
        (r"\033[>4;2m", "\x1b[13;2u", "E[27;2;13~"),
        (r"\033[?1000h\033[?1006h", "\x1b[<0;7;5M", "E[<0;7;4M"),
        (r"\033[?1004h", "\x1b[O\x1b[I", "E[OE[I"),
        (r"\033[?2004h", "\x1b[200~a\x1b[31mb\x1b[201~", "E[200~a[31mbE[201~"),
    ];
    for (setup, typed, expected) in cases {
        assert_eq!(program_reads(&terminal, setup, expected.len(), || _ = terminal.keys(typed)), expected);
    }
}

#[test]
fn a_hidden_pane_gets_answers_and_a_replay_gets_none() {
    let (home, terminal) = one_pane();
    let ask = r"until [ -e go ]; do sleep 0.05; done; stty raw -echo; printf '\033]11;?\a\033[18t'; head -c 35 >answer; stty sane";
    terminal.keys(format!("{ask}\r")).new_tab(2).keys("touch go\r");
    terminal
        .hears(r"tr '\033\007' EB <answer", "E]11;rgb:fafa/fbfb/fcfcBE[8;28;100t")
        .prefixed("1")
        .sees_prompt();
    terminal.quit();
    home.stop_server();
    let terminal = home.terminal(&[]);
    assert_eq!(terminal.sees_prompt().ask("echo clean"), "clean");
    assert!(!terminal.text().contains("rgb:"));
}

#[test]
fn a_megabyte_is_pasted_whole() {
    let (_home, terminal) = one_pane();
    let text: String = (1..=170_000).map(|number| format!("{number}\n")).collect();
    terminal.keys(format!(
        "stty raw -echo; echo $((6*7))go; head -c {} >pasted; stty sane; echo $((6*7))got\r",
        text.len()
    ));
    terminal.sees("42go").paste(&text).sees("42got").sees_prompt();
    assert_eq!(terminal.ask(r"seq 170000 | tr '\n' '\r' | cmp - pasted && echo same"), "same");
}

#[test]
fn history_is_scrolled_searched_and_copied() {
    let (_home, terminal) = one_pane();
    terminal.keys("seq -f 'line %g end' 500\r").sees("line 500 end");
    terminal
        .keys("\x1b[<64;5;5M".repeat(20))
        .sees("SCROLL")
        .sees_no("line 500 end")
        .keys("\x1b[<65;5;5M".repeat(20))
        .sees("line 500 end");
    terminal.prefixed("[").keys("?line 77 ").sees("line 77 end").keys("\rVjy");
    copies(&terminal, "line 77 end\nline 78 end");
    terminal.keys("clear; echo drag over me$((6*7))\r").sees("drag over me42");
    terminal.keys("\x1b[<0;6;2M\x1b[<32;9;2M\x1b[<0;9;2m");
    copies(&terminal, "over");
}

#[test]
fn a_wrapped_url_is_copied_whole() {
    let (_home, terminal) = one_pane();
    terminal.keys("clear; echo see https://example.com/$(seq -s- 90) now\r").sees("-90 now");
    terminal.prefixed("u").sees("URLs on screen").keys("\t");
    let numbers: Vec<_> = (1..=90).map(|number| number.to_string()).collect();
    copies(&terminal, &format!("https://example.com/{}", numbers.join("-")));
}

#[test]
fn a_program_may_write_the_clipboard_if_allowed_and_never_read_it() {
    for allowed in [true, false] {
        let (_home, terminal) = one_pane_with(&format!("[terminal]\nclipboard = {allowed}"));
        terminal.keys("printf '\\033]52;c;?\\a\\033]52;c;aGk=\\a'\r");
        assert_eq!(terminal.ask("echo clean"), "clean");
        assert_eq!(terminal.written().contains("\x1b]52;c;aGk=\x07"), allowed);
        assert!(!terminal.written().contains("\x1b]52;c;?"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn hostile_output_stays_in_its_pane_and_reset_heals_it() {
    let (home, terminal) = one_pane();
    let server = home.server_pid();
    let peak_mib = || {
        let status = std::fs::read_to_string(format!("/proc/{server}/status")).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
    };
    let before = peak_mib();
    let flood = r"printf '\033]0;'; head -c 100000000 /dev/zero | tr '\0' x; printf '\a\033P+q\033\\\033]1337;File=\a'; head -c 2000000 /dev/urandom";
    terminal.keys(format!(
        "stty -echo; {flood}; touch over; while read -t 0.3 -n 4096; do :; done; reset; echo $((6*7))well\r"
    ));
    terminal.new_tab(2).hears("ls", "over").prefixed("1").sees("42well").sees_prompt();
    assert_eq!(terminal.ask("echo healed"), "healed");
    assert!(peak_mib() < before + 24, "{before} MiB became {}", peak_mib());
    assert!(!terminal.written().contains("\x1bP") && !terminal.written().contains("\x1b]1337"));
}

#[test]
fn a_screen_patched_line_by_line_equals_one_drawn_afresh() {
    let (_home, terminal) = one_pane();
    let cells = |screen: &vt100::Screen| {
        let places = (1..29).flat_map(|row| (0..100).map(move |column| (row, column)));
        let cells = places.filter_map(|(row, column)| screen.cell(row, column));
        cells.map(|cell| (cell.contents().trim().to_owned(), cell.bgcolor())).collect::<Vec<_>>()
    };
    let script = r#"while read -r n; do printf '\033[4%dm日本%*s\033[m\tline %s.\n' $((n % 7)) $((n * 7 % 130)) x $n; done"#;
    // Alone and stacked, a pane scrolls the outer terminal. Side by side, it cannot.
    for (split, first) in [(None, 0), (Some("-"), 40), (Some("|"), 80)] {
        if let Some(key) = split {
            terminal.prefixed(key);
        }
        terminal.keys(format!("echo go$(({first} + 1)); {script}\r")).sees(&format!("go{}", first + 1));
        for number in first..first + 40 {
            terminal.keys(format!("{number}\r")).wait("the line", |screen| {
                let text = screen.contents().replace(['\n', '│', ' '], "");
                text.contains(&format!("{number}.")).then_some(())
            });
        }
        let mark = format!("end{first}");
        let patched = terminal.keys(&mark).sees(&mark).wait("the cells", |screen| Some(cells(screen)));
        terminal.prefixed("0").sees("NAME").prefixed("1");
        terminal.wait("the same cells", |screen| (cells(screen) == patched).then_some(()));
        terminal.keys("\x15");
    }
    assert!(terminal.written().contains("\x1b[2;29r"));
}

#[test]
fn tasks_are_counted_on_request() {
    let (home, terminal) = one_pane();
    rustix::process::kill_process(home.server_pid(), rustix::process::Signal::URG).unwrap();
    wait_until("the count is logged", || home.logs_and_state().contains(" tasks\n"));
    terminal.hears("echo alive", "alive");
}

#[test]
fn typing_after_the_wheel_returns_to_the_live_screen_and_loses_no_key() {
    let (_home, terminal) = one_pane();
    terminal.keys("seq 200\r").sees("200\n").sees_prompt().keys("\x1b[<64;20;10M").sees("SCROLL");
    terminal.keys("echo quick$((6*7))\r").sees("quick42").sees_no("SCROLL");
    terminal.keys("\x1b[<64;20;10M").sees("SCROLL").prefixed("[").keys("q").sees_no("SCROLL");
    assert_eq!(terminal.ask("echo clean"), "clean");
}

#[test]
fn a_split_starts_in_the_folder_that_the_shell_is_in() {
    let (_home, terminal) = one_pane();
    terminal.keys("mkdir \"/tmp/it's 5%20;a\"; cd /tmp/it*; echo in$((6*7))\r").sees("in42").sees_prompt();
    terminal.prefixed("\"").sees(" cd \"/tmp/it's");
    assert_eq!(terminal.ask("pwd"), "/tmp/it's 5%20;a");
}

#[test]
fn shortcuts_go_by_the_keys_place_under_other_layouts() {
    let (_home, terminal) = one_pane();
    let typed = "\x1b[1087::103;5u\x1b[27;5;947~ж";
    assert_eq!(program_reads(&terminal, "", 4, || _ = terminal.keys(typed)), "BBж");
    terminal.keys("\x1b[1105::92;5uх").sees("SCROLL").keys("й").sees_no("SCROLL");
}

#[test]
fn a_program_hears_of_a_switch_to_dark() {
    let (_home, terminal) = one_pane();
    let switch = || _ = terminal.keys("\x1b]11;rgb:0000/0000/0000\x1b\\\x1b[?62c");
    assert_eq!(program_reads(&terminal, r"\033[?2031h", 9, switch), "E[?997;1n");
}

#[test]
fn a_hidden_cursor_stays_where_the_program_put_it() {
    let (_home, terminal) = one_pane();
    terminal.keys("printf '\\033[?25l\\033[9;20H'; read\r");
    terminal.wait("the cursor", |screen| {
        (screen.hide_cursor() && screen.cursor_position() == (9, 19)).then_some(())
    });
}

#[test]
fn underlines_and_changed_colours_reach_the_terminal() {
    let (_home, terminal) = one_pane();
    terminal
        .keys(r"printf '\033]4;2;#010203\a\033[4:3;58;5;1;32m%s\033[m\n' $((6*7))wavy")
        .keys("\r")
        .sees("42wavy");
    assert!(terminal.written().contains("\x1b[0;4;38;2;1;2;3m\x1b[4:3m\x1b[58:5:1m42wavy"));
}
