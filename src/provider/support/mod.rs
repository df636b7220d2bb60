//! What providers share for talking to an API: requests, paging, waiting, and files by way of commands.

mod api;
pub mod exit_scanner;
pub mod files;
mod json;
mod log;
mod logins;
mod paging;
pub mod shared_state;
mod waiting;

pub use api::Api;
pub use json::{claims, without_nulls};
pub use log::follow_log;
pub use logins::{is_same_server, names_other_server, user_config_folder, user_data_folder};
pub use paging::every_page;
pub use waiting::wait_until;
