//! What the fuzzer checks of any bytes.

use super::HistoryLimits;
use super::emulator::Emulator;
use crate::model::Size;

/// The first four bytes choose a size, a chunk length and a second size; the rest is output.
///
/// # Panics
/// If the emulator does, or if cutting the output into chunks changes what it shows or answers.
pub fn fuzz(data: &[u8]) {
    let [columns, rows, chunk, resized, output @ ..] = data else { return };
    let size = |columns: u8, rows: u8| Size::new((columns % 24).into(), (rows % 8).into());
    let [whole, cut] = [output.len().max(1), usize::from(chunk % 7) + 1].map(|length| {
        let mut emulator = Emulator::new(size(*columns, *rows), HistoryLimits { lines: 50, bytes: 1 << 20 });
        let mut states = Vec::new();
        for next_size in [size(*resized, resized >> 5), size(*columns, *rows)] {
            for bytes in output.chunks(length) {
                emulator.feed_all(bytes);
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
