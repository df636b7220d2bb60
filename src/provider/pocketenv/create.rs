//! Creating a sandbox. The call itself takes little, so the rest is arranged afterwards.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::xrpc::error_name;
use super::{Pocketenv, backends, check_shell_safe, ports, wire};
use crate::model::{Error, Field, Offer, Result, Sandbox, Service, Spec, did_you_mean};
use crate::provider::{Progress, Provider};

/// The only one that every backend has.
const DEFAULT_TEMPLATE: &str = "openclaw";
const READY_POLL: Duration = Duration::from_secs(1);
const READY_TIMEOUT: Duration = Duration::from_secs(300);
const FORGES: [(&str, &str); 3] =
    [("github:", "github.com"), ("gitlab:", "gitlab.com"), ("tangled:", "tangled.org")];

pub const OFFERS: &[Offer] = &[
    Offer::new(Field::Name, "Unique across Pocketenv, and public. Left empty, one is made up"),
    Offer::new(Field::Image, "A template: openclaw (the default), claude-code, codex, opencode…"),
    Offer::new(Field::Repo, "A git URL, or github:OWNER/NAME. It is published in your AT Protocol records"),
    Offer::new(Field::Port, "A port from 1025 up to give a public URL. Only on cloudflare"),
    Offer::one_of(Field::Option("backend"), backends::OPEN_TO_ALL, "All but cloudflare run on your own key"),
    Offer::one_of(
        Field::Option("share-key"),
        &["no", "yes"],
        "Let Pocketenv keep, and read, the backend's key from your environment",
    ),
];

pub async fn create(pocketenv: &Pocketenv, spec: &Spec, progress: Progress<'_>) -> Result<Sandbox> {
    let backend = spec.option("backend").unwrap_or(backends::DEFAULT);
    let template = spec.image.as_deref().unwrap_or(DEFAULT_TEMPLATE);
    let repo = spec.repo.as_deref().map(repo_url).transpose()?;
    check_fits(backend, template, &spec.ports)?;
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
    // This makes the user's row, without which the sandbox would have no owner and never be listed.
    pocketenv.xrpc.profile().await?;
    // With a repo, the server would start and return any older sandbox that has the same one.
    body.insert("base".into(), template.into());
    body.insert("provider".into(), backend.into());
    body.insert("keepAlive".into(), pocketenv.keep_alive.into());
    progress(&format!("starting {template} on {backend}"));
    let mut created = submit(pocketenv, template, body.into()).await?;
    let arranged = arrange(pocketenv, &mut created, spec, repo.as_deref(), progress).await;
    arranged
        .map_err(|error| Error::Failed(format!("it exists as {}, but is not set up: {error}", created.name)))
}

fn check_fits(backend: &str, template: &str, ports: &[u16]) -> Result<()> {
    if backend == backends::DEFAULT {
        ports.iter().try_for_each(|&port| ports::check(port))
    } else if template.rsplit('/').next() != Some(DEFAULT_TEMPLATE) {
        Err(Error::Invalid(format!("the {backend} backend has only the template {DEFAULT_TEMPLATE}")))
    } else if !ports.is_empty() {
        Err(Error::Invalid(format!("the {backend} backend cannot honour --port")))
    } else {
        Ok(())
    }
}

fn repo_url(typed: &str) -> Result<String> {
    check_shell_safe("repo", typed)?;
    let is_login =
        |url: url::Url| url.password().is_some() || (url.scheme() != "ssh" && url.username() != "");
    if url::Url::parse(typed).is_ok_and(is_login) {
        return Err(Error::Invalid(
            "the repo's URL is published, so it must hold no password or token".into(),
        ));
    }
    let expand =
        |(prefix, host): &(&str, &str)| Some(format!("https://{host}/{}", typed.strip_prefix(prefix)?));
    Ok(FORGES.iter().find_map(expand).unwrap_or_else(|| typed.to_owned()))
}

async fn submit(pocketenv: &Pocketenv, template: &str, body: Value) -> Result<wire::Named> {
    let xrpc = &pocketenv.xrpc;
    let request = xrpc.procedure("sandbox.createSandbox", &[], Some(body)).await?;
    let response = xrpc.api.http.send(&request).await?;
    if response.status.is_success() {
        return response.json();
    }
    let name = error_name(&response);
    let error = xrpc.refusal(&request, response).await;
    Err(match name.as_deref() {
        Some("AgentCreationError" | "RecordCreationError") => {
            Error::Failed(format!("it exists under a made-up name, which `sandbar ls` shows: {error}"))
        }
        // An unknown template gives the same answer as a backend's failure.
        Some("SandboxProviderError") => match pocketenv.catalogue().await {
            Ok(known)
                if !template.contains('/') && !known.is_empty() && !known.iter().any(|it| it == template) =>
            {
                let advice = did_you_mean(template, known.iter().map(String::as_str));
                Error::Invalid(format!("unknown template `{template}`; {advice}"))
            }
            _ => error,
        },
        _ => error,
    })
}

async fn arrange(
    pocketenv: &Pocketenv,
    created: &mut wire::Named,
    spec: &Spec,
    repo: Option<&str>,
    progress: Progress<'_>,
) -> Result<Sandbox> {
    let id = &created.id;
    if spec.name.is_some() || repo.is_some() {
        let name = spec.name.as_ref().unwrap_or(&created.name).clone();
        let mut details = json!({ "$type": "io.pocketenv.sandbox.defs#sandboxDetailsPref", "name": name });
        if let Some(repo) = repo {
            details["repo"] = repo.into();
        }
        let body = json!({ "sandboxId": id, "preferences": [details] });
        pocketenv.xrpc.call("sandbox.putPreferences", &[], Some(body)).await?;
        created.name = name;
    }
    if repo.is_some() {
        // A start clones the repo. One that came before the machine would make a second machine.
        progress("waiting for the machine, to clone the repo");
        let give_up = Instant::now() + READY_TIMEOUT;
        while pocketenv.get(id).await?.state.is_passing() {
            if Instant::now() > give_up {
                return Err(Error::Failed(
                    "its machine did not start, and Pocketenv does not say why".into(),
                ));
            }
            sleep(READY_POLL).await;
        }
        pocketenv.start(id).await?;
    }
    for &port in &spec.ports {
        ports::expose(&pocketenv.xrpc, id, Service::Port(port)).await?;
    }
    pocketenv.get(id).await
}
