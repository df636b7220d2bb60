//! Which tabs fit in the bar, and where. Drawing and the mouse must agree on it.

use unicode_width::UnicodeWidthStr;

use super::{Tab, Workspace};
use crate::app::shared::Shared;
use crate::model::shorten;
use crate::session::Sessions;
use crate::session::attention::Activity;
use crate::terminal::link::Link;

const LONGEST_NAME: usize = 32;
/// Below this names say nothing, so the bar scrolls instead.
const SHORTEST_NAME: usize = 8;
/// Room for a count of hidden tabs, such as ` ‹12 `.
const OVERFLOW_WIDTH: usize = 5;
const NARROWEST_WITH_WORDS: u16 = 70;

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Badge {
    /// Has printed since it was last looked at.
    Output,
    Working,
    Down,
    Done,
    Failed,
    Waiting,
}

#[derive(Clone, Copy)]
pub enum Indicator {
    ReadOnly,
    Expiring,
    Done,
    Failed,
    Waiting,
}

pub struct Label {
    /// The tab that a click goes to. `None` for a count of hidden tabs.
    pub number: Option<usize>,
    pub x: u16,
    pub text: String,
    pub badge: Option<Badge>,
}

impl Label {
    /// A badge takes the place of the trailing space, so that tabs do not shift when one appears.
    pub fn width(&self) -> u16 {
        self.text.width() as u16 + 1
    }
}

impl Workspace {
    fn badge(tab: &Tab, sessions: &Sessions) -> Option<Badge> {
        let badge = |id| match sessions.pane(id)? {
            pane if pane.watch.activity == Activity::Waiting => Some(Badge::Waiting),
            pane if pane.watch.activity == Activity::Failed => Some(Badge::Failed),
            pane if pane.watch.activity == Activity::Done => Some(Badge::Done),
            pane if pane.watch.activity == Activity::Working => Some(Badge::Working),
            pane if matches!(pane.link, Link::Down(_) | Link::Reconnecting(_)) => Some(Badge::Down),
            pane => (pane.screen.has_unseen_output() && !sessions.is_shown(id)).then_some(Badge::Output),
        };
        tab.layout.panes().into_iter().filter_map(badge).max()
    }

    /// What stays at the right end of the bar, however many tabs there are.
    pub fn indicators(&self, shared: &Shared) -> Vec<(Indicator, String)> {
        let counts = [
            (Indicator::Expiring, shared.sessions.expiry.expiring().len(), "◔", "expiring"),
            (Indicator::Done, shared.sessions.count_panes(Activity::Done), "✓", "done"),
            (Indicator::Failed, shared.sessions.count_panes(Activity::Failed), "✗", "failed"),
            (Indicator::Waiting, shared.sessions.count_panes(Activity::Waiting), "◆", "waiting"),
        ];
        let counts = counts.into_iter().filter(|(_, count, ..)| *count > 0);
        let counts = counts.map(|(kind, count, symbol, word)| {
            let has_room = shared.area.width >= NARROWEST_WITH_WORDS;
            (
                kind,
                if has_room { format!(" {symbol} {count} {word} ") } else { format!(" {symbol} {count} ") },
            )
        });
        let read_only = shared.is_read_only.then(|| (Indicator::ReadOnly, " read-only ".into()));
        read_only.into_iter().chain(counts).collect()
    }

    pub fn tab_labels(&self, shared: &Shared) -> Vec<Label> {
        let tabs = self.tabs();
        let current = self.current_number();
        let names: Vec<_> = tabs.iter().map(|tab| tab.title(&shared.sessions)).collect();
        let label = |index: usize, longest: usize| {
            let tab = &tabs[index];
            let is_current = index + 1 == current;
            let caution = tab.layout.panes().into_iter().find_map(|pane| shared.sessions.pane(pane)?.caution);
            let name = shorten(&names[index], if is_current { LONGEST_NAME } else { longest });
            let caution = caution.map(|it| format!(" ({it})")).unwrap_or_default();
            let text = format!(" {} {name}{caution}", index + 1);
            Label {
                number: Some(index + 1),
                x: 0,
                text,
                badge: Self::badge(tab, &shared.sessions).filter(|_| !is_current),
            }
        };
        let dashboard = Label { number: Some(0), x: 0, text: " 0 sandboxes".into(), badge: None };
        let indicators: usize = self.indicators(shared).iter().map(|(_, text)| text.width()).sum();
        let room =
            usize::from(shared.area.width.saturating_sub(dashboard.width())).saturating_sub(indicators);
        let total = |labels: &[Label]| labels.iter().map(|label| usize::from(label.width())).sum::<usize>();

        let mut shown: Vec<_> = Vec::new();
        for longest in [LONGEST_NAME, 2 * SHORTEST_NAME, SHORTEST_NAME] {
            shown = (0..tabs.len()).map(|index| label(index, longest)).collect();
            if total(&shown) <= room {
                break;
            }
        }
        if total(&shown) > room {
            let room = room.saturating_sub(2 * OVERFLOW_WIDTH);
            let around = current.saturating_sub(1);
            let mut start = 0;
            let mut end = shown.len();
            while total(&shown[start..end]) > room && end - start > 1 {
                if around - start > end - 1 - around { start += 1 } else { end -= 1 }
            }
            let overflow = |hidden: &[Label], text: String| {
                let badge = hidden.iter().filter_map(|label| label.badge).max();
                (!hidden.is_empty()).then_some(Label { number: None, x: 0, text, badge })
            };
            let before = overflow(&shown[..start], format!(" ‹{start}"));
            let after = overflow(&shown[end..], format!(" {}›", shown.len() - end));
            shown = before.into_iter().chain(shown.drain(start..end)).chain(after).collect();
        }
        shown.insert(0, dashboard);
        let mut x = 0u16;
        for label in &mut shown {
            label.x = x;
            x = x.saturating_add(label.width());
        }
        shown
    }
}
