//! Where Vercel's own tools keep a token, and which team and project it is used for.

use std::path::PathBuf;

use secrecy::SecretString;
use serde_json::Value;

use crate::config::{ConfigError, Credential, Environment, Table, json_text};
use crate::provider::support::{claims, user_data_folder};

pub fn logins(environment: &Environment) -> Vec<Credential> {
    let variables = ["VERCEL_AUTH_TOKEN", "VERCEL_TOKEN", "VERCEL_OIDC_TOKEN"];
    let find = |json: &str| json_text(json, "/token");
    // Logging out leaves the file behind, without a token.
    let is_logged_out =
        |path: &PathBuf| environment.read_to_string(path).is_ok_and(|json| find(&json).is_none());
    let file =
        cli_folder(environment).map(|folder| folder.join("auth.json")).filter(|path| !is_logged_out(path));
    let variables = variables.into_iter().map(|name| Credential::Variable(name.into()));
    variables.chain(file.map(|path| Credential::File { path, find })).collect()
}

fn cli_folder(environment: &Environment) -> Option<PathBuf> {
    environment.variable("VERCEL_AUTH_CONFIG_DIR").map(PathBuf::from).or_else(|| {
        let data = user_data_folder(environment)?;
        let current = data.join("com.vercel.cli");
        let candidates = [current.clone(), environment.home()?.join(".now"), data.join("now")];
        candidates.into_iter().find(|folder| folder.is_dir()).or(Some(current))
    })
}

/// What one source says about the team and the project.
#[derive(Clone, Default)]
pub struct Scope {
    pub team: Option<String>,
    pub project: Option<String>,
}

impl Scope {
    pub fn configured(settings: &mut Table) -> Result<Self, ConfigError> {
        Ok(Self { team: settings.text("team")?, project: settings.text("project")? })
    }

    /// An OIDC token is good for one project, which it names.
    pub fn from_token(token: &SecretString) -> Self {
        Self::from_json(&claims(token), "owner_id", "project_id")
    }

    /// The variables, and then the project that the current folder is linked to.
    pub fn from_environment(environment: &Environment) -> Self {
        let team = environment.variable("VERCEL_TEAM_ID").or_else(|| environment.variable("VERCEL_ORG_ID"));
        let link = environment.read_to_string(".vercel/project.json".as_ref()).unwrap_or_default();
        let linked = Self::from_json(&serde_json::from_str(&link).unwrap_or_default(), "orgId", "projectId");
        Self { team, project: environment.variable("VERCEL_PROJECT_ID") }.or(linked)
    }

    /// A project belongs to its team, so a scope in another team adds nothing.
    pub fn or(self, weaker: Self) -> Self {
        match (&self.team, &weaker.team) {
            (Some(ours), Some(theirs)) if ours != theirs => self,
            _ => Self { team: self.team.or(weaker.team), project: self.project.or(weaker.project) },
        }
    }

    fn from_json(json: &Value, team: &str, project: &str) -> Self {
        let text = |key: &str| json[key].as_str().map(String::from);
        Self { team: text(team), project: text(project) }
    }
}
