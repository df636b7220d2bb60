//! kubectl's config files, merged as it merges them: the first definition of a name wins.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use crate::config::Environment;
use crate::model::{clean, did_you_mean};

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
struct File {
    current_context: Option<String>,
    clusters: Option<Vec<Named<Cluster>>>,
    users: Option<Vec<Named<User>>>,
    contexts: Option<Vec<Named<Context>>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Named<T> {
    pub name: String,
    #[serde(alias = "cluster", alias = "user", alias = "context")]
    pub value: T,
    /// That of its file, from which its relative paths count.
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
pub struct Cluster {
    pub server: String,
    pub certificate_authority: Option<String>,
    pub certificate_authority_data: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub tls_server_name: Option<String>,
    pub proxy_url: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
pub struct User {
    pub token: Option<String>,
    #[serde(rename = "tokenFile")]
    pub token_file: Option<String>,
    pub client_certificate: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key: Option<String>,
    pub client_key_data: Option<String>,
    pub exec: Option<Plugin>,
    pub auth_provider: Option<serde::de::IgnoredAny>,
    #[serde(rename = "as")]
    pub impersonates: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Plugin {
    pub api_version: String,
    pub command: String,
    pub args: Option<Vec<String>>,
    pub env: Option<Vec<Named<String>>>,
    pub install_hint: Option<String>,
    pub interactive_mode: Option<String>,
    pub provide_cluster_info: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Context {
    cluster: String,
    user: String,
    namespace: Option<String>,
}

#[derive(Default)]
pub struct Kubeconfig {
    pub current_context: Option<String>,
    clusters: Vec<Named<Cluster>>,
    users: Vec<Named<User>>,
    contexts: Vec<Named<Context>>,
}

/// What one context names.
#[derive(Default)]
pub struct Selection {
    pub context: String,
    pub cluster: Named<Cluster>,
    pub user: Named<User>,
    pub namespace: Option<String>,
}

impl Kubeconfig {
    /// A file that `KUBECONFIG` names may be missing, unlike one that the account names.
    pub fn load(own: Option<&str>, environment: &Environment) -> Result<Self, String> {
        let list = own.map(String::from).or_else(|| environment.variable("KUBECONFIG"));
        let mut merged = Self::default();
        for path in std::env::split_paths(list.as_deref().unwrap_or("~/.kube/config")) {
            let Ok(path) = environment.resolve(&path) else { continue };
            match std::fs::read(&path) {
                Ok(bytes) => merged.add(parse(&bytes, &path)?, path.parent().unwrap_or(&path)),
                Err(error) if error.kind() == ErrorKind::NotFound && own.is_none() => {}
                Err(error) => return Err(format!("{}: {error}", path.display())),
            }
        }
        Ok(merged)
    }

    fn add(&mut self, file: File, folder: &Path) {
        fn placed<T>(entries: Option<Vec<Named<T>>>, folder: &Path) -> impl Iterator<Item = Named<T>> {
            entries.into_iter().flatten().map(move |entry| Named { folder: folder.to_owned(), ..entry })
        }
        self.current_context =
            self.current_context.take().or(file.current_context.filter(|it| !it.is_empty()));
        self.clusters.extend(placed(file.clusters, folder));
        self.users.extend(placed(file.users, folder));
        self.contexts.extend(placed(file.contexts, folder));
    }

    pub fn context_names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.contexts.iter().map(|context| context.name.as_str()).collect();
        names.sort();
        names.dedup();
        names
    }

    pub fn select(&self, name: Option<&str>) -> Result<Selection, String> {
        if self.contexts.is_empty() {
            return Err(
                "no kubeconfig with a context was found; set KUBECONFIG, or the account's `kubeconfig`"
                    .into(),
            );
        }
        let name = name.or(self.current_context.as_deref());
        let name = name.ok_or("the kubeconfig has no current context; set the account's `context`")?;
        let context = find(&self.contexts, "context", name)?.value;
        let user = if context.user.is_empty() {
            Named::default()
        } else {
            find(&self.users, "user", &context.user)?
        };
        let cluster = find(&self.clusters, "cluster", &context.cluster)?;
        Ok(Selection {
            context: clean(name),
            cluster,
            user,
            namespace: context.namespace.filter(|it| !it.is_empty()),
        })
    }
}

/// The parser's own message could quote a token.
fn parse(bytes: &[u8], path: &Path) -> Result<File, String> {
    let text = String::from_utf8_lossy(bytes);
    let file: Option<File> =
        serde_norway::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
            let line = error.location().map(|place| format!(":{}", place.line())).unwrap_or_default();
            format!("{}{line}: that is not valid in a kubeconfig", path.display())
        })?;
    Ok(file.unwrap_or_default())
}

fn find<T: Clone>(entries: &[Named<T>], kind: &str, name: &str) -> Result<Named<T>, String> {
    entries.iter().find(|entry| entry.name == name).cloned().ok_or_else(|| {
        let advice = did_you_mean(name, entries.iter().map(|entry| entry.name.as_str()));
        clean(&format!("the kubeconfig has no {kind} `{name}`; {advice}"))
    })
}

impl<T> Named<T> {
    /// What is written out in base64 wins over a file.
    pub fn read(&self, data: &Option<String>, file: &Option<String>) -> Result<Option<String>, String> {
        if let Some(data) = data.as_ref().filter(|data| !data.is_empty()) {
            let bytes = BASE64_STANDARD.decode(data.split_whitespace().collect::<String>());
            let bytes = bytes
                .map_err(|_| clean(&format!("a certificate or key of `{}` is not in base64", self.name)))?;
            return Ok(Some(String::from_utf8_lossy(&bytes).into_owned()));
        }
        let Some(path) = file.as_ref().filter(|file| !file.is_empty()).map(|file| self.folder.join(file))
        else {
            return Ok(None);
        };
        std::fs::read_to_string(&path).map(Some).map_err(|error| format!("{}: {error}", path.display()))
    }
}
