//! Cursors, each of which stands for what a pane showed at one moment, and telling what has appeared since.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::pane_name;
use crate::model::clean;
use crate::session::PaneId;
use crate::terminal::Transcript;

const MAX_CURSORS: usize = 1024;

/// Programs redraw and scroll their screens, so old lines are known by their text and not by their place.
#[derive(Clone, Default)]
pub struct Baseline {
    /// The number of the line that was at the top of the screen. All before it is old.
    top: u64,
    /// How often each line was on the screen, by its hash.
    old_lines: HashMap<u64, usize>,
}

#[derive(Default)]
pub struct Cursors(VecDeque<(String, PaneId, Baseline)>);

fn hash(line: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    line.trim_end().hash(&mut hasher);
    hasher.finish()
}

impl Baseline {
    /// One to which all that is on the screen is new.
    pub fn above_screen(transcript: &Transcript) -> Self {
        Self { top: transcript.first_number() + transcript.top.line as u64, old_lines: HashMap::new() }
    }

    /// Returns the new lines, and forgets all that has left the screen. What is new there stays new.
    pub fn advance(&mut self, transcript: &Transcript) -> Vec<String> {
        let first = usize::try_from(self.top.saturating_sub(transcript.first_number())).unwrap_or(usize::MAX);
        let mut next = Self::above_screen(transcript);
        let mut new_lines = Vec::new();
        for index in first..transcript.line_count() {
            let line = transcript.line_text(index);
            match self.old_lines.get_mut(&hash(&line)).filter(|count| **count > 0) {
                Some(count) => {
                    *count -= 1;
                    *next.old_lines.entry(hash(&line)).or_default() +=
                        usize::from(index >= transcript.top.line);
                }
                None => new_lines.push(line.trim_end().to_owned()),
            }
        }
        next.top = next.top.max(self.top);
        *self = next;
        new_lines
    }
}

impl Cursors {
    pub fn add(&mut self, pane: PaneId, transcript: &Transcript) -> String {
        let mut baseline = Baseline::above_screen(transcript);
        let lines = (transcript.top.line..transcript.line_count()).map(|index| transcript.line_text(index));
        for line in lines.filter(|line| !line.trim_end().is_empty()) {
            *baseline.old_lines.entry(hash(&line)).or_default() += 1;
        }
        // At random, so that one from an earlier server is not taken for another.
        let name = format!("{pane}-{:010x}", fastrand::u64(..1 << 40));
        if self.0.len() == MAX_CURSORS {
            self.0.pop_front();
        }
        self.0.push_back((name.clone(), pane, baseline));
        name
    }

    pub fn get(&self, name: &str, pane: PaneId) -> Result<Baseline, String> {
        match self.0.iter().find(|(known, ..)| known == name.trim()) {
            Some((_, owner, baseline)) if *owner == pane => Ok(baseline.clone()),
            Some((_, owner, _)) => {
                Err(format!("that cursor is of {}, and not of {}", pane_name(*owner), pane_name(pane)))
            }
            None => Err(format!(
                "the cursor `{}` is unknown or too old; `sandbar screen --json` gives one",
                clean(name)
            )),
        }
    }
}
