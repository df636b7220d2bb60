//! Reading a whole list from a server that gives it a page at a time.

use std::collections::HashSet;

use crate::model::{Error, Result};

const MAX_PAGES: usize = 1000;

/// `ask` takes a cursor, and returns that page's items and the next cursor.
pub async fn every_page<T, F>(ask: impl Fn(Option<String>) -> F) -> Result<Vec<T>>
where
    F: Future<Output = Result<(Vec<T>, Option<String>)>>,
{
    let (mut all, mut cursor, mut cursors) = (Vec::new(), None, HashSet::new());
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
