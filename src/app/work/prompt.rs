//! Asking for one line: a local path, or a command.

use crossterm::event::KeyCode;
use tui_input::Input;

use super::transfer::Sequel;
use super::{Behind, Target, Task, Wanted, WorkDialog, check_reach};
use crate::app::App;
use crate::app::dialog::{edit, is_cancel};
use crate::model::{Key, plural};
use crate::provider::files::Entry;

pub struct Prompt {
    pub question: Question,
    pub input: Input,
    pub behind: Behind,
}

pub enum Question {
    Save(Vec<Target>, Wanted),
    Download(Target, Entry),
    /// Into this folder of the sandbox.
    Upload(Target, String),
    Command(Vec<Target>),
}

/// The one by name, or how many there are.
pub fn name_all(targets: &[Target]) -> String {
    match targets {
        [only] => only.reference(),
        _ => plural(targets.len(), "sandbox", "sandboxes"),
    }
}

/// A terminal quotes the path of a file that is dropped on it.
pub(super) fn unquoted(text: &str) -> String {
    let is_quoted = text.starts_with(['\'', '"']) || text.contains('\\');
    let words = shlex::split(text).filter(|words| is_quoted && words.len() == 1);
    words.and_then(|mut words| words.pop()).unwrap_or_else(|| text.to_owned())
}

impl App {
    pub(super) fn ask(&mut self, question: Question, behind: Behind) {
        let suggestion = match question {
            Question::Save(..) | Question::Download(..) => self.work.last_folder.clone().unwrap_or_default(),
            Question::Upload(..) => String::new(),
            Question::Command(_) => self.work.last_command.clone(),
        };
        self.show(WorkDialog::Prompt(Prompt { question, input: suggestion.into(), behind }));
    }

    pub(super) fn on_question_key(&mut self, mut prompt: Prompt, key: Key) {
        let typed = prompt.input.value().trim().to_owned();
        let needs_text = matches!(prompt.question, Question::Upload(..) | Question::Command(_));
        if is_cancel(key) {
            self.dialog = prompt.behind.map(|dialog| *dialog);
        } else if key.code == KeyCode::Enter && !(needs_text && typed.is_empty()) {
            self.submit(prompt.question, typed, prompt.behind);
        } else {
            edit(&mut prompt.input, key);
            self.show(WorkDialog::Prompt(prompt));
        }
    }

    fn submit(&mut self, question: Question, typed: String, behind: Behind) {
        let (title, items) = match question {
            Question::Command(targets) => return self.run_command(targets, typed),
            Question::Upload(target, to) => {
                let (keys, from) = (vec![target.key()], unquoted(&typed));
                let title = format!("Uploading {from}");
                let job = self.start_job(Task::Upload { target, from: from.into(), to });
                return self.await_transfer(job, title, keys, Sequel::Report("upload it"), behind);
            }
            Question::Download(target, entry) => {
                let name = entry.name().to_owned();
                (format!("Downloading {name}"), vec![(target, Wanted::Path { path: entry.path, name })])
            }
            Question::Save(mut targets, wanted) => {
                targets.retain(|target| check_reach(&target.sandbox).is_ok());
                let title = format!("Saving the files of {}", name_all(&targets));
                (title, targets.into_iter().map(|target| (target, wanted.clone())).collect())
            }
        };
        let keys = items.iter().map(|(target, _)| target.key()).collect();
        let folder = if typed.is_empty() { ".".into() } else { unquoted(&typed).into() };
        let job = self.start_job(Task::Download { items, folder, is_read_only: self.is_read_only });
        self.work.last_folder = Some(typed);
        self.await_transfer(job, title, keys, Sequel::Report("save it"), behind);
    }
}
