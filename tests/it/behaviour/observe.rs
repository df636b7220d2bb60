//! Metrics and logs.

use serde_json::Value;

use super::{Backend, Rig};
use crate::support::{eventually, skip};

pub fn metrics_are_read_or_refused<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("measured", &[]);
    if !rig.can(&sandbox, "metrics") && !rig.can(&sandbox, "exec") {
        rig.home.fails(&["metrics", &sandbox], "does not support");
        return;
    }
    // A provider's first figures may come a while after the start.
    let metrics = eventually("there are figures", || {
        let outcome = rig.home.run(&["metrics", &sandbox, "--json"]);
        let metrics = serde_json::from_str::<Value>(&outcome.stdout).ok();
        metrics.filter(|it| it["cpu_percent"].is_number() && it["memory_bytes"].is_u64()).ok_or(outcome)
    });
    assert!((0.0..100_000.0).contains(&metrics["cpu_percent"].as_f64().unwrap()), "{metrics}");
    let limit = metrics["memory_limit_bytes"].as_u64().unwrap_or(u64::MAX);
    assert!(metrics["memory_bytes"].as_u64().unwrap() <= limit, "{metrics}");
    let whose = if metrics["of_host"].as_bool().unwrap() { "its host" } else { "the sandbox" };
    assert!(rig.home.ok(&["metrics", &sandbox]).ends_with(whose));
}

pub fn a_log_is_read_or_refused<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("logged", &[]);
    if !rig.can(&sandbox, "logs") {
        rig.home.fails(&["logs", &sandbox], "does not support");
        return;
    }
    let log = rig.home.ok(&["logs", &sandbox]);
    assert!(!log.contains(|it: char| it.is_control() && it != '\n'), "{log:?}");
    let Some(word) = log.split_whitespace().last() else { return skip("its log is empty") };
    rig.home.terminal(&["logs", &sandbox, "--follow"]).sees(word);
}

pub fn observing_wakes_nothing<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("asleep", &[]);
    let lossy = rig.listed(&sandbox)["lossy"].clone();
    let is_safe =
        |verb: &&str| rig.can(&sandbox, verb) && !lossy.as_array().unwrap().contains(&(*verb).into());
    let Some(verb) = ["pause", "stop"].into_iter().find(is_safe) else { return };
    rig.home.ok(&[verb, &sandbox]);
    let seen = || (rig.listed(&sandbox)["state"].clone(), rig.backend.wakeups());
    let before = seen();
    rig.home.run(&["logs", &sandbox]);
    for command in [&["metrics", &sandbox][..], &["ports", &sandbox], &["forward", &sandbox, "0:3000"]] {
        rig.home.fails(command, "cannot");
    }
    assert_eq!(seen(), before);
}
