//! Keeps every result small and prompt. A call that is slow goes on, and long output is read a page at a time.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::ops::catch_panic;

/// With the other fields, a result stays under 20,000 characters, well below where clients divert it to a file.
pub const PAGE_CHARACTERS: usize = 15_000;
/// Some clients give up after a minute.
const PATIENCE: Duration = Duration::from_secs(48);
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_KEPT_BYTES: usize = 4 << 20;
const MAX_RUNNING: usize = 64;
const MAX_FINISHED: usize = 32;

#[derive(Default)]
pub struct Call {
    pub cancel: CancellationToken,
    output: RefCell<VecDeque<u8>>,
    /// How much of the output's start is no longer kept.
    dropped: Cell<usize>,
    result: RefCell<Option<Result<Value, String>>>,
    ended: CancellationToken,
}

#[derive(Default)]
pub struct Calls {
    kept: RefCell<BTreeMap<u64, Rc<Call>>>,
    last_id: Cell<u64>,
}

impl Call {
    pub fn print(&self, bytes: &[u8]) {
        let mut output = self.output.borrow_mut();
        output.extend(bytes);
        let excess = output.len().saturating_sub(MAX_KEPT_BYTES);
        output.drain(..excess);
        self.dropped.set(self.dropped.get() + excess);
    }

    /// In bytes, with what is no longer kept.
    pub fn printed(&self) -> usize {
        self.dropped.get() + self.output.borrow().len()
    }

    fn finish(&self, result: Result<Value>) {
        let result = result.map_err(|error| format!("{error:#}")).map(|value| {
            let json = value.to_string();
            if json.len() <= PAGE_CHARACTERS {
                return value;
            }
            self.print(json.as_bytes());
            json!({ "note": "the result is long, so its JSON is in `output`" })
        });
        self.result.replace(Some(result));
        self.ended.cancel();
    }

    /// As much as fits from `start` on, and how many bytes that is.
    fn page(&self, start: usize) -> (String, usize) {
        let mut output = self.output.borrow_mut();
        let rest = output.make_contiguous().get(start..).unwrap_or_default();
        let mut length = rest.len().min(PAGE_CHARACTERS);
        loop {
            // It ends before a character, and not inside one.
            let is_inside = |at: &usize| rest.get(*at).is_some_and(|byte| byte & 0xc0 == 0x80);
            length = (length.saturating_sub(3)..=length).rfind(|at| !is_inside(at)).unwrap_or(length);
            let text = String::from_utf8_lossy(&rest[..length]);
            if json!(text).to_string().len() <= PAGE_CHARACTERS + 2 {
                return (text.into_owned(), length);
            }
            length = length * 3 / 4;
        }
    }
}

impl Calls {
    pub async fn start<F: Future<Output = Result<Value>> + 'static>(
        &self,
        work: impl FnOnce(Rc<Call>) -> F,
        cancelled: &CancellationToken,
    ) -> Result<Value> {
        let call = Rc::new(Call::default());
        let id = self.keep(call.clone())?;
        let working = catch_panic(work(call.clone()));
        let own = call.clone();
        tokio::task::spawn_local(
            async move { own.finish(working.await.unwrap_or_else(|bug| Err(bug.into()))) },
        );
        let Some(result) = cancelled.run_until_cancelled(self.answer(id, &call, 0)).await else {
            call.cancel.cancel();
            return Err(anyhow!("cancelled"));
        };
        if call.ended.is_cancelled() && !result.as_ref().is_ok_and(|value| value.get("next_cursor").is_some())
        {
            self.kept.borrow_mut().remove(&id);
        }
        result
    }

    fn keep(&self, call: Rc<Call>) -> Result<u64> {
        let mut kept = self.kept.borrow_mut();
        let finished: Vec<_> =
            kept.iter().filter(|(_, it)| it.ended.is_cancelled()).map(|(id, _)| *id).collect();
        ensure!(kept.len() - finished.len() < MAX_RUNNING, "at most {MAX_RUNNING} calls can run at once");
        for id in finished.iter().rev().skip(MAX_FINISHED) {
            kept.remove(id);
        }
        self.last_id.set(self.last_id.get() + 1);
        kept.insert(self.last_id.get(), call);
        Ok(self.last_id.get())
    }

    pub async fn go_on(&self, cursor: &str) -> Result<Value> {
        let place =
            cursor.trim().split_once(':').and_then(|(id, at)| Some((id.parse().ok()?, at.parse().ok()?)));
        let found = place.and_then(|(id, offset)| Some((id, self.kept.borrow().get(&id)?.clone(), offset)));
        let (id, call, offset) = found.context("that is no `next_cursor` of a recent call")?;
        self.answer(id, &call, offset).await
    }

    async fn answer(&self, id: u64, call: &Call, offset: usize) -> Result<Value> {
        if call.printed().saturating_sub(offset) < PAGE_CHARACTERS {
            let _ = timeout(PATIENCE, call.ended.cancelled()).await;
        }
        let start = offset.max(call.dropped.get());
        let (text, length) = call.page(start - call.dropped.get());
        let mut value = match call.result.borrow().clone() {
            None => json!({ "running": true }),
            Some(Ok(value)) => value,
            Some(Err(message)) if text.is_empty() => return Err(anyhow!(message)),
            Some(Err(message)) => json!({ "error": message }),
        };
        if !text.is_empty() {
            value["output"] = text.as_str().into();
        }
        if text.contains(char::REPLACEMENT_CHARACTER) {
            value["warning"] = "any bytes that are not UTF-8 have been replaced with U+FFFD".into();
        }
        if start > offset {
            value["skipped_bytes"] = (start - offset).into();
        }
        if start + length < call.printed() || !call.ended.is_cancelled() {
            value["next_cursor"] = format!("{id}:{}", start + length).into();
        }
        Ok(value)
    }

    /// Ends the commands that are still running.
    pub async fn cancel_all(&self) {
        let calls = self.kept.take();
        for call in calls.values() {
            call.cancel.cancel();
        }
        let _ = timeout(CLEANUP_TIMEOUT, join_all(calls.values().map(|call| call.ended.cancelled()))).await;
    }
}
