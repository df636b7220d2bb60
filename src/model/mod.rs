//! The words that every layer shares. Nothing here does I/O.

mod capabilities;
mod cost;
mod endpoint;
mod error;
mod field;
mod filter;
mod key;
mod resources;
mod sandbox;
mod setting;
mod size;
mod socket;
mod spec;
mod stored;
mod text;
mod time;
mod verb;
mod volume;

pub use capabilities::{Capabilities, Exec, Reattach, Shells, SnapshotSupport, Touch};
pub use cost::{Rates, Totals};
pub use endpoint::{Endpoint, Service, web_url};
pub use error::{Error, Result};
pub use field::{CreateField, Field};
pub use filter::Condition;
pub use key::Key;
pub use resources::{Metrics, Resources, brief_bytes, parse_bytes, parse_cpus};
pub use sandbox::{Deadline, Fact, HeldShell, NamedSandbox, Sandbox, SandboxKey, State};
pub use setting::{NewSetting, ServiceAction, SettingKind};
pub use size::Size;
pub use socket::ListeningSocket;
pub use spec::{Network, Spec, check_name};
pub use stored::{Setting, Snapshot};
pub use text::{abridge, clean, did_you_mean, plain_lines, plural, shorten};
pub use time::{brief_duration, parse_duration};
pub use verb::{Consequence, Unavailable, Verb};
pub use volume::{Volume, VolumeFeature};
