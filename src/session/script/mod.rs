//! Scripts' requests about panes. Each is polled after every event, until it has its answer.

mod cursors;
mod events;
mod opening;
mod press;
mod protocol;
mod reading;
mod send;
mod subject;
mod wait;

use jiff::Timestamp;

use self::cursors::Cursors;
pub use self::protocol::{PaneInfo, PaneRequest, Problem, Reply, ScreenText, pane_name};
use self::subject::Subject;
pub use self::wait::compile_pattern;
use super::{ClientId, PaneId, Sessions};

enum Step {
    /// Nothing yet. Besides any event, this time may change that.
    Later(Option<Timestamp>),
    /// More will follow.
    Tell(Reply),
    Finish(Reply),
}

struct Context<'a> {
    sessions: &'a mut Sessions,
    cursors: &'a mut Cursors,
    /// The panes that other scripts are in the middle of typing into.
    taken: Vec<PaneId>,
}

trait Script {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Step, Problem>;

    /// These are examined more often, and keep their links.
    fn awaited(&self) -> Vec<PaneId> {
        Vec::new()
    }

    fn typing_into(&self) -> Option<PaneId> {
        None
    }
}

struct Acknowledge;

impl Script for Acknowledge {
    fn poll(&mut self, _: &mut Context<'_>) -> Result<Step, Problem> {
        Ok(Step::Finish(Reply::default()))
    }
}

#[derive(Default)]
pub struct Scripts {
    /// The oldest first, which is the order in which they get to type.
    running: Vec<(ClientId, Box<dyn Script>)>,
    cursors: Cursors,
    due: Option<Timestamp>,
}

pub struct Answer {
    pub client: ClientId,
    pub reply: Reply,
    pub is_last: bool,
}

impl Scripts {
    /// Everything is checked first, so a bad request has no effect.
    pub fn start(
        &mut self,
        client: ClientId,
        request: PaneRequest,
        sessions: &mut Sessions,
    ) -> Result<(), Problem> {
        if request.changes_things() {
            sessions.idle_links.unattended_since = None;
        }
        let script: Box<dyn Script> = match request {
            PaneRequest::List { reference } => Box::new(reading::List::new(reference, sessions)),
            PaneRequest::MostUrgent => Box::new(reading::MostUrgent),
            PaneRequest::Describe { pane } => Box::new(reading::Describe(Subject::find(&pane, sessions)?)),
            PaneRequest::Spawn { sandbox, line, task } => {
                Box::new(opening::Open::spawn(sandbox, line, task, sessions)?)
            }
            PaneRequest::Reconnect { pane } => {
                Box::new(opening::Open::reconnect(vec![sessions.find_pane(&pane)?], sessions))
            }
            PaneRequest::Resume { sandbox } => {
                let launched = sessions.panes_of(&sandbox).filter(|pane| pane.is_launched);
                Box::new(opening::Open::reconnect(launched.map(|pane| pane.id).collect(), sessions))
            }
            PaneRequest::Forget { sandbox } => Box::new(opening::Forget { sandbox, is_marked: false }),
            PaneRequest::WorkChanged { sandbox, expires_at } => {
                sessions.note_work(sandbox, expires_at);
                Box::new(Acknowledge)
            }
            PaneRequest::Send { pane, text, presses_enter, wait } => {
                Box::new(send::SendText::new(Subject::find(&pane, sessions)?, text, presses_enter, wait))
            }
            PaneRequest::Press { pane, keys } => {
                Box::new(press::Press::new(Subject::find(&pane, sessions)?, &keys)?)
            }
            PaneRequest::Screen { pane, history, after } => {
                Box::new(reading::Screen { subject: Subject::find(&pane, sessions)?, history, after })
            }
            PaneRequest::Wait { pattern: None, after: Some(_), .. } => {
                return Err("a cursor is only for a wait for text".to_owned().into());
            }
            PaneRequest::Wait { panes, states, pattern, after, timeout } => {
                let subjects =
                    panes.iter().map(|pane| Subject::find(pane, sessions)).collect::<Result<_, _>>()?;
                let text = pattern.map(|pattern| wait::TextCondition::new(&pattern, after)).transpose()?;
                Box::new(wait::Wait::new(subjects, states, text, sessions.now, timeout))
            }
            PaneRequest::Close { pane, is_confirmed } => {
                Box::new(opening::Close { subject: Subject::find(&pane, sessions)?, is_confirmed })
            }
            PaneRequest::Events => Box::new(events::Events::default()),
        };
        self.running.push((client, script));
        Ok(())
    }

    /// For a client that has gone.
    pub fn cancel(&mut self, client: ClientId, sessions: &mut Sessions) {
        self.running.retain(|(owner, _)| *owner != client);
        self.note_awaited(sessions);
    }

    pub fn is_running(&self, client: ClientId) -> bool {
        self.running.iter().any(|(owner, _)| *owner == client)
    }

    pub fn due(&self) -> Option<Timestamp> {
        self.due.filter(|_| !self.running.is_empty())
    }

    pub fn poll(&mut self, sessions: &mut Sessions, now: Timestamp) -> Vec<Answer> {
        sessions.now = now;
        self.due = None;
        let mut answers = Vec::new();
        let mut index = 0;
        while index < self.running.len() {
            // Out of the list meanwhile, so that a panic ends it.
            let (client, mut script) = self.running.remove(index);
            let taken = self.running.iter().filter_map(|(_, other)| other.typing_into()).collect();
            match script.poll(&mut Context { sessions, cursors: &mut self.cursors, taken }) {
                Ok(Step::Later(due)) => self.due = self.due.into_iter().chain(due).min(),
                Ok(Step::Tell(reply)) => answers.push(Answer { client, reply, is_last: false }),
                Ok(Step::Finish(reply)) => {
                    answers.push(Answer { client, reply, is_last: true });
                    continue;
                }
                Err(problem) => {
                    answers.push(Answer { client, reply: problem.into(), is_last: true });
                    continue;
                }
            }
            self.running.insert(index, (client, script));
            index += 1;
        }
        self.note_awaited(sessions);
        answers
    }

    fn note_awaited(&self, sessions: &mut Sessions) {
        let awaited: Vec<_> = self.running.iter().flat_map(|(_, script)| script.awaited()).collect();
        sessions.has_changed |= awaited != sessions.awaited;
        sessions.awaited = awaited;
    }
}

impl Sessions {
    pub fn is_awaited(&self, pane: PaneId) -> bool {
        self.awaited.contains(&pane)
    }
}
