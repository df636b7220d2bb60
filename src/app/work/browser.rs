//! The file browser: one folder of one sandbox, and the start of the selected file.

use crossterm::event::KeyCode;

use super::prompt::Question;
use super::transfer::Sequel;
use super::{JobId, Target, Task, WorkDialog, plain_lines};
use crate::app::App;
use crate::app::dialog::{Dialog, is_cancel};
use crate::model::{Key, Result, clean};
use crate::provider::files::{Entry, FileKind};

pub struct Browser {
    pub target: Target,
    /// `None` until the first listing.
    pub folder: Option<String>,
    pub entries: Vec<Entry>,
    pub selected: usize,
    pub preview: Preview,
    /// How far the preview is scrolled, while it fills the dialog.
    pub reading: Option<usize>,
    pub problem: Option<String>,
    /// The listing under way, and the path to select in it.
    listing: Option<(JobId, Option<String>)>,
}

pub enum Preview {
    None,
    Loading(JobId),
    Text { lines: Vec<String>, is_cut: bool },
    Note(String),
}

impl Browser {
    pub fn entry(&self) -> Option<&Entry> {
        self.entries.get(self.selected)
    }

    pub fn is_loading(&self) -> bool {
        self.listing.is_some()
    }

    fn previewing(&self) -> Option<JobId> {
        if let Preview::Loading(job) = self.preview { Some(job) } else { None }
    }

    pub(super) fn on_preview(&mut self, job: JobId, result: Result<Vec<u8>>) {
        if self.previewing() != Some(job) {
            return;
        }
        self.preview = match result {
            Ok(bytes) if bytes.is_empty() => Preview::Note("empty".into()),
            Ok(bytes) if bytes.contains(&0) => Preview::Note("not text".into()),
            Ok(bytes) => {
                let is_cut = self.entry().is_some_and(|entry| entry.size > bytes.len() as u64);
                Preview::Text { lines: plain_lines(&String::from_utf8_lossy(&bytes)), is_cut }
            }
            Err(error) => Preview::Note(clean(&error.to_string())),
        };
    }
}

impl App {
    pub(super) fn open_browser(&mut self, target: Target) {
        let mut browser = Browser {
            target,
            folder: None,
            entries: Vec::new(),
            selected: 0,
            preview: Preview::None,
            reading: None,
            problem: None,
            listing: None,
        };
        self.list_folder(&mut browser, String::new(), None);
        self.show(WorkDialog::Browser(browser));
    }

    /// Reaches the browser also behind another dialog.
    pub(super) fn with_browser(&mut self, change: impl FnOnce(&mut Self, &mut Browser)) {
        let mut open = self.dialog.take();
        let mut dialog = open.as_mut();
        while let Some(Dialog::Work(work)) = dialog {
            dialog = match &mut **work {
                WorkDialog::Browser(browser) => {
                    change(self, browser);
                    break;
                }
                WorkDialog::Prompt(prompt) => prompt.behind.as_deref_mut(),
                WorkDialog::Progress { behind, .. } => behind.as_deref_mut(),
                WorkDialog::Results | WorkDialog::Image(_) => None,
            };
        }
        self.dialog = open;
    }

    fn list_folder(&mut self, browser: &mut Browser, path: String, select: Option<String>) {
        let job = self.start_job(Task::List(browser.target.clone(), path));
        let outdated = browser.listing.replace((job, select));
        self.cancel_job(outdated.map(|(job, _)| job));
    }

    pub(super) fn list_again(&mut self, browser: &mut Browser, select: Option<String>) {
        let select = select.or_else(|| browser.entry().map(|entry| entry.path.clone()));
        self.list_folder(browser, browser.folder.clone().unwrap_or_default(), select);
    }

    pub(super) fn on_folder(
        &mut self,
        browser: &mut Browser,
        job: JobId,
        result: Result<(String, Vec<Entry>)>,
    ) {
        let Some((_, select)) = browser.listing.take_if(|(awaited, _)| *awaited == job) else { return };
        match result {
            Ok((folder, entries)) => {
                let found = entries.iter().position(|entry| Some(&entry.path) == select.as_ref());
                (browser.folder, browser.entries) = (Some(folder), entries);
                (browser.selected, browser.problem) = (found.unwrap_or(0), None);
                browser.reading = browser.reading.filter(|_| found.is_some());
                self.preview(browser);
            }
            Err(error) => browser.problem = Some(clean(&error.to_string())),
        }
    }

    fn preview(&mut self, browser: &mut Browser) {
        self.cancel_job(browser.previewing());
        browser.preview = match browser.entry() {
            Some(entry) if matches!(entry.kind, FileKind::File | FileKind::Link) => {
                Preview::Loading(self.start_job(Task::Preview(browser.target.clone(), entry.path.clone())))
            }
            _ => Preview::None,
        };
    }

    pub(super) fn on_browser_key(&mut self, mut browser: Browser, key: Key) {
        let (target, entry) = (browser.target.clone(), browser.entry().cloned());
        let is_close = is_cancel(key) || key.text() == Some('q');
        let is_back = matches!(key.code, KeyCode::Left | KeyCode::Backspace) || key.text() == Some('h');
        let is_open = matches!(key.code, KeyCode::Enter | KeyCode::Right) || key.text() == Some('l');
        let behind = |browser| Some(Dialog::Work(WorkDialog::Browser(browser).into()).into());
        browser.problem = None;
        match (key.text(), entry, browser.folder.clone()) {
            _ if browser.reading.is_some() && (is_close || is_back) => browser.reading = None,
            _ if is_close => {
                self.cancel_job(browser.previewing());
                return self.cancel_job(browser.listing.map(|(job, _)| job));
            }
            (Some('r'), ..) => self.list_again(&mut browser, None),
            (Some('u' | 'e'), ..) if let Err(reason) = self.check_writable() => {
                browser.problem = Some(reason)
            }
            (Some('u'), _, Some(folder)) => {
                return self.ask(Question::Upload(target, folder), behind(browser));
            }
            (Some('d'), Some(entry), _) => {
                return self.ask(Question::Download(target, entry), behind(browser));
            }
            (Some('e'), Some(entry), _) if entry.kind != FileKind::Folder => {
                let (keys, title) = (vec![target.key()], format!("Fetching {}", entry.name()));
                let job = self.start_job(Task::Fetch(target, entry.path));
                return self.await_transfer(job, title, keys, Sequel::Report("edit it"), behind(browser));
            }
            (.., Some(folder)) if is_back => {
                let parent = folder.rsplit_once('/').map_or("", |(parent, _)| parent);
                self.list_folder(&mut browser, format!("{parent}/"), Some(folder.clone()));
            }
            (_, Some(entry), _) if is_open => match (entry.kind, &browser.preview) {
                (FileKind::File, _) | (FileKind::Link, Preview::Text { .. }) => browser.reading = Some(0),
                _ => self.list_folder(&mut browser, entry.path, None),
            },
            _ => self.move_in(&mut browser, key),
        }
        self.show(WorkDialog::Browser(browser));
    }

    fn move_in(&mut self, browser: &mut Browser, key: Key) {
        match (&mut browser.reading, &browser.preview) {
            (Some(scrolled), Preview::Text { lines, .. }) => {
                let tops = lines.len().saturating_sub(usize::from(self.body().height / 2)) + 1;
                *scrolled = self.moved(key, *scrolled, tops).unwrap_or(*scrolled);
            }
            (Some(_), _) => {}
            (None, _) => {
                let moved = self.moved(key, browser.selected, browser.entries.len());
                if let Some(index) = moved.filter(|index| *index != browser.selected) {
                    browser.selected = index;
                    self.preview(browser);
                }
            }
        }
    }
}
