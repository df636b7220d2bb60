//! `sandbar login` and `logout`.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::{Context, Result};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::output::show_info;
use crate::config::{Environment, Folders};
use crate::fleet::{self, Login};
use crate::model;
use crate::provider::LoginPrompt;

#[derive(clap::Args)]
pub struct Arguments {
    /// An account in the config, a provider's name, or a new name
    account: String,
    /// The provider of a new account
    #[arg(long)]
    provider: Option<String>,
    /// Where its API is, if not at the vendor's usual address
    #[arg(long)]
    url: Option<String>,
    /// Sign in without a browser on this machine
    #[arg(long)]
    no_browser: bool,
}

pub async fn run(Arguments { account, provider, url, no_browser }: Arguments) -> Result<()> {
    let folders = Folders::locate()?;
    let environment = Arc::new(Environment::of_this_process());
    let login = Login::begin(&folders, &environment, &account, provider.as_deref(), url.as_deref())?;
    let has_display = cfg!(target_os = "macos")
        || ["BROWSER", "DISPLAY", "WAYLAND_DISPLAY"]
            .into_iter()
            .any(|name| environment.variable(name).is_some());
    let user = User { has_browser: has_display && !no_browser, environment };
    let signed_in = if io::stdin().is_terminal() || no_browser {
        login.account()?.provider.sign_in(&user).await?
    } else {
        None
    };
    let token = signed_in.map_or_else(|| user.ask_secret(&format!("Key for {account}")), Ok)?;
    let token = Some(token).filter(|token| !token.expose_secret().is_empty());
    login.finish(token).await.with_context(|| format!("nothing was saved for {account}"))?;
    show_info(format_args!("{account} works, and is saved in {}", folders.config_file.display()));
    Ok(())
}

pub fn log_out(account: &str) -> Result<()> {
    let folders = Folders::locate()?;
    let environment = Arc::new(Environment::of_this_process());
    let is_kept = fleet::log_out(&folders, &environment, account)?;
    let file = folders.config_file.display();
    if is_kept {
        show_info(format_args!("removed the key of {account} from {file}, and kept its other settings"));
    } else {
        show_info(format_args!("removed {account} from {file}"));
    }
    show_info("its sandboxes run on, and a key stays valid until you revoke it with the provider");
    Ok(())
}

struct User {
    has_browser: bool,
    environment: Arc<Environment>,
}

impl LoginPrompt for User {
    fn show_info(&self, message: &str) {
        show_info(message);
    }

    fn ask(&self, question: &str) -> model::Result<String> {
        if io::stdin().is_terminal() {
            eprint!("{}", prompt(question));
        }
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        Ok(answer.trim_start_matches('\u{feff}').trim().to_owned())
    }

    fn ask_secret(&self, question: &str) -> model::Result<SecretString> {
        if io::stdin().is_terminal() {
            Ok(rpassword::prompt_password(prompt(question))?.trim().into())
        } else {
            Ok(self.ask(question)?.into())
        }
    }

    fn has_browser(&self) -> bool {
        self.has_browser
    }

    fn browse(&self, url: &Url) {
        show_info(format_args!("Open {url}"));
        if self.has_browser {
            let _ = crate::client::browse(url, &self.environment);
        }
    }
}

fn prompt(question: &str) -> String {
    format!("{}: ", model::clean(question.trim_end_matches([':', ' '])))
}
