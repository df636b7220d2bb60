//! Who owns a file or a folder, and what its mode allows.

/// What is left out stays as it is, or as it would be for a new file.
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub mode: Option<u32>,
    /// A name or a number.
    pub owner: Option<String>,
    /// A name or a number.
    pub group: Option<String>,
}

impl Attributes {
    pub fn of_mode(mode: u32) -> Self {
        Self { mode: Some(mode), ..Self::default() }
    }

    /// As `chmod` takes it, or empty.
    pub(super) fn octal_mode(&self) -> String {
        self.mode.map(|mode| format!("{mode:o}")).unwrap_or_default()
    }

    /// As `chown` takes them, or empty.
    pub(super) fn owners(&self) -> String {
        let owner = self.owner.clone().unwrap_or_default();
        match &self.group {
            Some(group) => format!("{owner}:{group}"),
            None => owner,
        }
    }
}
