//! The fast path for when only panes have printed: it redraws the rows that they changed.

use std::ops::Range;

use ratatui::layout::Rect;

use super::{Canvas, pane};
use crate::app::App;
use crate::app::tabs::Tile;
use crate::model::Size;
use crate::session::Pane;
use crate::terminal::link::Link;

pub struct Patch<'a> {
    app: &'a App,
    pane: &'a Pane,
    /// All of the pane's cells.
    pub content: Rect,
    /// How far they move up before anything is drawn.
    pub scrolled: u16,
    rows: Range<u16>,
}

impl<'a> Patch<'a> {
    /// One for each pane in view. `None` if something lies over one, or shows its new title.
    pub fn take_all(app: &'a App) -> Option<Vec<Self>> {
        let tiles = app.view.workspace.current()?.visible_tiles(app.shared.body());
        // Every pane's damage is taken, since a full redraw repairs it too.
        let patches: Vec<_> = tiles.into_iter().map(|tile| Self::take(app, tile)).collect();
        let is_uncovered = app.view.dialogs.is_empty() && !app.shared.shows_error();
        patches.into_iter().collect::<Option<_>>().filter(|_| is_uncovered)
    }

    fn take(app: &'a App, Tile { pane, content, .. }: Tile) -> Option<Self> {
        let pane = app.shared.sessions.pane(pane)?;
        let mut emulator = pane.screen.lock();
        let damage = emulator.take_damage();
        let is_retitled = emulator.take_is_retitled();
        let is_live = app.view.workspace.scroll(pane.id).is_none()
            && pane.link == Link::Live
            && app.shared.banner(pane).is_none();
        // Another dashboard may have taken part of the damage, or have given the pane its own size.
        let is_own = pane.screen.note_reader(app.shared.client)
            && emulator.size() == Size::new(content.width, content.height);
        // Few terminals can scroll a part of a row.
        let needs_full_redraw = damage.scrolled > 0 && content.width < app.shared.area.width;
        let (scrolled, rows) = match damage.rows {
            rows if !needs_full_redraw && rows.len() < content.height.into() => (damage.scrolled, rows),
            _ => (0, 0..content.height),
        };
        (is_live && is_own && !is_retitled).then_some(Self { app, pane, content, scrolled, rows })
    }

    /// The cells that [`Self::draw`] replaces.
    pub fn area(&self) -> Rect {
        Rect { y: self.content.y + self.rows.start, height: self.rows.len() as u16, ..self.content }
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        canvas.clear(self.area());
        let cursor = pane::draw(self.app, self.pane, self.content, self.rows.clone(), canvas);
        if self.app.view.workspace.current().is_some_and(|tab| tab.focus == self.pane.id) {
            canvas.cursor = cursor;
        }
    }
}
