//! One login to one provider. Everything that a provider says is cleaned on its way through here.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::SignedDuration;
use tokio::sync::Semaphore;

use super::misconfigured::Misconfigured;
use crate::config::{ConfigError, Table};
use crate::model::{CreateField, Error, Field, Rates, Result, Sandbox, plural};
use crate::net::Http;
use crate::provider::registry::KINDS;
use crate::provider::{Kind, Page, Provider, Setup};

/// Keeps a bulk verb inside providers' rate limits.
const CHANGES_AT_ONCE: usize = 8;
const MAX_SANDBOXES: usize = 100_000;
const MAX_PAGES: usize = 10_000;

pub struct Account {
    pub name: String,
    /// The provider's name.
    pub kind: &'static str,
    /// Where its token comes from.
    pub source: Option<String>,
    /// Whether that source is missing, such as a variable that is not set.
    pub lacks_credential: bool,
    pub provider: Arc<dyn Provider>,
    pub create_fields: &'static [CreateField],
    pub http: Arc<Http>,
    pub rates: Rates,
    pub state_folder: PathBuf,
    pub changes: Semaphore,
    /// How long the user lets a create or a verb take, if they have said.
    pub wait_limit: Option<SignedDuration>,
    /// What is wrong with its settings. Every request then fails with this.
    pub mistake: Option<Error>,
}

impl Account {
    /// A mistake in its settings, or in a vendor's variable, fails this account and no other.
    pub(super) fn open(kind: Result<&Kind, ConfigError>, setup: Setup<'_>) -> Arc<Self> {
        let Setup { account: name, settings, credential, folders, environment, http, secrets, wait_limit } =
            setup;
        let source = credential.as_ref().map(|credential| credential.describe(environment));
        let lacks_credential =
            credential.as_ref().is_some_and(|credential| !credential.is_present(environment));
        let opened = kind.clone().and_then(|kind| {
            let rates = read_rates(settings)?;
            let provider = (kind.open)(Setup {
                account: name,
                settings,
                credential,
                folders,
                environment,
                http,
                secrets,
                wait_limit,
            })?;
            settings.finish()?;
            Ok((provider, rates))
        });
        let opened = opened.map_err(Error::from);
        let mistake = opened.as_ref().err().cloned();
        let (provider, rates) =
            opened.unwrap_or_else(|error| (Arc::new(Misconfigured(error)), Rates::default()));
        Arc::new(Self {
            name: name.to_owned(),
            create_fields: kind.as_ref().map_or(&[], |kind| kind.fields),
            kind: kind.map_or("unknown", |kind| kind.name),
            source,
            lacks_credential,
            provider,
            rates,
            state_folder: folders.state(),
            http: http.clone(),
            changes: Semaphore::new(CHANGES_AT_ONCE),
            wait_limit,
            mistake,
        })
    }

    pub fn takes(&self, field: Field) -> bool {
        self.create_fields.iter().any(|it| it.field == field)
    }

    /// None for sandboxes that are listed from this machine's own disk.
    pub fn cache_file(&self) -> Option<PathBuf> {
        let name = format!("list-{}-{}.json", self.kind, self.name);
        (self.kind != KINDS[0].name).then(|| self.state_folder.join(name))
    }

    /// Hands over each page as it arrives, every sandbox once. Returns what could not be read, in one line.
    pub async fn each_page(&self, mut deliver: impl FnMut(Vec<Sandbox>)) -> Result<Vec<String>> {
        let mut cursor = None;
        let mut cursors = HashSet::new();
        let mut ids = HashSet::new();
        let mut first_problem = None;
        let mut problem_count = 0;
        loop {
            let Page { sandboxes, next, problems } = self.provider.list(cursor.as_deref()).await?;
            let fresh = sandboxes.into_iter().filter(|sandbox| ids.insert(sandbox.id.clone()));
            deliver(fresh.map(Sandbox::cleaned).collect());
            problem_count += problems.len();
            first_problem = first_problem.or(problems.into_iter().next());
            let Some(next) = next else {
                return Ok(first_problem.map(|first| sum_up(first, problem_count)).into_iter().collect());
            };
            let rows = ids.len() + problem_count;
            if !cursors.insert(next.clone()) || cursors.len() > MAX_PAGES || rows > MAX_SANDBOXES {
                return Err(Error::Failed(format!("the list does not end; stopped after {rows} sandboxes")));
            }
            cursor = Some(next);
        }
    }

    /// What could be listed, and why the rest could not.
    pub async fn list(&self) -> (Vec<Sandbox>, Vec<String>) {
        let mut sandboxes = Vec::new();
        let outcome = self.each_page(|page| sandboxes.extend(page)).await;
        let problems = outcome.unwrap_or_else(|error| vec![error.to_string()]);
        (sandboxes, problems)
    }

    /// The saved list, or the present one of an account that is too quick to need a saved one.
    pub async fn last_list(&self) -> Vec<Sandbox> {
        match self.cache_file() {
            Some(file) => {
                super::cache::read(&file).await.unwrap_or_default().into_iter().map(Sandbox::from).collect()
            }
            None => self.list().await.0,
        }
    }
}

fn read_rates(settings: &mut Table) -> Result<Rates, ConfigError> {
    Ok(Rates {
        sandbox: settings.amount("cost_per_hour")?,
        cpu: settings.amount("cost_per_cpu_hour")?,
        memory_gib: settings.amount("cost_per_gib_hour")?,
    })
}

fn sum_up(first: String, count: usize) -> String {
    let others = plural(count - 1, "other problem", "other problems");
    if count == 1 { first } else { format!("{first} (and {others})") }
}
