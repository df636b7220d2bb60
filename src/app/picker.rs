//! A list to choose from by typing part of a name: commands, tabs, sandboxes or URLs.

use crossterm::event::{KeyCode, KeyModifiers};
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use tui_input::Input;
use url::Url;

use super::App;
use super::action::Action;
use super::dialog::{self, Dialog};
use super::workspace::PaneId;
use crate::model::{Key, SandboxKey, web_url};

#[derive(Clone, PartialEq)]
pub enum Choice {
    Action(Action),
    Dashboard,
    Pane(PaneId),
    SplitWith(SandboxKey),
    Snapshot(Box<super::snapshots::SnapshotOrder>),
    Browse(Url),
    Copy(Url),
}

pub struct Item {
    pub label: String,
    pub detail: String,
    pub choice: Choice,
    searched: String,
}

impl Item {
    pub fn new(label: impl Into<String>, detail: String, choice: Choice) -> Self {
        let label = label.into();
        Self { searched: format!("{label} {detail}"), label, detail, choice }
    }

    /// Found by this name and its label, and not by its detail.
    pub fn also_known_as(self, name: &str) -> Self {
        Self { searched: format!("{name} {}", self.label), ..self }
    }
}

pub struct Picker {
    pub title: &'static str,
    pub query: Input,
    pub selected: usize,
    items: Vec<Item>,
    /// Indices of the items that match, the best first.
    matches: Vec<usize>,
}

impl Picker {
    pub fn new(title: &'static str, items: Vec<Item>) -> Self {
        Self { title, query: Input::default(), selected: 0, matches: (0..items.len()).collect(), items }
    }

    pub fn item_count(&self) -> usize {
        self.items.len()
    }

    pub fn matches(&self) -> impl ExactSizeIterator<Item = &Item> {
        self.matches.iter().map(|&index| &self.items[index])
    }

    pub fn choice(&self) -> Option<Choice> {
        self.matches().nth(self.selected).map(|item| item.choice.clone())
    }

    pub(super) fn step(&mut self, by: isize) {
        self.selected = (self.selected as isize + by).rem_euclid(self.matches.len().max(1) as isize) as usize;
    }

    pub(super) fn on_key(&mut self, key: Key) {
        match (key.modifiers, key.code) {
            (_, KeyCode::Down) | (KeyModifiers::CONTROL, KeyCode::Char('n' | 'j')) => self.step(1),
            (_, KeyCode::Up) | (KeyModifiers::CONTROL, KeyCode::Char('p' | 'k')) => self.step(-1),
            _ => self.change_query(|query| dialog::edit(query, key)),
        }
    }

    pub(super) fn change_query(&mut self, change: impl FnOnce(&mut Input)) {
        change(&mut self.query);
        let pattern =
            Pattern::new(self.query.value(), CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
        let mut config = Config::DEFAULT;
        config.prefer_prefix = true;
        let (mut matcher, mut buffer) = (Matcher::new(config), Vec::new());
        let score = |(index, item): (usize, &Item)| {
            Some((
                std::cmp::Reverse(pattern.score(Utf32Str::new(&item.searched, &mut buffer), &mut matcher)?),
                index,
            ))
        };
        let mut scored: Vec<_> = self.items.iter().enumerate().filter_map(score).collect();
        scored.sort();
        (self.matches, self.selected) = (scored.into_iter().map(|(_, index)| index).collect(), 0);
    }
}

impl App {
    pub(super) fn open_tab_picker(&mut self) {
        let mut items = vec![Item::new("0 sandboxes", "the dashboard".into(), Choice::Dashboard)];
        for (index, tab) in self.workspace.tabs().iter().enumerate() {
            let Some(pane) = self.workspace.pane(tab.focus) else { continue };
            let detail = format!("{} {}", pane.reference(), pane.screen.lock().title());
            items.push(Item::new(
                format!("{} {}", index + 1, self.tab_name(tab)),
                detail.trim_end().into(),
                Choice::Pane(pane.id),
            ));
        }
        let mut picker = Picker::new("Tabs", items);
        picker.selected = self.workspace.current_number();
        self.dialog = Some(Dialog::Pick(picker));
    }

    pub(super) fn open_sandbox_picker(&mut self) {
        let mut rows: Vec<_> =
            self.inventory.rows().filter(|row| row.sandbox.capabilities.shells.is_some()).collect();
        rows.sort_by_key(|row| (&row.sandbox.state, row.feed, &row.words));
        let items = rows.into_iter().map(|row| {
            let caution = row.sandbox.caution.map(|caution| format!(" · {caution}")).unwrap_or_default();
            let detail = format!("{} · {}{caution}", row.key.account, row.sandbox.state);
            Item::new(&row.sandbox.name, detail, Choice::SplitWith(row.key.clone()))
        });
        self.dialog = Some(Dialog::Pick(Picker::new("Split with a shell in", items.collect())));
    }

    pub(super) fn open_url_picker(&mut self) {
        let Some(pane) = self.workspace.focused() else { return };
        let urls = match &pane.scroll {
            Some(scroll) => scroll.urls(),
            None => {
                let transcript = pane.screen.lock().transcript();
                transcript.urls(transcript.top.line..transcript.line_count())
            }
        };
        let item = |text: &String| Some(Item::new(text, String::new(), Choice::Browse(web_url(text)?)));
        match urls.iter().filter_map(item).collect::<Vec<_>>() {
            items if items.is_empty() => self.tell("there is no URL on screen"),
            items => self.dialog = Some(Dialog::Pick(Picker::new("URLs on screen", items))),
        }
    }
}
