//! Printing. Unlike `println!`, nothing here panics on a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish};
use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

use crate::model::{brief_duration, clean};

/// In a cell of a table.
pub const UNKNOWN: &str = "-";

pub fn print_line(data: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{data}")
}

pub fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    print_escaped(&serde_json::to_string_pretty(value)?)
}

pub fn print_json_line(value: &impl serde::Serialize) -> io::Result<()> {
    print_escaped(&serde_json::to_string(value)?)
}

/// JSON escapes only the controls below space, and a terminal obeys others too.
fn print_escaped(json: &str) -> io::Result<()> {
    let escape = |it: char| {
        if it.is_control() && it != '\n' { format!("\\u{:04x}", u32::from(it)) } else { it.into() }
    };
    print_line(json.chars().map(escape).collect::<String>())
}

/// A message may quote a sandbox or a server, so it is cleaned.
pub fn show_info(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", clean(&message.to_string()));
}

pub fn show_error(message: impl Display) {
    show_info(format_args!("sandbar: {message}"));
}

/// Shown on a terminal only, and gone once it is dropped.
pub fn spinner(message: String, all: &MultiProgress) -> ProgressBar {
    let spinner =
        all.add(ProgressBar::new_spinner()).with_message(message).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}

pub fn since(time: Option<Timestamp>, now: Timestamp) -> String {
    time.map_or(UNKNOWN.into(), |time| brief_duration(now.duration_since(time)))
}

pub fn print_table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    let widths: [_; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let pad = |(cell, width): (&String, usize)| format!("{cell}{}", " ".repeat(width + 2 - cell.width()));
        row.iter().zip(widths).map(pad).collect::<String>().trim_end().to_owned()
    };
    print_line(rows.iter().map(line).collect::<Vec<_>>().join("\n"))
}
