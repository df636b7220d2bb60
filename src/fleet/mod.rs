//! The user's accounts: opening them, listing their sandboxes, and finding one by its name.

mod account;
mod cache;
mod login;
mod misconfigured;
mod poll;
mod reference;

use std::sync::Arc;

pub use account::Account;
use jiff::SignedDuration;
pub use login::{Login, log_out, providers};
use parking_lot::RwLock;
pub use poll::{Listing, Poller, Ticket};
pub use reference::{Access, Problem, Resolved};

use crate::config::{Config, ConfigError, Credential, Environment, Folders, Secrets, Table, WorkLimits};
use crate::model::{Error, Result, did_you_mean};
use crate::net::Http;
use crate::provider::registry::KINDS;
use crate::provider::{Kind, Setup};

pub struct Fleet {
    pub folders: Folders,
    /// What its accounts were opened with, and go on using.
    pub environment: Arc<Environment>,
    pub work_limits: WorkLimits,
    pub secrets: Arc<Secrets>,
    pub editor: Option<Vec<String>>,
    accounts: RwLock<Vec<Arc<Account>>>,
    /// Each provider that has no account, and where its login was looked for.
    pub missing_logins: Vec<(&'static str, Vec<String>)>,
}

impl Fleet {
    /// Touches no network. `wait_limit` is how long a create or a verb may take.
    pub fn open(
        config: &Config,
        folders: &Folders,
        environment: &Arc<Environment>,
        wait_limit: Option<SignedDuration>,
    ) -> Self {
        let http = Arc::new(Http::new(config.ca_file.clone(), environment));
        let secrets = Arc::new(config.secrets.clone());
        let open = |name: &str, kind, settings: &mut Table, credential| {
            let setup = Setup {
                account: name,
                settings,
                credential,
                folders,
                environment,
                http: &http,
                secrets: &secrets,
                wait_limit,
            };
            Account::open(kind, setup)
        };
        let built_in = &KINDS[0];
        let mut accounts = vec![open(built_in.name, Ok(built_in), &mut Table::default(), None)];
        for (name, mut settings) in config.accounts.iter().cloned() {
            let mut kind = kind_of(&name, &mut settings);
            let mut credential = None;
            if let Ok(known) = kind {
                match credential_of(known, &mut settings, environment) {
                    Ok(resolved) => credential = resolved,
                    Err(mistake) => kind = Err(mistake),
                }
            }
            let account = open(&name, kind, &mut settings, credential);
            if name == built_in.name { accounts[0] = account } else { accounts.push(account) }
        }
        // One login may serve two providers, unless the config has said what it is for.
        let claimed: Vec<_> = accounts.iter().filter_map(|account| account.source.clone()).collect();
        let mut missing_logins = Vec::new();
        for kind in KINDS.iter().filter(|_| config.discover) {
            let logins = (kind.logins)(environment);
            let places: Vec<_> = logins.iter().map(|login| login.describe(environment)).collect();
            match logins.into_iter().find(|login| login.is_present(environment)) {
                Some(login)
                    if accounts.iter().all(|it| it.name != kind.name)
                        && !claimed.contains(&login.describe(environment)) =>
                {
                    accounts.push(open(kind.name, Ok(kind), &mut Table::default(), Some(login)));
                }
                None if !places.is_empty() && accounts.iter().all(|account| account.kind != kind.name) => {
                    missing_logins.push((kind.name, places))
                }
                _ => {}
            }
        }
        Self {
            folders: folders.clone(),
            environment: environment.clone(),
            work_limits: config.work,
            editor: config.editor.clone(),
            secrets,
            accounts: accounts.into(),
            missing_logins,
        }
    }

    pub fn empty(folders: &Folders) -> Self {
        let environment = Arc::default();
        Self {
            folders: folders.clone(),
            environment,
            work_limits: WorkLimits::default(),
            editor: None,
            secrets: Arc::default(),
            accounts: RwLock::default(),
            missing_logins: Vec::new(),
        }
    }

    pub fn accounts(&self) -> Vec<Arc<Account>> {
        self.accounts.read().clone()
    }

    /// Replaces any account of the same name.
    pub fn add(&self, account: Arc<Account>) {
        let mut accounts = self.accounts.write();
        match accounts.iter_mut().find(|other| other.name == account.name) {
            Some(other) => *other = account,
            None => accounts.push(account),
        }
    }

    pub fn account(&self, name: &str) -> Result<Arc<Account>> {
        let accounts = self.accounts.read();
        accounts.iter().find(|account| account.name == name).cloned().ok_or_else(|| {
            let names: Vec<_> = accounts.iter().map(|account| account.name.as_str()).collect();
            Error::Invalid(format!("there is no account `{name}`; the accounts are: {}", names.join(", ")))
        })
    }
}

fn kind_of(account: &str, settings: &mut Table) -> Result<&'static Kind, ConfigError> {
    let name = settings.required_text("provider")?;
    let kind = KINDS.iter().find(|kind| kind.name.eq_ignore_ascii_case(&name)).ok_or_else(|| {
        let advice = did_you_mean(&name, KINDS.iter().map(|kind| kind.name));
        settings.error("provider", format!("unknown provider `{name}`; {advice}"))
    })?;
    let built_in = KINDS[0].name;
    if (account == built_in) != (kind.name == built_in) {
        return Err(settings
            .error("provider", format!("`{built_in}` is the one account of the provider `{built_in}`")));
    }
    Ok(kind)
}

/// The account's own, or else one of its vendor's logins.
fn credential_of(
    kind: &Kind,
    settings: &mut Table,
    environment: &Environment,
) -> Result<Option<Credential>, ConfigError> {
    if kind.name == KINDS[0].name {
        return Ok(None);
    }
    let own = Credential::read(settings)?;
    let mut logins = (kind.logins)(environment);
    // An account that names a context has no use for a server that was found.
    if settings.keys().iter().any(|key| key == "context") {
        logins.clear();
    }
    // A server that was found is this account's only if its `url` names no other.
    if let Ok(Some(url)) = settings.clone().text("url") {
        logins.retain(|login| match login {
            Credential::Keyless { place, .. } => {
                url.contains(environment.variable(place).as_ref().unwrap_or(place))
            }
            _ => true,
        });
    }
    // With no login present, the first one's absence becomes the account's error.
    logins.sort_by_key(|login| !login.is_present(environment));
    Ok(own.or(logins.into_iter().next()))
}
