//! What the fuzzer checks of any bytes.

use std::time::{Duration, Instant};

use super::emulator::Emulator;
use super::input::{Decoder, Input, encode_key};
use super::{HistoryLimits, Modes, Screen};
use crate::model::Size;

/// The first four bytes choose a size, a chunk length and a second size; the rest is output.
///
/// # Panics
/// If the emulator does, or if cutting the output into chunks changes what it shows or answers.
pub fn fuzz_emulator(data: &[u8]) {
    let [columns, rows, chunk, resized, output @ ..] = data else { return };
    let size = |columns: u8, rows: u8| Size::new((columns % 24).into(), (rows % 8).into());
    let [whole, cut] = [output.len().max(1), usize::from(chunk % 7) + 1].map(|length| {
        let mut emulator = Emulator::new(size(*columns, *rows), HistoryLimits { lines: 50, bytes: 1 << 20 });
        let mut states = Vec::new();
        for next_size in [size(*resized, resized >> 5), size(*columns, *rows)] {
            for bytes in output.chunks(length) {
                emulator.feed_all(bytes);
                emulator.rows();
            }
            emulator.release_hold();
            states.push((emulator.rows(), emulator.cursor(), emulator.modes(), emulator.take_replies()));
            emulator.resize(next_size);
        }
        assert_eq!(emulator.faults(), 0);
        states
    });
    assert_eq!(whole, cut);
}

/// The first byte chooses a chunk length; the rest is what a terminal sends, and is also taken as its echo.
///
/// # Panics
/// If decoding, encoding or predicting does, or if cutting the bytes into chunks changes the inputs.
pub fn fuzz_keys(data: &[u8]) {
    let [chunk, bytes @ ..] = data else { return };
    // An unfinished sequence that is longer is dropped, so there the chunks do matter.
    let bytes = &bytes[..bytes.len().min(256)];
    let whole = Decoder::default().decode(bytes);
    let screen = Screen::new(Emulator::new(Size::new(20, 3), HistoryLimits::default()));
    let mut decoder = Decoder::default();
    let mut cut = Vec::new();
    for piece in bytes.chunks(usize::from(chunk % 7) + 1) {
        for input in decoder.decode(piece) {
            if let Input::Key(key) = input {
                encode_key(key, Modes::default());
                screen.note_input(Some(key));
            }
            cut.push(input);
        }
        let mut emulator = screen.lock();
        emulator.feed_all(piece);
        screen.predictor.lock().note_output(&mut emulator, Instant::now() + Duration::from_millis(200));
    }
    assert_eq!(whole, cut);
}
