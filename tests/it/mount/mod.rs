//! Git in a mounted folder. The cases that hold for containers too also run against real engines.

pub mod plain;
pub mod protected;
mod untrusted;

use crate::behaviour::{Backend, Rig};
use crate::providers::local::Local;
use crate::support::Home;

const NAME: &str = r#"Zoë "Z" O'Neil \ $HOME; #1"#;
/// Leaves a file in the user's home if it is ever run outside.
const MARK: &str = "touch $HOME/marker; false";

#[macro_export]
macro_rules! mount_suite {
    ($backend:ty $(, $reason:literal)?) => {
        $crate::mount_suite!(@cases $backend, [$(#[ignore = $reason])?],
            plain::a_commit_is_by_the_user_and_no_other_setting_comes_along
            plain::a_linked_worktree_has_its_repository
            plain::housekeeping_spares_worktrees_outside
            protected::the_repositorys_own_data_cannot_be_changed
            protected::an_unprotected_sandbox_is_not_resumed_as_a_protected_one
            protected::a_submodule_cannot_be_changed_or_replaced
            protected::hooks_and_config_among_the_files_cannot_be_changed
            protected::files_are_edited_and_history_is_read_but_nothing_is_committed
            protected::a_link_in_place_of_a_guarded_file_is_not_mounted_at_the_next_start
        );
    };
    (@cases $backend:ty, $attributes:tt, $($module:ident::$case:ident)*) => {
        $($crate::mount_suite!(@case $backend, $attributes, $module::$case);)*
    };
    (@case $backend:ty, [$(#[$attribute:meta])?], $module:ident::$case:ident) => {
        #[test]
        $(#[$attribute])?
        fn $case() {
            $crate::mount::$module::$case($crate::behaviour::Rig::<$backend>::new());
        }
    };
}

mount_suite!(Local);

impl Home {
    fn works_inside(&self, sandbox: &str, script: &str) -> bool {
        self.run(&["exec", sandbox, "--", "sh", "-ec", script]).status == 0
    }

    /// Makes `app`, with one commit.
    pub fn make_repository(&self) {
        self.write("name", NAME);
        self.on_host(
            r#"git config --global user.name "$(cat name)"; git config --global user.email zoe@example.com
            git init -qb main app; echo one >app/file; git -C app add file; git -C app commit -qm first"#,
        );
    }
}

/// Returns its REF.
#[track_caller]
fn mounting<B: Backend>(rig: &Rig<B>, folder: &str, flags: &[&str]) -> String {
    let name = format!("box-{}", fastrand::u32(..));
    rig.create(&name, &[&["--mount", folder, "--network", "none"], flags].concat())
}
