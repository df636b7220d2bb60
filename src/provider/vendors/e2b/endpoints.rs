//! Every port has a URL already. No call says which are in use, so the sandbox's kernel is asked.

use std::collections::BTreeSet;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};

use super::envd::ENVD_PORT;
use super::hosts::Hosts;
use super::wire::Detail;
use super::{E2b, exec};
use crate::model::{Endpoint, Error, ListeningSocket, Result, Sandbox, Service, State, Unavailable};
use crate::provider::{Command, Endpoints};

/// What the platform itself runs in a sandbox: SSH, DNS, the port mapper and envd.
const PLATFORM_PORTS: [u16; 4] = [22, 53, 111, ENVD_PORT];
const LONGEST_TOKEN_TTL: SignedDuration = SignedDuration::from_mins(5);

#[async_trait]
impl Endpoints for E2b {
    async fn list_endpoints(&self, sandbox: &Sandbox) -> Result<Vec<Endpoint>> {
        let detail = self.client.detail(&sandbox.id).await?;
        // One that traffic resumes could pause between this look and the next request.
        if detail.listed.state() != State::Running || detail.policy.resumes_on_traffic() {
            return Ok(Vec::new());
        }
        let argv = ["cat", "/proc/net/tcp", "/proc/net/tcp6"].map(String::from).into();
        let command = Command { argv, ..Command::default() };
        let table = exec::start(self.client.clone(), &sandbox.id, command).await?.finish().await?.stdout;
        let table = String::from_utf8_lossy(&table);
        let ports = table.lines().filter_map(ListeningSocket::parse).map(|socket| socket.port);
        let ports: BTreeSet<u16> = ports.filter(|port| !PLATFORM_PORTS.contains(port)).collect();
        ports.into_iter().map(|port| endpoint(&self.client.hosts, &detail, port)).collect()
    }

    async fn find_endpoint(&self, sandbox: &Sandbox, service: Service) -> Result<Option<Endpoint>> {
        let Service::Port(port) = service else { return Ok(None) };
        let detail = self.client.detail(&sandbox.id).await?;
        let mut endpoint = endpoint(&self.client.hosts, &detail, port)?;
        if endpoint.public {
            return Ok(Some(endpoint));
        }
        // Only connecting gives the token. For a running sandbox, and less time than it has, that changes nothing.
        let left = detail.listed.end_at.map(|end| end.duration_since(Timestamp::now())).unwrap_or_default();
        let ttl = match (detail.listed.state(), LONGEST_TOKEN_TTL.min(left / 2)) {
            (State::Running, ttl) if ttl.as_secs() > 0 => ttl,
            (State::Running, _) => return Err(Error::Failed("it is at its deadline".into())),
            (state, _) => return Err(Unavailable::WrongState(state).into()),
        };
        let token = self.client.connect(&sandbox.id, ttl, false).await?.traffic_access_token;
        endpoint.headers.extend(token.map(|token| ("e2b-traffic-access-token".into(), token.into())));
        Ok(Some(endpoint))
    }
}

/// Without the token that a private port needs.
fn endpoint(hosts: &Hosts, detail: &Detail, port: u16) -> Result<Endpoint> {
    let route = hosts.route(detail, port)?;
    Ok(Endpoint {
        port,
        url: Some(route.url),
        public: detail.policy.has_public_ports(),
        headers: route.headers.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
        ..Endpoint::default()
    })
}
