//! The hosts that `--allow-host` names.

/// Every public host. It is of use beside a private host and port.
pub const ANY_PUBLIC_HOST: &str = "*";

/// `example.com`, `*.example.com`, `example.com:8080` or `*`, spelt as in a URL.
pub fn host_pattern(text: &str) -> Result<String, String> {
    let (host, port) =
        split_port(text).map_or((text, String::new()), |(host, port)| (host, format!(":{port}")));
    let (wildcard, name) = host.strip_prefix("*.").map_or(("", host), |name| ("*.", name));
    match url::Host::parse(name.trim_end_matches('.')) {
        _ if text == ANY_PUBLIC_HOST => Ok(text.to_owned()),
        _ if host.contains('*') && !port.is_empty() => {
            Err(format!("`{text}` is not a host; a port goes only with an exact name"))
        }
        Ok(host) if !name.contains(['*', ',']) => Ok(format!("{wildcard}{host}{port}")),
        _ => Err(format!("`{text}` is not a host; write one like example.com or *.example.com")),
    }
}

/// A pattern with a port admits that place even if it is private.
pub fn split_port(pattern: &str) -> Option<(&str, u16)> {
    let (host, port) = pattern.rsplit_once(':')?;
    Some((host, port.parse().ok().filter(|port| *port != 0)?))
}
