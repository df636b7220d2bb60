//! Noting that sandboxes have gone, and letting go of their work when its time is up.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::timeout;

use super::record::ref_prefix;
use super::{Work, WorkStore, find_sandbox, source};
use crate::fleet::Resolved;
use crate::model::Result;
use crate::ops::runner::Context;

const LOOKUPS_AT_ONCE: usize = 8;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

fn store(context: &Context) -> WorkStore {
    WorkStore::new(&context.fleet.folders.state())
}

/// For a sandbox that has been deleted, or whose id a new one has taken.
pub async fn retire(found: &Resolved, context: &Context) {
    if let Ok(Some(work)) = found.account.work_of(&found.sandbox.id)
        && let Ok(mut locked) = store(context).lock(&work).await
    {
        let _ = locked.mark_gone();
        drop(locked);
        remove_expired(context).await;
    }
}

/// Asks the providers which of the sandboxes still exist.
pub async fn list(context: &Context) -> Result<Vec<Work>> {
    let (records, problems) = store(context).all();
    for problem in problems {
        context.warn(problem);
    }
    let look_up = |work: Work| async move {
        let finding = async { find_sandbox(&mut store(context).lock(&work).await?, context).await };
        if let Ok(Err(error)) = timeout(LOOKUP_TIMEOUT, finding).await {
            context.warn(format!("it is unknown whether {} still exists: {error}", work.reference()));
        }
    };
    let unsure: Vec<_> = records.into_iter().filter(|work| work.gone_at.is_none()).collect();
    stream::iter(unsure).map(look_up).buffer_unordered(LOOKUPS_AT_ONCE).count().await;
    remove_expired(context).await;
    Ok(store(context).all().0)
}

pub async fn remove_expired(context: &Context) {
    let now = Timestamp::now();
    for work in store(context).all().0 {
        let Some(until) = work.kept_until(context.fleet.work_limits) else { continue };
        if (!work.has_had_work || until <= now)
            && let Ok(locked) = store(context).lock(&work).await
        {
            delete_refs(&locked, context).await;
            locked.remove();
        }
    }
}

pub async fn delete_refs(work: &Work, context: &Context) {
    for repository in &work.repositories {
        if source::check_not_shared(repository.git_dir(), context).is_ok() {
            let _ = repository.git(context).delete_refs(&ref_prefix(&work.id)).await;
        }
    }
}
