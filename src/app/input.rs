//! Who gets a key, a paste or the mouse: the prefix, a dialog, a field, an action or a shell.

use crossterm::event::{KeyCode, MouseButton, MouseEvent, MouseEventKind};
use jiff::{SignedDuration, Timestamp};
use ratatui::layout::Position;

use super::action::{Action, DialogAction, Direction, Motion, Press, TabAction};
use super::dialogs::Dialog;
use super::features::{image, verbs};
use super::regions::Regions;
use super::tabs::arrow_for;
use super::{App, field};
use crate::config::Context;
use crate::model::Key;
use crate::session::PaneId;
use crate::terminal::input::{Input, MAX_PASTE_BYTES};

const REPEAT_TIME: SignedDuration = SignedDuration::from_millis(700);
const DOUBLE_CLICK: SignedDuration = SignedDuration::from_millis(400);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prefix {
    Off,
    Pressed,
    /// Resizing keys go on working without it until then.
    Repeating(Timestamp),
}

impl App {
    pub(super) fn on_input(&mut self, input: Input) {
        match input {
            Input::Key(key) => self.on_key(key),
            Input::Paste(text) => self.on_paste(&text),
            Input::Mouse(event) => self.on_mouse(event),
            Input::Focus(has_focus) => self.shared.has_focus = has_focus,
            Input::OversizedPaste => {
                let limit = MAX_PASTE_BYTES >> 20;
                self.shared.show_error(format!("nothing was pasted: the limit is {limit} MiB"));
            }
            Input::Answer(_) => {}
        }
    }

    fn on_key(&mut self, pressed: Key) {
        let Self { view, shared, .. } = self;
        let key = pressed.canonical();
        let prefixed = Action::of_key(&shared.keymap, Context::Prefixed, key);
        let resizes = matches!(prefixed, Some(Action::Tab(TabAction::Resize(_))));
        let is_prefixed = match std::mem::replace(&mut self.prefix, Prefix::Off) {
            Prefix::Off => false,
            Prefix::Pressed => true,
            Prefix::Repeating(until) => shared.now < until && resizes,
        };
        if is_prefixed {
            return self.after_prefix(pressed, prefixed);
        }
        let is_answer_key = || {
            Action::of_key(&shared.keymap, Context::Dashboard, key) == Some(Action::Tab(TabAction::Answer))
        };
        // The key that began it ends it too, unless that is one which the user needs for typing.
        if view.answering.is_some()
            && (key == shared.keymap.prefix || (key.text().is_none() && is_answer_key()))
        {
            view.answering = None;
            shared.needs_drawing = true;
            if key != shared.keymap.prefix {
                return;
            }
        }
        if key != shared.keymap.prefix && view.dialogs.is_empty() && view.context().is_none() {
            return self.type_key(pressed);
        }
        shared.needs_drawing = true;
        shared.notice = None;
        if key == shared.keymap.prefix {
            self.prefix = Prefix::Pressed;
        } else if !view.dialogs.is_empty() {
            self.on_dialog_key(key);
        } else if view.context() == Some(Context::Dashboard) && view.table.is_editing_filter {
            self.on_filter_key(key);
        } else if let Some(scroll) = view.workspace.typing_search() {
            scroll.on_search_key(Press::new(key, &[Context::Form], &shared.keymap));
        } else if let Some(action) = view.context().and_then(|it| Action::of_key(&shared.keymap, it, key)) {
            self.perform(action);
        }
    }

    fn on_dialog_key(&mut self, key: Key) {
        if let Some(choice) = self.view.dialogs.on_key(key, &self.view.workspace, &mut self.shared) {
            self.on_choice(choice);
        }
    }

    fn after_prefix(&mut self, key: Key, action: Option<Action>) {
        let Self { view, shared, .. } = self;
        shared.needs_drawing = true;
        match (key.text().and_then(|character| character.to_digit(10)), action) {
            _ if key.canonical() == shared.keymap.prefix => {
                if view.dialogs.is_empty() && view.context().is_none() {
                    self.type_key(key);
                }
            }
            (Some(number), _) if number as usize > view.workspace.tabs().len() => {
                shared.show_info(format!("there is no tab {number}"))
            }
            (Some(number), _) => {
                view.dialogs.clear(shared);
                view.workspace.select(number as usize);
            }
            (None, Some(action)) => {
                view.dialogs.clear(shared);
                self.perform(action);
                if matches!(action, Action::Tab(TabAction::Resize(_))) {
                    self.prefix = Prefix::Repeating(self.shared.now + REPEAT_TIME);
                }
            }
            (None, None) if key.code == KeyCode::Esc => {}
            (None, None) => {
                shared.show_info(format!("{} {} does nothing", shared.keymap.prefix, key.canonical()))
            }
        }
    }

    fn on_filter_key(&mut self, key: Key) {
        let table = &mut self.view.table;
        let press = Press::new(key, &[Context::Form], &self.shared.keymap);
        match (key.code, Action::of_key(&self.shared.keymap, Context::Dashboard, key)) {
            _ if press.in_dialog() == Some(DialogAction::Submit) => table.is_editing_filter = false,
            _ if press.cancels() => {
                table.is_editing_filter = false;
                table.filter.reset();
            }
            (KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown, Some(action)) => {
                self.perform(action)
            }
            _ => field::edit(&mut table.filter, key),
        }
    }

    fn type_key(&mut self, key: Key) {
        let Some(pane) = self.view.keyboard_pane() else { return };
        self.shared.needs_drawing |= self.view.workspace.focused_scroll().is_some();
        self.view.workspace.stop_scrolling();
        if key != Key::plain(KeyCode::Enter) || !self.reconnect(pane) {
            self.view.workspace.type_key(pane, key, &mut self.shared);
        }
    }

    /// Does what a pane's banner offers for Enter, and returns whether it offered anything.
    fn reconnect(&mut self, pane: PaneId) -> bool {
        let Self { view, shared, .. } = self;
        let Some(pane) = shared.sessions.pane(pane) else { return false };
        if shared.banner(pane).is_none_or(|banner| banner.remedy.is_none()) {
            return false;
        }
        match pane
            .needed_verb(&shared.sessions.inventory)
            .zip(shared.sessions.inventory.get(&pane.key).cloned())
        {
            Some((verb, row)) => verbs::propose(verb, &[row], view, shared),
            None => shared.sessions.connect(pane.id, true),
        }
        shared.needs_drawing = true;
        shared.notice = None;
        true
    }

    /// Pasted text is never taken for shortcuts.
    fn on_paste(&mut self, text: &str) {
        let Self { view, shared, .. } = self;
        shared.needs_drawing = true;
        self.prefix = Prefix::Off;
        if !view.dialogs.is_empty() {
            view.dialogs.on_paste(text);
        } else if view.context() == Some(Context::Dashboard) {
            if view.table.is_editing_filter {
                field::paste(&mut view.table.filter, text);
            }
        } else if let Some(scroll) = view.workspace.typing_search() {
            scroll.change_query(|query| field::paste(query, text));
        } else {
            view.workspace.stop_scrolling();
            if let Some(pane) = view.keyboard_pane()
                && !image::look_for(text, view, shared)
            {
                view.workspace.type_paste(pane, text, shared);
            }
        }
    }

    fn on_mouse(&mut self, event: MouseEvent) {
        let Self { view, shared, .. } = self;
        let at = Position::new(event.column, event.row);
        shared.needs_drawing |= event.kind != MouseEventKind::Moved;
        let mut is_double_click = false;
        if let MouseEventKind::Down(_) = event.kind {
            let last = self.last_click.replace((at, shared.now));
            is_double_click = last.is_some_and(|(was, time)| was == at && shared.now < time + DOUBLE_CLICK);
            self.prefix = Prefix::Off;
            view.answering = None;
        }
        if view.workspace.follow_grab(event, shared) {
            return;
        }
        match (view.dialogs.top(), event.kind) {
            (Some(_), MouseEventKind::ScrollUp | MouseEventKind::ScrollDown) => {
                self.on_dialog_key(arrow_for(event))
            }
            (Some(&Dialog::Overview(selected)), MouseEventKind::Down(_)) => {
                let tiles = view.workspace.overview_tiles(selected, shared.body());
                if let Some((pane, _)) = tiles.into_iter().find(|(_, area)| area.contains(at)) {
                    view.dialogs.clear(shared);
                    view.workspace.reveal(pane);
                }
            }
            (Some(_), _) => {}
            (None, MouseEventKind::Down(MouseButton::Left)) if at.y < shared.body().y => {
                self.click_tab_bar(at.x)
            }
            (None, _) if view.workspace.current().is_none() => self.on_list_mouse(event, is_double_click),
            (None, _) => view.workspace.on_mouse(event, is_double_click, shared),
        }
    }

    fn click_tab_bar(&mut self, x: u16) {
        let labels = self.view.workspace.tab_labels(&self.shared);
        let Some(label) = labels.iter().find(|it| (it.x..it.x + it.width()).contains(&x)) else { return };
        match label.number {
            Some(number) => self.view.workspace.select(number),
            None => self.perform(Action::Tab(TabAction::PickTab)),
        }
    }

    fn on_list_mouse(&mut self, event: MouseEvent, is_double_click: bool) {
        let rows = Regions::of(&self.shared).rows();
        let index = self.view.table.first_visible() + usize::from(event.row.saturating_sub(rows.y));
        let at = Position::new(event.column, event.row);
        let is_on_row = rows.contains(at) && index < self.view.table.shown().len();
        match event.kind {
            _ if self.view.answering.is_some() => {}
            MouseEventKind::ScrollUp => self.perform(Action::Move(Motion::Step(Direction::Up))),
            MouseEventKind::ScrollDown => self.perform(Action::Move(Motion::Step(Direction::Down))),
            MouseEventKind::Down(MouseButton::Left) if is_on_row && is_double_click => {
                self.perform(Action::Tab(TabAction::Shell))
            }
            MouseEventKind::Down(MouseButton::Left) if is_on_row => self.view.table.select_index(index),
            _ => {}
        }
    }
}
