use super::*;
use crate::terminal::Appearance;
use crate::terminal::emulator::Signals;

fn replies(output: &str) -> String {
    let mut emulator = emulator(10, 5);
    emulator.set_appearance(&Appearance {
        foreground: None,
        background: Some([0xffff, 0x8080, 0]),
        palette: [Some([1, 2, 3]); 16],
        cell_pixels: Some([20, 8]),
    });
    emulator.feed_all(output.as_bytes());
    String::from_utf8(emulator.take_replies()).unwrap()
}

#[test]
fn queries_are_answered_in_order_with_the_screen_at_that_instant() {
    assert_eq!(replies("ab\x1b[6n\x1b[c\r\n\x1b[?6n\x1b[5n"), "\x1b[1;3R\x1b[?62;22c\x1b[?2;1R\x1b[0n");
}

#[test]
fn each_query_has_its_answer() {
    for (query, answer) in [
        ("0123456789\x1b[6n", "\x1b[1;10R"),
        ("\x1b[2;4r\x1b[?6h\x1b[2;2H\x1b[6n", "\x1b[2;2R"),
        ("\x1b[>c", "\x1b[>1;10;0c"),
        ("\x1b[>q", concat!("\x1bP>|sandbar ", env!("CARGO_PKG_VERSION"), "\x1b\\")),
        ("\x1b[18t", "\x1b[8;5;10t"),
        ("\x1b[?2026$p", "\x1b[?2026;2$y"),
        ("\x1b[?1004;2004h\x1b[?2004$p", "\x1b[?2004;1$y"),
        ("\x1b[?31337$p", "\x1b[?31337;0$y"),
        ("\x1b[4h\x1b[4$p", "\x1b[4;1$y"),
        ("\x1b[?u\x1b[>7u\x1b[?u", "\x1b[?0u\x1b[?5u"),
        ("\x1b[>4;2m\x1b[?4m", "\x1b[>4;2m"),
        ("\x1b]11;?\x07", "\x1b]11;rgb:ffff/8080/0000\x07"),
        ("\x1b]10;?;?\x1b\\", "\x1b]11;rgb:ffff/8080/0000\x1b\\"),
        ("\x1b]4;1;?;196;?\x07", "\x1b]4;1;rgb:0001/0002/0003\x07\x1b]4;196;rgb:ffff/0000/0000\x07"),
        ("\x1b]4;1;#f00;1;?\x07", "\x1b]4;1;rgb:f0f0/0000/0000\x07"),
        ("\x1b]4;1;#f00\x07\x1b]104\x07\x1b]4;1;?\x07", "\x1b]4;1;rgb:0001/0002/0003\x07"),
        ("\x1b]10;rgb:f/0/0\x07\x1b]10;?\x07\x1b]110\x07\x1b]10;?\x07", "\x1b]10;rgb:ffff/0000/0000\x07"),
        ("\x1b[14t\x1b[16t", "\x1b[4;100;80t\x1b[6;20;8t"),
        ("\x1b[?996n", "\x1b[?997;2n"),
        ("\x1b[?2026h\x1b[?2026$p\x1b[?2026l", "\x1b[?2026;1$y"),
        ("\x1b[62;1\"p\x1b[4$p", ""),
        ("\x1b[2;3r\x1b[3;3H\x1b[?3h\x1b[6n\x1bP$qr\x1b\\", "\x1b[1;1R\x1bP1$r1;5r\x1b\\"),
        ("\x1b[?45h0123456789a\x08\x08\x1b[6n", "\x1b[1;10R"),
        ("\u{ba4}\u{bbe}a\u{ad}\u{2630}\u{3164}\x1b[6n", "\x1b[1;8R"),
        ("\x1b[4:3m\x1bP$qm\x1b\\", "\x1bP1$r0;4:3m\x1b\\"),
        ("\x1b[1;31m\x1bP$qm\x1b\\", "\x1bP1$r0;1;31m\x1b\\"),
        ("\x1bP+q436f;6c73\x1b\\", "\x1bP1+r436F=323536\x1b\\\x1bP0+r\x1b\\"),
    ] {
        assert_eq!(replies(query), answer, "{query:?}");
    }
}

#[test]
fn neither_the_clipboard_nor_the_title_is_ever_read_out() {
    assert_eq!(replies("\x1b]52;c;aGk=\x07\x1b]52;c;?\x07\x1b]2;rm -rf\x07\x1b[21t"), "");
}

#[test]
fn unread_answers_do_not_pile_up() {
    assert!(replies(&"\x1b[c".repeat(100_000)).len() < 70_000);
}

#[test]
fn bells_and_clipboard_writes_are_signalled() {
    let mut emulator = after(10, 2, "\x07\x1b]52;c;aGk=\x1b\\\x1b]52;c;?\x07");
    assert_eq!(
        emulator.take_signals(),
        Signals { has_new_status: false, notice: None, bell: true, clipboard: Some("hi".into()) }
    );
    emulator.feed_all(format!("\x1b]52;c;{}\x07ok", "A".repeat(2 << 20)).as_bytes());
    assert_eq!((emulator.take_signals(), emulator.rows()[0].as_str()), (Signals::default(), "ok"));
}

#[test]
fn a_folder_is_taken_only_if_it_can_be_typed() {
    for (report, folder) in [
        ("7;file://box/a%20b/%C3%A9", Some("/a b/é")),
        ("133;A;cwd=/a;b%20", Some("/a;b%20")),
        ("7;file:///a%0Drm", None),
        ("7;https://box/a", None),
        ("133;A;cwd=-x", None),
    ] {
        assert_eq!(after(10, 2, &format!("\x1b]7;file:///old\x07\x1b]{report}\x07")).folder(), folder);
    }
}
