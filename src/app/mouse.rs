//! The mouse: it picks tabs, rows and panes, drags dividers, selects text, or goes to the program.

use crossterm::event::{KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use jiff::{SignedDuration, Timestamp};
use ratatui::layout::{Position, Rect};

use super::action::{Action, Direction, Motion};
use super::dialog::Dialog;
use super::layout::Axis;
use super::table::Regions;
use super::workspace::{PaneId, Tile};
use super::{App, Prefix};
use crate::model::Key;
use crate::terminal::MouseTracking;
use crate::terminal::input::{encode_key, encode_mouse};

const WHEEL_ROWS: usize = 3;
const DOUBLE_CLICK: SignedDuration = SignedDuration::from_millis(400);

#[derive(Default)]
pub struct Pointer {
    grab: Option<Grab>,
    last_click: Option<(Position, Timestamp)>,
}

/// What a held button is doing. It goes on doing that wherever the pointer moves.
#[derive(Clone, Copy)]
enum Grab {
    Program(Tile),
    Divider { pane: PaneId, axis: Axis },
    Text { tile: Tile, start: Position, has_moved: bool, was_scrolling: bool },
}

impl App {
    /// Whether the focused program wants to hear of the pointer even with no button held.
    pub fn wants_mouse_motion(&self) -> bool {
        self.workspace
            .focused()
            .is_some_and(|pane| pane.screen.lock().modes().mouse_tracking == MouseTracking::AllMotion)
    }

    pub(super) fn on_mouse(&mut self, event: MouseEvent) {
        let at = Position::new(event.column, event.row);
        self.needs_drawing |= event.kind != MouseEventKind::Moved;
        let mut is_double_click = false;
        if let MouseEventKind::Down(_) = event.kind {
            let last = self.pointer.last_click.replace((at, self.now));
            is_double_click = last.is_some_and(|(place, time)| place == at && self.now < time + DOUBLE_CLICK);
            (self.prefix, self.pointer.grab) = (Prefix::Off, None);
        }
        match (self.pointer.grab, event.kind) {
            (Some(grab), MouseEventKind::Drag(_) | MouseEventKind::Up(_)) => self.continue_grab(grab, event),
            (_, MouseEventKind::ScrollUp | MouseEventKind::ScrollDown)
                if let Some(dialog) = self.dialog.take() =>
            {
                self.on_dialog_key(dialog, arrow_for(event));
            }
            (_, MouseEventKind::Down(_)) if let Some(Dialog::Overview { selected }) = self.dialog => {
                if let Some((pane, _)) =
                    self.overview_tiles(selected).into_iter().find(|tile| tile.1.contains(at))
                {
                    self.dialog = None;
                    self.workspace.reveal(pane);
                }
            }
            _ if self.dialog.is_some() => {}
            (_, MouseEventKind::Down(MouseButton::Left)) if at.y < self.body().y => self.click_tab_bar(at.x),
            _ => match self.workspace.current() {
                None => self.on_dashboard_mouse(event, is_double_click),
                Some(tab) => {
                    if let Some(tile) =
                        tab.visible_tiles(self.body()).into_iter().find(|tile| tile.area.contains(at))
                    {
                        self.on_tile_mouse(tile, event, is_double_click);
                    }
                }
            },
        }
    }

    fn click_tab_bar(&mut self, x: u16) {
        let labels = self.tab_labels();
        match labels
            .iter()
            .find(|label| (label.x..label.x + label.width()).contains(&x))
            .map(|label| label.number)
        {
            Some(Some(number)) => self.workspace.select(number),
            Some(None) => self.perform(Action::PickTab),
            None => {}
        }
    }

    fn on_dashboard_mouse(&mut self, event: MouseEvent, is_double_click: bool) {
        let rows = Regions::of(self.body(), self.inventory.problems().count()).rows();
        let index = self.table.first_visible() + usize::from(event.row.saturating_sub(rows.y));
        let is_on_row =
            rows.contains(Position::new(event.column, event.row)) && index < self.table.shown().len();
        match event.kind {
            MouseEventKind::ScrollUp => self.perform(Action::Move(Motion::Step(Direction::Up))),
            MouseEventKind::ScrollDown => self.perform(Action::Move(Motion::Step(Direction::Down))),
            MouseEventKind::Down(MouseButton::Left) if is_on_row && is_double_click => {
                self.perform(Action::Shell)
            }
            MouseEventKind::Down(MouseButton::Left) if is_on_row => self.table.select_index(index),
            _ => {}
        }
    }

    fn on_tile_mouse(&mut self, tile: Tile, event: MouseEvent, is_double_click: bool) {
        let at = Position::new(event.column, event.row);
        let is_press = matches!(event.kind, MouseEventKind::Down(_));
        if is_press {
            self.workspace.reveal(tile.pane);
        }
        let Some(pane) = self.workspace.pane(tile.pane) else { return };
        let (modes, was_scrolling) = (pane.screen.lock().modes(), pane.scroll.is_some());
        // Shift takes the mouse back from a program, as in any terminal.
        let is_for_program =
            !was_scrolling && !event.modifiers.contains(KeyModifiers::SHIFT) && self.outage(pane).is_none();
        match event.kind {
            _ if !tile.content.contains(at) => {
                let axis = if at.x >= tile.content.right() { Axis::SideBySide } else { Axis::Stacked };
                self.pointer.grab = is_press.then_some(Grab::Divider { pane: tile.pane, axis });
            }
            _ if is_for_program && modes.mouse_tracking != MouseTracking::Off => {
                self.pointer.grab = is_press.then_some(Grab::Program(tile)).or(self.pointer.grab);
                self.send_mouse(tile, event);
            }
            // A pager or editor has no history of ours to scroll, and arrows are what it expects.
            MouseEventKind::ScrollUp | MouseEventKind::ScrollDown
                if is_for_program && modes.alternate_screen && modes.alternate_scroll =>
            {
                self.send(tile.pane, |modes| encode_key(arrow_for(event), modes).repeat(WHEEL_ROWS));
            }
            MouseEventKind::ScrollUp => self.wheel(tile.pane, -(WHEEL_ROWS as isize)),
            MouseEventKind::ScrollDown if was_scrolling => self.wheel(tile.pane, WHEEL_ROWS as isize),
            MouseEventKind::Down(MouseButton::Left) => {
                self.pointer.grab =
                    Some(Grab::Text { tile, start: at, has_moved: is_double_click, was_scrolling });
                if (is_double_click || was_scrolling)
                    && let Some(pane) = self.workspace.pane_mut(tile.pane)
                {
                    let scroll = pane.start_scrolling();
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
    fn wheel(&mut self, pane: PaneId, rows: isize) {
        let is_selecting = self.pointer.grab.is_some();
        let Some(pane) = self.workspace.pane_mut(pane) else { return };
        let scroll = pane.start_scrolling();
        scroll.scroll_by(rows);
        if scroll.is_at_bottom() && scroll.selection().is_none() && !is_selecting {
            pane.scroll = None;
        }
    }

    fn continue_grab(&mut self, grab: Grab, event: MouseEvent) {
        let (body, is_release) = (self.body(), matches!(event.kind, MouseEventKind::Up(_)));
        self.pointer.grab = (!is_release).then_some(grab);
        match grab {
            Grab::Program(tile) => self.send_mouse(tile, event),
            Grab::Divider { .. } if is_release => {}
            Grab::Divider { pane, axis } => {
                // A border belongs to the pane on its left, and a title to the pane below it.
                let (side, to) = if axis == Axis::SideBySide {
                    (0, event.column.saturating_add(1))
                } else {
                    (1, event.row)
                };
                self.workspace
                    .current_mut()
                    .map(|tab| tab.layout.move_divider(body, pane, axis, Some(side), &|_| to));
            }
            Grab::Text { has_moved: false, .. } if is_release => {}
            Grab::Text { tile, start, has_moved, was_scrolling } => {
                let Some(pane) = self.workspace.pane_mut(tile.pane) else { return };
                let (scroll, Rect { x, y, .. }) = (pane.start_scrolling(), tile.content);
                if is_release {
                    let text = scroll.take_selected_text();
                    pane.scroll.take_if(|_| !was_scrolling);
                    return text.into_iter().for_each(|text| self.copy(text));
                }
                if !has_moved {
                    scroll.point_at(start.x - x, (start.y - y) as isize);
                    scroll.start_selection();
                }
                scroll.point_at(event.column.saturating_sub(x), event.row as isize - y as isize);
                self.pointer.grab = Some(Grab::Text { tile, start, has_moved: true, was_scrolling });
            }
        }
    }

    fn send_mouse(&mut self, tile: Tile, event: MouseEvent) {
        let Rect { x, y, width, height } = tile.content;
        let column = event.column.saturating_sub(x).min(width.saturating_sub(1));
        let row = event.row.saturating_sub(y).min(height.saturating_sub(1));
        self.send(tile.pane, |modes| encode_mouse(MouseEvent { column, row, ..event }, modes));
    }
}

fn arrow_for(wheel: MouseEvent) -> Key {
    Key::plain(if wheel.kind == MouseEventKind::ScrollUp { KeyCode::Up } else { KeyCode::Down })
}
