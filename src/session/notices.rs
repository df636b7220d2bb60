//! Messages for the status line, which wait if there is no dashboard to show them.

use super::{Alert, Effect, Sessions};

const MAX_MISSED: usize = 20;

#[derive(Clone, PartialEq)]
pub struct Notice {
    pub level: Level,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Info,
    Warning,
    Error,
}

impl Sessions {
    pub fn notify(&mut self, level: Level, text: impl Into<String>) {
        let notice = Notice { level, text: text.into() };
        if !self.viewers.is_empty() {
            return self.effects.push(Effect::Notice(notice));
        }
        self.missed.retain(|earlier| *earlier != notice);
        self.missed.push(notice);
        // The gravest come first, and are the last to be dropped.
        self.missed.sort_by_key(|notice| std::cmp::Reverse(notice.level));
        self.missed.truncate(MAX_MISSED);
    }

    /// For the outcome of an operation whose dashboard has quit.
    pub fn report_outcome(&mut self, Notice { level, text }: Notice) {
        if level == Level::Error {
            let alert =
                Alert { pane: None, reference: String::new(), state: "failed", message: text.clone() };
            self.effects.push(Effect::Alert(alert));
        }
        self.notify(level, text);
    }

    pub(super) fn tell_what_was_missed(&mut self) {
        let missed = std::mem::take(&mut self.missed);
        if let Some(gravest) = missed.first() {
            let texts: Vec<_> = missed.iter().map(|notice| notice.text.as_str()).collect();
            self.notify(gravest.level, format!("while you were away: {}", texts.join("; ")));
        }
    }
}
