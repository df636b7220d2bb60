//! The proxy in front of every sandbox's ports, of which envd has one.

use std::collections::HashSet;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::{Answer, Refusal, Shared, refuse};
use crate::support::Machine;

const ENVD_PORT: u16 = 49983;

/// The sandbox that a request was routed to.
#[derive(Clone)]
pub struct Target {
    pub id: String,
    pub machine: Arc<Machine>,
    pub has_default_user: bool,
    pub can_close_stdin: bool,
}

pub fn header<T: std::str::FromStr>(headers: &HeaderMap, name: &str) -> Option<T> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

pub async fn route(State(cloud): State<Shared>, mut request: Request, next: Next) -> Answer {
    let (target, port) = admit(&cloud, &request)?;
    if port == ENVD_PORT {
        request.extensions_mut().insert(target);
        return Ok(next.run(request).await);
    }
    let is_open = socket_table(&target.machine).contains(&format!(":{port:04X} 00000000:0000 0A"));
    let answer = if is_open { pass_on(request, port).await } else { None };
    answer.ok_or_else(|| Refusal(502, "The sandbox is running but port is not open".into()))
}

fn admit(cloud: &Shared, request: &Request) -> Result<(Target, u16), Refusal> {
    let headers = request.headers();
    let (Some(id), Some(port)) =
        (header::<String>(headers, "e2b-sandbox-id"), header(headers, "e2b-sandbox-port"))
    else {
        return refuse(404, "validation error: no matching operation was found");
    };
    assert!(!headers.contains_key("x-api-key"), "the account's key was sent to a sandbox");
    let mut cloud = cloud.lock();
    cloud.enforce_deadlines();
    if let Ok(sandbox) = cloud.find(&id)
        && sandbox.state == "paused"
        && sandbox.spec["autoResume"]["enabled"] == true
    {
        sandbox.resume(300);
        cloud.wakeups += 1;
    }
    let Some(sandbox) = cloud.find(&id).ok().filter(|sandbox| sandbox.state == "running") else {
        return refuse(502, "The sandbox was not found");
    };
    let lacks = |name, token: Option<String>| token.is_some() && header(headers, name) != token;
    if port == ENVD_PORT && request.uri().path() != "/health" && lacks("x-access-token", sandbox.envd_token())
    {
        return refuse(401, "unauthorized access, please provide a valid access token");
    }
    if port != ENVD_PORT && lacks("e2b-traffic-access-token", sandbox.traffic_token()) {
        return refuse(403, "Sandbox is secured with traffic access token");
    }
    let (has_default_user, can_close_stdin) = (sandbox.has_envd([0, 4, 0]), sandbox.has_envd([0, 5, 2]));
    Ok((Target { id, machine: sandbox.machine(), has_default_user, can_close_stdin }, port))
}

/// `/proc/net/tcp` as the sandbox would see it: its own sockets and envd's, and no others of this host.
pub fn socket_table(machine: &Machine) -> String {
    let descriptors =
        |pid: rustix::process::Pid| std::fs::read_dir(format!("/proc/{}/fd", pid.as_raw_nonzero()));
    let descriptors = machine.processes().into_iter().flat_map(descriptors).flatten().flatten();
    let own: HashSet<_> =
        descriptors.flat_map(|it| it.path().read_link()).map(|it| it.display().to_string()).collect();
    let is_own = |row: &&str| {
        row.split_whitespace().nth(9).is_some_and(|inode| own.contains(&format!("socket:[{inode}]")))
    };
    let table = std::fs::read_to_string("/proc/net/tcp").unwrap();
    let rows: String = table.split_inclusive('\n').filter(is_own).collect();
    let envd =
        format!("0: 00000000:{ENVD_PORT:04X} 00000000:0000 0A 00000000:00000000 00:00000000 0 0 0 1 1");
    format!("  sl  local_address rem_address   st\n{rows}   {envd}\n")
}

async fn pass_on(mut request: Request, port: u16) -> Option<Response> {
    let stream = TcpStream::connect(("127.0.0.1", port)).await.ok()?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.ok()?;
    tokio::spawn(connection.with_upgrades());
    let client = hyper::upgrade::on(&mut request);
    let mut response = sender.send_request(request).await.ok()?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let server = hyper::upgrade::on(&mut response);
        tokio::spawn(async move {
            let (client, server) = tokio::try_join!(client, server).ok()?;
            tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(server)).await.ok()
        });
    }
    Some(response.map(Body::new))
}
