use ratatui::style::{Color, Modifier};

use super::*;

#[test]
fn colours_are_read_in_every_notation() {
    for (sgr, color) in [
        ("31", Color::Indexed(1)),
        ("91", Color::Indexed(9)),
        ("38;5;200", Color::Indexed(200)),
        ("38:5:200", Color::Indexed(200)),
        ("38;2;1;2;3", Color::Rgb(1, 2, 3)),
        ("38:2:1:2:3", Color::Rgb(1, 2, 3)),
        ("38:2::1:2:3", Color::Rgb(1, 2, 3)),
        ("58;2;1;7;0;32", Color::Indexed(2)),
        ("33;58;5;1", Color::Indexed(3)),
        ("33;58:2::1:7:0", Color::Indexed(3)),
    ] {
        let pen = pen_at(&mut after(10, 2, &format!("\x1b[{sgr}mx")), 0, 0);
        assert_eq!(pen, Pen { foreground: color, underline: pen.underline, ..Pen::default() }, "{sgr}");
    }
}

#[test]
fn attributes_that_vt100_lacks_are_kept_on_screen_and_in_history() {
    for (sgr, attributes) in [
        ("9", Modifier::CROSSED_OUT),
        ("8", Modifier::HIDDEN),
        ("5", Modifier::SLOW_BLINK),
        ("4:3", Modifier::UNDERLINED),
        ("4;4:0", Modifier::empty()),
        ("1;2", Modifier::BOLD | Modifier::DIM),
        ("9;3;29", Modifier::ITALIC),
    ] {
        let mut emulator = after(10, 2, &format!("\x1b[{sgr}mx\x1b[my"));
        assert_eq!(pen_at(&mut emulator, 0, 0).attributes, attributes);
        assert_eq!(pen_at(&mut emulator, 1, 0), Pen::default());
        emulator.feed_all(b"\r\n\n\n");
        let transcript = emulator.transcript();
        assert_eq!(transcript.line(0).text(), "xy");
        assert_eq!(transcript.line(0).glyphs(0..1).next().unwrap().pen.attributes, attributes, "{sgr}");
    }
}

#[test]
fn freed_cells_get_the_background_and_nothing_else() {
    let blue = Pen { background: Color::Indexed(4), ..Pen::default() };
    for (edit, column, row) in [
        ("\x1b[2J", 3, 1),
        ("\x1b[H\x1b[K", 4, 0),
        ("\x1b[H\x1b[2X", 1, 0),
        ("\x1b[H\x1b[2@", 1, 0),
        ("\x1b[H\x1b[2P", 3, 0),
        ("\x1b[H\x1b[L", 4, 0),
        ("\x1b[H\x1b[M", 4, 2),
        ("\x1b[S", 4, 2),
        ("\x1b[T", 4, 0),
        ("\x1b[H\x1bM", 4, 0),
        ("\x1b[3;1H\n", 4, 2),
        ("\x1b[3;5Hxy", 4, 2),
    ] {
        let mut emulator = after(5, 3, &format!("abcde\x1b[44;7;4;31m{edit}"));
        assert_eq!(pen_at(&mut emulator, column, row), blue, "{edit:?}");
    }
}

#[test]
fn each_screen_saves_its_own_pen() {
    let mut emulator = after(10, 3, "\x1b[31m\x1b[?1049h\x1b[32m\x1b7\x1b[?1049lx");
    assert_eq!(pen_at(&mut emulator, 0, 0).foreground, Color::Indexed(1));
}

fn link_at(emulator: &mut Emulator, column: u16, row: u16) -> Option<String> {
    pen_at(emulator, column, row).link.map(|link| link.as_str().to_owned())
}

#[test]
fn only_web_links_are_kept() {
    let output = "\x1b]8;id=1;https://a.example/x;y\x07a\x1b]8;;\x07b\x1b]8;;file:///etc\x07c\x1b]8;;http://b.example/é\x01z\x07d";
    let mut emulator = after(10, 2, output);
    let links = [0, 1, 2, 3].map(|column| link_at(&mut emulator, column, 0));
    let expected = [Some("https://a.example/x;y"), None, None, Some("http://b.example/%C3%A9%01z")];
    assert_eq!(links, expected.map(|link| link.map(String::from)));
}

#[test]
fn links_stay_right_after_more_of_them_than_the_table_holds() {
    let mut emulator = after(10, 3, "\x1b]8;;https://pinned.example/\x07p\x1b[2;3r\x1b[2H");
    for number in 0..10_000 {
        emulator.feed_all(format!("\r\n\x1b]8;;https://a.example/{number}\x07x").as_bytes());
    }
    assert_eq!(link_at(&mut emulator, 0, 0).unwrap(), "https://pinned.example/");
    assert_eq!(link_at(&mut emulator, 0, 2).unwrap(), "https://a.example/9999");
}

#[test]
fn placeholders_cannot_be_forged() {
    let mut emulator = after(20, 2, "\x1b[8m❤\u{fe0f}\x1b[m\r\nx\u{e0200}\u{38000}\u{fdd1}");
    assert_eq!(emulator.rows()[1], "x？\u{fffd}");
    assert_eq!(pen_at(&mut emulator, 0, 1), Pen::default());
}

#[test]
fn titles_are_cleaned_and_stacked() {
    let mut emulator = after(10, 2, "\x1b]2;a;b\u{9b}\u{202e}c\x07");
    assert_eq!(emulator.title(), "a;bc");
    emulator.feed_all(b"\x1b[22;0t\x1b]0;vim\x1b\\");
    assert_eq!(emulator.title(), "vim");
    emulator.feed_all(b"\x1b[23;0t");
    assert_eq!(emulator.title(), "a;bc");
}

#[test]
fn a_synchronized_update_shows_all_at_once() {
    let shown = |emulator: &mut Emulator| {
        let mut text = String::new();
        emulator.each_glyph(|_, glyph| text += glyph.text);
        text
    };
    let mut emulator = after(10, 2, "old\x1b[?2026h\rnew");
    assert_eq!(shown(&mut emulator), "old");
    assert!(emulator.held_until().is_some());
    emulator.feed_all(b"\x1b[?2026l");
    assert_eq!((shown(&mut emulator), emulator.held_until()), ("new".into(), None));
}

#[test]
fn an_update_whose_end_is_in_sight_is_held_if_it_takes_too_long() {
    let mut emulator = emulator(200, 50);
    let output = format!("\x1b[?2026h{}\x1b[?2026l", "\x1b[2J".repeat(1000));
    assert!(!emulator.feed(output.as_bytes()).is_empty() && emulator.held_until().is_some());
}

#[test]
fn costly_sequences_are_fed_a_few_at_a_time() {
    let edits = ["x\x1b[65535b", "\x1b[2J", "\x1b#8", "\x1bc", "\x1b[99T"];
    for sequence in edits.into_iter().chain(["\x1b[?47h\x1b[?47l"]) {
        let output = sequence.repeat(1000);
        let rest = emulator(200, 50).feed(output.as_bytes());
        assert!(rest.len() > output.len() * 9 / 10, "{sequence:?}");
    }
}

#[test]
fn underlines_keep_their_style_and_colour_on_screen_and_in_history() {
    for (sgr, kept) in [
        ("4:3;58;2;1;2;3", "0;4:3;58:2::1:2:3"),
        ("21;58:5:9", "0;4:2;58:5:9"),
        ("4:5;4;58:5:9;59", "0;4"),
        ("4:4;24", "0"),
    ] {
        let mut emulator = after(10, 2, &format!("\x1b[{sgr}mx\x1b[my"));
        assert_eq!(pen_at(&mut emulator, 0, 0).describe(), kept);
        emulator.feed_all(b"\r\n\n\n");
        assert_eq!(emulator.transcript().line(0).glyphs(0..1).next().unwrap().pen.describe(), kept);
    }
}
