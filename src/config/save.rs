//! Changing `config.toml` without disturbing what the user wrote there.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};
use toml_edit::{DocumentMut, Item, Table, Value};

use super::{Config, ConfigError};

/// The config with changes that have not been written yet.
pub struct Draft {
    file: PathBuf,
    original: String,
    document: DocumentMut,
}

impl Draft {
    pub fn open(file: &Path) -> Result<Self, ConfigError> {
        let original = super::read_text(file)?;
        // This parser's errors quote the line, which may hold a token, so ours speaks first.
        Config::parse(&file.display().to_string(), &original, false)?;
        let document =
            original.parse().map_err(|_| ConfigError(format!("{} cannot be edited", file.display())))?;
        Ok(Self { file: file.to_owned(), original, document })
    }

    pub fn get(&self, account: &str, key: &str) -> Option<&str> {
        self.document.get("accounts")?.get(account)?.get(key)?.as_str()
    }

    pub fn set(&mut self, account: &str, key: &str, text: &str) {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let accounts = self.document.entry("accounts").or_insert(Item::Table(implicit));
        let empty = if accounts.is_table() {
            Item::Table(Table::new())
        } else {
            toml_edit::InlineTable::new().into()
        };
        let item = &mut accounts[account].or_insert(empty)[key];
        let mut value = Value::from(text);
        if let Some(old) = item.as_value() {
            *value.decor_mut() = old.decor().clone();
        }
        *item = Item::Value(value);
    }

    pub fn set_token(&mut self, account: &str, token: &SecretString) {
        self.set(account, "token", token.expose_secret().trim());
        if let Some(table) = self.document["accounts"][account].as_table_like_mut() {
            table.remove("token_env");
            table.remove("token_command");
        }
    }

    pub fn config(&self) -> Result<Config, ConfigError> {
        Config::parse(&self.file.display().to_string(), &self.document.to_string(), false)
    }

    /// Whole or not at all, readable by its owner alone, and through a link if the file is one.
    pub fn write(&self) -> io::Result<()> {
        if super::read_text(&self.file).ok().as_ref() != Some(&self.original) {
            return Err(io::Error::other(format!("{} changed meanwhile; try again", self.file.display())));
        }
        let file = self.file.canonicalize().unwrap_or_else(|_| self.file.clone());
        let folder = file.parent().ok_or(ErrorKind::InvalidInput)?;
        std::fs::create_dir_all(folder)?;
        let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
        temporary.write_all(self.document.to_string().as_bytes())?;
        temporary.as_file().sync_all()?;
        Ok(temporary.persist(file).map(drop)?)
    }
}
