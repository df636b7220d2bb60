//! Reading a whole list from a server that gives it a page at a time.

use std::collections::HashSet;
use std::hash::Hash;

use crate::model::{Error, Result};

const MAX_PAGES: usize = 1000;

/// `ask` takes a cursor, which the first page lacks, and returns that page's items and the next cursor.
pub async fn every_page<T, C, F>(ask: impl Fn(Option<C>) -> F) -> Result<Vec<T>>
where
    C: Clone + Eq + Hash,
    F: Future<Output = Result<(Vec<T>, Option<C>)>>,
{
    let mut all = Vec::new();
    let mut cursor = None;
    let mut cursors = HashSet::new();
    while cursors.len() < MAX_PAGES && cursors.insert(cursor.clone()) {
        let (items, next) = ask(cursor).await?;
        all.extend(items);
        if next.is_none() {
            return Ok(all);
        }
        cursor = next;
    }
    Err(Error::Failed("the list does not end".into()))
}
