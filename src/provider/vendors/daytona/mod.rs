//! Daytona runs two platforms, with separate sandboxes and unrelated protocols. One key usually opens both.

mod login;
mod profiles;
mod terminal;
mod toolbox;
pub mod v0;
pub mod v2;

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::{Result, Sandbox, clean};
use crate::provider::Page;
use crate::provider::support::wait_until;

const PAGE_SIZE: usize = 200;
const SIGNED_URL_SECONDS: u32 = 8 * 3600;
const CREATE_TIMEOUT: Duration = Duration::from_secs(90);
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(1800);
const LIST_LAG: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct PreviewUrl {
    url: String,
}

/// One sandbox of an unexpected shape must not hide the others. `convert` leaves out those that are gone.
fn page<T: DeserializeOwned>(
    items: Vec<Value>,
    next: Option<String>,
    convert: fn(T) -> Option<Sandbox>,
) -> Page {
    let mut page = Page { next: next.filter(|cursor| !cursor.is_empty()), ..Page::default() };
    for item in items {
        let id = clean(item["id"].as_str().unwrap_or("one sandbox"));
        match serde_json::from_value(item) {
            Ok(sandbox) => page.sandboxes.extend(convert(sandbox)),
            Err(_) => page.problems.push(format!("{id} has an unexpected shape")),
        }
    }
    page
}

fn timestamp(text: &Option<String>) -> Option<Timestamp> {
    text.as_ref()?.parse().ok()
}

fn snapshot_name(sandbox: &Sandbox, name: Option<&str>) -> String {
    let dated = || format!("{}-{}", sandbox.name, Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    name.map_or_else(dated, String::from)
}

/// Lists lag, and the next command will look for a new sandbox there.
async fn await_listed<F: Future<Output = Result<Page>>>(id: &str, list: impl Fn() -> F) {
    let find = || async { Ok(list().await?.sandboxes.iter().any(|it| it.id == id).then_some(())) };
    // The sandbox exists whatever the list says.
    let _ = wait_until(LIST_LAG, find).await;
}
