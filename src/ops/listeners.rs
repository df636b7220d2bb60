//! What listens in a sandbox, read from its kernel's socket tables.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, Ipv4Addr};

use crate::fleet::Account;
use crate::model::{ListeningSocket, Result, Sandbox, clean};

/// Listening sockets, then each process's sockets, then each process's name. Few images have `ss`.
const SCRIPT: &str = r#"
[ -r /proc/net/tcp ] || { echo 'it has no /proc/net/tcp to read' >&2; exit 1; }
grep -hs ' 0A ' /proc/net/tcp /proc/net/tcp6 || exit 0
ls -l /proc/[0-9]*/fd/ 2>/dev/null | grep -o -e '^/proc/[0-9]*/fd' -e 'socket:.[0-9]*'
grep -s '' /proc/[0-9]*/comm
exit 0
"#;

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Listener {
    pub port: u16,
    pub address: IpAddr,
    /// Unknown if it is another user's.
    pub program: Option<String>,
}

impl Account {
    /// One for each TCP port, in order.
    pub async fn listeners(&self, sandbox: &Sandbox) -> Result<Vec<Listener>> {
        sandbox.check_usable(sandbox.capabilities.exec.is_some())?;
        Ok(parse(&self.read_out(sandbox, SCRIPT).await?))
    }
}

fn parse(text: &str) -> Vec<Listener> {
    let mut process = "";
    let mut owners = HashMap::new();
    let mut names = HashMap::new();
    for line in text.lines() {
        match line.strip_prefix("/proc/").and_then(|rest| rest.split_once('/')) {
            Some((id, "fd")) => process = id,
            Some((id, rest)) => names.extend(rest.strip_prefix("comm:").map(|name| (id, name))),
            None => owners.extend(line.strip_prefix("socket:[").map(|inode| (inode, process))),
        }
    }
    let listener = |line: &str| {
        let ListeningSocket { address, port, inode } = ListeningSocket::parse(line)?;
        let program = owners.get(inode).and_then(|process| names.get(process)).map(|name| clean(name));
        Some(Listener { port, address, program })
    };
    let mut by_port = BTreeMap::<u16, Listener>::new();
    for listener in text.lines().filter_map(listener).filter(|listener| !is_plumbing(listener.address)) {
        let is_wider = |first: &Listener| first.address.is_loopback() && !listener.address.is_loopback();
        if by_port.get(&listener.port).is_none_or(is_wider) {
            by_port.insert(listener.port, listener);
        }
    }
    by_port.into_values().collect()
}

/// Resolvers and proxies that come with a sandbox sit on loopback addresses of their own.
fn is_plumbing(address: IpAddr) -> bool {
    address.is_ipv4() && address.is_loopback() && address != Ipv4Addr::LOCALHOST
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_port_is_listed_once_with_its_widest_address() {
        let row = |local: &str, inode: u32| format!("0: {local} 0:0 0A 0:0 00:0 0 1000 0 {inode} 1 0 100\n");
        let text = [
            row("0100007F:1F90", 11),
            row("00000000000000000000000000000000:1F90", 12),
            row("00000000000000000000000001000000:0BB8", 13),
            row("0B00007F:A1B2", 14),
            row("nonsense:0050", 15),
            "/proc/7/fd\nsocket:[12\n/proc/9/fd\n/proc/7/comm:no\x1bde\n/proc/9/comm:sh\n".into(),
        ];
        let listener = |port, address: &str, program: Option<&str>| Listener {
            port,
            address: address.parse().unwrap(),
            program: program.map(String::from),
        };
        assert_eq!(parse(&text.concat()), [listener(3000, "::1", None), listener(8080, "::", Some("node"))]);
    }
}
