//! The real daemon, with real bubblewrap.

mod bad_days;

use crate::behaviour::Backend;
use crate::support::Server;

pub struct Local;

impl Backend for Local {
    const ACCOUNT: &str = "local";

    fn start() -> Self {
        Self
    }

    fn account(&self) -> String {
        "provider = \"local\"".into()
    }

    fn token(&self) -> Option<String> {
        None
    }

    fn server(&self) -> Option<&Server> {
        None
    }

    fn seed(&self, _names: &[String]) -> bool {
        false
    }

    fn wakeups(&self) -> Option<usize> {
        None
    }
}

crate::behaviour_suite!(Local);
