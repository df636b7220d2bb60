//! A credential's token, read once, and again after it has been rejected.

use std::sync::Arc;

use parking_lot::Mutex;
use secrecy::SecretString;

use super::{Credential, Environment};
use crate::model::{Error, Result};

pub struct Token {
    pub source: Credential,
    pub environment: Arc<Environment>,
    cached: Mutex<Option<SecretString>>,
    /// A password manager must not be asked twice at once.
    reading: tokio::sync::Mutex<()>,
}

impl Token {
    pub fn new(source: Credential, environment: &Arc<Environment>) -> Self {
        Self {
            source,
            environment: environment.clone(),
            cached: Mutex::default(),
            reading: tokio::sync::Mutex::default(),
        }
    }

    pub async fn get(&self) -> Result<SecretString> {
        let _turn = self.reading.lock().await;
        let cached = self.cached.lock().clone();
        let token = match cached {
            Some(token) => token,
            None => self.source.token(&self.environment).await?,
        };
        Ok(self.cached.lock().insert(token).clone())
    }

    pub fn describe_source(&self) -> String {
        self.source.describe(&self.environment)
    }

    /// Forgets it, so that a new login is picked up, and says what happened.
    pub fn reject(&self) -> Error {
        *self.cached.lock() = None;
        Error::Auth(format!("token rejected (from {})", self.describe_source()))
    }
}
