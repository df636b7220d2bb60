//! The detail panel's lines about a sandbox's inside.

#[cfg(test)]
mod tests;

use ratatui::style::Style;

use super::detail::Entry;
use crate::app::App;
use crate::app::action::{Action, InspectAction};
use crate::app::features::inspect::Findings;
use crate::config::Context;
use crate::model::{Endpoint, Metrics, Setting, Touch, brief_bytes, clean};
use crate::ops::{Listener, metrics_touch};
use crate::session::inventory::Row;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const ONE_CORE: f64 = 100.0;

pub fn endpoints(app: &App, row: &Row) -> Vec<Entry> {
    let theme = &app.theme;
    let findings = &app.inspector.findings;
    let mut entries = match &findings.endpoints {
        _ if !row.sandbox.capabilities.endpoints => Vec::new(),
        None if !row.sandbox.capabilities.lists_endpoints_freely() => {
            let hint = |key| Entry::new("endpoints", format!("{key} lists them"), theme.muted);
            probe_key(app).map(hint).into_iter().collect()
        }
        None => vec![Entry::new("endpoints", "loading…", theme.muted)],
        Some(Err(error)) => vec![Entry::new("endpoints", clean(&error.to_string()), theme.danger)],
        Some(Ok(endpoints)) if endpoints.is_empty() => vec![Entry::new("endpoints", "none", theme.muted)],
        Some(Ok(endpoints)) => endpoints.iter().map(|it| endpoint(app, it, findings)).collect(),
    };
    let forwards = app.ports.forwards_of(&row.key);
    entries.extend(forwards.map(|it| Entry::new("forward", format!("{it} to {}", it.service), theme.accent)));
    entries
}

fn endpoint(app: &App, endpoint: &Endpoint, findings: &Findings) -> Entry {
    let (health, style) = match findings.probes.get(&endpoint.port) {
        _ if endpoint.url.is_none() => (None, app.theme.muted),
        None => (None, app.theme.accent),
        Some(Ok(status @ 502..=504)) => (Some(format!("no answer: {status}")), app.theme.warning),
        Some(Ok(status)) => (Some(format!("answers {status}")), app.theme.accent),
        Some(Err(_)) => (Some("no answer".into()), app.theme.warning),
    };
    let notes = [endpoint.label.as_deref(), Some(endpoint.access()), health.as_deref()];
    let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let url = if endpoint.url.is_some() { endpoint.shown_url() } else { "no URL".into() };
    Entry::new(format!("port {}", endpoint.port), format!("{url}  ({notes})"), style)
}

pub fn usage(app: &App, row: &Row) -> Vec<Entry> {
    let theme = &app.theme;
    let findings = &app.inspector.findings;
    let note = |text: String| vec![Entry::new("usage", text, theme.muted)];
    let mut entries = match (&findings.metrics_problem, findings.readings.back()) {
        (Some(problem), _) => note(format!("unknown: {}", clean(problem))),
        (None, Some(latest)) => gauges(row, findings, latest),
        (None, None) => match (probe_key(app), metrics_touch(&row.sandbox)) {
            (Some(key), Some(Touch::KeepsAwake)) => note(format!("{key} reads it, which keeps it awake")),
            (Some(key), Some(Touch::Recorded)) => note(format!("{key} reads it, by running a command")),
            _ => Vec::new(),
        },
    };
    let describe = |Listener { port, program, .. }: &Listener| match program {
        Some(program) => format!("{port} {program}"),
        None => port.to_string(),
    };
    let (listening, style) = match &findings.listeners {
        None => return entries,
        Some(Err(error)) => (format!("unknown: {}", clean(&error.to_string())), theme.muted),
        Some(Ok(all)) if all.is_empty() => ("nothing".into(), theme.muted),
        Some(Ok(all)) => (all.iter().map(describe).collect::<Vec<_>>().join(", "), Style::new()),
    };
    entries.push(Entry::new("listening", listening, style));
    entries
}

/// What to press for the readings that are not taken unasked, if they can be taken now.
fn probe_key(app: &App) -> Option<String> {
    let probe = Action::Inspect(InspectAction::Probe);
    app.check(probe).ok()?;
    Some(probe.shortcut(&app.shared.keymap, Context::Dashboard).unwrap_or("probing".into()))
}

fn gauges(row: &Row, findings: &Findings, latest: &Metrics) -> Vec<Entry> {
    let limit = latest.memory_limit_bytes;
    let cpu = latest.cpu_percent.map(|percent| {
        let all = findings.readings.iter().map(|it| it.cpu_percent);
        format!("{} {percent:.0}%", sparkline(all, ONE_CORE * row.sandbox.resources.cpus.unwrap_or(1.0)))
    });
    let memory = latest.memory_bytes.map(|bytes| {
        let all = findings.readings.iter().map(|it| it.memory_bytes.map(|bytes| bytes as f64));
        let of = limit.map(|limit| format!(" of {}", brief_bytes(limit))).unwrap_or_default();
        format!("{} {}{of}", sparkline(all, limit.unwrap_or(0) as f64), brief_bytes(bytes))
    });
    let entry = |label: &str, value: Option<String>| {
        Entry::new(label, value.unwrap_or("unknown".into()), Style::new())
    };
    let (cpu_label, memory_label) = if latest.of_host { ("host cpu", "host mem") } else { ("cpu", "memory") };
    vec![entry(cpu_label, cpu), entry(memory_label, memory)]
}

/// A full bar stands for `full`, or for the largest value if that is more.
fn sparkline(values: impl Iterator<Item = Option<f64>> + Clone, full: f64) -> String {
    let full = values.clone().flatten().fold(full.max(f64::MIN_POSITIVE), f64::max);
    let bar = |value: f64| BARS[((value / full * BARS.len() as f64) as usize).min(BARS.len() - 1)];
    values.map(|value| value.map_or('·', bar)).collect()
}

pub fn settings(app: &App) -> Vec<Entry> {
    let entry = |Setting { kind, name, value }: &Setting| {
        let text = value.as_ref().map_or(name.clone(), |value| format!("{name}  {value}"));
        Entry::new(kind, clean(&text), Style::new())
    };
    match &app.inspector.findings.settings {
        None => Vec::new(),
        Some(Err(error)) => vec![Entry::new("settings", clean(&error.to_string()), app.theme.danger)],
        Some(Ok(settings)) => settings.iter().map(entry).collect(),
    }
}
