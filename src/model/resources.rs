//! What a sandbox was given, and what it uses.

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Resources {
    pub cpus: Option<f64>,
    pub memory_bytes: Option<u64>,
    pub disk_bytes: Option<u64>,
}

impl Resources {
    /// Such as `2 CPU, 4 GiB memory`. Empty if nothing is known.
    pub fn describe(self) -> String {
        let parts = [
            self.cpus.map(|cpus| format!("{cpus} CPU")),
            self.memory_bytes.map(|bytes| format!("{} memory", brief_bytes(bytes))),
            self.disk_bytes.map(|bytes| format!("{} disk", brief_bytes(bytes))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Metrics {
    /// 100 is one core kept busy.
    pub cpu_percent: Option<f64>,
    pub memory_bytes: Option<u64>,
    pub memory_limit_bytes: Option<u64>,
    /// Whether the figures describe the machine that it shares with others.
    pub of_host: bool,
}

/// Reads `2GiB`, `512m` or `4 GB`. Units count in 1024s, as they do for memory everywhere.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    let has_unit = text.trim().ends_with(|last: char| last.is_ascii_alphabetic());
    let bytes = parse_size::Config::new().with_binary().parse_size(text.trim()).ok();
    bytes
        .filter(|&bytes| has_unit && bytes >= 1 << 20)
        .ok_or_else(|| format!("`{text}` is not a size of at least 1 MiB; write one like 512m or 2GiB"))
}

/// Reads `2`, `0.5`, or thousandths such as `500m`.
pub fn parse_cpus(text: &str) -> Result<f64, String> {
    let (number, scale) = text.trim().strip_suffix('m').map_or((text.trim(), 1.0), |number| (number, 1000.0));
    let cpus = number.parse::<f64>().ok().map(|number| number / scale);
    cpus.filter(|cpus| (0.001..=4096.0).contains(cpus))
        .ok_or_else(|| format!("`{text}` is not a number of CPUs; write one like 2, 0.5 or 500m"))
}

pub fn brief_bytes(bytes: u64) -> String {
    const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];
    let power = (bytes.max(1).ilog(1024) as usize).min(UNITS.len() - 1);
    let amount = bytes as f64 / 1024f64.powi(power as i32);
    let rounded = if amount < 10.0 { (amount * 10.0).round() / 10.0 } else { amount.round() };
    format!("{rounded} {}", UNITS[power])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_read_as_people_type_them() {
        for text in ["2GiB", "2g", " 2 GB ", "2048m", "2Gi", "2.0gib"] {
            assert_eq!(parse_bytes(text), Ok(2 << 30), "{text}");
        }
        assert!(["512", "", "-1g", "lots", "2k"].iter().all(|text| parse_bytes(text).is_err()));
        assert_eq!(["2", "0.5", "500m"].map(parse_cpus), [Ok(2.0), Ok(0.5), Ok(0.5)]);
        assert!(["0", "NaN", "inf", "-1", "two"].iter().all(|text| parse_cpus(text).is_err()));
        assert_eq!([0, 1536, 4 << 30, 700 << 20].map(brief_bytes), ["0 B", "1.5 KiB", "4 GiB", "700 MiB"]);
    }
}
