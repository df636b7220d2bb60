//! A list to choose from by typing part of a name: commands, tabs, sandboxes or URLs.

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use tui_input::Input;
use url::Url;

use super::confirm::SnapshotRequest;
use super::{Choice, Response, cycle};
use crate::app::action::{Action, DialogAction, Direction, Motion, Press};
use crate::app::field;
use crate::app::shared::Shared;
use crate::app::tabs::Workspace;
use crate::model::{SandboxKey, web_url};
use crate::session::Pane;
use crate::session::PaneId;
use crate::session::inventory::Inventory;

#[derive(Clone, PartialEq)]
pub enum Pick {
    Action(Action),
    Dashboard,
    Pane(PaneId),
    SplitWith(SandboxKey),
    Snapshot(Box<SnapshotRequest>),
    /// With the id of its record.
    Work(String),
    /// One that this sandbox was refused.
    Host(SandboxKey, String),
    Browse(Url),
    Copy(Url),
}

pub struct Item {
    pub label: String,
    pub detail: String,
    pub pick: Pick,
    searched: String,
}

impl Item {
    pub fn new(label: impl Into<String>, detail: String, pick: Pick) -> Self {
        let label = label.into();
        Self { searched: format!("{label} {detail}"), label, detail, pick }
    }

    /// Found by this name and its label, and not by its detail.
    pub fn with_alias(self, name: &str) -> Self {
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

    pub fn pick(&self) -> Option<Pick> {
        self.matches().nth(self.selected).map(|item| item.pick.clone())
    }

    pub(super) fn respond(&mut self, press: Press) -> Response {
        let count = self.matches.len();
        match (press.action, self.pick()) {
            _ if press.cancels() => return Response::Pop,
            (Some(Action::Dialog(DialogAction::Submit)), Some(pick)) => {
                return Response::Submit(Choice::Picked(pick));
            }
            (Some(Action::Dialog(DialogAction::CopyOrNext)), Some(Pick::Browse(url))) => {
                return Response::Submit(Choice::Picked(Pick::Copy(url)));
            }
            (Some(Action::Move(Motion::Step(Direction::Up))), _) => {
                self.selected = cycle(self.selected, count, false)
            }
            (Some(_), _) => self.selected = cycle(self.selected, count, true),
            (None, _) => self.change_query(|query| field::edit(query, press.key)),
        }
        Response::Stay
    }

    pub(super) fn change_query(&mut self, change: impl FnOnce(&mut Input)) {
        change(&mut self.query);
        let pattern =
            Pattern::new(self.query.value(), CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
        let mut config = Config::DEFAULT;
        config.prefer_prefix = true;
        let mut matcher = Matcher::new(config);
        let mut buffer = Vec::new();
        let score = |(index, item): (usize, &Item)| {
            let score = pattern.score(Utf32Str::new(&item.searched, &mut buffer), &mut matcher)?;
            Some((std::cmp::Reverse(score), index))
        };
        let mut scored: Vec<_> = self.items.iter().enumerate().filter_map(score).collect();
        scored.sort();
        self.matches = scored.into_iter().map(|(_, index)| index).collect();
        self.selected = 0;
    }
}

pub fn of_tabs(workspace: &Workspace, shared: &Shared) -> Picker {
    let mut items = vec![Item::new("0 sandboxes", "the dashboard".into(), Pick::Dashboard)];
    for (index, tab) in workspace.tabs().iter().enumerate() {
        let Some(pane) = shared.sessions.pane(tab.focus) else { continue };
        let label = format!("{} {}", index + 1, tab.title(&shared.sessions));
        let detail = format!("{} {}", pane.reference(), pane.screen.lock().title());
        items.push(Item::new(label, detail.trim_end().into(), Pick::Pane(pane.id)));
    }
    Picker { selected: workspace.current_number(), ..Picker::new("Tabs", items) }
}

pub fn of_sandboxes(inventory: &Inventory) -> Picker {
    let mut rows: Vec<_> = inventory.rows().filter(|row| row.sandbox.capabilities.shells.is_some()).collect();
    rows.sort_by_key(|row| (&row.sandbox.state, row.account_index, &row.words));
    let items = rows.into_iter().map(|row| {
        let caution = row.sandbox.caution.map(|caution| format!(" · {caution}")).unwrap_or_default();
        let detail = format!("{} · {}{caution}", row.key.account, row.sandbox.state);
        Item::new(&row.sandbox.name, detail, Pick::SplitWith(row.key.clone()))
    });
    Picker::new("Split with a shell in", items.collect())
}

/// `None` if the pane shows no URL.
pub fn of_urls(pane: &Pane, workspace: &Workspace) -> Option<Picker> {
    let urls = match workspace.scroll(pane.id) {
        Some(scroll) => scroll.urls(),
        None => {
            let transcript = pane.screen.lock().transcript();
            transcript.urls(transcript.top.line..transcript.line_count(), pane.screen.lock().size().columns())
        }
    };
    let item = |text: &String| Some(Item::new(text, String::new(), Pick::Browse(web_url(text)?)));
    let items: Vec<_> = urls.iter().filter_map(item).collect();
    (!items.is_empty()).then(|| Picker::new("URLs on screen", items))
}
