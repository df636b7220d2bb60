//! The shortest way from a key to the screen: redrawing the one row that its echo changed.

use ratatui::layout::Rect;

use super::{Canvas, pane};
use crate::app::App;
use crate::app::workspace::Pane;
use crate::terminal::session::Link;

pub struct Echo<'a> {
    app: &'a App,
    pane: &'a Pane,
    content: Rect,
    row: u16,
}

impl<'a> Echo<'a> {
    /// `None` if the focused pane has changed elsewhere too, or something may lie over it.
    pub fn take(app: &'a App) -> Option<Self> {
        let (tab, pane) = (app.workspace.current()?, app.workspace.focused()?);
        let has_changed_widely = pane.screen.lock().take_has_changed_widely();
        let is_bare = app.dialog.is_none() && app.notice.is_none() && pane.scroll.is_none();
        if has_changed_widely || !is_bare || pane.link != Link::Live || app.outage(pane).is_some() {
            return None;
        }
        let content = tab.visible_tiles(app.body()).into_iter().find(|tile| tile.pane == pane.id)?.content;
        let row = pane.screen.lock().cursor().0.y;
        (row < content.height).then_some(Self { app, pane, content, row })
    }

    /// In the whole window.
    pub fn y(&self) -> u16 {
        self.content.y + self.row
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        canvas.clear(Rect { y: self.y(), height: 1, ..self.content });
        canvas.cursor = pane::draw(self.pane, &self.app.theme, self.content, self.row..self.row + 1, canvas);
    }
}
