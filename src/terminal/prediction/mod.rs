//! Predicted echo: over a slow link, keys are drawn over the screen before the program has echoed them.
//!
//! Nothing is drawn until the program has echoed a letter, in its turn and in time, since the last key that was not
//! text. That is what keeps passwords off the screen. The queue may hold one, so it has no `Debug`.

mod line;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub use self::line::Overlay;
use self::line::{CursorLine, Edit, Stroke};
use super::emulator::Emulator;
use crate::model::Key;

/// Echo times above which the overlay starts to show, and below which it stops.
const SLOW_ECHO: Duration = Duration::from_millis(60);
const FAST_ECHO: Duration = Duration::from_millis(40);
/// Stands in for the echo time until one is known, and bounds each sample.
const SLOWEST_ECHO: Duration = Duration::from_secs(1);
const GRACE: Duration = Duration::from_millis(100);
/// After such a pause, the program may be asking something else.
const IDLE: Duration = Duration::from_secs(3);
const MAX_UNECHOED: usize = 128;

#[derive(Default)]
pub struct Predictor {
    unechoed: VecDeque<(Stroke, Instant)>,
    /// As it was before the first unechoed stroke.
    line: Option<CursorLine>,
    /// The column from which the program has echoed, while it is trusted to go on.
    echoed_from: Option<u16>,
    /// Text was not echoed in time, so what arrives may answer any key. It ends when nothing is unechoed.
    is_in_doubt: bool,
    last_key: Option<Instant>,
    has_output_since_key: bool,
    echo_time: Option<Duration>,
    is_slow: bool,
    overlay: Option<Overlay>,
}

impl Predictor {
    pub fn overlay(&self) -> Option<&Overlay> {
        self.overlay.as_ref()
    }

    fn patience(&self) -> Duration {
        2 * self.echo_time.unwrap_or(SLOWEST_ECHO) + GRACE
    }

    /// When the overlay is withdrawn, unless an echo comes first.
    pub fn due(&self) -> Option<Instant> {
        self.overlay.as_ref().and(self.unechoed.front()).map(|(_, sent)| *sent + self.patience())
    }

    /// `None` stands for any input but a key that may be predicted.
    pub fn note_input(&mut self, key: Option<Key>, emulator: &mut Emulator, now: Instant) {
        self.expire(now);
        let stroke = key.map_or(Stroke::Other, Stroke::of);
        if self.unechoed.is_empty() {
            // Reading the screen in a flood would hold up Ctrl-C.
            let line = (stroke != Stroke::Other).then(|| CursorLine::read(emulator));
            let is_in_place =
                self.line.as_ref().zip(line.as_ref()).is_some_and(|(old, new)| old.has_same_cursor(new));
            self.echoed_from.take_if(|_| !is_in_place);
            self.line = line;
        }
        self.unechoed.pop_back_if(|last| stroke == Stroke::Other && last.0 == Stroke::Other);
        if self.unechoed.len() == MAX_UNECHOED {
            self.unechoed.pop_front();
            self.doubt();
        }
        self.unechoed.push_back((stroke, now));
        self.last_key = Some(now);
        self.has_output_since_key = false;
        self.update_overlay(emulator);
    }

    /// After the emulator has read all the output that has arrived.
    pub fn note_output(&mut self, emulator: &mut Emulator, now: Instant) {
        self.has_output_since_key = true;
        if self.unechoed.is_empty() || emulator.held_until().is_some() {
            return;
        }
        self.expire(now);
        let line = CursorLine::read(emulator);
        match self.line.take() {
            Some(old) if old.has_same_cursor(&line) => self.line = Some(old),
            old => {
                self.follow_move(old.filter(|old| old.is_same_row(&line)).as_ref(), &line, now);
                self.line = Some(line);
            }
        }
        self.is_in_doubt &= !self.unechoed.is_empty();
        self.update_overlay(emulator);
    }

    pub fn on_time(&mut self, emulator: &mut Emulator, now: Instant) {
        self.expire(now);
        self.update_overlay(emulator);
    }

    /// For a flood, a resize or a broken link.
    pub fn withdraw(&mut self, emulator: &mut Emulator) {
        self.has_output_since_key = true;
        self.line = None;
        self.echoed_from = None;
        self.update_overlay(emulator);
    }

    fn doubt(&mut self) {
        self.is_in_doubt = true;
        self.echoed_from = None;
    }

    fn expire(&mut self, now: Instant) {
        if self.last_key.is_some_and(|at| now >= at + IDLE) {
            self.echoed_from = None;
            // In a stall, the keys are still on their way.
            if self.has_output_since_key {
                self.unechoed.clear();
                self.is_in_doubt = false;
            }
        }
        let patience = self.patience();
        let is_late = |sent: Instant| now >= sent + patience;
        if self.unechoed.pop_front_if(|(stroke, sent)| *stroke == Stroke::Other && is_late(*sent)).is_some() {
            self.echoed_from = None;
        }
        if self.unechoed.front().is_some_and(|(_, sent)| is_late(*sent)) {
            self.doubt();
        }
    }

    /// The cursor has moved. `old` is the line before that, if it is the same row.
    fn follow_move(&mut self, old: Option<&CursorLine>, new: &CursorLine, now: Instant) {
        // Output that follows a key much sooner than usual was on its way before it.
        let soonest = self.echo_time.filter(|_| self.is_slow).unwrap_or_default() / 2;
        let had_time = |sent: Instant| now >= sent + soonest;
        if let Some((old, (edit, count))) = old.zip(old.and_then(|old| self.find_echo(0, old, new))) {
            let sent = self.unechoed[count - 1].1;
            self.unechoed.drain(..count);
            if old.lacks_a_letter_of(&edit) {
                self.note_echo_time(now - sent);
                if had_time(sent) && !self.is_in_doubt {
                    self.echoed_from.get_or_insert(old.cursor.x);
                }
            }
            return;
        }
        self.echoed_from = None;
        let text_length = self.text_strokes(0).count();
        // Keys that echo nothing, as in an editor's normal mode, are settled by the echo of a later one.
        let later_echo = old.and_then(|old| {
            (1..=text_length + 1).find_map(|skipped| Some(skipped + self.find_echo(skipped, old, new)?.1))
        });
        let other_key = self.unechoed.get(text_length).filter(|(_, sent)| had_time(*sent));
        let reachable = if other_key.is_some() { self.unechoed.len() } else { text_length };
        let settled = later_echo.filter(|&count| count <= reachable).or(other_key.map(|_| text_length + 1));
        self.unechoed.drain(..settled.unwrap_or(0));
    }

    /// Up to the next stroke that is not text.
    fn text_strokes(&self, skipped: usize) -> impl Iterator<Item = Stroke> {
        self.unechoed.iter().skip(skipped).map(|it| it.0).take_while(|&stroke| stroke != Stroke::Other)
    }

    /// The fewest strokes that turn `old` into `new`, and their number.
    fn find_echo(&self, skipped: usize, old: &CursorLine, new: &CursorLine) -> Option<(Edit, usize)> {
        let mut edit = Edit::at(old.cursor.x);
        let last = self.text_strokes(skipped).position(|stroke| {
            edit.add(stroke);
            new.shows(&edit)
        })?;
        Some((edit, last + 1))
    }

    fn note_echo_time(&mut self, sample: Duration) {
        let sample = sample.min(SLOWEST_ECHO);
        let smoothed = self.echo_time.map_or(sample, |earlier| (3 * earlier + sample) / 4);
        self.is_slow = smoothed > if self.is_slow { FAST_ECHO } else { SLOW_ECHO };
        self.echo_time = Some(smoothed);
    }

    fn update_overlay(&mut self, emulator: &mut Emulator) {
        let trusted = self.line.as_ref().zip(self.echoed_from).filter(|_| self.is_slow);
        let overlay = trusted.and_then(|(line, start)| line.overlay(self.text_strokes(0), start));
        if let Some(old) = &self.overlay {
            // What was drawn may have scrolled up since.
            emulator.damage_rows(0..old.cursor.y + 1);
        }
        if let Some(new) = &overlay {
            emulator.damage_rows(new.cursor.y..new.cursor.y + 1);
        }
        self.overlay = overlay;
    }
}
