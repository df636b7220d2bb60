//! Opening the user's editor on the current sandbox.

use crate::app::shared::Shared;
use crate::app::view::View;
use crate::model::Result;
use crate::ops::SandboxOp;

pub fn check(view: &View, shared: &Shared) -> Result<(), String> {
    let sandbox = &view.current_row(shared).ok_or("the list is empty")?.sandbox;
    let usable = sandbox.check_usable(sandbox.capabilities.exec.is_some());
    usable.map_err(|reason| format!("cannot edit {}: {reason}", sandbox.name))
}

pub fn open(view: &mut View, shared: &mut Shared) {
    let Some(target) = view.current_row(shared).map(|row| row.target()) else { return };
    view.run(
        target.op(SandboxOp::OpenEditor),
        shared,
        move |result: Result<String>, _, shared| match result {
            // A warning, such as that ssh is not set up, matters more.
            Ok(_) if shared.notice.is_some() => {}
            Ok(done) => shared.show_info(done),
            Err(error) => shared.show_error(format!("cannot edit {}: {error}", target.sandbox.name)),
        },
    );
}
