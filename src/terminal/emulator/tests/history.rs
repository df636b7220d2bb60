use ratatui::layout::Position;

use super::*;
use crate::terminal::Modes;
use crate::terminal::emulator::Damage;

fn numbered(count: usize) -> String {
    (1..=count).map(|number| format!("{number}\r\n")).collect()
}

#[test]
fn history_is_capped_in_lines_and_in_bytes() {
    for (limits, oldest) in [
        (HistoryLimits { lines: 300, bytes: 1 << 20 }, "4699"),
        (HistoryLimits { lines: 300, bytes: 40 }, "4989"),
        (HistoryLimits { lines: 0, bytes: 0 }, "4999"),
    ] {
        let mut emulator = Emulator::new(Size::new(10, 3), limits);
        emulator.feed_all(numbered(5000).as_bytes());
        let expected: Vec<_> =
            (oldest.parse().unwrap()..=5000).map(|number: u32| number.to_string()).collect();
        assert_eq!(lines(&mut emulator), expected);
    }
}

#[test]
fn a_region_at_the_top_feeds_history_and_the_alternate_screen_does_not() {
    assert_eq!(lines(&mut after(10, 4, "\x1b[4Hbar\x1b[1;2ra\r\nb\r\nc")), ["a", "b", "c", "", "bar"]);
    assert_eq!(lines(&mut after(10, 2, &format!("a\x1b[?1049h{}\x1b[?1049l", numbered(9)))), ["a"]);
}

#[test]
fn erasing_saved_lines_clears_history() {
    assert_eq!(lines(&mut after(10, 2, &format!("{}\x1b[3J", numbered(9)))), ["9"]);
}

#[test]
fn an_opening_clear_keeps_older_output_and_the_users_own_does_not() {
    let replaced = || {
        let mut emulator = after(10, 3, "old");
        emulator.start_afresh();
        emulator.insert_mark("mark");
        emulator.expect_opening_clear();
        emulator
    };
    for clear in ["\x1b[H\x1b[2J\x1b[3J", "\x1b[3J\x1b[H\x1b[2J", "\x1b[H\x1b[J\x1b[3J"] {
        let mut emulator = replaced();
        emulator.feed_all(format!("{clear}new").as_bytes());
        assert_eq!(lines(&mut emulator), ["old", " mark", "new"]);
        emulator.feed_all(format!("{clear}last").as_bytes());
        assert_eq!(lines(&mut emulator), ["last"]);

        let mut emulator = replaced();
        emulator.feed_all(b"$ clear");
        emulator.note_enter();
        emulator.feed_all(format!("{clear}last").as_bytes());
        assert_eq!(lines(&mut emulator), ["last"]);
    }
}

#[test]
fn wrapped_lines_are_whole_in_history() {
    let text = "ab漢字👩\u{200d}💻cd❤\u{fe0f}e\u{301}fgh";
    assert_eq!(lines(&mut after(5, 2, &format!("{text}\r\n1\r\n2"))), [text, "1", "2"]);
}

#[test]
fn narrowing_and_widening_gives_the_screen_back() {
    let mut emulator = after(12, 4, "old\r\nhello world!\r\n漢字漢字 ok\r\nthree\r\n$ typing");
    let before = (emulator.rows(), emulator.cursor());
    emulator.resize(Size::new(5, 4));
    assert_eq!(emulator.rows(), ["ok", "three", "$ typ", "ing"]);
    assert_eq!(emulator.cursor().0, Position::new(3, 3));
    emulator.resize(Size::new(12, 4));
    assert_eq!((emulator.rows(), emulator.cursor()), before);
}

#[test]
fn growing_pulls_history_back_unless_the_screen_was_cleared() {
    let mut emulator = after(10, 2, &format!("{}$", numbered(5)));
    emulator.resize(Size::new(10, 4));
    assert_eq!(emulator.rows(), ["3", "4", "5", "$"]);
    emulator.feed_all(b"\x1b[H\x1b[2J$");
    emulator.resize(Size::new(10, 5));
    assert_eq!(emulator.rows(), ["$", "", "", "", ""]);
}

#[test]
fn the_main_screen_reflows_behind_a_full_screen_program() {
    let mut emulator = after(10, 4, "0123456789\r\n$ \x1b[?1049hvim");
    emulator.resize(Size::new(5, 4));
    assert_eq!(emulator.rows(), ["", "  vim", "", ""]);
    emulator.feed_all(b"\x1b[?1049lx");
    assert_eq!(emulator.rows(), ["01234", "56789", "$ x", ""]);
}

#[test]
fn a_wrapped_url_is_found_whole() {
    let output = "see (https://a.example/a/long/path?x=1).\r\n\x1b]8;;https://b.example/\x07b";
    let transcript = after(10, 9, output).transcript();
    let urls = transcript.urls(0..transcript.line_count(), 200);
    assert_eq!(urls, ["https://b.example/", "https://a.example/a/long/path?x=1"]);
}

#[test]
fn a_new_shell_starts_below_the_old_output_with_plain_modes() {
    let mut emulator = after(10, 4, "old\x1b[?1049h\x1b[?1000h\x1b]0;unfinished");
    emulator.start_afresh();
    emulator.feed_all(b"new");
    assert_eq!(lines(&mut emulator), ["old", "new"]);
    assert_eq!(emulator.modes(), Modes::default());
}

#[test]
fn a_gap_stays_bare_in_history_and_an_erased_cell_keeps_its_background() {
    let blue = Pen { background: ratatui::style::Color::Indexed(4), ..Pen::default() };
    for (row, expected) in [
        ("\x1b[4;44ma\tb", &Pen::default()),
        ("\x1b[44ma\x1b[Cb", &Pen::default()),
        ("\x1b[44ma\x1b[K", &blue),
    ] {
        let transcript = after(10, 2, &format!("{row}\x1b[m\r\n\r\n")).transcript();
        assert_eq!(transcript.top.line, 1);
        assert_eq!(transcript.line(0).glyphs(1..2).next().unwrap().pen, expected, "{row:?}");
    }
}

#[test]
fn a_line_at_the_bottom_or_a_spinner_damages_little() {
    let mut emulator = after(10, 6, &numbered(9));
    emulator.take_damage();
    for (output, scrolled, rows) in
        [("a", 0, 5..6), ("\r\nb\r\n", 2, 3..6), ("\x1b[?2026h\x1b[2A\x1b[2Kc\x1b[?2026l", 0, 3..4)]
    {
        emulator.feed_all(output.as_bytes());
        assert_eq!(emulator.take_damage(), Damage { scrolled, rows }, "{output:?}");
    }
}

#[test]
fn bold_after_dim_is_only_bold_in_history() {
    let transcript = after(10, 2, "\x1b[2ma\x1b[0;1mb\r\n\r\n").transcript();
    let pens: Vec<_> = transcript.line(0).glyphs(0..2).map(|glyph| glyph.pen.attributes).collect();
    assert_eq!(pens, [ratatui::style::Modifier::DIM, ratatui::style::Modifier::BOLD]);
}

#[test]
fn a_url_that_a_program_broke_at_the_edge_is_offered_whole() {
    let urls = |output| after(20, 6, output).transcript().urls(0..5, 20);
    let whole = "https://a.example/0123456789012345678901";
    let first_row = "https://a.example/01";
    assert_eq!(urls("https://a.example/01\r\n23456789012345678901\r\n\r\nnext"), [whole, first_row]);
    assert_eq!(urls("  https://a.example/\r\n  012345678901234567\r\n  8901 then\r\nnext")[0], whole);
    assert_eq!(urls("http://a.bc/0\r\nnext"), ["http://a.bc/0"]);
}
