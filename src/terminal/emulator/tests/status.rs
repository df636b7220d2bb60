use base64::prelude::{BASE64_STANDARD, Engine};

use super::after;
use crate::terminal::emulator::{BlockedOn, Emulator, Progress, ReportedState, StatusReport};

fn reports(bodies: &[&str]) -> Emulator {
    after(20, 4, &bodies.iter().map(|body| format!("\x1b]7501;{body}\x1b\\")).collect::<String>())
}

fn report(bodies: &[&str]) -> Option<StatusReport> {
    reports(bodies).status().most_urgent()
}

fn state(emulator: &mut Emulator) -> Option<ReportedState> {
    emulator.status().most_urgent().map(|report| report.state)
}

fn encoded(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

#[test]
fn the_query_is_answered_in_its_place_and_no_record_is_echoed() {
    let mut emulator = after(20, 4, "\x1b]7501;state=done\x07\x1b]7501;?\x07\x1b[c\x1b]7501;?\x1b\\");
    assert_eq!(emulator.take_replies(), b"\x1b]7501;?\x07\x1b[?62;22c\x1b]7501;?\x1b\\");
}

#[test]
fn a_report_is_read_leniently_and_replaces_its_whole_record() {
    let message = encoded("run \u{202e}rm\u{200b}?");
    let body = format!("state=idle: state = blocked :kind=auth:junk:new=1:progress=40:app=a b:msg={message}");
    let read = report(&[&body.replace("==", "")]).unwrap();
    assert_eq!(
        (read.state, read.kind, read.percent),
        (ReportedState::Blocked, Some(BlockedOn::Auth), Some(40))
    );
    assert_eq!((read.message.as_deref(), read.app), (Some("run rm?"), None));
    let replaced = report(&[&body, "state=done:kind=auth:progress=40"]).unwrap();
    assert_eq!((replaced.kind, replaced.percent, replaced.message), (None, None, None));
    assert_eq!(report(&["state=working:progress=101"]).unwrap().percent, None);
}

#[test]
fn a_report_that_breaks_a_limit_changes_nothing() {
    let longest =
        format!("state=done:msg={}:title={}", encoded(&"x".repeat(2048)), encoded(&"x".repeat(192)));
    assert_eq!(report(&[&longest]).unwrap().message.unwrap().len(), 2048);
    for broken in [
        "state=asleep".to_owned(),
        "msg=eA".into(),
        "state=blocked:id=".into(),
        "state=blocked:id=a//b".into(),
        "state=blocked:id=a b".into(),
        "state=clear:id=a=b".into(),
        format!("state=blocked:id={}", "a".repeat(33)),
        format!("state=blocked:id={}a", "a/".repeat(8)),
        format!("state=blocked:id={}a", format!("{}/", "a".repeat(31)).repeat(4)),
        format!("state=blocked:app={}", "a".repeat(33)),
        format!("state=blocked:{}=1", "k".repeat(17)),
        format!("state=blocked:other={}", "1".repeat(4096)),
        format!("state=blocked:msg={}", encoded(&"x".repeat(2049))),
        format!("state=blocked:title={}", encoded(&"x".repeat(193))),
        format!("state=blocked:msg={}", encoded("a\x1b[2J")),
        format!("state=blocked:msg={}", encoded("a\u{9b}")),
        "state=blocked:msg=/w".into(),
        "state=blocked:msg=a".into(),
    ] {
        assert_eq!(
            state(&mut reports(&["state=working", &broken])),
            Some(ReportedState::Working),
            "{broken}"
        );
    }
}

#[test]
fn the_most_urgent_record_counts_and_a_clear_takes_those_below_it() {
    let mut bodies = vec!["state=working:app=top", "state=blocked:id=a/b", "state=error:id=ab"];
    let urgent = report(&bodies).unwrap();
    assert_eq!((&*urgent.id, urgent.app.as_deref()), ("a/b", Some("top")));
    bodies.push("state=clear:id=a");
    assert_eq!(report(&bodies).unwrap().id, "ab");
    bodies.push("state=clear");
    assert!(report(&bodies).is_none());
}

#[test]
fn the_least_recently_updated_record_makes_room() {
    let mut emulator = reports(&["state=blocked"]);
    for number in 1..=256 {
        assert_eq!(state(&mut emulator), Some(ReportedState::Blocked));
        emulator.feed_all(format!("\x1b]7501;state=idle:id={number}\x07").as_bytes());
    }
    assert_eq!(state(&mut emulator), Some(ReportedState::Idle));
}

#[test]
fn a_prompt_ends_work_but_not_an_outcome_and_only_a_full_reset_ends_all() {
    for (reported, sequence, left) in [
        ("working", "\x1b[!p\x1b[?1049h\x1b[?1049l", Some(ReportedState::Working)),
        ("working", "\x1b]133;A\x07", None),
        ("blocked", "\x1b]133;A;aid=1\x07", None),
        ("error", "\x1b]133;A\x07", Some(ReportedState::Error)),
        ("done", "\x1bc", None),
    ] {
        assert_eq!(state(&mut after(20, 4, &format!("\x1b]7501;state={reported}\x07{sequence}"))), left);
    }
}

#[test]
fn progress_counts_until_the_program_reports_its_status() {
    let progress = |output| after(20, 4, output).status().progress;
    assert_eq!(progress("\x1b]9;4;1;30\x07"), Some(Progress::Running(Some(30))));
    assert_eq!(progress("\x1b]9;4;3\x07\x1b]9;4;2\x07"), Some(Progress::Failed));
    assert_eq!(progress("\x1b]9;4;3\x07\x1b]9;4;0\x07"), None);
    assert_eq!(progress("\x1b]7501;state=clear\x07\x1b]9;4;3\x07"), None);
    assert_eq!(progress("\x1b]7501;state=idle\x07\x1bc\x1b]9;4;3\x07"), Some(Progress::Running(None)));
}

#[test]
fn a_kitty_notice_is_joined_from_its_parts() {
    let notice = |output: &str| after(20, 4, output).take_signals().notice;
    assert_eq!(notice("\x1b]99;;Hello\x1b\\").as_deref(), Some("Hello"));
    let parts = format!("\x1b]99;i=1:d=0;Agent\x07\x1b]99;i=1:p=body:e=1;{}\x07", encoded("Needs you"));
    assert_eq!(notice(&parts).as_deref(), Some("Agent: Needs you"));
    for no_notice in ["\x1b]99;i=1:d=0;Agent\x07", "\x1b]99;i=1:p=?;\x07", "\x1b]99;i=1:p=close;\x07"] {
        assert_eq!(notice(no_notice), None);
    }
}
