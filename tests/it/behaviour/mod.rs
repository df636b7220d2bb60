//! One suite for every provider. What a sandbox says it can do, in `ls --json`, decides what is asked of it.

pub mod exec;
pub mod failures;
pub mod files;
pub mod lifecycle;
pub mod links;
pub mod observe;
pub mod ports;
pub mod shells;
pub mod snapshots;
pub mod ssh;
pub mod work;

use serde_json::Value;

use crate::support::{Home, Relay, Server, Terminal, skip, tls};

/// A provider's server: a double, or the real one.
pub trait Backend: Sized {
    const ACCOUNT: &str = "work";

    fn start() -> Self;

    /// The keys of its `[accounts.NAME]` table. A double's include `token = "…"` with [`TOKEN`] or [`Self::token`].
    fn account(&self) -> String;

    /// Gives the user whatever else they need to reach it.
    fn prepare(&self, _home: &mut Home) {}

    /// The key that it accepts, if it asks for one.
    fn token(&self) -> Option<String> {
        Some(TOKEN.into())
    }

    /// The double that answers listings. A real server has none.
    fn server(&self) -> Option<&Server>;

    /// What its terminals pass through.
    fn relays(&self) -> Vec<&Relay> {
        self.server().map(|server| &server.relay).into_iter().collect()
    }

    /// What `create ACCOUNT/NAME` needs besides.
    fn create_flags(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether a sandbox can be given a name.
    fn takes_names(&self) -> bool {
        true
    }

    /// Whether what a command writes is part of the sandbox, and so of its snapshots.
    fn runs_commands_inside(&self) -> bool {
        true
    }

    /// Adds running sandboxes as another tool would, and returns whether sandbar is able to list such.
    fn seed(&self, names: &[String]) -> bool;

    /// How often a request has created, woken or extended a sandbox, or reset its idle clock. A real server cannot say.
    fn wakeups(&self) -> Option<usize>;
}

pub const TOKEN: &str = "test-key-0123456789abcdef0123456789";

/// A user with one account on a backend.
pub struct Rig<B> {
    pub home: Home,
    pub backend: B,
}

impl<B: Backend> Rig<B> {
    pub fn new() -> Self {
        let (mut home, backend) = (Home::new(), B::start());
        backend.prepare(&mut home);
        home.configure(&format!("[accounts.{}]\n{}", B::ACCOUNT, backend.account()));
        Self { home, backend }
    }

    /// With a double that speaks TLS and HTTP/2, as the vendors' servers do.
    pub fn over_tls() -> Self {
        let mut rig = tls::with_secure_servers(Self::new);
        let authority = rig.home.write("authority.pem", tls::certificate());
        rig.home.set("SSL_CERT_FILE", authority.display());
        rig
    }

    pub fn create_command(&self, name: &str) -> Vec<String> {
        let target =
            if self.backend.takes_names() { format!("{}/{name}", B::ACCOUNT) } else { B::ACCOUNT.into() };
        ["create".into(), target].into_iter().chain(self.backend.create_flags()).collect()
    }

    /// Returns its REF.
    #[track_caller]
    pub fn create(&self, name: &str, flags: &[&str]) -> String {
        let command = self.create_command(name);
        self.home.ok(&command.iter().map(String::as_str).chain(flags.iter().copied()).collect::<Vec<_>>())
    }

    #[track_caller]
    pub fn listed(&self, reference: &str) -> Value {
        self.home.find(reference).unwrap_or_else(|| panic!("{reference} is not listed"))
    }

    /// Says so when the answer skips something.
    pub fn can(&self, reference: &str, capability: &str) -> bool {
        let can = self.listed(reference)["can"].as_array().unwrap().contains(&capability.into());
        if !can {
            skip(&format!("{reference} does not have `{capability}`"));
        }
        can
    }

    /// A dashboard with a live shell in its one tab.
    #[track_caller]
    pub fn open(&self, reference: &str) -> Terminal {
        let terminal = self.home.terminal(&["open", reference]);
        terminal.sees_prompt();
        terminal
    }
}

impl Terminal {
    /// Waits for a shell to ask for a command.
    #[track_caller]
    pub fn sees_prompt(&self) -> &Self {
        self.wait("a prompt", |screen| {
            let (row, _) = screen.cursor_position();
            let line = screen.rows(0, u16::MAX).nth(row.into())?;
            line.split('│').any(|part| part.trim_end().ends_with(['$', '#'])).then_some(self)
        })
    }
}

/// Makes a test of every case for a backend. A second argument is the reason to leave them to `make test-interop`.
#[macro_export]
macro_rules! behaviour_suite {
    ($backend:ty $(, $reason:literal)?) => {
        $crate::behaviour_suite!(@cases $backend, [$(#[ignore = $reason])?],
            lifecycle::a_sandbox_is_created_listed_and_deleted
            lifecycle::each_verb_keeps_what_it_says
            lifecycle::a_deadline_moves_later
            lifecycle::a_name_is_resumed_or_else_created
            lifecycle::what_cannot_be_honoured_is_refused
            lifecycle::every_page_is_listed_and_names_stay_text
            lifecycle::looking_is_free
            lifecycle::the_manual_says_what_it_can_do
            exec::a_command_gets_its_words_and_gives_its_status
            exec::any_bytes_pass_through_a_command
            exec::a_command_that_is_given_up_ends
            exec::a_background_command_outlives_sandbar
            files::files_are_listed_read_and_changed
            files::folders_are_copied_in_across_and_out
            failures::a_failing_server_gives_a_short_true_message
            failures::a_create_is_sent_once
            failures::a_hung_account_delays_no_other
            ports::a_listening_port_is_listed
            ports::a_server_is_reached_through_forward
            observe::metrics_are_read_or_refused
            observe::a_log_is_read_or_refused
            observe::observing_wakes_nothing
            shells::a_pane_is_a_working_terminal
            shells::quitting_ends_nothing_and_closing_ends_the_shell
            shells::a_script_drives_panes_and_runs_a_command_on_a_terminal
            shells::the_shell_command_passes_bytes_through
            snapshots::a_snapshot_holds_files_and_says_what_it_costs
            ssh::openssh_runs_commands_and_copies_files
            ssh::rsync_and_git_work_over_ssh
            work::a_task_ends_in_a_branch
            work::a_repository_goes_in_and_a_branch_comes_out
            work::work_is_rescued_after_a_turn_and_before_a_delete
            links::output_survives_a_bad_network
        );
    };
    (@cases $backend:ty, $attributes:tt, $($module:ident::$case:ident)*) => {
        $($crate::behaviour_suite!(@case $backend, $attributes, $module::$case);)*
    };
    (@case $backend:ty, [$(#[$attribute:meta])?], $module:ident::$case:ident) => {
        #[test]
        $(#[$attribute])?
        fn $case() {
            $crate::behaviour::$module::$case($crate::behaviour::Rig::<$backend>::new());
        }
    };
}
