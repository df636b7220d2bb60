//! `sandbar create`.

use anyhow::{Context, Result};

use super::Usage;
use super::arguments::Create;
use super::output::{say, warn};
use crate::fleet::{Fleet, Found};
use crate::model::{Field, Spec};

pub async fn run(fleet: &Fleet, arguments: Create) -> Result<()> {
    let Create { target, image, repo, env, ttl, mount, network, unconfined } = arguments;
    let (account, name) =
        target.split_once('/').map_or((&*target, None), |(account, name)| (account, Some(name.to_owned())));
    let mut spec = Spec { unconfined, ..Spec::default() };
    let fields = [
        (Field::Name, name),
        (Field::Image, image),
        (Field::Repo, repo),
        (Field::Ttl, ttl),
        (Field::Mount, mount),
        (Field::Network, network),
    ];
    for (field, text) in fields {
        text.map_or(Ok(()), |text| spec.set(field, &text)).map_err(Usage)?;
    }
    for text in env {
        spec.set(Field::Env, &assignment(text)?).map_err(Usage)?;
    }
    let account = fleet.account(account)?.clone();
    let sandbox = account.create(&spec).await.with_context(|| format!("cannot create {target}"))?;
    let found = Found { account, sandbox };
    if let Some(caution) = found.sandbox.caution {
        warn(format_args!("{} is less isolated than usual: {caution}", found.reference()));
    }
    Ok(say(found.reference())?)
}

/// The message does not repeat the text, which may be a secret that lost its name.
fn assignment(text: String) -> Result<String, Usage> {
    if text.contains('=') {
        return Ok(text);
    }
    let value = std::env::var(&text)
        .map_err(|_| Usage("--env takes NAME=VALUE, or the NAME of a variable that is set here".into()))?;
    Ok(format!("{text}={value}"))
}
