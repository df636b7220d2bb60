//! Warning of a deadline, and moving it later by hand.

use std::rc::Rc;

use jiff::SignedDuration;

use crate::app::action::{Action, FileAction};
use crate::app::shared::Shared;
use crate::app::view::View;
use crate::config::Context;
use crate::ops::SandboxOp;
use crate::session::expiry::{describe_deadline, describe_extension};
use crate::session::inventory::Row;
use crate::session::{Level, Notice};

const EXTENSION: SignedDuration = SignedDuration::from_mins(30);

/// Whom the prefixed keys for extending and saving are about.
pub fn next_to_expire<'a>(view: &'a View, shared: &'a Shared) -> Option<&'a Rc<Row>> {
    shared.sessions.expiry.expiring().first().or(view.current_row(shared)).or(view.table.selected())
}

pub fn check_next(view: &View, shared: &Shared) -> Result<(), String> {
    let sandbox = &next_to_expire(view, shared).ok_or("the list is empty")?.sandbox;
    sandbox.check_extend().map_err(|reason| format!("cannot extend {}: {reason}", sandbox.name))
}

pub fn extend(rows: Vec<Rc<Row>>, view: &mut View, shared: &mut Shared) {
    for row in rows.into_iter().filter(|row| row.sandbox.check_extend().is_ok()) {
        view.run(row.target().op(SandboxOp::Extend(EXTENSION)), shared, move |result, _, shared| {
            shared.sessions.refresh(&row.key.account);
            shared.show(describe_extension(&row, result, shared.now));
        });
    }
}

/// For a dashboard that was not open when the warning was given.
pub fn repeat_warning(shared: &mut Shared) {
    if let Some(row) = shared.sessions.expiry.expiring().first().cloned() {
        warn_of(&row, shared);
    }
}

pub fn warn_of(row: &Row, shared: &mut Shared) {
    let Some(mut text) = describe_deadline(row, shared.now) else { return };
    let remedies = [
        (Action::ExtendExpiring, "extends", !shared.is_read_only && row.sandbox.check_extend().is_ok()),
        (Action::Files(FileAction::SaveExpiring), "saves its files", row.sandbox.check_exec().is_ok()),
    ];
    for (action, does, is_possible) in remedies {
        if let Some(keys) = action.shortcut(&shared.keymap, Context::Prefixed).filter(|_| is_possible) {
            text.push_str(&format!(" · {keys} {does}"));
        }
    }
    shared.show(Notice { level: Level::Warning, text });
}
