//! `sandbar replay`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::output::{print_line, show_error};
use crate::model::Size;
use crate::terminal::HistoryLimits;
use crate::terminal::emulator::Emulator;

pub fn run(size: Size, json: bool, file: &Path) -> Result<()> {
    let mut emulator = Emulator::new(size, HistoryLimits { lines: 0, bytes: 0 });
    let fed = if file == "-" {
        feed(&mut emulator, io::stdin())
    } else {
        File::open(file).and_then(|it| feed(&mut emulator, it))
    };
    fed.with_context(|| format!("cannot read {}", file.display()))?;
    emulator.release_hold();
    let screen = emulator.rows();
    let (cursor, _) = emulator.cursor();
    if emulator.faults() > 0 {
        show_error("the emulator had to recover from a fault; please report this recording");
    }
    if json {
        return Ok(print_line(json!({ "screen": screen, "cursor": [cursor.y, cursor.x] }))?);
    }
    Ok(print_line(screen.join("\n"))?)
}

fn feed(emulator: &mut Emulator, recording: impl Read) -> io::Result<()> {
    let mut reader = BufReader::new(recording);
    while let bytes @ [_, ..] = reader.fill_buf()? {
        let length = bytes.len();
        emulator.feed_all(bytes);
        reader.consume(length);
    }
    Ok(())
}
