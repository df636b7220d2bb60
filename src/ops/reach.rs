//! Reaching a port in whichever way its sandbox allows.

use super::endpoints::can_expose;
use super::runner::Context;
use super::{Forward, Mapping, Outcome, Update};
use crate::fleet::Resolved;
use crate::model::{Error, Result};

/// What the user wants of a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortAction {
    Open,
    Copy,
    CopyPassword,
    Forward,
    StopForwarding,
    Expose,
    Unexpose,
}

impl PortAction {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Copy => "copy the URL of",
            Self::CopyPassword => "copy the password of",
            Self::Forward => "forward",
            Self::StopForwarding => "stop forwarding",
            Self::Expose => "expose",
            Self::Unexpose => "unexpose",
        }
    }

    /// Gives the port's endpoint, or nothing if it has none until it is exposed. Does not return if it opens a forward.
    pub async fn run(self, found: &Resolved, mapping: Mapping, context: &Context) -> Result<Outcome> {
        let Resolved { account, sandbox } = found;
        let service = mapping.service;
        let offers_to_expose = sandbox.check_usable(can_expose(sandbox, service)).is_ok()
            && (mapping == Mapping::CODE_SERVER || !sandbox.capabilities.tunnel);
        match self {
            Self::Expose => return account.expose(sandbox, service).await.map(Outcome::Endpoint),
            Self::Unexpose => return account.unexpose(sandbox, service).await.map(Outcome::from),
            Self::Forward => {}
            _ => match account.find_endpoint(sandbox, service).await? {
                Some(endpoint) if self == Self::CopyPassword => return Ok(endpoint.into()),
                Some(endpoint) if endpoint.url.is_some() && endpoint.headers.is_empty() => {
                    return Ok(endpoint.into());
                }
                None if self == Self::CopyPassword => {
                    return Err(Error::Invalid("it is not started".into()));
                }
                None if offers_to_expose => return Ok(Outcome::Nothing),
                _ => {}
            },
        }
        let forward = Forward::open(account.clone(), sandbox.clone(), mapping).await?;
        context.send(Update::Forwarding(forward.served.clone())).await;
        let context = context.clone();
        match forward.serve(move |error: Error| context.warn(error.to_string())).await {}
    }
}
