//! Which keys a new sandbox can use without holding them.

use super::NewSandbox;
use super::runner::Context;
use crate::config::{Credential, Preset, Secret};
use crate::fleet::Account;
use crate::model::{ApiKey, Error, Field, KeyPolicy, Result, Spec, is_subscription_token};

impl Account {
    /// Its secrets include those that take the place of its preset's variables, if it asks for that.
    pub(super) fn with_default_secrets(&self, new: &NewSandbox, context: &Context) -> NewSandbox {
        let mut new = new.clone();
        let Some(preset) =
            new.preset.as_ref().filter(|_| new.spec.key_policy == KeyPolicy::OutsideIfPossible)
        else {
            return new;
        };
        for secret in context.fleet.secrets.all() {
            let name = &secret.usage.name;
            let is_wanted = secret.variables().iter().any(|it| preset.env.iter().any(|passed| passed == it));
            let is_named = new.spec.secrets.contains(name) || preset.spec.secrets.contains(name);
            if !is_wanted || is_named || !secret.source.is_present(&context.environment) {
                continue;
            }
            match self.obstacle(secret, &new.spec, context) {
                None => new.spec.secrets.push(name.clone()),
                Some(obstacle) => context.warn(format!("the {name} key is not kept outside: {obstacle}")),
            }
        }
        new
    }

    fn obstacle(&self, secret: &Secret, spec: &Spec, context: &Context) -> Option<String> {
        let value = match &secret.source {
            Credential::Variable(name) => context.environment.variable(name),
            _ => None,
        };
        if !self.takes(Field::Secret) {
            Some(format!("{} has no way to do that", self.kind))
        } else if spec.unconfined {
            Some("the sandbox is unconfined".into())
        } else if value.is_some_and(|value| is_subscription_token(&value)) {
            Some("it is a subscription's login".into())
        } else {
            let given = secret.variables().into_iter().find(|name| spec.env.contains_key(*name));
            given.map(|name| format!("{name} was given as a variable"))
        }
    }
}

/// Without the variables that the spec's secrets take the place of.
pub(super) fn without_secret_variables(preset: &Preset, spec: &Spec, context: &Context) -> Result<Preset> {
    let mut preset = preset.clone();
    for name in &spec.secrets {
        let variables = context.fleet.secrets.get(name)?.variables();
        preset.env.retain(|passed| !variables.contains(&passed.as_str()));
    }
    Ok(preset)
}

/// Refuses a spec whose variables would give a key away, or would hide its stand-in.
pub(super) async fn read_keys(spec: &Spec, context: &Context) -> Result<Vec<ApiKey>> {
    let mut keys: Vec<ApiKey> = Vec::new();
    for name in &spec.secrets {
        if keys.iter().any(|key| key.usage.name == *name) {
            continue;
        }
        let key = context.fleet.secrets.get(name)?.key(&context.environment).await?;
        for (variable, value) in &spec.env {
            key.check_variable(variable, value)?;
        }
        let is_taken = |variable: &&String| {
            spec.env.contains_key(*variable)
                || keys.iter().any(|it| it.usage.variables().any(|own| own.as_str() == variable.as_str()))
        };
        if let Some(variable) = key.usage.variables().find(is_taken) {
            return Err(Error::Invalid(format!("the secret {name} sets {variable}, which is given twice")));
        }
        keys.push(key);
    }
    if spec.secrets.iter().any(|name| name == "anthropic")
        && spec.env.values().any(|it| is_subscription_token(it))
    {
        context.warn("the anthropic key pays for Claude Code here, and not your subscription");
    }
    Ok(keys)
}
