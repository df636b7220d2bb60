//! Who the account is to its cluster: a token, a client certificate, or whatever a plugin prints.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::{SignedDuration, Timestamp};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::kubeconfig::{Kubeconfig, Plugin, Selection};
use crate::config::{Config, ConfigError, Credential, Environment};
use crate::model::{Error, Result, abridge, clean, is_loopback, web_url};
use crate::net::{Http, ServerSettings};
use crate::provider::Setup;
use crate::provider::support::run_login_helper;

/// A login is renewed this long before it expires.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_secs(10);
/// The kubelet replaces a pod's token file while it runs.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_mins(1);

/// The account's keys.
pub struct Source {
    kubeconfig: Option<String>,
    context: Option<String>,
    namespace: Option<String>,
    /// With this, no kubeconfig is read.
    url: Option<Url>,
    token: Option<Credential>,
    environment: Arc<Environment>,
    http: Arc<Http>,
}

pub struct Login {
    pub http: Http,
    pub base: Url,
    pub namespace: String,
    pub token: Option<SecretString>,
    /// `None` if the account has a `url`.
    pub context: Option<String>,
    expires_at: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Proof {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

impl Login {
    pub fn is_current(&self) -> bool {
        self.expires_at.is_none_or(|at| Timestamp::now().duration_until(at) > EXPIRY_MARGIN)
    }
}

impl Source {
    pub fn read(setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let settings = &mut *setup.settings;
        let source = Self {
            kubeconfig: settings.text("kubeconfig")?,
            context: settings.text("context")?,
            namespace: settings.text("namespace")?,
            url: settings.url("url")?,
            token: setup.credential.clone(),
            environment: setup.environment.clone(),
            http: setup.http.clone(),
        };
        if source.url.is_some() && (source.kubeconfig.is_some() || source.context.is_some()) {
            return Err(settings.error("url", "this takes the place of `kubeconfig` and `context`; keep one"));
        }
        Ok(source)
    }

    /// After the first login, `context` is the one that it used, since another would be another cluster.
    pub async fn log_in(&self, context: Option<&str>) -> Result<Login> {
        let mut selection = Selection::default();
        match &self.url {
            Some(url) => selection.cluster.value.server = url.to_string(),
            None => {
                let config = Kubeconfig::load(self.kubeconfig.as_deref(), &self.environment);
                selection = config
                    .and_then(|it| it.select(context.or(self.context.as_deref())))
                    .map_err(Error::Invalid)?;
            }
        }
        let (base, mut server) = locate(&selection).map_err(Error::Invalid)?;
        let proof = match &self.token {
            Some(_) => Proof::default(),
            None => self.prove(&selection, &server).await.map_err(Error::Auth)?,
        };
        let token = match &self.token {
            Some(source) => Some(source.token(&self.environment).await?),
            None => proof.token.map(|token| token.trim().into()),
        };
        let identity = proof.client_certificate_data.zip(proof.client_key_data);
        server.identity = identity.map(|(certificate, key)| format!("{certificate}\n{key}").into());
        Ok(Login {
            http: self.http.for_server(server),
            base,
            namespace: self.namespace.clone().or(selection.namespace).unwrap_or("default".into()),
            token,
            context: self.url.is_none().then_some(selection.context),
            expires_at: proof.expiration_timestamp,
        })
    }

    async fn prove(&self, selection: &Selection, server: &ServerSettings) -> Result<Proof, String> {
        let named = &selection.user;
        let user = &named.value;
        if user.impersonates.is_some() {
            return Err("sandbar does not impersonate another user; choose a context without `as`".into());
        }
        let from_file = named.read(&None, &user.token_file)?;
        let proof = Proof {
            expiration_timestamp: from_file.as_ref().map(|_| Timestamp::now() + TOKEN_FILE_LIFE),
            token: from_file.or(user.token.clone()).filter(|token| !token.is_empty()),
            client_certificate_data: named.read(&user.client_certificate_data, &user.client_certificate)?,
            client_key_data: named.read(&user.client_key_data, &user.client_key)?,
        };
        match &user.exec {
            _ if proof.token.is_some() || proof.client_certificate_data.is_some() => Ok(proof),
            Some(plugin) => self.ask_plugin(plugin, selection, server).await.map_err(|problem| {
                let remedy = format!("`{}` lets you log in", self.kubectl_version(&selection.context));
                clean(&format!("the login plugin {} {problem}; {remedy}", plugin.command))
            }),
            None if user.auth_provider.is_some() => Err(
                "its user has an auth-provider, which sandbar lacks; use an exec plugin such as kubelogin"
                    .into(),
            ),
            None => Ok(proof),
        }
    }

    async fn ask_plugin(
        &self,
        plugin: &Plugin,
        selection: &Selection,
        server: &ServerSettings,
    ) -> Result<Proof, String> {
        #[derive(Deserialize)]
        struct Printed {
            status: Proof,
        }
        if plugin.interactive_mode.as_deref() == Some("Always") {
            return Err("needs a terminal, which sandbar never gives it".into());
        }
        let mut info = json!({ "apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": { "interactive": false } });
        if plugin.provide_cluster_info {
            let authorities = server.authorities.as_ref().map(|pem| BASE64_STANDARD.encode(pem));
            info["spec"]["cluster"] = json!({ "server": selection.cluster.value.server, "certificate-authority-data": authorities });
        }
        let is_path = plugin.command.contains('/');
        let program =
            if is_path { selection.user.folder.join(&plugin.command) } else { plugin.command.clone().into() };
        let mut command = self.environment.command(program);
        command.args(plugin.args.iter().flatten()).env("KUBERNETES_EXEC_INFO", info.to_string());
        command.envs(plugin.env.iter().flatten().map(|variable| (&variable.name, &variable.value)));
        let printed = run_login_helper(command, "").await.map_err(|problem| match &plugin.install_hint {
            Some(hint) if problem.starts_with("cannot be run") => format!("{problem} ({})", abridge(hint)),
            _ => problem,
        })?;
        let proof = serde_json::from_slice(&printed).ok().map(|Printed { status }| status);
        proof.filter(|it| it.token.is_some() || it.client_key_data.is_some()).ok_or("printed no login".into())
    }

    /// A command that uses the same login.
    fn kubectl_version(&self, context: &str) -> String {
        let files = self.kubeconfig.as_ref().map(|files| format!("KUBECONFIG={files} ")).unwrap_or_default();
        format!("{files}kubectl --context {context} version")
    }

    pub fn rejection(&self, login: &Login) -> Error {
        Error::Auth(match (&self.token, &login.context) {
            (Some(source), _) => format!("token rejected (from {})", source.describe(&self.environment)),
            (None, Some(context)) => {
                format!(
                    "the login was rejected, and may have expired; renew it until `{}` works",
                    self.kubectl_version(context)
                )
            }
            (None, None) => "the cluster asks for a login, and this account has no token".into(),
        })
    }
}

fn locate(selection: &Selection) -> Result<(Url, ServerSettings), String> {
    let named = &selection.cluster;
    let cluster = &named.value;
    let mut base = web_url(&cluster.server).ok_or("the cluster's server must start with https://")?;
    if base.scheme() == "http" && !is_loopback(&base) {
        return Err("a cluster on another machine needs https://".into());
    }
    let mut server = ServerSettings {
        authorities: named.read(&cluster.certificate_authority_data, &cluster.certificate_authority)?,
        skips_verification: cluster.insecure_skip_tls_verify,
        proxy: cluster.proxy_url.clone().filter(|url| !url.is_empty()),
        ..ServerSettings::default()
    };
    let other_name =
        cluster.tls_server_name.as_deref().filter(|it| !it.is_empty() && base.host_str() != Some(it));
    if let Some(name) = other_name {
        server.real_host = base.host_str().map(String::from);
        if server.proxy.is_some() || base.set_host(Some(name)).is_err() || base.domain().is_none() {
            return Err("tls-server-name must be a host's name, and does not work with proxy-url".into());
        }
    }
    Ok((base, server))
}

/// The settings of an account for each context that has none.
pub fn unused_contexts(config: &Config, environment: &Environment) -> Vec<String> {
    let kubeconfig = Kubeconfig::load(None, environment).unwrap_or_default();
    let mut used = Vec::new();
    for (_, mut settings) in config.accounts.clone() {
        let mut text = |key| settings.text(key).ok().flatten();
        if text("provider").is_some_and(|it| it.eq_ignore_ascii_case(super::KIND.name))
            && text("url").is_none()
        {
            used.extend(text("context").or(kubeconfig.current_context.clone()));
        }
    }
    let unused = kubeconfig.context_names().into_iter().filter(|name| !used.iter().any(|it| it == name));
    unused.map(|name| format!("context = {}", toml::Value::from(name))).collect()
}
