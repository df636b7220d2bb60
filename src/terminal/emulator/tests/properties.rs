use proptest::prelude::*;

use super::*;

fn text() -> impl Strategy<Value = String> {
    let letters = ["é", "e\u{301}", "漢"];
    let emoji = ["😀", "❤", "\u{fe0f}", "\u{fe0e}", "\u{200d}", "👍\u{1f3fd}", "🇳", "🇴"];
    let symbols = ["\u{fffd}", "─", "\u{17d8}", "\u{ad}", "\u{bbe}", "\u{3164}", "\u{2d7f}"];
    let pieces = [&letters[..], &emoji[..], &symbols[..]].concat();
    prop_oneof!["[a-z ]{1,30}", prop::sample::select(pieces).prop_map(String::from)]
}

fn sequence() -> impl Strategy<Value = String> {
    let number = || prop_oneof![4 => 0..10u32, 1 => Just(65_535)];
    let controls = ["\r", "\n", "\t", "\x08", "\x0e", "\x0f"];
    let escapes = ["\x1b7", "\x1b8", "\x1bM", "\x1bD", "\x1bE", "\x1bH", "\x1bc", "\x1b#8"];
    let modes = ["\x1b(0", "\x1b(B", "\x1b)0", "\x1b[4h", "\x1b[4l", "\x1b[!p"];
    let strings = ["\x1b]8;;https://a.example\x07", "\x1b]8;;\x1b\\", "\x1bP+q\x1b\\"];
    let fixed = [&controls[..], &escapes[..], &modes[..], &strings[..]].concat();
    prop_oneof![
        prop::sample::select(fixed).prop_map(String::from),
        (number(), number(), "[@A-MPSTXZ`abdefgnrsu]")
            .prop_map(|(a, b, action)| format!("\x1b[{a};{b}{action}")),
        ("6|7|47|1047|1048|1049|2026", "[hl]").prop_map(|(mode, action)| format!("\x1b[?{mode}{action}")),
    ]
}

fn sgr() -> impl Strategy<Value = String> {
    "|0|1|2|9|31|44|49|38;5;99".prop_map(|sgr| format!("\x1b[{sgr}m"))
}

fn output() -> impl Strategy<Value = Vec<u8>> {
    let piece = prop_oneof![4 => text(), 4 => sequence(), 1 => sgr(), 1 => Just("\r\n".to_owned())];
    let junk = prop::collection::vec(any::<u8>(), 1..4);
    prop::collection::vec(prop_oneof![12 => piece.prop_map(String::into_bytes), 1 => junk], 0..60)
        .prop_map(|all| all.concat())
}

fn log_lines() -> impl Strategy<Value = Vec<u8>> {
    let piece = prop_oneof![60 => Just("\r\n".to_owned()), 60 => "[a-z ─]{1,14}", 6 => "[a-z ]{25,150}", 20 => sgr(), 20 => "[\t\t漢😀]|\x1b\\[K", 1 => text(), 1 => sequence()];
    prop::collection::vec(piece, 0..300).prop_map(|all| all.concat().into_bytes())
}

/// Everything that can be seen of an emulator.
fn observe(emulator: &mut Emulator) -> impl PartialEq + std::fmt::Debug + use<> {
    emulator.release_hold();
    let transcript = emulator.transcript();
    let lines: Vec<_> =
        (0..transcript.line_count()).map(|index| transcript.line(index).into_owned()).collect();
    (emulator.rows(), emulator.cursor(), lines, emulator.modes(), emulator.take_replies(), emulator.faults())
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_chunking_gives_the_same_screen(bytes in output(), chunk in 1..9usize) {
        let mut whole = emulator(12, 5);
        let mut cut = emulator(12, 5);
        whole.feed_all(&bytes);
        for bytes in bytes.chunks(chunk) {
            cut.feed_all(bytes);
            // From here on, only rows that change are read again.
            cut.rows();
        }
        prop_assert_eq!(observe(&mut whole), observe(&mut cut));
    }

    #[test]
    fn no_bytes_and_no_resize_panic(steps in prop::collection::vec((output(), 1..12u16, 1..6u16), 1..6)) {
        let mut emulator = emulator(9, 4);
        for (bytes, columns, rows) in steps {
            emulator.feed_all(&bytes);
            emulator.resize(Size::new(columns, rows));
            emulator.each_glyph(|position, glyph| assert!(position.x + glyph.width <= columns));
            observe(&mut emulator);
        }
        prop_assert_eq!(emulator.faults(), 0);
    }

    #[test]
    fn the_backlog_changes_nothing(bytes in log_lines(), rows in 1..5u16, look_every in 20..4000usize) {
        let mut fast = emulator(12, rows);
        let mut plain = emulator(12, rows);
        for chunk in bytes.chunks(look_every) {
            fast.feed_all(chunk);
            fast.rows();
        }
        // Looking after every byte flushes the backlog before it can hold a line.
        for byte in bytes.chunks(1) {
            plain.feed_all(byte);
            plain.cursor();
        }
        prop_assert_eq!(observe(&mut fast), observe(&mut plain));
    }

    #[test]
    fn nothing_changes_outside_the_damage(bytes in prop_oneof![output(), log_lines()], chunk in 1..60usize) {
        let mut emulator = emulator(12, 5);
        let look = |emulator: &mut Emulator| {
            let mut rows = vec![Vec::new(); 5];
            emulator.each_glyph(|at, it| rows[usize::from(at.y)].push((at.x, it.text.to_owned(), it.pen.clone())));
            rows
        };
        let mut shown = look(&mut emulator);
        for bytes in bytes.chunks(chunk) {
            emulator.feed_all(bytes);
            let damage = emulator.take_damage();
            let now = look(&mut emulator);
            shown.rotate_left(damage.scrolled.into());
            for row in damage.rows.map(usize::from) {
                shown[row].clone_from(&now[row]);
            }
            prop_assert_eq!(&shown, &now);
        }
    }

    #[test]
    fn packing_history_changes_nothing(steps in prop::collection::vec((log_lines(), 1..300u16), 1..8)) {
        let limits = HistoryLimits { lines: 500, bytes: 1 << 20 };
        let [mut packed, mut plain] = [(); 2].map(|()| Emulator::new(Size::new(12, 3), limits));
        for (bytes, rows) in steps {
            packed.feed_all(&bytes);
            plain.feed_all(&bytes);
            while packed.history_can_be_packed() {
                packed.pack_some_history();
            }
            // A taller screen takes lines back out of history.
            for size in [Size::new(12, rows), Size::new(12, 3)].into_iter().filter(|_| rows > 250) {
                packed.resize(size);
                plain.resize(size);
            }
        }
        prop_assert_eq!(observe(&mut packed), observe(&mut plain));
    }

    #[test]
    fn resizing_loses_no_text(
        printed in prop::collection::vec("[a-z漢😀][a-z漢😀 ]{0,25}[a-z]", 1..12),
        sizes in prop::collection::vec((2..30u16, 1..8u16), 1..6),
    ) {
        let mut emulator = after(10, 4, &printed.join("\r\n"));
        for (columns, rows) in sizes {
            emulator.resize(Size::new(columns, rows));
        }
        prop_assert_eq!(lines(&mut emulator), printed);
    }
}
