//! What providers share for talking to an API: requests, paging, waiting, and files by way of commands.

mod api;
pub mod exit_scanner;
pub mod files;
mod helper;
mod json;
pub mod keys;
mod log;
mod logins;
mod paging;
pub mod shared_state;
mod waiting;

pub use api::Api;
pub use helper::run_login_helper;
pub use json::{claims, without_nulls};
pub use log::follow_log;
pub use logins::{is_same_server, names_other_server, user_config_folder, user_data_folder};
pub use paging::every_page;
pub use waiting::wait_until;

/// Sixteen hexadecimal digits that depend on every part.
pub fn fingerprint(parts: &[&str]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, parts.join("\0").as_bytes());
    digest.as_ref().iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
