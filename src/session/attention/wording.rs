//! What a pane wants, and why it has its state, in words. They come from the sandbox, and are never stored or logged.

use super::reading::Evidence;
use super::{Activity, Watch};
use crate::config::Rule;

impl Watch {
    /// The question, the cause of a failure, or else the task.
    pub fn message(&self) -> Option<String> {
        let reading = &self.reading;
        let message = match (self.activity, self.evidence) {
            (Activity::NotWatched, _) => None,
            (_, Evidence::Call) => self.call.clone().filter(|text| !text.is_empty()),
            (_, Evidence::Death) => Some(match reading.exit_status {
                Some(status) => format!("ended early, with status {status}"),
                None => "ended early".into(),
            }),
            (Activity::Waiting, _) => reading.request().map(String::from),
            (_, Evidence::Pending) => self.task.clone(),
            _ => {
                let report = reading.report.as_ref();
                let reported = report.and_then(|report| report.message.clone().or(report.title.clone()));
                let title = || self.shows_turns().then(|| reading.title.clone());
                reported.or_else(|| self.task.clone()).or_else(title).filter(|text| !text.is_empty())
            }
        };
        match (reading.percent.filter(|_| self.activity == Activity::Working), message) {
            (Some(percent), Some(message)) => Some(format!("{percent}% {message}")),
            (Some(percent), None) => Some(format!("{percent}%")),
            (None, message) => message,
        }
    }

    /// The program that reports on itself, if it gave its name.
    pub fn app(&self) -> Option<&str> {
        self.reading.report.as_ref()?.app.as_deref()
    }

    /// One sentence, and then any details.
    pub fn explain(&self, rules: &[Rule]) -> Vec<String> {
        let sentence = match self.evidence {
            Evidence::Rule(index) if let Some(rule) = rules.get(index) => {
                return [format!("The rule {} fits:", rule.name)]
                    .into_iter()
                    .chain(rule.conditions())
                    .collect();
            }
            Evidence::Report if let Some(report) = &self.reading.report => {
                let sender = self.app().unwrap_or("Its program");
                let details = [
                    Some(format!("{sender} reports its own status (OSC 7501):")),
                    Some(format!("state: {}", report.state)),
                    report.kind.map(|kind| format!("kind: {kind}")),
                    (!report.id.is_empty()).then(|| format!("id: {}", report.id)),
                    report.message.clone(),
                ];
                return details.into_iter().flatten().collect();
            }
            Evidence::Call if let Some(text) = self.call.as_ref().filter(|text| !text.is_empty()) => {
                return vec!["It sent a notice while out of sight:".into(), text.clone()];
            }
            Evidence::Call => "It rang the bell while out of sight.",
            Evidence::NoLink | Evidence::Rule(_) | Evidence::Report => "Its shell is not connected.",
            Evidence::Progress => "Its program reports progress (OSC 9;4).",
            Evidence::Pending => "It has just been given something to do, and has not reacted yet.",
            Evidence::Death => "The shell's prompt came back before its program had finished its turn.",
            Evidence::Output => "No rule fits, and it has printed in the last 3 seconds.",
            Evidence::Silence => "No rule fits, and it prints nothing. That proves little.",
            Evidence::WorkEnded => "It showed a sign of work, and shows none now.",
        };
        vec![sentence.into()]
    }
}
