mod attributes;
mod history;
mod properties;
mod replies;
mod status;

use proptest::test_runner::{Config, RngSeed};

use super::Emulator;
use crate::model::Size;
use crate::terminal::history::HistoryLimits;
use crate::terminal::pen::Pen;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn emulator(columns: u16, rows: u16) -> Emulator {
    Emulator::new(Size::new(columns, rows), HistoryLimits { lines: 1000, bytes: 1 << 20 })
}

fn after(columns: u16, rows: u16, output: &str) -> Emulator {
    let mut emulator = emulator(columns, rows);
    emulator.feed_all(output.as_bytes());
    emulator
}

fn pen_at(emulator: &mut Emulator, column: u16, row: u16) -> Pen {
    let mut found = Pen::default();
    emulator.each_glyph(|position, glyph| {
        if (position.x, position.y) == (column, row) {
            found = glyph.pen.clone();
        }
    });
    found
}

/// Every logical line, history first, down to the last with text.
fn lines(emulator: &mut Emulator) -> Vec<String> {
    let transcript = emulator.transcript();
    let all = (0..transcript.line_count()).map(|index| transcript.line(index).text().trim_end().to_owned());
    all.collect::<Vec<_>>().join("\n").trim_end().lines().map(String::from).collect()
}

#[test]
fn reference_screens_are_matched_however_the_bytes_are_cut() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    #[derive(serde::Deserialize)]
    struct Case {
        name: String,
        cols: u16,
        rows: u16,
        input_b64: String,
        screen: Vec<String>,
        cursor: (u16, u16),
    }
    let cases = include_str!("../../../../tests/data/terminal-cases.jsonl").lines();
    let mut failures = Vec::new();
    assert_eq!(cases.clone().count(), 122);
    for case in cases.map(|line| serde_json::from_str::<Case>(line).unwrap()) {
        let input = BASE64_STANDARD.decode(&case.input_b64).unwrap();
        for chunk in [input.len(), 1, 2, 3, 4, 5, 6, 7] {
            let mut emulator = emulator(case.cols, case.rows);
            for bytes in input.chunks(chunk) {
                emulator.feed_all(bytes);
            }
            emulator.release_hold();
            let screen = emulator.rows();
            let (cursor, _) = emulator.cursor();
            if (&screen, (cursor.y, cursor.x), emulator.faults()) != (&case.screen, case.cursor, 0) {
                failures.push(format!("{} in chunks of {chunk}: {screen:?} {cursor:?}", case.name));
                break;
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
