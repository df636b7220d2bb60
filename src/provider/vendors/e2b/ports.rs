//! Every port has a URL already. No call says which are in use, so the sandbox's kernel is asked.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::access::Access;
use super::control::Control;
use super::envd::ENVD_PORT;
use super::exec;
use super::hosts::Hosts;
use super::wire::Detail;
use crate::model::{Endpoint, Error, ListeningSocket, Result, State, Unavailable};
use crate::provider::Command;

/// What the platform itself runs in a sandbox: SSH, DNS, the port mapper and envd.
const PLATFORM_PORTS: [u16; 4] = [22, 53, 111, ENVD_PORT];
const LONGEST_TOKEN_TTL: SignedDuration = SignedDuration::from_mins(5);

pub async fn listening(access: Arc<Access>, id: &str) -> Result<BTreeSet<u16>> {
    let argv = ["cat", "/proc/net/tcp", "/proc/net/tcp6"].map(String::from).into();
    let table = exec::start(access, id, Command { argv, ..Command::default() }).await?.finish().await?.stdout;
    let table = String::from_utf8_lossy(&table);
    let ports = table.lines().filter_map(ListeningSocket::parse).map(|socket| socket.port);
    Ok(ports.filter(|port| !PLATFORM_PORTS.contains(port)).collect())
}

/// Without the token that a private port needs.
pub fn endpoint(hosts: &Hosts, detail: &Detail, port: u16) -> Result<Endpoint> {
    let route = hosts.route(detail, port)?;
    Ok(Endpoint {
        port,
        url: Some(route.url),
        public: detail.policy.has_public_ports(),
        headers: route.headers.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
        ..Endpoint::default()
    })
}

pub async fn usable_endpoint(control: &Control, hosts: &Hosts, id: &str, port: u16) -> Result<Endpoint> {
    let detail = control.detail(id).await?;
    let mut endpoint = endpoint(hosts, &detail, port)?;
    if endpoint.public {
        return Ok(endpoint);
    }
    // Only connecting gives the token. For a running sandbox, and less time than it has, that changes nothing.
    let left = detail.listed.end_at.map(|end| end.duration_since(Timestamp::now())).unwrap_or_default();
    let ttl = match (detail.listed.state(), LONGEST_TOKEN_TTL.min(left / 2)) {
        (State::Running, ttl) if ttl.as_secs() > 0 => ttl,
        (State::Running, _) => return Err(Error::Failed("it is at its deadline".into())),
        (state, _) => return Err(Unavailable::WrongState(state).into()),
    };
    let token = control.connect(id, ttl, false).await?.traffic_access_token;
    endpoint.headers.extend(token.map(|token| ("e2b-traffic-access-token".into(), token.into())));
    Ok(endpoint)
}
