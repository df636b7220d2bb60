//! How sandbar's processes start, find and talk to one another.

mod channel;
mod detach;
mod service;

pub use channel::Channel;
pub use detach::detach;
pub use service::{Listener, Service, announce_listening, is_same_user};
