//! Changing one account in `config.toml` without disturbing what the user wrote there.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::{Config, ConfigError, Environment};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The config with changes to one account that have not been written yet.
pub struct Draft {
    file: PathBuf,
    account: String,
    original: String,
    edits: Vec<Edit>,
}

enum Edit {
    Set(&'static str, String),
    Remove(&'static str),
    RemoveAccount,
}

impl Draft {
    pub fn open(file: &Path, account: &str) -> Result<Self, ConfigError> {
        let original = super::read_text(file)?;
        Ok(Self { file: file.to_owned(), account: account.to_owned(), original, edits: Vec::new() })
    }

    /// As the file has it, before any change.
    pub fn get(&self, key: &str) -> Result<Option<String>, ConfigError> {
        Ok(self.saved_account(&self.original)?.get(key).and_then(Item::as_str).map(String::from))
    }

    /// Whether the account has any other key, or a comment.
    pub fn has_more_than(&self, keys: &[&str]) -> Result<bool, ConfigError> {
        let account = self.saved_account(&self.original)?;
        let Some(table) = account.as_table_like() else { return Ok(false) };
        let heading = account.as_table().map(Table::decor);
        let around_heading = heading.into_iter().flat_map(|decor| [decor.prefix(), decor.suffix()]).flatten();
        let has_comment = account.to_string().contains('#')
            || around_heading.filter_map(|text| text.as_str()).any(|text| text.contains('#'));
        Ok(has_comment || table.iter().any(|(key, _)| !keys.contains(&key)))
    }

    pub fn set(&mut self, key: &'static str, text: &str) {
        self.edits.push(Edit::Set(key, text.to_owned()));
    }

    pub fn set_token(&mut self, token: &SecretString) {
        self.set("token", token.expose_secret().trim());
        self.remove("token_env");
        self.remove("token_command");
    }

    pub fn remove(&mut self, key: &'static str) {
        self.edits.push(Edit::Remove(key));
    }

    pub fn remove_account(&mut self) {
        self.edits.push(Edit::RemoveAccount);
    }

    pub fn config(&self, environment: &Environment) -> Result<Config, ConfigError> {
        Config::parse(&self.file.display().to_string(), &self.edited(&self.original)?, environment)
    }

    /// Whole or not at all, readable by its owner alone, and through a link if the file is one.
    /// What has changed meanwhile in the rest of the file is kept.
    pub fn write(&self) -> io::Result<()> {
        let file = self.file.canonicalize().unwrap_or_else(|_| self.file.clone());
        let folder = file.parent().ok_or(ErrorKind::InvalidInput)?;
        std::fs::create_dir_all(folder)?;
        // The file itself is replaced, so a lock on it would not hold.
        let lock = File::open(folder)?;
        lock.lock()?;
        let text = self.edited_as_it_is_now().map_err(io::Error::other)?;
        let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
        temporary.write_all(text.as_bytes())?;
        temporary.as_file().sync_all()?;
        Ok(temporary.persist(file).map(drop)?)
    }

    fn edited_as_it_is_now(&self) -> Result<String, ConfigError> {
        let current = super::read_text(&self.file)?;
        if self.saved_account(&current)?.to_string() != self.saved_account(&self.original)?.to_string() {
            let file = self.file.display();
            return Err(ConfigError(format!("`{}` in {file} changed meanwhile; try again", self.account)));
        }
        self.edited(&current)
    }

    fn parse(&self, text: &str) -> Result<DocumentMut, ConfigError> {
        // This parser's errors quote the line, which may hold a token, so the config parser runs first.
        Config::parse(&self.file.display().to_string(), text, &Environment::default())?;
        text.parse().map_err(|_| ConfigError(format!("{} cannot be edited", self.file.display())))
    }

    fn saved_account(&self, text: &str) -> Result<Item, ConfigError> {
        let document = self.parse(text)?;
        let account = document.get("accounts").and_then(|accounts| accounts.get(&self.account));
        Ok(account.cloned().unwrap_or_default())
    }

    /// With the line ends and the byte order mark that `text` has, which toml_edit drops.
    fn edited(&self, text: &str) -> Result<String, ConfigError> {
        let mut document = self.parse(text)?;
        for edit in &self.edits {
            edit.apply(&mut document, &self.account);
        }
        let mut edited = document.to_string();
        if text.contains("\r\n") {
            edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if text.starts_with(BYTE_ORDER_MARK) {
            edited.insert_str(0, BYTE_ORDER_MARK);
        }
        Ok(edited)
    }
}

impl Edit {
    fn apply(&self, document: &mut DocumentMut, account: &str) {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let accounts = document.entry("accounts").or_insert(Item::Table(implicit));
        match self {
            Self::Set(key, text) => {
                let empty: Item =
                    if accounts.is_table() { Table::new().into() } else { InlineTable::new().into() };
                let item = &mut accounts[account].or_insert(empty)[key];
                let mut value = Value::from(text);
                if let Some(old) = item.as_value() {
                    *value.decor_mut() = old.decor().clone();
                }
                *item = Item::Value(value);
            }
            Self::Remove(key) => remove(accounts[account].as_table_like_mut(), key),
            Self::RemoveAccount => remove(accounts.as_table_like_mut(), account),
        }
    }
}

fn remove(table: Option<&mut dyn TableLike>, key: &str) {
    if let Some(table) = table {
        table.remove(key);
    }
}
