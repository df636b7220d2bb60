//! The size of a terminal.

use serde::{Deserialize, Serialize};

/// Caps what one screen can allocate.
const MAX_SIDE: u16 = 2000;

/// Never zero in either direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    cols: u16,
    rows: u16,
}

impl Size {
    pub fn new(columns: u16, rows: u16) -> Self {
        Self { cols: columns.clamp(1, MAX_SIDE), rows: rows.clamp(1, MAX_SIDE) }
    }

    pub fn columns(self) -> u16 {
        self.cols
    }

    pub fn rows(self) -> u16 {
        self.rows
    }

    pub fn area(self) -> usize {
        usize::from(self.cols) * usize::from(self.rows)
    }
}

impl Default for Size {
    fn default() -> Self {
        Self::new(80, 24)
    }
}

impl std::str::FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let side = |text: &str| text.trim().parse().ok().filter(|side| (1..=MAX_SIDE).contains(side));
        let sides = text.split_once(['x', 'X']);
        let size = sides.and_then(|(columns, rows)| Some(Self::new(side(columns)?, side(rows)?)));
        size.ok_or_else(|| format!("expected COLSxROWS, such as 80x24, each from 1 to {MAX_SIDE}"))
    }
}
