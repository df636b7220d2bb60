//! Creating a sandbox. The call itself takes little, so the rest is arranged afterwards.

use std::time::Duration;

use serde_json::{Value, json};

use super::client::error_name;
use super::{Pocketenv, backends, check_shell_safe, endpoints, wire};
use crate::model::{CreateField, Error, Field, Result, Sandbox, Service, Spec, did_you_mean};
use crate::provider::support::wait_until;
use crate::provider::{Progress, Provider};

/// The only one that every backend has.
const DEFAULT_TEMPLATE: &str = "openclaw";
const KEEP_ALIVE: &str = "keep-alive";
const READY_TIMEOUT: Duration = Duration::from_secs(300);
const FORGES: [(&str, &str); 3] =
    [("github:", "github.com"), ("gitlab:", "gitlab.com"), ("tangled:", "tangled.org")];

pub const FIELDS: &[CreateField] = &[
    CreateField::new(Field::Name, "Unique across Pocketenv, and public. Left empty, one is made up"),
    CreateField::new(Field::Image, "A template: openclaw (the default), claude-code, codex, opencode…"),
    CreateField::new(
        Field::Repo,
        "A git URL, or github:OWNER/NAME. It is published in your AT Protocol records",
    ),
    CreateField::new(Field::Port, "One port from 1025 up to give a public URL. Only on cloudflare"),
    CreateField::one_of(
        Field::Option("backend"),
        backends::OPEN_TO_ALL,
        "All but cloudflare run on your own key",
    ),
    CreateField::one_of(
        Field::Option("share-key"),
        &["no", "yes"],
        "Let Pocketenv keep, and read, the backend's key from your environment",
    ),
    CreateField::new(
        Field::Option(KEEP_ALIVE),
        "yes, to keep it from sleeping and losing its files. Only on cloudflare",
    ),
];

pub async fn create(pocketenv: &Pocketenv, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
    let backend = spec.option("backend").unwrap_or(backends::DEFAULT);
    let template = spec.image.as_deref().unwrap_or(DEFAULT_TEMPLATE);
    let repo = spec.repo.as_deref().map(repo_url).transpose()?;
    check_backend_supports(backend, template, &spec.ports)?;
    let own_choice = parse_keep_alive(spec, backend)?;
    let agrees = spec.option("share-key") == Some("yes");
    let mut body = pocketenv.backend_keys.fields(backend, agrees, &pocketenv.sealer).await?;
    if let Some(name) = &spec.name {
        match pocketenv.get(name).await {
            Err(Error::NotFound) => {}
            Ok(_) => {
                return Err(Error::Invalid(format!("the name {name} is taken; all users share one set")));
            }
            Err(error) => return Err(error),
        }
    }
    check_owner(pocketenv).await?;
    // With a repo, the server would start and return any older sandbox that has the same one.
    body.insert("base".into(), template.into());
    body.insert("provider".into(), backend.into());
    body.insert("keepAlive".into(), own_choice.or(pocketenv.keep_alive.default).unwrap_or(false).into());
    progress(&format!("starting {template} on {backend}"));
    let mut created = submit(pocketenv, template, body.into()).await?;
    let result = set_up(pocketenv, &mut created, spec, repo.as_deref(), own_choice, progress).await;
    let name = created.name;
    result.map_err(|error| Error::Failed(format!("it exists as {name}, but is not set up: {error}")))
}

fn check_backend_supports(backend: &str, template: &str, ports: &[u16]) -> Result<()> {
    if backend == backends::DEFAULT {
        endpoints::only_one(ports).map(drop)
    } else if template.rsplit('/').next() != Some(DEFAULT_TEMPLATE) {
        Err(Error::Invalid(format!("the {backend} backend has only the template {DEFAULT_TEMPLATE}")))
    } else if !ports.is_empty() {
        Err(Error::Invalid(format!("the {backend} backend cannot honour --port")))
    } else {
        Ok(())
    }
}

fn parse_keep_alive(spec: &Spec, backend: &str) -> Result<Option<bool>> {
    match spec.option(KEEP_ALIVE).map(str::to_lowercase).as_deref() {
        None => Ok(None),
        Some(_) if backend != backends::DEFAULT => {
            Err(Error::Invalid(format!("the {backend} backend cannot honour --option {KEEP_ALIVE}")))
        }
        Some("yes") => Ok(Some(true)),
        Some("no") => Ok(Some(false)),
        Some(other) => Err(Error::Invalid(format!("unknown {KEEP_ALIVE} `{other}`; expected yes or no"))),
    }
}

/// Reading the profile makes the user's row. Without that, a sandbox has no owner and is never listed.
async fn check_owner(pocketenv: &Pocketenv) -> Result<()> {
    // The profile is also empty when its server is down, but a listed sandbox proves that the row exists.
    if pocketenv.client.profile().await?.did.is_some() || !pocketenv.list(None).await?.sandboxes.is_empty() {
        return Ok(());
    }
    Err(Error::Invalid(
        "Pocketenv cannot read your Bluesky profile, so the sandbox would have no owner and never be listed; \
         if you have no profile yet, save one in Bluesky first"
            .into(),
    ))
}

fn repo_url(typed: &str) -> Result<String> {
    check_shell_safe("repo", typed)?;
    let is_login =
        |url: url::Url| url.password().is_some() || (url.scheme() != "ssh" && url.username() != "");
    if url::Url::parse(typed).is_ok_and(is_login) {
        let problem = "the repo's URL is published, so it must hold no password or token";
        return Err(Error::Invalid(problem.into()));
    }
    let expand =
        |(prefix, host): &(&str, &str)| Some(format!("https://{host}/{}", typed.strip_prefix(prefix)?));
    Ok(FORGES.iter().find_map(expand).unwrap_or_else(|| typed.to_owned()))
}

async fn submit(pocketenv: &Pocketenv, template: &str, body: Value) -> Result<wire::Named> {
    let client = &pocketenv.client;
    let request = client.procedure("sandbox.createSandbox", &[], Some(body)).await?;
    let response = client.api.http.send(&request).await?;
    if response.status.is_success() {
        return response.json();
    }
    let name = error_name(&response);
    let error = client.parse_error(&request, response).await;
    if matches!(name.as_deref(), Some("AgentCreationError" | "RecordCreationError")) {
        let problem = format!("it exists under a made-up name, which `sandbar ls` shows: {error}");
        return Err(Error::Failed(problem));
    }
    // An unknown template gives the same answer as a backend's failure.
    if name.as_deref() == Some("SandboxProviderError") {
        let known = pocketenv.catalogue().await.unwrap_or_default();
        if !template.contains('/') && !known.is_empty() && !known.iter().any(|it| it == template) {
            let advice = did_you_mean(template, known.iter().map(String::as_str));
            return Err(Error::Invalid(format!("unknown template `{template}`; {advice}")));
        }
    }
    Err(error)
}

async fn set_up(
    pocketenv: &Pocketenv,
    created: &mut wire::Named,
    spec: &Spec,
    repo: Option<&str>,
    keep_alive: Option<bool>,
    progress: Progress<'_>,
) -> Result<Sandbox> {
    let id = &created.id;
    pocketenv.keep_alive.choose(id, keep_alive).await?;
    if spec.name.is_some() || repo.is_some() {
        let name = spec.name.as_ref().unwrap_or(&created.name).clone();
        let mut details = json!({ "$type": "io.pocketenv.sandbox.defs#sandboxDetailsPref", "name": name });
        if let Some(repo) = repo {
            details["repo"] = repo.into();
        }
        let body = json!({ "sandboxId": id, "preferences": [details] });
        pocketenv.client.call("sandbox.putPreferences", &[], Some(body)).await?;
        created.name = name;
    }
    if repo.is_some() {
        // A start clones the repo. One that came before the machine would make a second machine.
        progress("waiting for the machine, to clone the repo");
        let is_ready = || async { Ok((!pocketenv.get(id).await?.state.is_transitional()).then_some(())) };
        if wait_until(READY_TIMEOUT, is_ready).await?.is_none() {
            return Err(Error::Failed("its machine did not start, and Pocketenv does not say why".into()));
        }
        pocketenv.start(id, pocketenv.keep_alive.choice(id)?.unwrap_or(false)).await?;
    }
    for &port in &spec.ports {
        pocketenv.expose_service(id, Service::Port(port)).await?;
    }
    pocketenv.get(id).await
}
