//! The mouse in a tab: it picks panes, drags dividers, selects text, or goes to the program.

use crossterm::event::{KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::{Tile, Workspace};
use crate::app::shared::Shared;
use crate::model::Key;
use crate::session::layout::Axis;
use crate::session::{Pane, PaneId};
use crate::terminal::MouseTracking;
use crate::terminal::input::{encode_key, encode_mouse};

const WHEEL_ROWS: usize = 3;

/// What a held button is doing. It goes on doing that wherever the pointer moves.
#[derive(Clone, Copy)]
pub(super) enum Grab {
    Program(Tile),
    Divider { pane: PaneId, axis: Axis },
    Text { tile: Tile, start: Position, has_moved: bool, was_scrolling: bool },
}

impl Workspace {
    /// Whether the focused program wants to hear of the pointer even with no button held.
    pub fn wants_mouse_motion(&self, shared: &Shared) -> bool {
        let tracking = self.focused(shared).map(|pane| pane.screen.lock().modes().mouse_tracking);
        tracking == Some(MouseTracking::AllMotion)
    }

    /// Returns whether a held button has taken the event.
    pub fn follow_grab(&mut self, event: MouseEvent, shared: &mut Shared) -> bool {
        match (self.grab, event.kind) {
            (Some(grab), MouseEventKind::Drag(_) | MouseEventKind::Up(_)) => {
                self.continue_grab(grab, event, shared);
                return true;
            }
            (_, MouseEventKind::Down(_)) => self.grab = None,
            _ => {}
        }
        false
    }

    pub fn on_mouse(&mut self, event: MouseEvent, is_double_click: bool, shared: &mut Shared) {
        let at = Position::new(event.column, event.row);
        let tiles = self.current().map(|tab| tab.visible_tiles(shared.body())).unwrap_or_default();
        let Some(tile) = tiles.into_iter().find(|tile| tile.area.contains(at)) else { return };
        let is_press = matches!(event.kind, MouseEventKind::Down(_));
        if is_press {
            self.reveal(tile.pane);
        }
        let Some(pane) = shared.sessions.pane(tile.pane) else { return };
        let modes = pane.screen.lock().modes();
        let was_scrolling = self.scrolls.contains_key(&pane.id);
        // Shift takes the mouse back from a program, as in any terminal.
        let is_for_program =
            !was_scrolling && !event.modifiers.contains(KeyModifiers::SHIFT) && shared.banner(pane).is_none();
        match event.kind {
            _ if !tile.content.contains(at) => {
                let axis = if at.x >= tile.content.right() { Axis::SideBySide } else { Axis::Stacked };
                self.grab =
                    (is_press && !shared.is_read_only).then_some(Grab::Divider { pane: tile.pane, axis });
            }
            _ if is_for_program && modes.mouse_tracking != MouseTracking::Off => {
                self.grab = is_press.then_some(Grab::Program(tile)).or(self.grab);
                self.send_mouse(tile, event, shared);
            }
            // A pager or editor has no history of ours to scroll, and arrows are what it expects.
            MouseEventKind::ScrollUp | MouseEventKind::ScrollDown
                if is_for_program && modes.alternate_screen && modes.alternate_scroll =>
            {
                self.send(tile.pane, |modes| encode_key(arrow_for(event), modes).repeat(WHEEL_ROWS), shared);
            }
            MouseEventKind::ScrollUp => self.wheel(pane, -(WHEEL_ROWS as isize)),
            MouseEventKind::ScrollDown if was_scrolling => self.wheel(pane, WHEEL_ROWS as isize),
            MouseEventKind::Down(MouseButton::Left) => {
                self.grab = Some(Grab::Text { tile, start: at, has_moved: is_double_click, was_scrolling });
                if is_double_click || was_scrolling {
                    let scroll = self.start_scrolling(pane);
                    scroll.point_at(at.x - tile.content.x, (at.y - tile.content.y) as isize);
                    if is_double_click {
                        scroll.select_word();
                    }
                }
            }
            _ => {}
        }
    }

    /// Scrolling back down to the end returns to the live screen.
    fn wheel(&mut self, pane: &Pane, rows: isize) {
        let is_selecting = self.grab.is_some();
        let scroll = self.start_scrolling(pane);
        scroll.scroll_by(rows);
        if scroll.is_at_bottom() && scroll.selection().is_none() && !is_selecting {
            self.scrolls.remove(&pane.id);
        }
    }

    fn continue_grab(&mut self, grab: Grab, event: MouseEvent, shared: &mut Shared) {
        let body = shared.body();
        let is_release = matches!(event.kind, MouseEventKind::Up(_));
        self.grab = (!is_release).then_some(grab);
        match grab {
            Grab::Program(tile) => self.send_mouse(tile, event, shared),
            Grab::Divider { .. } if is_release => {}
            Grab::Divider { pane, axis } => {
                // A border belongs to the pane on its left, and a title to the pane below it.
                let (side, to) = match axis {
                    Axis::SideBySide => (0, event.column.saturating_add(1)),
                    Axis::Stacked => (1, event.row),
                };
                if let Some(tab) = self.current_mut() {
                    tab.layout.move_divider(body, pane, axis, Some(side), &|_| to);
                    shared.sessions.set_layout(tab.id, tab.layout.clone());
                }
            }
            Grab::Text { has_moved: false, .. } if is_release => {}
            Grab::Text { tile, start, has_moved, was_scrolling } => {
                let Some(pane) = shared.sessions.pane(tile.pane) else { return };
                let scroll = self.start_scrolling(pane);
                let Rect { x, y, .. } = tile.content;
                if is_release {
                    let text = scroll.take_selected_text();
                    if !was_scrolling {
                        self.scrolls.remove(&tile.pane);
                    }
                    if let Some(text) = text {
                        shared.copy(text);
                    }
                    return;
                }
                if !has_moved {
                    scroll.point_at(start.x - x, (start.y - y) as isize);
                    scroll.start_selection();
                }
                scroll.point_at(event.column.saturating_sub(x), event.row as isize - y as isize);
                self.grab = Some(Grab::Text { tile, start, has_moved: true, was_scrolling });
            }
        }
    }

    fn send_mouse(&mut self, tile: Tile, event: MouseEvent, shared: &mut Shared) {
        let Rect { x, y, width, height } = tile.content;
        let column = event.column.saturating_sub(x).min(width.saturating_sub(1));
        let row = event.row.saturating_sub(y).min(height.saturating_sub(1));
        let encode = |modes| encode_mouse(MouseEvent { column, row, ..event }, modes);
        // A pointer that only passes over a pane must not take its size from another dashboard.
        if event.kind != MouseEventKind::Moved {
            self.send(tile.pane, encode, shared);
        } else if !shared.is_read_only {
            shared.sessions.send(tile.pane, encode);
        }
    }
}

pub fn arrow_for(wheel: MouseEvent) -> Key {
    Key::plain(if wheel.kind == MouseEventKind::ScrollUp { KeyCode::Up } else { KeyCode::Down })
}
