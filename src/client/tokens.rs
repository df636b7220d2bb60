//! Runs `token_command`s here, where a password manager can reach the user's terminal.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::config::{Environment, TokenRequest};

#[derive(Clone)]
pub struct Tokens {
    environment: Arc<Environment>,
    /// Read by this process to find a sandbox. The server gets each once, so that the user is not asked twice.
    read_ahead: Arc<Mutex<HashMap<Vec<String>, String>>>,
}

impl Tokens {
    /// Takes over the token commands of `environment`.
    pub fn serve(environment: &mut Environment) -> Self {
        let tokens = Self { environment: Arc::new(environment.clone()), read_ahead: Arc::default() };
        let (sender, mut requests) = mpsc::unbounded_channel();
        environment.token_requests = Some(sender);
        let own = tokens.clone();
        tokio::spawn(async move {
            while let Some(TokenRequest { words, answer }) = requests.recv().await {
                let result = own.environment.run_token_command(&words).await;
                own.read_ahead.lock().extend(result.clone().map(|token| (words, token)));
                let _ = answer.send(result);
            }
        });
        tokens
    }

    pub async fn for_server(&self, words: &[String]) -> Result<String, String> {
        let read_ahead = self.read_ahead.lock().remove(words);
        match read_ahead {
            Some(token) => Ok(token),
            None => self.environment.run_token_command(words).await,
        }
    }
}
