//! Rows of a Linux kernel's `/proc/net/tcp` and `/proc/net/tcp6`.

use std::net::IpAddr;

const LISTENING: &str = "0A";

pub struct ListeningSocket<'a> {
    pub address: IpAddr,
    pub port: u16,
    pub inode: &'a str,
}

impl<'a> ListeningSocket<'a> {
    /// `None` for any other line.
    pub fn parse(line: &'a str) -> Option<Self> {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [_, local, _, LISTENING, _, _, _, _, _, inode, ..] = fields[..] else { return None };
        let (address, port) = local.split_once(':')?;
        Some(Self { address: parse_address(address)?, port: u16::from_str_radix(port, 16).ok()?, inode })
    }
}

/// The kernel prints words of four bytes in its own byte order, which is little-endian wherever sandboxes run.
fn parse_address(hex: &str) -> Option<IpAddr> {
    let word = |at: usize| u32::from_str_radix(hex.get(at..at + 8)?, 16).ok().map(u32::to_le_bytes);
    let bytes = (0..hex.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let long = <[u8; 16]>::try_from(&bytes[..]).map(|bytes| IpAddr::from(bytes).to_canonical());
    long.or(<[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from)).ok()
}
