//! The user's own keys to the backends that do not run on Pocketenv's account.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::sealing::{HINT, Sealer};
use crate::config::{ConfigError, Credential, Environment, Table};
use crate::model::{Error, Result};

struct Requirements {
    backend: &'static str,
    field: &'static str,
    /// Those of the backend's own tools, the strongest first.
    variables: &'static [&'static str],
    ids: &'static [Id],
}

/// Something that goes with a key and is no secret by itself.
struct Id {
    config_key: &'static str,
    field: &'static str,
    variable: &'static str,
    is_sealed: bool,
}

#[rustfmt::skip]
const REQUIREMENTS: &[Requirements] = &[
    Requirements { backend: "daytona", field: "daytonaApiKey", variables: &["DAYTONA_API_KEY"], ids: &[
        Id { config_key: "organization_id", field: "daytonaOrganizationId", variable: "DAYTONA_ORGANIZATION_ID", is_sealed: false },
    ] },
    Requirements { backend: "deno", field: "denoDeployToken", variables: &["DENO_DEPLOY_TOKEN"], ids: &[] },
    Requirements { backend: "vercel", field: "vercelApiToken", variables: &["VERCEL_API_TOKEN", "VERCEL_TOKEN"], ids: &[
        Id { config_key: "project_id", field: "vercelProjectId", variable: "VERCEL_PROJECT_ID", is_sealed: false },
        Id { config_key: "team_id", field: "vercelTeamId", variable: "VERCEL_TEAM_ID", is_sealed: false },
    ] },
    Requirements { backend: "sprites", field: "spriteToken", variables: &["SPRITE_TOKEN"], ids: &[] },
    Requirements { backend: "modal", field: "modalTokenSecret", variables: &["MODAL_TOKEN_SECRET"], ids: &[
        Id { config_key: "token_id", field: "modalTokenId", variable: "MODAL_TOKEN_ID", is_sealed: true },
    ] },
    Requirements { backend: "e2b", field: "e2bApiKey", variables: &["E2B_API_KEY", "E2B_ACCESS_TOKEN"], ids: &[] },
    Requirements { backend: "hopx", field: "hopxApiKey", variables: &["HOPX_API_KEY"], ids: &[] },
    Requirements { backend: "runloop", field: "runloopApiKey", variables: &["RUNLOOP_API_KEY"], ids: &[] },
];

/// What the account's `backends` table holds.
#[derive(Default)]
pub struct BackendKeys {
    keys: BTreeMap<&'static str, Credential>,
    /// By their field.
    ids: BTreeMap<&'static str, String>,
    environment: Arc<Environment>,
}

impl BackendKeys {
    pub fn read(settings: &mut Table, environment: &Arc<Environment>) -> Result<Self, ConfigError> {
        let mut backends = settings.table("backends")?;
        let mut found = Self { environment: environment.clone(), ..Self::default() };
        for needs in REQUIREMENTS {
            let mut table = backends.table(needs.backend)?;
            found.keys.extend(Credential::read(&mut table)?.map(|key| (needs.backend, key)));
            for id in needs.ids {
                found.ids.extend(table.text(id.config_key)?.map(|value| (id.field, value)));
            }
            table.finish()?;
        }
        backends.finish().map(|()| found)
    }

    /// The fields that a create on this backend must carry. A key that merely lies in the environment was
    /// put there for another tool, so it is handed over only if the user `agrees`.
    pub async fn fields(&self, backend: &str, agrees: bool, sealer: &Sealer) -> Result<Map<String, Value>> {
        let mut fields = Map::new();
        let Some(needs) = REQUIREMENTS.iter().find(|needs| needs.backend == backend) else {
            return Ok(fields);
        };
        let missing = |variable: &str, key: &str| {
            Error::Invalid(format!(
                "{backend} needs {variable}, or `{key}` in the account's `backends.{backend}`"
            ))
        };
        let set_variable = needs.variables.iter().find(|name| self.environment.variable(name).is_some());
        let key = match (self.keys.get(backend), set_variable) {
            (Some(key), _) => key.clone(),
            (None, Some(name)) if agrees => Credential::Variable((*name).into()),
            (None, Some(name)) => {
                return Err(Error::Invalid(format!(
                    "Pocketenv would keep the key in {name}, and can read it; agree with --option share-key=yes"
                )));
            }
            (None, None) => return Err(missing(needs.variables[0], "token_env")),
        };
        let mut secrets = vec![(needs.field, key.token(&self.environment).await?)];
        for id in needs.ids {
            let value = self.ids.get(id.field).cloned().or_else(|| self.environment.variable(id.variable));
            match value.ok_or_else(|| missing(id.variable, id.config_key))? {
                value if id.is_sealed => secrets.push((id.field, value.into())),
                value => _ = fields.insert(id.field.into(), value.into()),
            }
        }
        for (field, secret) in secrets {
            fields.insert(field.into(), sealer.seal(&secret)?.into());
            fields.insert(format!("redacted{}{}", field[..1].to_uppercase(), &field[1..]), HINT.into());
        }
        Ok(fields)
    }
}
