//! An account's last list, kept so that the next dashboard has rows to draw before any answer.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::config::state_file::{self, Format};
use crate::model::{Capabilities, Sandbox, Shells, State};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Row {
    id: String,
    name: String,
    state: String,
    image: Option<String>,
    created_at: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
struct Rows {
    rows: Vec<Row>,
}

impl Format for Rows {}

impl From<&Sandbox> for Row {
    fn from(sandbox: &Sandbox) -> Self {
        let Sandbox { id, name, state, image, created_at, .. } = sandbox;
        let state = state.as_str().to_owned();
        Self { id: id.clone(), name: name.clone(), state, image: image.clone(), created_at: *created_at }
    }
}

impl From<Row> for Sandbox {
    /// It gets no verbs, since what they would keep is not known. A shell looks at the real state first.
    fn from(Row { id, name, state, image, created_at }: Row) -> Self {
        let state = State::iter().find(|known| known.as_str() == state).unwrap_or_default();
        let capabilities = Capabilities { shells: Some(Shells::default()), ..Capabilities::default() };
        Self { id, name, state, image, created_at, capabilities, ..Self::default() }.cleaned()
    }
}

pub async fn read(file: &Path) -> Result<Vec<Row>, String> {
    let file = file.to_owned();
    let read = tokio::task::spawn_blocking(move || state_file::read::<Rows>(&file)).await;
    Ok(read.map_err(|error| error.to_string())??.map(|file| file.rows).unwrap_or_default())
}

/// A cache that cannot be written costs only a slower first frame.
pub fn write(file: PathBuf, rows: Vec<Row>) {
    tokio::task::spawn_blocking(move || state_file::write(&file, &Rows { rows }));
}
