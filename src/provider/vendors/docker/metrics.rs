//! A container's use of CPU and memory.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;

use super::client::Client;
use crate::model::{Metrics, Result};

const BETWEEN_SAMPLES: Duration = Duration::from_millis(500);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sample {
    read: Option<Timestamp>,
    cpu_stats: Cpu,
    memory_stats: Memory,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cpu {
    cpu_usage: CpuUsage,
}

#[derive(Default, Deserialize)]
struct CpuUsage {
    /// In nanoseconds.
    total_usage: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Memory {
    usage: Option<u64>,
    limit: Option<u64>,
    stats: Option<Cache>,
}

/// What the kernel would free on demand, under its names in cgroup versions 1 and 2.
#[derive(Deserialize)]
struct Cache {
    total_inactive_file: Option<u64>,
    inactive_file: Option<u64>,
}

/// Podman gives no earlier sample to compare with, so two are taken.
pub async fn read(client: &Client, container: &str) -> Result<Metrics> {
    let request = client.request(Method::GET, &["containers", container, "stats"]).await?;
    let request = request.query("stream", false).query("one-shot", true);
    let first: Sample = client.send(&request).await?.json()?;
    tokio::time::sleep(BETWEEN_SAMPLES).await;
    let last: Sample = client.send(&request).await?.json()?;
    let Memory { usage, limit, stats } = &last.memory_stats;
    let cache = stats.as_ref().and_then(|cache| cache.total_inactive_file.or(cache.inactive_file));
    Ok(Metrics {
        cpu_percent: cpu_percent(&first, &last),
        memory_bytes: usage.map(|usage| usage.saturating_sub(cache.unwrap_or(0))),
        memory_limit_bytes: limit.filter(|&limit| limit > 0),
        of_host: false,
    })
}

fn cpu_percent(first: &Sample, last: &Sample) -> Option<f64> {
    let used = last.cpu_stats.cpu_usage.total_usage?.checked_sub(first.cpu_stats.cpu_usage.total_usage?)?;
    let elapsed = last.read?.duration_since(first.read?).as_nanos();
    (elapsed > 0).then(|| 100.0 * used as f64 / elapsed as f64)
}
