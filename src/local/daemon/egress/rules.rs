//! Where a sandbox may go.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::Ipv4Net;
use url::Host;

/// From IANA's registry of special-purpose addresses, with multicast and the reserved rest.
const SPECIAL_V4: [Ipv4Net; 15] = [
    Ipv4Net::new_assert(Ipv4Addr::new(0, 0, 0, 0), 8),
    Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 0, 0), 8),
    Ipv4Net::new_assert(Ipv4Addr::new(100, 64, 0, 0), 10),
    Ipv4Net::new_assert(Ipv4Addr::new(127, 0, 0, 0), 8),
    // Azure's platform services, on an address that looks public.
    Ipv4Net::new_assert(Ipv4Addr::new(168, 63, 129, 16), 32),
    Ipv4Net::new_assert(Ipv4Addr::new(169, 254, 0, 0), 16),
    Ipv4Net::new_assert(Ipv4Addr::new(172, 16, 0, 0), 12),
    Ipv4Net::new_assert(Ipv4Addr::new(192, 0, 0, 0), 24),
    Ipv4Net::new_assert(Ipv4Addr::new(192, 0, 2, 0), 24),
    Ipv4Net::new_assert(Ipv4Addr::new(192, 88, 99, 0), 24),
    Ipv4Net::new_assert(Ipv4Addr::new(192, 168, 0, 0), 16),
    Ipv4Net::new_assert(Ipv4Addr::new(198, 18, 0, 0), 15),
    Ipv4Net::new_assert(Ipv4Addr::new(198, 51, 100, 0), 24),
    Ipv4Net::new_assert(Ipv4Addr::new(203, 0, 113, 0), 24),
    Ipv4Net::new_assert(Ipv4Addr::new(224, 0, 0, 0), 3),
];
const PRIVATE_DOMAINS: [&str; 6] = ["localhost", "localdomain", "local", "internal", "lan", "arpa"];

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !SPECIAL_V4.iter().any(|network| network.contains(&address)),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 leads to the IPv4 address in its last four bytes.
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into()),
        // Teredo and other protocol assignments, documentation, and 6to4.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] | [0x2002, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// Whether a name can mean something on the internet.
pub fn is_public_name(name: &str) -> bool {
    name.trim_end_matches('.').rsplit_once('.').is_some_and(|(_, last)| !PRIVATE_DOMAINS.contains(&last))
}

pub fn looks_public(host: &Host) -> bool {
    match *host {
        Host::Domain(ref name) => is_public_name(name),
        Host::Ipv4(address) => is_public(address.into()),
        Host::Ipv6(address) => is_public(address.into()),
    }
}

/// Where clouds hand out this machine's own credentials. No name may lead there.
pub fn is_metadata_service(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            address.is_link_local() || matches!(address.octets(), [168, 63, 129, 16] | [100, 100, 100, 200])
        }
        IpAddr::V6(address) => {
            address.is_unicast_link_local() || matches!(address.segments(), [0xfd00, 0xec2, ..])
        }
    }
}

pub fn is_named_exactly(host: &Host, port: u16, patterns: &[String]) -> bool {
    patterns.contains(&format!("{}:{port}", host.to_string().trim_end_matches('.')))
}

/// With no patterns, any host is. `*.example.com` covers every name below example.com, but not that itself.
pub fn is_allowed(host: &Host, patterns: &[String]) -> bool {
    let text = host.to_string();
    let name = text.trim_end_matches('.');
    let covers = |pattern: &String| match pattern.strip_prefix('*') {
        Some("") => true,
        Some(suffix) => matches!(host, Host::Domain(_)) && name.ends_with(suffix),
        None => name == pattern,
    };
    patterns.is_empty() || patterns.iter().any(covers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_on_the_internet_are_public() {
        let public = "1.0.0.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 \
            198.20.0.0 223.255.255.255 2600::1 2001:200::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1";
        let others = "0.0.0.0 0.1.2.3 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.9.9.9 \
            168.63.129.16 169.254.0.1 172.16.0.0 172.31.255.255 192.0.0.8 192.168.1.1 198.19.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 \
            2001::1 2001:db8::1 2002:7f00:1::1 fc00::1 fd00::1 fe80::1 fec0::1 ff02::1";
        for (addresses, expected) in [(public, true), (others, false)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn a_pattern_covers_whole_labels_only() {
        let patterns = ["pypi.test", "*.git.test", "11.0.0.1"].map(String::from);
        let allows = |host: &&str| is_allowed(&Host::parse(host).unwrap(), &patterns);
        assert!(["pypi.test", "PyPI.test.", "api.git.test", "a.b.git.test", "11.0.0.1"].iter().all(allows));
        assert!(!["www.pypi.test", "pypi.test.other.test", "git.test", "notgit.test"].iter().any(allows));
    }
}
