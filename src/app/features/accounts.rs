//! Adding an account.

use std::sync::Arc;

use crate::app::dialogs::Dialog;
use crate::app::shared::Shared;
use crate::app::view::View;
use crate::fleet::Account;
use crate::model::Result;
use crate::ops::{NewAccount, Op};
use crate::session::inventory::AccountStatus;

pub fn add(account: NewAccount, view: &mut View, shared: &mut Shared) {
    view.run(Op::AddAccount(account), shared, on_added);
}

fn on_added(result: Result<Arc<Account>>, view: &mut View, shared: &mut Shared) {
    match (result, view.dialogs.top_mut()) {
        (Ok(account), _) => {
            view.dialogs.pop_if(|dialog| matches!(dialog, Dialog::Account(_)), shared);
            shared.show_info(format!("added the account {}", account.name));
            shared.sessions.inventory.add_account(AccountStatus::of(&account));
        }
        (Err(error), Some(Dialog::Account(form))) => {
            form.is_checking = false;
            form.error = Some(error.to_string());
        }
        (Err(error), _) => shared.show_error(format!("no account was added: {error}")),
    }
}
