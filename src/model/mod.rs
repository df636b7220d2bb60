//! The words that every layer shares. Nothing here does I/O.

mod endpoint;
mod error;
mod key;
mod sandbox;
mod size;
mod spec;
mod text;
mod time;
mod verb;

pub use endpoint::{Endpoint, web_url};
pub use error::{Error, Result};
pub use key::Key;
pub use sandbox::{Capabilities, Deadline, Fact, Sandbox, SandboxKey, Shells, State};
pub use size::Size;
pub use spec::{Field, Network, Spec, check_name};
pub use text::{clean, did_you_mean, plural, shorten};
pub use time::{brief_duration, parse_duration};
pub use verb::{Consequence, Unavailable, Verb};
