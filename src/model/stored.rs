//! What a provider keeps for a sandbox, apart from the sandbox itself.

use jiff::Timestamp;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub id: String,
    pub name: Option<String>,
    pub created_at: Option<Timestamp>,
    pub size_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// Such as `variable` or `secret`.
    pub kind: &'static str,
    pub name: String,
    /// Never that of a secret.
    pub value: Option<String>,
}
