//! A whole terminal around vt100: bytes go in; cells, replies and signals come out.
//!
//! vt100 is a sound grid of cells and no more, so an interpreter in front of it reads every
//! sequence and hands on only what the grid gets right. Each file adds one feature to the interpreter.

mod backlog;
mod charsets;
mod colors;
mod damage;
mod editing;
mod grid;
mod interpreter;
mod keyboard;
mod movement;
mod opening_clear;
mod osc;
mod overflow;
mod placeholders;
mod printing;
mod private_modes;
mod queries;
mod reflow;
mod report;
mod screens;
mod status;
mod synchronized;
mod tab_stops;
#[cfg(test)]
pub mod tests;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use ratatui::layout::Position;

pub use self::colors::{ChangedColors, Slot};
pub use self::damage::Damage;
use self::interpreter::Interpreter;
use self::opening_clear::OpeningClear;
pub use self::osc::Signals;
pub use self::report::{BlockedOn, Report as StatusReport, ReportedState};
pub use self::status::{Counts, Progress, ShellPhase, Status};
use self::synchronized::Update;
use super::appearance::Appearance;
use super::history::{History, HistoryLimits};
use super::line::Glyph;
use super::modes::Modes;
use super::scanner::Scanner;
use super::transcript::Transcript;
use crate::model::Size;

/// Work done in one call to [`Emulator::feed`], roughly in cells written: about a millisecond.
const WORK_PER_FEED: usize = 64 * 1024;

pub struct Emulator {
    scanner: Scanner,
    interpreter: Interpreter,
    faults: usize,
}

impl Emulator {
    pub fn new(size: Size, limits: HistoryLimits) -> Self {
        let interpreter = Interpreter::new(size, History::new(limits));
        Self { scanner: Scanner::default(), interpreter, faults: 0 }
    }

    /// Interprets a bounded amount of `bytes` and returns the rest, so that no output can starve the caller.
    #[must_use]
    pub fn feed<'a>(&mut self, mut bytes: &'a [u8]) -> &'a [u8] {
        self.interpreter.work = 0;
        self.catch_panic(|scanner, interpreter| {
            while interpreter.work < WORK_PER_FEED {
                let Some(token) = scanner.next(&mut bytes) else { break };
                interpreter.accept(token);
                if interpreter.update == Update::JustBegun {
                    interpreter.hold_unless_whole(bytes, interpreter.work < WORK_PER_FEED / 2);
                }
            }
            interpreter.hold_unfinished_update();
        });
        bytes
    }

    pub fn feed_all(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            bytes = self.feed(bytes);
        }
    }

    pub fn resize(&mut self, size: Size) {
        self.catch_panic(|_, interpreter| interpreter.resize(size));
        if self.size() != size {
            self.interpreter.rebuild(size);
        }
    }

    /// Forgets everything, ahead of a replay that would otherwise show twice.
    pub fn clear(&mut self) {
        self.scanner = Scanner::default();
        self.interpreter.rebuild(self.size());
        self.interpreter.grid.history().clear();
    }

    /// Leaves the last program's modes and output behind, ahead of a new shell.
    pub fn start_afresh(&mut self) {
        self.scanner = Scanner::default();
        self.catch_panic(|_, interpreter| interpreter.save_screen_and_reset());
        self.status().forget_reports();
    }

    /// The next clear moves the screen into history, and erases none of that.
    pub fn expect_opening_clear(&mut self) {
        self.flushed().expect_opening_clear();
    }

    /// After Enter at a prompt, a command runs, whether or not its shell says so, and a clear is the user's own.
    pub fn note_enter(&mut self) {
        if self.status().phase == ShellPhase::AtPrompt {
            self.status().begin_command();
        }
        if self.cursor().0.x > 0 {
            self.interpreter.opening_clear = OpeningClear::default();
        }
    }

    /// Writes a line of our own between two parts of the output, except over a full-screen program.
    pub fn insert_mark(&mut self, text: &str) {
        self.scanner = Scanner::default();
        if !self.modes().alternate_screen {
            let line_break = if self.cursor().0.x > 0 { "\r\n" } else { "" };
            self.feed_all(format!("{line_break}\x1b[7m {text} \x1b[27m\r\n").as_bytes());
        }
    }

    /// A fault in the emulator costs the screen, but not the history, the pane or the dashboard.
    fn catch_panic(&mut self, work: impl FnOnce(&mut Scanner, &mut Interpreter)) {
        let size = self.size();
        if catch_unwind(AssertUnwindSafe(|| work(&mut self.scanner, &mut self.interpreter))).is_err() {
            self.faults += 1;
            self.scanner = Scanner::default();
            self.interpreter.rebuild(size);
        }
    }

    fn flushed(&mut self) -> &mut Interpreter {
        self.catch_panic(|_, interpreter| interpreter.flush_backlog());
        &mut self.interpreter
    }

    /// How often the emulator has had to recover from a panic.
    pub fn faults(&self) -> usize {
        self.faults
    }

    pub fn size(&self) -> Size {
        self.interpreter.grid.size()
    }

    pub fn modes(&self) -> Modes {
        self.interpreter.modes
    }

    pub fn title(&self) -> &str {
        &self.interpreter.titles.current
    }

    /// Empty if it was left behind by a program that has ended.
    pub fn running_programs_title(&self) -> &str {
        if self.interpreter.titles.is_current { self.title() } else { "" }
    }

    pub fn status(&mut self) -> &mut Status {
        &mut self.interpreter.status
    }

    /// For a shell that marks no prompts, but is evidently showing one.
    pub fn assume_prompt(&mut self) {
        self.interpreter.end_command(true);
    }

    pub fn set_appearance(&mut self, appearance: &Appearance) {
        self.interpreter.set_appearance(appearance);
    }

    pub fn changed_colors(&self) -> &ChangedColors {
        &self.interpreter.changed_colors
    }

    /// Where the shell last said that it is.
    pub fn folder(&self) -> Option<&str> {
        self.interpreter.folder.as_deref()
    }

    /// Answers to the program's queries, in the order asked.
    pub fn take_replies(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.interpreter.replies)
    }

    pub fn take_signals(&mut self) -> Signals {
        std::mem::take(&mut self.interpreter.signals)
    }

    /// When a synchronized update that is under way will be shown, finished or not.
    pub fn held_until(&self) -> Option<Instant> {
        self.interpreter.grid.held.as_ref().map(|held| held.until)
    }

    /// Shows the screen as it is now, even in the middle of a synchronized update.
    pub fn release_hold(&mut self) {
        self.interpreter.grid.held = None;
    }

    /// Visits every glyph to be shown, row by row. Cells that were never written are skipped.
    pub fn each_glyph(&mut self, visit: impl FnMut(Position, Glyph<'_>)) {
        self.each_glyph_in(0..self.size().rows(), visit);
    }

    pub fn each_glyph_in(&mut self, rows: Range<u16>, visit: impl FnMut(Position, Glyph<'_>)) {
        self.flushed().grid.each_shown_glyph(rows, visit);
    }

    /// What may look different since this was last asked.
    pub fn take_damage(&mut self) -> Damage {
        self.flushed().grid.take_damage()
    }

    /// For what is drawn over the screen without being part of it.
    pub fn damage_rows(&mut self, rows: Range<u16>) {
        self.flushed().grid.damage_rows(rows);
    }

    pub fn take_is_retitled(&mut self) -> bool {
        self.interpreter.titles.take_is_new()
    }

    pub fn set_history_limits(&mut self, limits: HistoryLimits) {
        self.interpreter.grid.history().set_limits(limits);
    }

    pub fn history_can_be_packed(&mut self) -> bool {
        self.interpreter.grid.history().can_be_packed()
    }

    /// Takes about a millisecond.
    pub fn pack_some_history(&mut self) {
        self.interpreter.grid.history().pack_some();
    }

    /// Where the cursor is shown, and whether it is.
    pub fn cursor(&mut self) -> (Position, bool) {
        let interpreter = self.flushed();
        match &interpreter.grid.held {
            Some(held) => (held.cursor, held.cursor_visible),
            None => (interpreter.grid.cursor(), interpreter.modes.cursor_visible),
        }
    }

    /// The text of each row, without trailing spaces.
    pub fn rows(&mut self) -> Vec<String> {
        self.flushed().grid.row_texts().to_vec()
    }

    pub fn transcript(&mut self) -> Transcript {
        self.flushed().transcript()
    }
}
