//! Imports run in one direction, so that each module can be read and changed without those above it.

use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// Each may import only those before it.
const LAYERS: &[&str] = &[
    "model", "config", "net", "ipc", "git", "mount", "local", "provider", "fleet", "terminal", "ops",
    "session", "app", "ui", "server", "client", "cli",
];

/// The same, inside `app`. Those from `App` on are the router, which alone may name `App`.
const APP_PARTS: &[&str] = &[
    "action", "effect", "field", "shared", "regions", "table", "tabs", "dialogs", "view", "features",
    "event", "App", "routing", "handover", "input",
];

/// The same, inside `provider`.
const PROVIDER_PARTS: &[&str] = &["support", "transport", "vendors", "registry"];

/// The rest may work for a user in another process, and takes what it needs from their `Environment`.
const MAY_READ_THE_PROCESS: &[&str] =
    &["config/environment.rs", "config/folders.rs", "cli", "local/daemon", "local/init", "client"];

fn source_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(source_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

fn without_tests(source: &str) -> &str {
    source.split("#[cfg(test)]\nmod tests {").next().unwrap()
}

/// Every path that `source` names by way of `crate` or `super`, from the root of the crate.
fn paths_named(module: &[&str], source: &str) -> Vec<Vec<String>> {
    let pattern = Regex::new(r"\b(crate::|(?:super::)+)((?:\w+::)*)(\w+|\{[^;]*\})").unwrap();
    // In an inline module, `super` is the file itself.
    let source = without_tests(source);
    let mut paths = Vec::new();
    for found in pattern.captures_iter(source) {
        let steps_up = found[1].matches("super").count();
        let base = if steps_up == 0 { &[] } else { &module[..module.len() - steps_up] };
        for last in found[3].trim_matches(['{', '}']).split(',').map(str::trim).filter(|it| !it.is_empty()) {
            let relative = format!("{}{last}", &found[2]);
            paths.push(base.iter().copied().chain(relative.split("::")).map(String::from).collect());
        }
    }
    paths
}

/// The imports of one module that go against `order`, which lists the children of `parent`.
fn violations(parent: &[&str], order: &[&str], module: &[&str], source: &str) -> Vec<String> {
    let rank = |name: &str| order.iter().position(|it| *it == name);
    let Some(own) = module.strip_prefix(parent).and_then(<[_]>::first).and_then(|name| rank(name)) else {
        return Vec::new();
    };
    let goes_up = |path: &Vec<String>| {
        path.len() > parent.len() && path[..parent.len()] == *parent && rank(&path[parent.len()]) > Some(own)
    };
    let wrong = paths_named(module, source).into_iter().filter(goes_up);
    wrong.map(|path| format!("{} imports {}", module.join("::"), path.join("::"))).collect()
}

fn violations_in_source(parent: &[&str], order: &[&str]) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut all = Vec::new();
    for file in source_files(&root.join(parent.join("/"))) {
        let relative = file.strip_prefix(&root).unwrap().with_extension("");
        let module: Vec<_> =
            relative.iter().map(|it| it.to_str().unwrap()).filter(|it| *it != "mod").collect();
        all.extend(violations(parent, order, &module, &std::fs::read_to_string(&file).unwrap()));
    }
    all
}

/// The modules in a folder below `src` that `order` does not name, and so would not be checked.
fn unlisted(folder: &str, order: &[&str]) -> Vec<String> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(folder)).unwrap();
    let names = entries.map(|entry| entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned());
    names
        .filter(|name| !order.contains(&name.as_str()) && !["mod", "lib", "main"].contains(&name.as_str()))
        .collect()
}

#[test]
fn each_layer_imports_only_those_below_it() {
    assert_eq!(unlisted("", LAYERS), [""; 0]);
    assert_eq!(violations_in_source(&[], LAYERS), [""; 0]);
}

#[test]
fn the_parts_of_the_app_form_no_circle_and_never_name_the_app() {
    assert_eq!(unlisted("app", APP_PARTS), [""; 0]);
    assert_eq!(violations_in_source(&["app"], APP_PARTS), [""; 0]);
}

#[test]
fn what_providers_share_knows_no_vendor() {
    assert_eq!(violations_in_source(&["provider"], PROVIDER_PARTS), [""; 0]);
}

#[test]
fn an_import_against_the_order_is_found_however_it_is_written() {
    let found = |source| violations(&["app"], APP_PARTS, &["app", "tabs", "panes"], source);
    assert_eq!(found("use crate::app::shared::Shared; use super::layout::Axis;"), [""; 0]);
    assert_eq!(found("use crate::app::view::View;"), ["app::tabs::panes imports app::view::View"]);
    assert_eq!(found("use super::super::{action, App};"), ["app::tabs::panes imports app::App"]);
    assert_eq!(found("fn f(_: &mut crate::app::App) {}"), ["app::tabs::panes imports app::App"]);
}

/// What in `source` uses the process's own variables or folder, or passes them on to a child.
fn reads_of_the_process(source: &str) -> Vec<&str> {
    let patterns = [
        r"\benv::(\{[^}]*)?\b(vars?|vars?_os|current_dir|home_dir|temp_dir|current_exe)\b",
        r"\bpath::(\{[^}]*)?\babsolute\b",
        r"\bCommand::new\(",
        // These crates read them too.
        r"\bdirectories::|\bwhich::which\(|\btemp(dir|file)\(\)|\b(NamedTempFile|TempDir)::new\(\)",
    ];
    let pattern = Regex::new(&patterns.join("|")).unwrap();
    pattern.find_iter(without_tests(source)).map(|found| found.as_str()).collect()
}

#[test]
fn only_a_few_places_read_the_environment_of_the_process() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut reads = Vec::new();
    for file in source_files(&root) {
        let relative = file.strip_prefix(&root).unwrap();
        let is_test = relative.iter().any(|part| part == "tests" || part == "tests.rs");
        if !is_test && !MAY_READ_THE_PROCESS.iter().any(|place| relative.starts_with(place)) {
            for read in reads_of_the_process(&std::fs::read_to_string(&file).unwrap()) {
                reads.push(format!("{} uses {read}", relative.display()));
            }
        }
    }
    assert_eq!(reads, [""; 0]);
}

#[test]
fn a_read_of_the_process_is_found_however_it_is_written() {
    for source in ["std::env::var(a)", "use std::env::{self, vars};", "path::absolute(a)", "Command::new(a)"]
    {
        assert_eq!(reads_of_the_process(source).len(), 1, "{source}");
    }
    assert_eq!(reads_of_the_process("std::env::split_paths(a); environment.absolute(b)"), [""; 0]);
}
