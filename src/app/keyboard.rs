//! Who gets a key or a paste: the prefix, a dialog, a field, an action or a shell.

use crossterm::event::KeyCode;
use jiff::SignedDuration;

use super::action::Action;
use super::dialog::{self, Dialog};
use super::{App, Prefix};
use crate::config::Context;
use crate::model::Key;
use crate::terminal::input::{encode_key, encode_paste};

const REPEAT_TIME: SignedDuration = SignedDuration::from_millis(700);

impl App {
    pub(super) fn on_key(&mut self, pressed: Key) {
        let key = pressed.canonical();
        let prefixed = Action::of_key(&self.keymap, Context::Prefixed, key);
        match std::mem::replace(&mut self.prefix, Prefix::Off) {
            Prefix::Pressed => return self.after_prefix(pressed, prefixed),
            Prefix::Repeating(until) if self.now < until && matches!(prefixed, Some(Action::Resize(_))) => {
                return self.after_prefix(pressed, prefixed);
            }
            _ => {}
        }
        if key != self.keymap.prefix && self.dialog.is_none() && self.context().is_none() {
            return self.type_key(pressed);
        }
        (self.needs_drawing, self.notice) = (true, None);
        if key == self.keymap.prefix {
            self.prefix = Prefix::Pressed;
        } else if let Some(dialog) = self.dialog.take() {
            self.on_dialog_key(dialog, key);
        } else if self.context() == Some(Context::Dashboard) && self.table.is_editing_filter {
            self.on_filter_key(key);
        } else if let Some(search) =
            self.workspace.focused_scroll().filter(|scroll| scroll.is_typing_search())
        {
            search.on_search_key(key);
        } else if let Some(action) =
            self.context().and_then(|context| Action::of_key(&self.keymap, context, key))
        {
            self.perform(action);
        }
    }

    fn after_prefix(&mut self, key: Key, action: Option<Action>) {
        self.needs_drawing = true;
        match (key.text().and_then(|character| character.to_digit(10)), action) {
            _ if key.canonical() == self.keymap.prefix => {
                if self.dialog.is_none() && self.context().is_none() {
                    self.type_key(key);
                }
            }
            (Some(number), _) if number as usize > self.workspace.tabs().len() => {
                self.tell(format!("there is no tab {number}"))
            }
            (Some(number), _) => {
                self.dialog = None;
                self.workspace.select(number as usize);
            }
            (None, Some(action)) => {
                self.dialog = None;
                self.perform(action);
                if matches!(action, Action::Resize(_)) {
                    self.prefix = Prefix::Repeating(self.now + REPEAT_TIME);
                }
            }
            (None, None) if key.code == KeyCode::Esc => {}
            (None, None) => self.tell(format!("{} {} does nothing", self.keymap.prefix, key.canonical())),
        }
    }

    fn on_filter_key(&mut self, key: Key) {
        match (key.code, Action::of_key(&self.keymap, Context::Dashboard, key)) {
            (KeyCode::Enter, _) => self.table.is_editing_filter = false,
            _ if dialog::is_cancel(key) => {
                self.table.is_editing_filter = false;
                self.table.filter.reset();
            }
            (KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown, Some(action)) => {
                self.perform(action)
            }
            _ => dialog::edit(&mut self.table.filter, key),
        }
    }

    fn type_key(&mut self, key: Key) {
        if key != Key::plain(KeyCode::Enter) || !self.revive_focused_pane() {
            self.type_into_tab(|modes| encode_key(key, modes));
        }
    }

    /// Pasted text is never taken for shortcuts.
    pub(super) fn on_paste(&mut self, text: &str) {
        (self.needs_drawing, self.prefix) = (true, Prefix::Off);
        match (self.context(), &mut self.dialog) {
            (_, Some(Dialog::Create(form))) => {
                form.focused_input().into_iter().for_each(|input| dialog::paste(input, text))
            }
            (_, Some(Dialog::Account(form))) => {
                form.focused_input().into_iter().for_each(|input| dialog::paste(input, text))
            }
            (_, Some(Dialog::Pick(picker))) => picker.change_query(|query| dialog::paste(query, text)),
            (_, Some(Dialog::Rename { name, .. })) => dialog::paste(name, text),
            (_, Some(Dialog::Inspect(dialog))) => dialog.paste(text),
            (_, Some(Dialog::Work(dialog))) => dialog.paste(text),
            (_, Some(_)) => {}
            (Some(Context::Dashboard), None) if self.table.is_editing_filter => {
                dialog::paste(&mut self.table.filter, text)
            }
            (Some(Context::Dashboard), None) => {}
            _ => match self.workspace.focused_scroll().filter(|scroll| scroll.is_typing_search()) {
                Some(scroll) => scroll.change_query(|query| dialog::paste(query, text)),
                None => {
                    self.stop_scrolling();
                    if !self.look_for_image(text) {
                        self.type_into_tab(|modes| encode_paste(text, modes));
                    }
                }
            },
        }
    }
}
