//! Requests within one team and project, and what their errors mean.

use reqwest::{Method, StatusCode};
use serde_json::json;
use tokio::sync::OnceCell;

use super::login::Scope;
use super::{team, wire};
use crate::config::Credential;
use crate::model::{Error, Result, State, Unavailable};
use crate::net::{Chunks, Request, Response};
use crate::provider::support::Api;

/// Where Vercel's own CLI puts sandboxes outside a linked folder.
const DEFAULT_PROJECT: &str = "vercel-sandbox-default-project";
const PAGE_SIZE: usize = 50;

pub struct Client {
    pub api: Api,
    configured: Scope,
    ambient: Scope,
    default_team: OnceCell<String>,
}

impl Client {
    pub fn new(api: Api, configured: Scope, ambient: Scope) -> Self {
        Self { api, configured, ambient, default_team: OnceCell::new() }
    }

    async fn scope(&self) -> Result<Scope> {
        let claimed = match &self.api.token {
            Some(token) => Scope::from_token(&token.get().await?),
            None => Scope::default(),
        };
        Ok(self.configured.clone().or(claimed).or(self.ambient.clone()))
    }

    async fn team(&self) -> Result<String> {
        if let Some(team) = self.scope().await?.team {
            return Ok(team);
        }
        self.default_team.get_or_try_init(|| team::choose(self)).await.cloned()
    }

    pub async fn project(&self) -> Result<String> {
        Ok(self.scope().await?.project.unwrap_or(DEFAULT_PROJECT.into()))
    }

    /// Only the default project is made, as Vercel's own CLI makes it.
    pub async fn ensure_project(&self) -> Result<()> {
        if self.project().await? != DEFAULT_PROJECT {
            return Ok(());
        }
        let team = self.team().await?;
        if self.send_unless_missing(&self.project_request(&team, DEFAULT_PROJECT).await?).await?.is_none() {
            let create = in_team(self.api.request(Method::POST, &["v11", "projects"]).await?, &team);
            self.send(&create.json(json!({ "name": DEFAULT_PROJECT }))).await?;
        }
        Ok(())
    }

    pub async fn project_request(&self, team: &str, project: &str) -> Result<Request> {
        Ok(in_team(self.api.request(Method::GET, &["v2", "projects", project]).await?, team))
    }

    pub async fn request(&self, method: Method, path: &[&str]) -> Result<Request> {
        Ok(self.api.request(method, path).await?.query("teamId", self.team().await?))
    }

    /// Lists spell the project's parameter in their own way.
    pub async fn page_request(&self, path: &[&str], cursor: Option<&str>) -> Result<Request> {
        let request = self.request(Method::GET, path).await?;
        let request = request.query("project", self.project().await?).query("limit", PAGE_SIZE);
        Ok(request.optional_query("cursor", cursor))
    }

    pub async fn sandbox_request(&self, method: Method, name: &str) -> Result<Request> {
        Ok(self.request(method, &["v2", "sandboxes", name]).await?.query("projectId", self.project().await?))
    }

    pub async fn session_request(&self, method: Method, session: &str, path: &[&str]) -> Result<Request> {
        self.request(method, &[&["v2", "sandboxes", "sessions", session], path].concat()).await
    }

    pub async fn sandboxes(&self, cursor: Option<&str>) -> Result<wire::Listing> {
        let project = self.project().await?;
        match self.send_unless_missing(&self.page_request(&["v2", "sandboxes"], cursor).await?).await? {
            Some(response) => response.json(),
            None if project == DEFAULT_PROJECT => Ok(wire::Listing::default()),
            None => Err(Error::Failed(format!("the team {} has no project {project}", self.team().await?))),
        }
    }

    pub async fn look_up(&self, name: &str) -> Result<wire::Lookup> {
        let request = self.sandbox_request(Method::GET, name).await?.query("resume", false);
        self.send_unless_missing(&request).await?.ok_or(Error::NotFound)?.json()
    }

    /// Asked afresh each time, because a session's id changes whenever anybody resumes the sandbox.
    pub async fn running_session(&self, name: &str) -> Result<wire::Session> {
        let found = self.look_up(name).await?;
        match found.state() {
            State::Running => Ok(found.session),
            state => Err(Unavailable::WrongState(state).into()),
        }
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        let response = self.api.http.send(request).await?;
        if response.status.is_success() { Ok(response) } else { Err(self.parse_error(response)) }
    }

    /// `None` if the API itself, and not something in front of it, says that there is no such thing.
    pub async fn send_unless_missing(&self, request: &Request) -> Result<Option<Response>> {
        match self.api.http.send(request).await? {
            response if response.status.is_success() => Ok(Some(response)),
            response if is_missing(&response) => Ok(None),
            response => Err(self.parse_error(response)),
        }
    }

    pub async fn download(&self, request: &Request) -> Result<Chunks> {
        Ok(self.api.http.download(request, |response| self.parse_error(response)).await?.1)
    }

    pub fn parse_error(&self, response: Response) -> Error {
        let error_body = wire::ErrorBody::of(&response);
        let is_bad_token = response.status == StatusCode::UNAUTHORIZED || error_body.invalid_token;
        match (error_body.code.as_str(), &self.api.token) {
            // Refreshing the CLI's token here would invalidate the copy in its file.
            (_, Some(token)) if is_bad_token && matches!(token.source, Credential::File { .. }) => {
                Error::Auth(format!("{}; `vercel login` or `sandbox login` renews it", token.reject()))
            }
            (_, Some(token)) if is_bad_token => token.reject(),
            ("sandbox_stopped", _) => Unavailable::WrongState(State::Stopped).into(),
            ("sandbox_stopping" | "sandbox_snapshotting", _) => {
                Unavailable::WrongState(State::Stopping).into()
            }
            (wire::STREAM_CLOSED, _) => Error::Unreachable(response.into_error().to_string()),
            ("snapshot_not_found", _) => Error::Failed("there is no snapshot left to start it from".into()),
            _ => response.into_error(),
        }
    }
}

fn in_team(request: Request, team: &str) -> Request {
    request.query(if team.starts_with("team_") { "teamId" } else { "slug" }, team)
}

pub fn is_missing(response: &Response) -> bool {
    response.status == StatusCode::NOT_FOUND && wire::ErrorBody::of(response).code.ends_with("not_found")
}
