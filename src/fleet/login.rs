//! Adding an account, giving one a new key, and taking it away. Nothing is saved until the provider has accepted it.

use std::sync::Arc;

use secrecy::SecretString;

use super::{Account, Fleet};
use crate::config::{Config, Draft, Environment, Folders};
use crate::model::{Error, Result, check_name, did_you_mean};
use crate::provider::registry::KINDS;

pub struct Login {
    name: String,
    draft: Draft,
    folders: Folders,
    environment: Arc<Environment>,
}

/// The providers that can have more accounts.
pub fn providers() -> impl Iterator<Item = &'static str> {
    KINDS[1..].iter().map(|kind| kind.name)
}

impl Login {
    /// Without a provider, the account has one already or is named after one.
    pub fn begin(
        folders: &Folders,
        environment: &Arc<Environment>,
        name: &str,
        provider: Option<&str>,
        url: Option<&str>,
    ) -> Result<Self> {
        let name = check_name(name.trim()).map_err(Error::Invalid)?;
        if name == KINDS[0].name {
            return Err(Error::Invalid(format!("`{name}` needs no login")));
        }
        let mut draft = Draft::open(&folders.config_file, name)?;
        let configured = draft.get("provider")?.map(|it| it.trim().to_lowercase());
        let wanted = provider.or(configured.as_deref()).unwrap_or(name).trim().to_lowercase();
        if !providers().any(|known| known == wanted) {
            let advice = did_you_mean(&wanted, providers());
            let flag = if provider.is_none() { "a new account needs --provider, as " } else { "" };
            return Err(Error::Invalid(format!("{flag}`{wanted}` is not a provider; {advice}")));
        }
        match configured {
            None => draft.set("provider", &wanted),
            Some(other) if other != wanted => {
                return Err(Error::Invalid(format!("`{name}` is an account of {other}")));
            }
            Some(_) => {}
        }
        if let Some(url) = url {
            draft.set("url", url.trim());
        }
        Ok(Self { name: name.to_owned(), draft, folders: folders.clone(), environment: environment.clone() })
    }

    /// The account as it would be.
    pub fn account(&self) -> Result<Arc<Account>> {
        let config = Config { discover: false, ..self.draft.config(&self.environment)? };
        let account = Fleet::open(&config, &self.folders, &self.environment, None).account(&self.name)?;
        account.mistake.clone().map_or(Ok(account), Err)
    }

    /// Without a token, the account must work with what it has, or with none.
    pub async fn finish(mut self, token: Option<SecretString>) -> Result<Arc<Account>> {
        if let Some(token) = &token {
            self.draft.set_token(token);
        }
        let account = self.account()?;
        account.provider.check().await.map_err(|error| match error {
            Error::Auth(reason) => Error::Auth(reason.replace(" (from config.toml)", "")),
            other => other,
        })?;
        self.draft.write()?;
        Ok(account)
    }
}

/// Removes what a login saved: the key, and the account too if the user has added nothing to it.
/// Returns whether the account is still in the config.
pub fn log_out(folders: &Folders, environment: &Arc<Environment>, name: &str) -> Result<bool> {
    let config = Config::load(&folders.config_file, environment)?;
    let account = Fleet::open(&config, folders, environment, None).account(name.trim())?;
    let mut draft = Draft::open(&folders.config_file, &account.name)?;
    let is_kept = draft.has_more_than(&["provider", "url", "token"])?;
    let is_saved_by_login = draft.get("token")?.is_some()
        || (!is_kept && draft.get("provider")?.is_some() && account.kind != KINDS[0].name);
    if !is_saved_by_login {
        let source = account.source.as_ref().map(|source| format!("; its login comes from {source}"));
        let problem = format!("sandbar has saved no key for {}{}", account.name, source.unwrap_or_default());
        return Err(Error::Invalid(problem));
    }
    if is_kept {
        draft.remove("token");
    } else {
        draft.remove_account();
    }
    draft.write()?;
    if let Some(file) = account.cache_file() {
        // The next login may be another person's. There may be no such file.
        let _ = std::fs::remove_file(file);
    }
    Ok(is_kept)
}
