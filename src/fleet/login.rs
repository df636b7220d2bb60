//! Adding an account, or giving one a new key. Nothing is saved until the provider has accepted it.

use std::sync::Arc;

use secrecy::SecretString;

use super::{Account, Fleet};
use crate::config::{Draft, Folders};
use crate::model::{Error, Result, check_name, did_you_mean};
use crate::provider::registry::KINDS;

pub struct Login {
    name: String,
    draft: Draft,
    folders: Folders,
}

/// The providers that can have more accounts.
pub fn providers() -> impl Iterator<Item = &'static str> {
    KINDS[1..].iter().map(|kind| kind.name)
}

impl Login {
    /// Without a provider, the account has one already or is named after one.
    pub fn begin(folders: &Folders, name: &str, provider: Option<&str>, url: Option<&str>) -> Result<Self> {
        let name = check_name(name.trim()).map_err(Error::Invalid)?;
        if name == KINDS[0].name {
            return Err(Error::Invalid(format!("`{name}` needs no login")));
        }
        let mut draft = Draft::open(&folders.config_file)?;
        let configured = draft.get(name, "provider").map(|it| it.trim().to_lowercase());
        let wanted = provider.or(configured.as_deref()).unwrap_or(name).trim().to_lowercase();
        if !providers().any(|known| known == wanted) {
            let advice = did_you_mean(&wanted, providers());
            let flag = if provider.is_none() { "a new account needs --provider, as " } else { "" };
            return Err(Error::Invalid(format!("{flag}`{wanted}` is not a provider; {advice}")));
        }
        match configured {
            None => draft.set(name, "provider", &wanted),
            Some(other) if other != wanted => {
                return Err(Error::Invalid(format!("`{name}` is an account of {other}")));
            }
            Some(_) => {}
        }
        url.into_iter().for_each(|url| draft.set(name, "url", url.trim()));
        Ok(Self { name: name.to_owned(), draft, folders: folders.clone() })
    }

    /// The account as it would be.
    pub fn account(&self) -> Result<Arc<Account>> {
        let config = crate::config::Config { discover: false, ..self.draft.config()? };
        Fleet::open(&config, &self.folders)?.account(&self.name)
    }

    /// Without a token, the account must work with what it has, or with none.
    pub async fn finish(mut self, token: Option<SecretString>) -> Result<Arc<Account>> {
        token.iter().for_each(|token| self.draft.set_token(&self.name, token));
        let account = self.account()?;
        account.provider.check().await.map_err(|error| match error {
            Error::Auth(reason) => Error::Auth(reason.replace(" (from config.toml)", "")),
            other => other,
        })?;
        self.draft.write()?;
        Ok(account)
    }
}
