//! The output of a command or a log, passed on as updates.

use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until, timeout_at};

use super::runner::Context;
use super::{CommandOutcome, Job, Outcome, Update};
use crate::fleet::Resolved;
use crate::model::Result;
use crate::net::Chunks;
use crate::provider::support::files::{Channel, Printed};

/// Of paced output, no more than this is passed on at a time.
pub const KEPT_OUTPUT_BYTES: usize = 64 << 10;
const OUTPUT_INTERVAL: Duration = Duration::from_millis(150);
const LOG_BATCH_TIME: Duration = Duration::from_millis(40);
const LOG_BATCH_LINES: usize = 2000;

pub async fn exec(found: &Resolved, job: &Job, input: Option<Chunks>, context: &Context) -> Outcome {
    let (printer, mut printed) = mpsc::channel(2);
    let reporting = async {
        if context.is_paced {
            return report_at_a_steady_pace(printed, context).await;
        }
        while let Some((channel, bytes)) = printed.recv().await {
            context.send(Update::Output(channel, bytes)).await;
        }
    };
    let (outcome, ()) = tokio::join!(found.run(job, input, printer, &context.cancel), reporting);
    // A container that is stopped kills its commands, which looks like any other SIGKILL.
    if outcome == CommandOutcome::Exited(128 + libc::SIGKILL)
        && let Some(fate) = found.fate().await
    {
        context.send(Update::Warning(format!("{}: {fate}", found.reference()))).await;
    }
    Outcome::Ran(outcome)
}

/// The command never waits for the screen.
async fn report_at_a_steady_pace(mut printed: Printed, context: &Context) {
    let mut tail = Vec::new();
    let mut pace = interval(OUTPUT_INTERVAL);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            next = printed.recv() => {
                let Some((_, bytes)) = next else { break };
                tail.extend_from_slice(&bytes);
                tail.drain(..tail.len().saturating_sub(KEPT_OUTPUT_BYTES));
            }
            _ = pace.tick(), if !tail.is_empty() => {
                if context.try_send(Update::Output(Channel::Stdout, tail.clone().into())) {
                    tail.clear();
                }
            }
        }
    }
    context.send(Update::Output(Channel::Stdout, tail.into())).await;
}

pub async fn log(found: &Resolved, follow: bool, context: &Context) -> Result<()> {
    let mut log = found.account.log(&found.sandbox, follow).await?;
    while let Some(mut batch) = log.next().await? {
        let due = Instant::now() + LOG_BATCH_TIME;
        let mut outcome = Ok(());
        while context.is_paced && batch.len() < LOG_BATCH_LINES && outcome.is_ok() {
            match timeout_at(due, log.next()).await {
                Ok(Ok(Some(lines))) => batch.extend(lines),
                Ok(Err(error)) => outcome = Err(error),
                Ok(Ok(None)) | Err(_) => break,
            }
        }
        context.send(Update::Lines(batch)).await;
        outcome?;
        if context.is_paced {
            sleep_until(due).await;
        }
    }
    Ok(())
}
